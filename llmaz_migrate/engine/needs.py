"""Which permissions a run uses: noted as it reads, and as its steps are rehearsed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Unpack

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.kube.errors import Forbidden, NotFound
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change, Gate, Sweep
from llmaz_migrate.model.live import Answer, Filters, Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref


class NotedReading(Reading):
    """A Reading that records the permissions it used. A forbidden read is not recorded."""

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.used: set[Permission] = set()

    def permission(self, verb: str, ref: Ref) -> Permission:
        """Only a cluster-scoped object is named, since the names of namespaced ones differ from run to run."""
        plural = self.clusters[ref.cluster].resource(ref.kind).plural
        name = "" if ref.namespace or verb == "create" else ref.name
        return Permission(verb, ref.kind.group, plural, ref.namespace, name, ref.cluster)

    def note(self, verb: str, ref: Ref) -> None:
        with suppress(NotFound):  # a kind that is not served needs no permission
            self.used.add(self.permission(verb, ref))

    def get(self, ref: Ref) -> Obj | None:
        found = super().get(ref)
        self.note("get", ref)
        return found

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        found = super().find(kind, namespace, cluster=cluster, **filters)
        self.note("list", kind.ref("", namespace, cluster))
        if kind == kinds.CRD:  # one that changes during the run is read again
            self.note("get", kind.ref("", cluster=cluster))
        return found

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> Iterable[Obj]:
        self.note("list", kind.ref(""))
        return super().scan(kind, **filters)

    def count(self, kind: Kind) -> int:
        number = super().count(kind)
        self.note("list", kind.ref(""))
        return number

    def try_create(self, obj: Obj) -> Answer:
        self.note("create", Ref.of(obj))
        return super().try_create(obj)

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        self.used.add(Permission("create", "", "pods/proxy", pod.namespace))
        return super().ask_pod(pod, port, path, body)


class ReadingPastForbidden(NotedReading):
    """Continues after a forbidden read, to find all missing permissions. Its other results cannot be trusted."""

    def get(self, ref: Ref) -> Obj | None:
        with suppress(Forbidden):
            return super().get(ref)
        self.note("get", ref)
        return None

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        with suppress(Forbidden):
            return super().find(kind, namespace, cluster=cluster, **filters)
        self.note("list", kind.ref("", namespace, cluster))
        return []

    def count(self, kind: Kind) -> int:
        with suppress(Forbidden):
            return super().count(kind)
        self.note("list", kind.ref(""))
        return 0


class NotedRehearsal(Rehearsal):
    """Records the permissions for the reads that a Rehearsal would send itself, without sending them."""

    def __init__(self, reading: NotedReading) -> None:
        super().__init__(reading)
        self.noted = reading

    def bookmark(self, kind: Kind, namespace: str) -> str:
        self.noted.note("list", kind.ref("", namespace))
        return ""

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        """As if empty, which needs the most permissions. A namespace that cannot be listed is not deleted."""
        return [], []

    def permissions(self, previews: Sequence[StepPreview]) -> set[Permission]:
        """No pod starts in a rehearsal, so permissions on pods are copied to the namespace of every Deployment."""
        asked = set(self._asked(previews))
        written = (change.target for preview in previews for change in preview.changes)
        namespaces = {ref.namespace for ref in written if ref.kind == kinds.DEPLOYMENT}
        of_pods = [each for each in asked if each.resource in ("pods", "pods/proxy") and each.namespace in namespaces]
        return asked | {replace(each, namespace=namespace) for each in of_pods for namespace in namespaces}

    def _asked(self, previews: Sequence[StepPreview]) -> Iterator[Permission]:
        for action in (action for preview in previews for action in preview.actions):
            if isinstance(action, Gate):
                yield from action.needs(self)
            elif isinstance(action, Sweep):
                yield from action.needs
            elif isinstance(action, Change) and action.subresource:
                whole = self.noted.permission(action.verb, action.target)
                yield replace(whole, resource=f"{whole.resource}/{action.subresource}")
            elif isinstance(action, Change):
                # A run may have to patch what it created: after a resume, or to transfer its fields to Helm.
                verbs = ("get", action.verb, *(["patch"] if action.verb == "create" else []))
                yield from (self.noted.permission(verb, action.target) for verb in verbs)


class RehearsalWithoutWorkloads(NotedRehearsal):
    """Skips the lists of all workloads' names, and only records the permission for them."""

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        if namespace or not filters.get("metadata_only"):
            return super().find(kind, namespace, cluster=cluster, **filters)
        self.noted.note("list", kind.ref("", cluster=cluster))
        return []


def for_state(live: Live, namespace: str) -> Iterator[Permission]:
    """The permissions for the cluster's identity, the journal and the lock."""
    yield from (Permission("get", "", "namespaces", name=name) for name in ("kube-system", namespace))
    yield from (Permission(verb, "", "secrets", namespace) for verb in ("get", "list", "create", "patch"))
    yield from (Permission(verb, kinds.LEASE.group, "leases", namespace) for verb in ("get", "create", "update"))
    with suppress(Forbidden):
        if not live.get(kinds.NAMESPACE.ref(namespace)):
            yield Permission("create", "", "namespaces")
