"""Whether the new pods will be admitted, and find a node."""

from llmaz_migrate.handover.gates.pod_admission import is_undecided, try_pod
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Obj, Ref, is_terminating
from llmaz_migrate.model.pods import containers_of, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA, object_usage, overruns, pod_usage
from llmaz_migrate.operators.room import spare_replicas


def admission(subject: Subject) -> Findings:
    live, side = subject.live, subject.snapshot.moved
    namespace, pod = live.get(Ref.of(side.namespace_body)), template_of(side.controller)
    if not namespace:
        yield warning(
            "pods-unchecked",
            f"The namespace {side.namespace} does not exist yet, so nothing shows that it will admit the pods.",
            "The run checks this once it has created the namespace. To know now, create it yourself.",
        )
        return
    if is_terminating(namespace):  # it admits nothing, and has a finding of its own
        return
    answer = try_pod(live, side.controller)
    if answer.ok:
        yield from _injected(pod, answer.body)
        pod = answer.body
    elif is_undecided(answer):
        yield warning("pods-unchecked", f"A dry run of a new pod was inconclusive: {answer.message}", "Run this again.")
    elif live.allowed(Permission("create", "", "pods", side.namespace)):  # else the permission check reports it
        yield error(
            "pod-refused",
            f"The namespace {side.namespace} would refuse the new pods: {answer.message}",
            f"Make {subject.snapshot.original.deployment} meet that rule first, or choose another namespace.",
        )
    created = [member.ref.kind for member in side.members if not member.stays]
    usage = {**pod_usage(pod, side.replicas), **object_usage(live, created)}
    for quota in live.find(RESOURCE_QUOTA, side.namespace):
        for overrun in overruns(quota, pod, usage):
            yield error("quota-exceeded", f"{overrun}.", "Raise the quota, or choose another namespace.")


def _injected(sent: Obj, admitted: Obj) -> Findings:
    ours, all_ = ({container["name"] for container in containers_of(pod["spec"])} for pod in (sent, admitted))
    if added := all_ - ours:
        yield warning(
            "sidecar-injection",
            f"The namespace adds {some(sorted(added))} to the new pods, which may block the API server's calls.",
            "If it is a proxy, exempt the operator's pods or its webhook port, in its Deployment, before the move.",
        )


def nodes(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    if snapshot.strategy == "surge" and spare_replicas(subject.live, snapshot.original.controller) == 0:
        yield error(
            "no-room",
            f"No node has room for another pod of {snapshot.operator}, and it has no second replica to give up.",
            "Free some room or add a node. Or use --strategy recreate, which refuses requests until it is done.",
        )
