"""Runs, kept in the cluster so that any machine can resume. Secrets, because a Snapshot holds keys."""

import base64
import gzip
import json
import zlib
from contextlib import suppress
from typing import TypeVar

from pydantic import ConfigDict, TypeAdapter

from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Conflict, NotFound
from llmaz_migrate.model import marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import NAMESPACE, SECRET
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.observed import Observation
from llmaz_migrate.model.run import Run

_S = TypeVar("_S", bound=Frozen)
DEFAULT_NAMESPACE = "llmaz-migrate"
_LABEL = f"{marks.PREFIX}/journal"
_LIMIT = 1024 * 1024  # of a Secret's data
_ROOM_TO_GROW = 1024  # for checkpoints
_DAMAGE = (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error)
_OBSERVATIONS = TypeAdapter(list[Observation], config=ConfigDict(defer_build=True))
_OURS = {marks.MANAGED_BY: "llmaz-migrate"}


def _packed(run: Run) -> bytes:
    return gzip.compress(run.model_dump_json(exclude={"observations", "shared"}).encode(), mtime=0)


def _packed_shared(run: Run) -> bytes:
    return gzip.compress("\n".join(run.shared).encode(), mtime=0) if run.shared else b""


def encode(run: Run) -> str:
    return base64.b64encode(_packed(run)).decode()


def _data(run: Run) -> dict[str, str]:
    """Observations must never stop a run, so the oldest are dropped if the Secret is full."""
    encoded, shared, observations = encode(run), _packed_shared(run), list(run.observations)
    size = len(base64.b64decode(encoded)) + len(shared)
    while observations and size + len(seen := gzip.compress(_OBSERVATIONS.dump_json(observations), mtime=0)) > _LIMIT:
        del observations[0]
    seen_text = base64.b64encode(seen).decode() if observations else ""
    return {"run": encoded, "seen": seen_text, "shared": base64.b64encode(shared).decode()}


def _observations(secret: Obj) -> tuple[Observation, ...]:
    with suppress(*_DAMAGE):
        return tuple(_OBSERVATIONS.validate_json(gzip.decompress(base64.b64decode(secret["data"]["seen"]))))
    return ()


def require_room(run: Run) -> None:
    if (size := len(_packed(run)) + len(_packed_shared(run)) + _ROOM_TO_GROW) > _LIMIT:
        raise Refused(
            f"The journal of this run would take {size // 1024} KiB, and a Secret holds {_LIMIT // 1024} KiB.",
            "It keeps each object that `llmaz-migrate plan` lists. Make the largest Secrets or ConfigMaps smaller.",
        )


def decode(secret: Obj) -> Run:
    try:
        stored = json.loads(gzip.decompress(base64.b64decode(secret["data"]["run"])))
        if stored["format"] > 2:
            raise Refused(
                f"{Ref.of(secret)} is a journal of format {stored['format']}, which a newer llmaz-migrate wrote.",
                "Install the newer version.",
            )
        shared = gzip.decompress(base64.b64decode(dig(secret, "data", "shared", default=""))).decode().splitlines()
        return Run.model_validate(stored | {"observations": _observations(secret), "shared": shared})
    except _DAMAGE:
        # Not chained: a validation error quotes its input, which holds keys.
        raise Refused(
            f"The journal in {Ref.of(secret)} is damaged.",
            "Restore it from a backup. If its run had finished, you can delete it, but then not roll that run back.",
        ) from None


def snapshot_of(run: Run, shape: type[_S]) -> _S:
    try:
        return shape.model_validate(run.snapshot)
    except ValueError:
        raise Refused(
            f"The journal of run {run.id} was edited, or a newer llmaz-migrate wrote it.",
            "Use the version that started the run.",
        ) from None


class Journal:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self.namespace = namespace
        self._stored: dict[str, Obj] = {}  # the Secrets, as this process last read or wrote them

    def ref(self, run: Run) -> Ref:
        return SECRET.ref(f"run-{run.id}", self.namespace)

    def runs(self) -> list[Run]:
        """Oldest first."""
        runs = []
        for secret in self._client.list(SECRET, self.namespace, labels=_LABEL):
            runs.append(run := decode(secret))
            self._stored[run.id] = secret
        return sorted(runs, key=lambda run: (run.number, run.started_at, run.id))

    def make_namespace(self) -> None:
        if self._client.get(NAMESPACE.ref(self.namespace)) is None:
            with suppress(Conflict):
                self._client.create(self.new_namespace())

    def new_namespace(self) -> Obj:
        return NAMESPACE.new(self.namespace, metadata={"labels": _OURS})

    def new_secret(self, run: Run) -> Obj:
        ref, metadata = self.ref(run), {"labels": {**_OURS, _LABEL: "true"}}
        return SECRET.new(ref.name, ref.namespace, metadata=metadata, type=_LABEL, data=_data(run))

    def save(self, run: Run) -> None:
        """Saves by compare-and-swap. Others may label the Secret, and if they delete it, it is recreated."""
        ref, data = self.ref(run), _data(run)
        known = found = self._stored.get(run.id)
        # The data is also equal if our write succeeded and only its reply was lost.
        while any(dig(found, "data", key, default="") != value for key, value in data.items()):
            if found and dig(found, "data", "run") != dig(known, "data", "run"):
                raise MigrateError(f"Somebody else changed the journal, {ref}.", "See its state: llmaz-migrate status")
            try:
                found = self._write(run, data, found)
                break
            except (Conflict, NotFound) as refusal:
                if isinstance(refusal, NotFound) and not found:  # the namespace itself is gone
                    raise
                found = self._client.get(ref)
        self._stored[run.id] = found or {}

    def _write(self, run: Run, data: Obj, found: Obj | None) -> Obj:
        if found:
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            return self._client.patch(self.ref(run), {"metadata": version, "data": data})
        return self._client.create(self.new_secret(run))

    def remove(self, run: Run) -> None:
        with suppress(NotFound):
            self._client.delete(self.ref(run))
