"""Changing the labels of a Deployment's pods without replacing any of them.

A Deployment starts a rollout when no ReplicaSet has its pod template. So it is paused, and both get the same edit.
"""

from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.model.actions import Actions, amend, delete
from llmaz_migrate.model.entries import Terms
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, live_pods, template_of
from llmaz_migrate.model.workloads import replica_sets_of

TEMPLATE_LABELS = ("spec", "template", "metadata", "labels")


def relabel(live: Live, deployment: Ref, labels: Terms, paused: bool) -> Actions:
    """`paused` is the Deployment's `spec.paused` afterwards."""
    if not (found := live.get(deployment)):
        return
    template = {"template": {"metadata": {"labels": labels}}}
    wanted = merged(found, {"spec": template})
    if wanted != found or found["spec"].get("paused"):
        yield from amend(found, {"spec": {"paused": True}}, "no rollout while its template is edited")
        yield Observed(deployment)
        for replica_set in replica_sets_of(live, deployment):
            if replica_set["spec"]["replicas"]:
                yield from amend(replica_set, {"spec": template}, "it stays the Deployment's current ReplicaSet")
                yield Observed(Ref.of(replica_set))
            elif has_template(replica_set, wanted):
                yield delete(replica_set, "it is empty, and the Deployment would roll back to it")
        if found := live.get(deployment):
            yield from amend(found, {"spec": template | {"paused": paused or None}}, "new pods get the same labels")
    for pod in live_pods(live, deployment):
        yield from amend(pod, {"metadata": {"labels": labels}}, "in place, with no restart")


def has_template(replica_set: Obj, deployment: Obj) -> bool:
    unhashed = merged(template_of(replica_set), {"metadata": {"labels": {TEMPLATE_HASH: None}}})
    return bool(unhashed == template_of(deployment))
