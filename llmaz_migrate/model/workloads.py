"""How far the rollout of a Deployment, StatefulSet or DaemonSet has come, by its status."""

from collections.abc import Callable
from dataclasses import dataclass

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, labels_of


@dataclass(frozen=True, slots=True)
class Counts:
    wanted: int
    ready: int
    outdated: int  # pods that its controller is still to replace or to create

    @property
    def is_done(self) -> bool:
        return self.ready >= self.wanted and not self.outdated


def counts(workload: Obj) -> Counts:
    return _COUNTS[Ref.of(workload).kind](workload["spec"], workload.get("status") or {})


def is_observed(workload: Obj) -> bool:
    """Until then, its status is of the spec before."""
    return bool(dig(workload, "status", "observedGeneration", default=0) >= workload["metadata"]["generation"])


def revision_of(pod: Obj) -> str:
    return labels_of(pod).get("controller-revision-hash", "")


def is_updated(pod: Obj, stateful_set: Obj) -> bool:
    return bool(revision_of(pod) == dig(stateful_set, "status", "updateRevision"))


def first_to_update(spec: Obj) -> int:
    """The lowest ordinal whose pod a StatefulSet replaces by itself, counted from 0."""
    if dig(spec, "updateStrategy", "type") == "OnDelete":
        return int(spec["replicas"])
    return int(dig(spec, "updateStrategy", "rollingUpdate", "partition", default=0))


def _of_deployment(spec: Obj, status: Obj) -> Counts:
    outdated = max(spec["replicas"], status.get("replicas", 0)) - status.get("updatedReplicas", 0)
    ready = status.get("readyReplicas", 0)
    return Counts(ready, ready, 0) if spec.get("paused") else Counts(spec["replicas"], ready, outdated)


def _of_stateful_set(spec: Obj, status: Obj) -> Counts:
    outdated = spec["replicas"] - first_to_update(spec) - status.get("updatedReplicas", 0)
    return Counts(spec["replicas"], status.get("readyReplicas", 0), max(outdated, 0))


def _of_daemon_set(spec: Obj, status: Obj) -> Counts:
    wanted, on_delete = status.get("desiredNumberScheduled", 0), dig(spec, "updateStrategy", "type") == "OnDelete"
    outdated = 0 if on_delete else wanted - status.get("updatedNumberScheduled", 0)
    return Counts(wanted, status.get("numberReady", 0), max(outdated, 0))


_COUNTS: dict[Kind, Callable[[Obj, Obj], Counts]] = {
    kinds.DEPLOYMENT: _of_deployment,
    kinds.STATEFUL_SET: _of_stateful_set,
    kinds.DAEMON_SET: _of_daemon_set,
}
