"""Read, write and watch objects as plain JSON."""

import builtins
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from urllib.parse import quote

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.config import Endpoint, load
from llmaz_migrate.kube.errors import ApiError, NotFound, Unreachable
from llmaz_migrate.kube.resources import BUILT_IN, Resource, listed_in, root_of, versions_of
from llmaz_migrate.kube.session import JSON, Session, api_error, decode, is_transient
from llmaz_migrate.model.marks import FIELD_MANAGER
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig

_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_OF_ONE = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_MERGE_PATCH = "application/merge-patch+json"
_LIST_RESTARTS = 5
_DISCOVERY_SECONDS = 5.0
_DISCOVERY_PATIENCE = 1.5


class Client(Session):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._resources = dict(BUILT_IN)

    def fork(
        self,
        *,
        deadline: float | None = None,
        guard: Callable[[str], None] = lambda _: None,
        patience: float | None = None,
    ) -> "Client":
        """A client on the same connections. It inherits the patience, but neither the deadline nor the guard."""
        fork = copy(self)
        fork.deadline, fork.guard, fork.patience = deadline, guard, self.patience if patience is None else patience
        return fork

    def resource(self, kind: Kind) -> Resource:
        # A missing kind is never cached: a CRD may be installed at any time.
        if known := self._resources.get(kind):
            return known
        with suppress(NotFound):
            for resource in self._discover(kind.api_version):
                if resource.kind == kind:
                    return resource
        raise NotFound(404, "NotFound", f"this cluster does not serve {kind.name} in {kind.api_version}")

    def serves(self, kind: Kind) -> bool:
        try:
            self.resource(kind)
        except NotFound:
            return False
        return True

    def resources(self, *, every_version: bool = False) -> tuple[builtins.list[Resource], builtins.list[str]]:
        """Every resource, by default in its preferred version, and the group-versions that could not be read."""
        groups = _expect(self.request("GET", "/apis"), "groups", "/apis")["groups"]
        versions = ["v1", *(version for group in groups for version in versions_of(group))]
        quick = self.fork(deadline=self.deadline, guard=self.guard, patience=min(self.patience, _DISCOVERY_PATIENCE))
        quick.timeout = min(self.timeout, _DISCOVERY_SECONDS)

        def read(version: str) -> builtins.list[Resource] | None:
            try:
                return quick._discover(version)
            except (ApiError, Unreachable):
                return None

        with ThreadPoolExecutor(8) as pool:
            found = dict(zip(versions, pool.map(read, versions), strict=True))
        preferred: dict[tuple[str, str], Resource] = {}
        for served in found.values():
            for resource in served or []:
                where = resource.kind.api_version if every_version else resource.kind.group
                preferred.setdefault((where, resource.plural), resource)
        return [*preferred.values()], [version for version, served in found.items() if served is None]

    def resources_of(self, group: str) -> builtins.list[Resource]:
        """The resources of an API group in every version, the preferred version first."""
        with suppress(NotFound):
            versions = versions_of(self.request("GET", f"/apis/{_segment(group)}"))
            return [resource for version in versions for resource in self._discover(version)]
        return []

    def path(self, kind: Kind, namespace: str = "", name: str = "") -> str:
        resource = self.resource(kind)
        scope = f"/namespaces/{_segment(namespace)}" if namespace and resource.namespaced else ""
        return f"{root_of(kind.api_version)}{scope}/{resource.plural}" + (f"/{_segment(name)}" if name else "")

    def get(self, ref: Ref) -> Obj | None:
        try:
            path = self._path_of(ref)
            return _expect(self.request("GET", path), "metadata", path)
        except NotFound:
            return None

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        page: int = 500,
        note_version: Callable[[str], None] = lambda _: None,
    ) -> Iterator[Obj]:
        path, accept = self.path(kind, namespace), _METADATA_ONLY if metadata_only else JSON
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": str(page)}
        seen: set[tuple[str, str]] = set()
        token, restarts = "", 0
        while True:
            try:
                reply = self._page(kind, path, query | {"continue": token}, accept)
            except ApiError as error:
                if error.status != 410 or not token or restarts == _LIST_RESTARTS:
                    raise
                token, restarts = "", restarts + 1
                continue
            note_version(dig(reply, "metadata", "resourceVersion", default=""))
            for item in _expect(reply, "items", path)["items"] or []:
                key = (item["metadata"].get("namespace", ""), item["metadata"].get("name", ""))
                if not (restarts and key in seen):
                    seen.add(key)
                    yield _of_kind(kind, item)
            if not (token := dig(reply, "metadata", "continue", default="")):
                return

    def version_of_list(self, kind: Kind, namespace: str = "") -> str:
        return str(self._first_page(kind, namespace)["metadata"]["resourceVersion"])

    def count(self, kind: Kind) -> int:
        reply = self._first_page(kind, "")
        remaining = reply["metadata"].get("remainingItemCount")
        if remaining is None and reply["metadata"].get("continue"):
            return sum(1 for _ in self.list(kind, metadata_only=True))
        return len(reply.get("items") or []) + int(remaining or 0)

    def create(
        self,
        obj: Obj,
        *,
        dry_run: bool = False,
        retry: bool = True,
        timeout: float | None = None,
        manager: str = FIELD_MANAGER,
    ) -> Obj:
        path = self.path(Kind(obj["apiVersion"], obj["kind"]), dig(obj, "metadata", "namespace", default=""))
        return self.request("POST", path, obj, query=_write_options(dry_run, manager), retry=retry, timeout=timeout)

    def patch(
        self,
        ref: Ref,
        merge_patch: Obj,
        *,
        dry_run: bool = False,
        subresource: str = "",
        metadata_only: bool = False,
        manager: str = FIELD_MANAGER,
    ) -> Obj:
        path = self._path_of(ref) + (f"/{subresource}" if subresource else "")
        query, accept = _write_options(dry_run, manager), _METADATA_OF_ONE if metadata_only else JSON
        return self.request("PATCH", path, merge_patch, query=query, content_type=_MERGE_PATCH, accept=accept)

    def apply(self, obj: Obj, manager: str, *, force: bool, dry_run: bool) -> Obj:
        """A server-side apply, as the field manager `manager`."""
        query = _write_options(dry_run, manager) | {"force": str(force).lower(), "fieldValidation": "Strict"}
        path = self._path_of(Ref.of(obj))
        return self.request("PATCH", path, obj, query=query, content_type="application/apply-patch+yaml")

    def replace(self, obj: Obj, *, dry_run: bool = False, manager: str = FIELD_MANAGER) -> Obj:
        return self.request("PUT", self._path_of(Ref.of(obj)), obj, query=_write_options(dry_run, manager))

    def delete(
        self, ref: Ref, *, uid: str = "", dry_run: bool = False, grace: int | None = None, orphan: bool = False
    ) -> None:
        options = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Orphan" if orphan else "Background",
            "preconditions": {"uid": uid or None},
            "gracePeriodSeconds": grace,
            "dryRun": ["All"] if dry_run else None,
        }
        # The server reads only the body; the query lets a proxy or an audit log see a dry run too.
        self.request("DELETE", self._path_of(ref), options, query={"dryRun": "All" if dry_run else ""})

    def watch(
        self, kind: Kind, namespace: str, *, resource_version: str, seconds: float, labels: str = "", fields: str = ""
    ) -> Iterator[tuple[str, Obj]]:
        """Watch events for `seconds`. A broken stream resumes after its last event; a silent one just ends."""
        path, end = self.path(kind, namespace), time.monotonic() + seconds
        query = {"watch": "true", "labelSelector": labels, "fieldSelector": fields}
        while (left := end - time.monotonic()) > 0:
            query |= {"resourceVersion": resource_version, "timeoutSeconds": str(math.ceil(left))}
            try:
                for event in self._events(path, query, end):
                    resource_version = event["object"]["metadata"]["resourceVersion"]
                    yield event["type"], _of_kind(kind, event["object"])
            except (ApiError, Unreachable) as error:
                if not is_transient(error) or not self._transport.answered:
                    raise
            time.sleep(max(min(0.2, end - time.monotonic(), self._time_left()), 0))

    def _events(self, path: str, query: dict[str, str], end: float) -> Iterator[Obj]:
        def attempt() -> Iterator[bytes]:
            seconds = min(self.timeout, end - time.monotonic())
            response, _ = self._open("GET", path, query, {"Accept": JSON}, None, seconds)
            return self._transport.chunks(response, min(end, time.monotonic() + self._time_left()))

        pending = b""
        for chunk in self._with_retries("GET", attempt, min(self.patience, end - time.monotonic())):
            *lines, pending = (pending + chunk).split(b"\n")
            for event in (_expect(decode(line), "object", path) for line in lines if line.strip()):
                if event["type"] == "ERROR":
                    raise api_error(event["object"].get("code", 500), event["object"], path)
                yield event

    def _discover(self, api_version: str) -> builtins.list[Resource]:
        path = root_of(api_version)
        served = listed_in(api_version, _expect(self.request("GET", path), "resources", path))
        self._resources.update({resource.kind: resource for resource in reversed(served)})
        return served

    def _first_page(self, kind: Kind, namespace: str) -> Obj:
        path = self.path(kind, namespace)
        return _expect(self._page(kind, path, {"limit": "1"}, _METADATA_ONLY), "metadata", path)

    def _page(self, kind: Kind, path: str, query: dict[str, str], accept: str) -> Obj:
        try:
            return self.request("GET", path, query=query, accept=accept)
        except NotFound:
            if kind not in BUILT_IN:  # its CRD may have been deleted since discovery
                self._resources.pop(kind, None)
                self.resource(kind)
            raise

    def _path_of(self, ref: Ref) -> str:
        # With a part missing the path would name the whole collection, and a delete would empty it.
        if not ref.name or (not ref.namespace and self.resource(ref.kind).namespaced):
            raise BadInput(f"{ref} lacks a {'namespace' if ref.name else 'name'}.", "Name the object in full.")
        return self.path(ref.kind, ref.namespace, ref.name)


def connect(kubeconfig: str | None = None, context: str | None = None) -> Client:
    """A client for that context. Sends no request."""
    return Client(load(kubeconfig, context))


def _segment(name: str) -> str:
    if name in (".", "..") or "/" in name:
        raise BadInput(f"{name!r} cannot be the name of a Kubernetes object.", "Correct the name.")
    return quote(name, safe=":")


def _write_options(dry_run: bool, manager: str) -> dict[str, str]:
    return {"fieldManager": manager, "dryRun": "All" if dry_run else ""}


def _of_kind(kind: Kind, item: Obj) -> Obj:
    identity = {"apiVersion": kind.api_version, "kind": kind.name}
    return identity | item | identity


def _expect(reply: Obj, key: str, path: str) -> Obj:
    """A gateway's sign-in page also has status 200, and must not be read as an empty result."""
    if key not in reply:
        raise Unreachable(
            f"The answer for {path} did not come from a Kubernetes API server.",
            "Check the context's server address, and any proxy or sign-in page in between.",
        )
    return reply
