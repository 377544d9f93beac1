"""A run and its rollback, played one after the other."""

from collections.abc import Iterable
from typing import Any

from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal
from llmaz_migrate.handover.gates.leader import Leading
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Action, Change
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.pods import TEMPLATE_HASH, belongs_to


class RehearsalWithPods(Rehearsal):
    """Pods start, lead and terminate as their Deployments say. Steps skip the waits for pods that they do not see."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._started: dict[Ref, list[Obj]] = {}

    def assume_led(self, deployment: Ref, lease: Ref) -> None:
        """Whoever leads when the page is printed, somebody may when it is run."""
        pod = _pod_of(deployment)
        self._started[deployment] = [pod]
        spec = {"holderIdentity": pod["metadata"]["name"], "leaseDurationSeconds": 1}
        if self.get(lease):
            self._take(Change(lease, {}, {"spec": spec}, ""))
        else:
            self._take(Change(lease, None, lease.kind.new(lease.name, lease.namespace, spec=spec), ""))

    def _take(self, action: Action) -> Action:
        if isinstance(action, Running):
            self._started[action.deployment] = [_pod_of(action.deployment)]
        elif isinstance(action, Leading):
            self.assume_led(action.deployment, action.lease)
        elif isinstance(action, Change) and _stops_pods(action):
            self._started[action.target] = []
        return super()._take(action)

    def find(self, kind: Kind, namespace: str = "", **filters: Any) -> Iterable[Obj]:
        found = super().find(kind, namespace, **filters)
        if kind != kinds.POD:
            return found
        here = {ref.name: pods for ref, pods in self._started.items() if ref.namespace == namespace}
        others = (pod for pod in found if not any(belongs_to(pod, name) for name in here))
        return [*others, *(pod for pods in here.values() for pod in pods)]

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        """As if empty: the page itself looks before it deletes a namespace."""
        return [], []


def _stops_pods(change: Change) -> bool:
    return change.target.kind == kinds.DEPLOYMENT and (not change.after or dig(change.after, "spec", "replicas") == 0)


def _pod_of(deployment: Ref) -> Obj:
    metadata = {
        "labels": {TEMPLATE_HASH: "any"},
        "ownerReferences": [{"kind": kinds.REPLICA_SET.name, "name": f"{deployment.name}-any"}],
    }
    return kinds.POD.new(f"{deployment.name}-any-pod", deployment.namespace, metadata=metadata)
