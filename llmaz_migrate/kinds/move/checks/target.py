"""Whether the target namespace can accept the copy."""

from llmaz_migrate.handover.gates import pod_admission
from llmaz_migrate.handover.gates.endpoints import pod_port
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.lease.checks import destination, flag, identity, name_taken
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import content
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import belongs_to, containers_of, has_ended, matches, selects, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA, object_usage, pod_usage, quota_overruns, try_pod
from llmaz_migrate.operators.references import find_webhooks
from llmaz_migrate.operators.room import spare_on_nodes

_MESH_KEYS = (
    "istio-injection",
    "istio.io/rev",
    "istio.io/dataplane-mode",
    "linkerd.io/inject",
    "kuma.io/sidecar-injection",
    "openservicemesh.io/sidecar-injection",
    "appmesh.k8s.aws/sidecarInjectorWebhook",
)
_OFF = ("disabled", "false", "none")
_STAGE_DECIDES = "If so, the step stage fails, before any request depends on the new pods."


def names(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    for copy in snapshot.moved.members:
        found = subject.live.get(copy.ref)
        original = snapshot.original.counterpart(copy.ref)
        if found and not (original and original.stays and content(found) == content(copy.body)):
            yield name_taken(copy.ref)


def namespaces(subject: Subject) -> Findings:
    for side in (subject.snapshot.original, subject.snapshot.moved):
        found = subject.live.get(Ref.of(side.namespace_body))
        if found and is_terminating(found):
            yield error(
                "namespace-terminating",
                f"The namespace {side.namespace} is being deleted.",
                f"Wait until it is gone. See what blocks it: kubectl describe namespace {side.namespace}",
            )
    wanted = subject.snapshot.moved.namespace_body
    if (release := owner_of(wanted)) and subject.live.get(Ref.of(wanted)):
        yield warning(
            "namespace-adopted",
            f"The namespace {name_of(wanted)} exists, and the next chart renders it, so it is annotated as part of the "
            f"release {release[0]}. It also gets helm.sh/resource-policy: keep, which an upgrade honours.",
            "`helm uninstall` reads that policy from the chart, and would delete the namespace with its contents. "
            "If others use it, choose another.",
        )


def selectors(subject: Subject) -> Findings:
    live, side = subject.live, subject.snapshot.moved
    ours = labels_of(template_of(side.controller))
    for service in live.find(kinds.SERVICE, side.namespace):
        if not side.member(Ref.of(service)) and selects(dig(service, "spec", "selector", default={}), ours):
            yield error(
                "service-selects-copy",
                f"{Ref.of(service)} would send its requests to the new pods too.",
                "Add a label to its selector that only its own pods have, or choose another namespace.",
            )
    deployments = list(live.find(kinds.DEPLOYMENT, side.namespace))
    neighbours = {Ref.of(each): labels_of(template_of(each)) for each in deployments} | {
        Ref.of(pod): labels_of(pod)
        for pod in live.find(kinds.POD, side.namespace)
        if not has_ended(pod) and not any(belongs_to(pod, name_of(each)) for each in deployments)
    }
    neighbours.pop(side.deployment, None)  # reported as a name that is taken
    for member in side.of_kind(kinds.SERVICE):
        selector = dig(member.body, "spec", "selector", default={})
        if selected := [ref for ref, labels in neighbours.items() if selects(selector, labels)]:
            yield error(
                "service-selects-neighbour",
                f"The new {member.ref} would send requests to {some(selected)} too.",
                "Give the plan an operator.pod_labels that these lack, or choose another namespace.",
            )


def placement(move: Move, live: Live) -> Findings:
    """Whether the Lease can move to the namespace that the user chose."""
    placed, old, new = move.snapshot.placement, move.source.election, move.target.election
    if not (placed and old and new):
        return
    if placed.flag:
        yield from flag(placed.flag, template_of(move.source.controller)["spec"], old)
    if new != old:
        yield from destination(live, new, move.target.grant, {move.source.namespace, move.target.namespace})
        yield from identity(old, placed.subjects)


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
    elif pod_admission.is_undecided(answer):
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
        for overrun in quota_overruns(quota, pod, usage):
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
    if snapshot.strategy == "surge" and spare_on_nodes(subject.live, snapshot.moved.controller) == 0:
        yield error(
            "no-room",
            f"No node has room for another pod of {snapshot.operator}, and it has no second replica to give up.",
            "Free some room or add a node. Or use --strategy recreate, which refuses requests until it is done.",
        )


def network_policies(subject: Subject) -> Findings:
    """Only a request can show that the API server's calls are blocked, so this and `mesh` only warn."""
    live, old, new = subject.live, subject.snapshot.original, subject.snapshot.moved
    template = template_of(new.controller)
    found = [*live.find(kinds.NETWORK_POLICY, new.namespace), *(m.body for m in new.of_kind(kinds.NETWORK_POLICY))]
    selecting = [policy for policy in found if matches(policy["spec"].get("podSelector", {}), labels_of(template))]
    services = {member.ref.name: member.body for member in new.of_kind(kinds.SERVICE)}
    called = find_webhooks(live, old.namespace, services)
    ports = sorted({port for each in called if (port := pod_port(services[each.service], template["spec"], each.port))})
    ingress = [policy for policy in selecting if "Ingress" in policy["spec"].get("policyTypes", [])]
    egress = [policy for policy in selecting if "Egress" in policy["spec"].get("policyTypes", [])]
    open_rules = [rule for policy in ingress for rule in policy["spec"].get("ingress", []) if not rule.get("from")]
    closed = [port for port in ports if not any(_admits(rule, port, template["spec"]) for rule in open_rules)]
    if ingress and closed:
        yield warning(
            "network-policy",
            f"{some(map(Ref.of, ingress))} may block the API server from port {some(closed)} of the new pods. "
            + _STAGE_DECIDES,
            "Allow ingress from the control plane to that port.",
        )
    if egress and not any(not rule for policy in egress for rule in policy["spec"].get("egress", [])):
        yield warning(
            "network-policy",
            f"{some(map(Ref.of, egress))} may block the new pods from the API server.",
            "Allow egress from them to the control plane.",
        )


def _admits(rule: Obj, port: int, pod_spec: Obj) -> bool:
    declared = (entry for container in pod_spec["containers"] for entry in container.get("ports", []))
    names = [entry["name"] for entry in declared if entry["containerPort"] == port and "name" in entry]

    def covers(entry: Obj) -> bool:
        first = entry.get("port", port)
        within = first in names if isinstance(first, str) else first <= port <= dig(entry, "endPort", default=first)
        return bool(within and entry.get("protocol", "TCP") == "TCP")

    return not rule.get("ports") or any(map(covers, rule["ports"]))


def mesh(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    namespace = subject.live.get(Ref.of(snapshot.moved.namespace_body))
    if namespace and (new := _mesh_settings(namespace) - _mesh_settings(snapshot.original.namespace_body)):
        yield warning(
            "sidecar-injection",
            f"The namespace {name_of(namespace)} is in a service mesh ({some(sorted(new))}), "
            f"which may refuse the API server's calls. {_STAGE_DECIDES}",
            "Exempt the operator's pods or its webhook port from the mesh, in its Deployment, before the move.",
        )


def _mesh_settings(namespace: Obj) -> set[str]:
    metadata = labels_of(namespace) | annotations_of(namespace)
    return {f"{key}={metadata[key]}" for key in _MESH_KEYS if dig(metadata, key, default=_OFF[0]) not in _OFF}
