"""Holding a Deployment's rollout: its new pods start, and no old pod terminates until the run decides."""

from collections.abc import Iterator

from llmaz_migrate.model.actions import Change, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of
from llmaz_migrate.model.workloads import replica_sets_of, replicas_of

_NEVER = 10 * 365 * 24 * 3600
_DESIRED = "deployment.kubernetes.io/desired-replicas"
SETTINGS = ("strategy", "minReadySeconds", "progressDeadlineSeconds")


def held(surge: int | str = "100%") -> Obj:
    """With these settings new pods never become available, so the rollout deletes no old pod."""
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": 0}}
    return {"strategy": strategy, "minReadySeconds": _NEVER, "progressDeadlineSeconds": _NEVER + 1}


def settings_of(deployment: Obj) -> Obj:
    return {key: value for key, value in deployment["spec"].items() if key in SETTINGS}


def with_settings(deployment: Obj, settings: Obj) -> Obj:
    rest = {key: value for key, value in deployment["spec"].items() if key not in SETTINGS}
    return {**deployment, "spec": rest | settings}


def finish_scaling(live: Live, deployment: Ref) -> Iterator[Change]:
    """Corrects the annotation of a Deployment's only ReplicaSet, if that has the right size already.

    The Deployment controller takes it for a scaling in progress, never updates it, and starts no rollout meanwhile
    (kubernetes/kubernetes#138840). That happens if it sees the Deployment and its old ReplicaSet shrink at once.
    """
    active = [each for each in replica_sets_of(live, deployment) if each["spec"]["replicas"]]
    replicas = replicas_of(live, deployment)
    if [each["spec"]["replicas"] for each in active] == [replicas] and _DESIRED in annotations_of(active[0]):
        wanted = {"metadata": {"annotations": {_DESIRED: str(replicas)}}}
        yield from amend(active[0], wanted, "a stale desired-replicas annotation stops every rollout")
