"""Whether a Lease can be moved with one leader at most, and whether a run on it can still continue."""

import shlex

from llmaz_migrate.handover.rollout import settings_of
from llmaz_migrate.kinds.lease.snapshot import LeaseMove
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.leases import holder_of, is_fence
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import is_ready, live_pods, other_pods, selects, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.flags import Flag
from llmaz_migrate.operators.lease_rbac import described, lacking
from llmaz_migrate.operators.leases import cluster_uid


def deployment(move: LeaseMove, live: Live, found: Obj) -> Findings:
    ref, services = move.deployment, move.snapshot.services
    if owners := dig(found, "metadata", "ownerReferences"):
        yield error(
            "deployment-owned",
            f"{ref} belongs to {owners[0]['kind']} {owners[0]['name']}, whose controller would revert the flag.",
            "Stop that controller and update its configuration afterwards, then add --skip-check deployment-owned.",
        )
    old, new = move.handover.old.replica_sets(live), move.handover.new.replica_sets(live)
    if found["spec"].get("paused") or new or len(old) != 1:
        yield error(
            "rollout-unfinished",
            f"{ref} is paused, scaled to 0 or in the middle of a rollout.",
            f"Resume it if need be, and wait: kubectl rollout status deployment/{ref.name} --namespace {ref.namespace}",
        )
    if not services:
        return
    refusing = "To accept refused requests until a new pod serves, add --strategy recreate."
    if move.snapshot.strategy == "recreate":
        if "strategy" not in move.parameters:
            yield error(
                "needs-surge",
                f"{ref} serves webhooks, and its strategy Recreate terminates the old pods before it starts new ones.",
                f"If old and new pods can run in parallel, add --strategy surge. {refusing}",
            )
        return
    if unready := [name_of(pod) for pod in live_pods(live, ref) if not is_ready(pod)]:
        yield error(
            "follower-not-ready",
            f"{ref} serves webhooks, and {some(unready)} is not Ready. Perhaps only its leader serves.",
            f"Wait until every pod is Ready. {refusing}",
        )
    yield from _shared_services(move, live)


def _shared_services(move: LeaseMove, live: Live) -> Findings:
    ref = move.deployment
    others = other_pods(live, ref)
    for name in move.snapshot.services:
        selector = dig(live.get(kinds.SERVICE.ref(name, ref.namespace)), "spec", "selector", default={})
        if selected := [name_of(pod) for pod in others if selects(selector, labels_of(pod))]:
            yield error(
                "service-shared",
                f"The API server calls the Service {name}, which selects {some(selected)} too. "
                f"For a while the run would route it to pods of {ref.name} alone.",
                "Narrow its selector to the pods that serve its webhooks.",
            )


def flag(which: Flag, pod_spec: Obj, lease: Ref) -> Findings:
    if obstacle := which.obstacle(pod_spec):
        yield error(
            "flag-unclear",
            f"{which} cannot be set on the container {which.container}: {obstacle}.",
            "First write the program and its arguments into command and args, one word each.",
        )
    value = which.value(pod_spec)
    if value and "$(" not in value and value != lease.namespace:
        yield error(
            "flag-mismatch",
            f"{which} is {value!r}, but the pods hold {lease}. So that flag does not set this Lease's namespace.",
            "Name the flag that sets the Lease's namespace: --set flag=NAME",
        )


def destination(live: Live, lease: Ref, grant: tuple[Obj, ...], management: set[str]) -> Findings:
    """`management` are the namespaces in which the operator runs, in the run's own cluster."""
    if lease.cluster and lease.namespace in management:
        yield error(
            "management-namespace",
            f"{lease.namespace} is the name of the operator's namespace in this cluster, "
            f"and the run would create objects under it in {lease.cluster}.",
            "Choose one of that cluster's own namespaces with --lease-namespace.",
        )
    if lease.cluster or lease.namespace not in management:
        yield from namespace_exists(live, lease)
    found = live.get(lease)
    if holder_of(found) and not is_fence(found):
        yield error(
            "lease-taken",
            f"{lease} is held by {holder_of(found)}, which a fence would stop.",
            "Choose another namespace. If that holder has stopped permanently, delete the Lease.",
        )
    for body in grant:
        if live.get(taken := Ref.of(body, lease.cluster)):
            yield name_taken(taken)


def name_taken(ref: Ref) -> Finding:
    return error("name-taken", f"{ref} already exists.", "Remove or rename it, or choose another namespace.")


def identity(lease: Ref, subjects: tuple[Obj, ...]) -> Findings:
    if lease.cluster and not subjects:
        yield warning(
            "identity-unknown",
            f"No RoleBinding allows any subject to renew {lease}, so the run grants nothing.",
            "Make sure that the operator may update Leases in every namespace. If not, the run rolls back.",
        )


def same_cluster(live: Live, lease: Ref, uid: str) -> list[Finding]:
    if not lease.cluster or cluster_uid(live, lease.cluster) == uid:
        return []
    cause = f"The context {lease.cluster} points to another cluster than when this run began."
    remedy = f"Use a kubeconfig in which {lease.cluster} is the cluster of the Lease {lease.name}."
    return [error("other-lease-cluster", cause, remedy)]


def can_be_taken(live: Live, lease: Ref, grant: tuple[Obj, ...], subjects: tuple[Obj, ...]) -> Findings:
    """Whether the operator can still acquire the target Lease."""
    yield from namespace_exists(live, lease)
    if not grant and (without := lacking(live, lease, subjects)):
        yield error(
            "lease-rights-gone",
            f"No RoleBinding lets {some(map(described, without))} renew {lease} any more.",
            "Grant that again. If the operator is none of these, add --skip-check lease-rights-gone.",
        )


def since(move: LeaseMove, live: Live) -> Findings:
    snapshot, target = move.snapshot, move.target
    if wrong := same_cluster(live, target.lease, snapshot.lease_cluster_uid):
        yield from wrong
        return
    yield from can_be_taken(live, target.lease, target.grant, snapshot.subjects)
    if not (found := live.get(move.deployment)):
        yield error("deployment-changed", f"{move.deployment} was deleted.", "Install it again, then run this again.")
        return
    value = snapshot.flag.value(template_of(found)["spec"])
    if value not in (move.source.value, target.value):
        yield error(
            "deployment-changed",
            f"{snapshot.flag} of {move.deployment} is now {value!r}: its pods contend for a Lease that has no fence.",
            "Roll back whatever changed it.",
        )
    elif settings_of(found) not in (snapshot.rollout, snapshot.held_rollout):
        yield error(
            "deployment-changed",
            f"The rollout settings of {move.deployment} were edited, and this would restore the previous ones.",
            "Add --skip-check deployment-changed, and make that edit again afterwards.",
        )


def namespace_exists(live: Live, lease: Ref) -> Findings:
    ref = kinds.NAMESPACE.ref(lease.namespace, cluster=lease.cluster)
    if not (found := live.get(ref)) or is_terminating(found):
        context = ["--context", lease.cluster] if lease.cluster else []
        yield error(
            "no-lease-namespace",
            f"{ref} does not exist, or is being deleted.",
            f"Create it: {shlex.join(['kubectl', *context, 'create', 'namespace', lease.namespace])}",
        )
