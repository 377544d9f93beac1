"""Which workload pods were deleted since the first read. Only metadata is read, a page at a time."""

from collections.abc import Collection, Iterator

from llmaz_migrate.kube.client import Client
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Obj, Ref, is_terminating, owner_reference_of
from llmaz_migrate.model.observed import MOST_LISTED, Workloads
from llmaz_migrate.model.workloads import ROLLING

_BETWEEN = (kinds.REPLICA_SET, *ROLLING, kinds.JOB)  # a custom resource and its pods


class WorkloadWatch:
    """A workload is a custom resource that owns pods, through whatever lies between."""

    def __init__(self, client: Client, groups: Collection[str] | None) -> None:
        """With no `groups`, of any API group."""
        self._client = client
        owners: dict[str, str] = {}  # from UID to UID
        names: dict[str, str] = {}

        def note(obj: Obj) -> str:
            uid: str = obj["metadata"]["uid"]
            if owner := owner_reference_of(obj):
                owners[uid], kind = owner["uid"], Kind(owner["apiVersion"], owner["kind"])
                if kind.is_custom and (groups is None or kind.group in groups):
                    names[owner["uid"]] = str(kind.ref(owner["name"], Ref.of(obj).namespace))
            return uid

        pods = [note(pod) for pod in self._pods("status.phase=Running")]
        for kind in _BETWEEN:
            for obj in client.list(kind, metadata_only=True):
                note(obj)
        self._before = {uid: name for uid in pods if (name := _workload_of(uid, owners, names))}

    def seen(self) -> Workloads:
        left = {pod["metadata"]["uid"] for pod in self._pods("")} if self._before else set()
        gone = [name for uid, name in self._before.items() if uid not in left]
        return Workloads(pods=len(self._before), restarted=len(gone), owners=tuple(sorted({*gone})[:MOST_LISTED]))

    def _pods(self, fields: str) -> Iterator[Obj]:
        found = self._client.list(kinds.POD, fields=fields, metadata_only=True)
        return (pod for pod in found if not is_terminating(pod))


def _workload_of(uid: str, owners: dict[str, str], names: dict[str, str]) -> str:
    for _ in range(10):  # owner references can form a cycle
        if (uid := owners.get(uid, "")) in names:
            return names[uid]
    return ""
