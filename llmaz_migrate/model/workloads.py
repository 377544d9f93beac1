"""The kinds that run pods, as a table, and the progress of a rollout."""

from collections.abc import Callable
from dataclasses import dataclass

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of, name_of, owner_reference_of

_REVISION = "deployment.kubernetes.io/revision"


@dataclass(frozen=True, slots=True)
class Counts:
    wanted: int
    ready: int
    outdated: int  # pods that its controller has yet to replace or create

    @property
    def is_done(self) -> bool:
        return self.ready >= self.wanted and not self.outdated


@dataclass(frozen=True, slots=True)
class WorkloadKind:
    pod_owner: Kind  # the kind in its pods' owner reference
    pod_spec: tuple[str, ...] = ("spec", "template", "spec")
    immutable: tuple[str, ...] = ()  # dotted paths that the API server refuses to update
    strategy: str = ""  # the field of `spec` that holds its update strategy
    strict_strategy: bool = False  # the API server rejects `rollingUpdate` under another type of strategy
    keeps_pods: bool = False  # its pods survive an orphaning delete, and the recreated object adopts them
    surges: bool = False  # a rollout keeps the old pods until new ones are ready
    ordered: bool = False  # a rollout waits for an unready pod instead of replacing it
    counts: Callable[[Obj, Obj], Counts] | None = None  # from its spec and status. None: it has no rollout


def counts(workload: Obj) -> Counts:
    count = KINDS[Ref.of(workload).kind].counts
    assert count, "only the kinds in ROLLING have a rollout"
    return count(workload["spec"], workload.get("status") or {})


def is_observed(workload: Obj) -> bool:
    """Whether its status describes its current spec."""
    return bool(dig(workload, "status", "observedGeneration", default=0) >= workload["metadata"]["generation"])


def replicas_of(live: Live, workload: Ref) -> int:
    """0 if it does not exist."""
    return int(dig(live.get(workload), "spec", "replicas", default=0))


def replica_sets_of(live: Live, *deployments: Ref) -> list[Obj]:
    """Of Deployments in one namespace. By name, since one that is being recreated has orphaned its ReplicaSets."""
    names = {each.name for each in deployments}
    every = live.find(kinds.REPLICA_SET, deployments[0].namespace, labels="pod-template-hash")
    return [each for each in every if deployment_name(each) in names]


def deployment_name(replica_set: Obj) -> str:
    return name_of(replica_set).rpartition("-")[0]


def current_replica_set(live: Live, deployment: Ref) -> Obj | None:
    """The one with the Deployment's pod template, once its controller has observed that."""
    owned = (each for each in replica_sets_of(live, deployment) if owner_reference_of(each))
    return max(owned, key=lambda each: int(annotations_of(each).get(_REVISION, 0)), default=None)


def max_unavailable(deployment: Obj) -> int:
    """How many pods its rollout stops before a new one is ready."""
    replicas, strategy = int(deployment["spec"]["replicas"]), dig(deployment, "spec", "strategy")
    if dig(strategy, "type") == "Recreate":
        return replicas
    allowed = str(dig(strategy, "rollingUpdate", "maxUnavailable", default="25%"))
    resolved = replicas * int(allowed[:-1]) // 100 if allowed.endswith("%") else int(allowed)
    return max(resolved, int(dig(strategy, "rollingUpdate", "maxSurge") in (0, "0%")))


def revision_of(pod: Obj) -> str:
    return labels_of(pod).get("controller-revision-hash", "")


def is_updated(pod: Obj, stateful_set: Obj) -> bool:
    return bool(revision_of(pod) == dig(stateful_set, "status", "updateRevision"))


def first_to_update(spec: Obj) -> int:
    """The lowest ordinal, counted from 0, whose pod a StatefulSet's rollout replaces."""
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


KINDS = {
    kinds.DEPLOYMENT: WorkloadKind(
        pod_owner=kinds.REPLICA_SET,
        immutable=("spec.selector",),
        strategy="strategy",
        strict_strategy=True,
        surges=True,
        counts=_of_deployment,
    ),
    kinds.STATEFUL_SET: WorkloadKind(
        pod_owner=kinds.STATEFUL_SET,
        immutable=("spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"),
        strategy="updateStrategy",
        strict_strategy=True,
        keeps_pods=True,
        ordered=True,
        counts=_of_stateful_set,
    ),
    kinds.DAEMON_SET: WorkloadKind(
        pod_owner=kinds.DAEMON_SET,
        immutable=("spec.selector",),
        strategy="updateStrategy",
        keeps_pods=True,
        counts=_of_daemon_set,
    ),
    kinds.JOB: WorkloadKind(pod_owner=kinds.JOB, immutable=("spec.template", "spec.completionMode")),
    kinds.CRON_JOB: WorkloadKind(pod_owner=kinds.JOB, pod_spec=("spec", "jobTemplate", "spec", "template", "spec")),
}
# A change to the pod template of one of these restarts its pods.
ROLLING = tuple(kind for kind, row in KINDS.items() if row.counts)
