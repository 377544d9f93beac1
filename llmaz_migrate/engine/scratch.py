"""Scratch CRDs, with which the API server validates objects against a schema that is not installed yet.

They are in an API group of our own, and hold no object: they only receive dry runs.
"""

import json
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.read_only import ReadOnlyReading
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import ApiError, Conflict, Forbidden, NotFound
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Cause, Judge, Permission
from llmaz_migrate.model.objects import Obj, Ref

GROUP = f"scratch.{marks.PREFIX}"
_LABEL = f"{marks.PREFIX}/scratch"
_AT_ONCE = 8
_SERVED_WITHIN_SECONDS = 30  # with several API servers, a new CRD waits 5 s
_INVALID = 422
NEEDS = (
    *(Permission(verb, kinds.CRD.group, "customresourcedefinitions") for verb in ("create", "delete")),
    Permission("create", GROUP, "*"),
)


def remove_leftovers(client: Client) -> None:
    """Deletes the scratch CRDs of killed processes. A process that still runs recreates its own."""
    with suppress(Forbidden):
        for crd in list(client.list(kinds.CRD, labels=_LABEL, metadata_only=True)):
            with suppress(NotFound):
                client.delete(Ref.of(crd))


@dataclass
class Scratch:
    """Validates objects with scratch CRDs. `close` deletes them."""

    live: ClusterLive
    otherwise: Judge
    made: list[Ref] = field(default_factory=list)
    obstacle: str = ""  # why `otherwise` was used instead
    _plurals: dict[str, str] = field(default_factory=dict)

    def faults(self, schema: Obj, bodies: Sequence[Obj]) -> list[list[Cause]]:
        """For each body, the causes for which the API server finds it invalid."""
        if isinstance(self.live, ReadOnlyReading):
            self.obstacle = "that needs a temporary CRD, and --check writes nothing"
        elif not all(self.live.allowed(each) for each in NEEDS):
            self.obstacle = f"you may not create and delete a CRD, and try objects in {GROUP}"
        if not self.obstacle:
            try:
                return self._validated(schema, bodies)
            except ApiError as refusal:
                self.obstacle = refusal.message
        return self.otherwise(schema, bodies)

    def close(self) -> None:
        client = self.client.fork()  # with no deadline, since it may be the deadline that ends the checks
        for ref in self.made:
            with suppress(MigrateError):  # the next command deletes it
                client.delete(ref)

    @property
    def client(self) -> Client:
        return self.live.clusters.home

    def _validated(self, schema: Obj, bodies: Sequence[Obj]) -> list[list[Cause]]:
        if not self._plurals:
            remove_leftovers(self.client)
        plural = self._plurals.setdefault(json.dumps(schema), f"trial{secrets.token_hex(4)}s")
        give_up = time.monotonic() + _SERVED_WITHIN_SECONDS
        while True:
            self._create(plural, schema)
            try:
                with ThreadPoolExecutor(_AT_ONCE) as pool:
                    return list(pool.map(partial(self._causes, plural), bodies))
            except ApiError as refusal:  # a run on another release may be deleting it as a leftover
                if time.monotonic() > give_up or not (refusal.status == 404 or "terminating" in refusal.message):
                    raise
                time.sleep(0.3)

    def _create(self, plural: str, schema: Obj) -> None:
        ref = kinds.CRD.ref(f"{plural}.{GROUP}")
        if list(self.client.list(kinds.CRD, fields=f"metadata.name={ref.name}", metadata_only=True)):
            return
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        names = {"kind": plural[:-1].title(), "plural": plural}
        spec = {"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]}
        self.made.append(ref)  # first, since the reply may be lost
        with suppress(Conflict):
            self.client.create(kinds.CRD.new(ref.name, metadata={"labels": {_LABEL: "true"}}, spec=spec))

    def _causes(self, plural: str, body: Obj) -> list[Cause]:
        body = body | {"apiVersion": f"{GROUP}/v1", "kind": plural[:-1].title()}
        try:
            self.client.request("POST", f"/apis/{GROUP}/v1/{plural}", body, query={"dryRun": "All"})
        except ApiError as refusal:
            # An admission policy answers 422 too, and names no field.
            if refusal.status != _INVALID or not any(each.get("field") for each in refusal.causes):
                raise
            return list(refusal.causes)
        return []
