"""The cluster as `upgrade --check` reads it: on behalf of whoever runs the upgrade later, with other permissions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Unpack

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.needs import NotedReading, ReadingPastForbidden
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.live import Answer, Filters, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref


class ReadOnlyReading(NotedReading):
    """Records each read that it is denied, and assumes that the run will have its other permissions."""

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.denied: set[Permission] = set()
        self.unlisted: set[Kind] = set()  # the kinds that `scan` and `count` took for empty
        self.unprobed = False

    def allowed(self, permission: Permission) -> bool:
        if permission.verb not in ("list", "*"):
            return True
        if not (is_allowed := super().allowed(permission)) and permission.verb == "list":
            self.denied.add(permission)
        return is_allowed

    def may_send(self, change: Change) -> bool:
        """A dry run needs the same permission as the write."""
        return self._has(self.permission(change.verb, change.target))

    def get(self, ref: Ref) -> Obj | None:
        with self._recording("get", ref):
            return super().get(ref)

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        with self._recording("list", kind.ref("", namespace, cluster)):
            return super().find(kind, namespace, cluster=cluster, **filters)

    def find_if_readable(self, kind: Kind, **filters: Unpack[Filters]) -> list[Obj] | None:
        if (found := super().find_if_readable(kind, **filters)) is None and self.serves(kind):
            self.allowed(self.permission("list", kind.ref("")))
        return found

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> Iterator[Obj]:
        try:
            yield from super().scan(kind, **filters)
        except Forbidden:
            self.unlisted.add(kind)

    def count(self, kind: Kind) -> int:
        with suppress(Forbidden):
            return super().count(kind)
        self.unlisted.add(kind)
        return 0

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        """A pod that may not be probed counts as responding."""
        if self._has(Permission("create", "", "pods/proxy", pod.namespace)):
            return super().ask_pod(pod, port, path, body)
        self.unprobed = True
        return Answer(200, "", {})

    def _has(self, permission: Permission) -> bool:
        return super().allowed(Permission("*", "*", "*")) or super().allowed(permission)

    @contextmanager
    def _recording(self, verb: str, ref: Ref) -> Iterator[None]:
        try:
            yield
        except Forbidden:
            self.denied.add(replace(self.permission(verb, ref), name=""))
            raise


class ReadOnlyPastForbidden(ReadingPastForbidden, ReadOnlyReading):
    """Continues after a forbidden read, to find all that are denied."""
