"""What may block the API server's calls to the new pods. Only a request can show it, so these are warnings."""

from llmaz_migrate.handover.gates.endpoints import pod_port
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of, name_of
from llmaz_migrate.model.pods import matches, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.references import find_webhooks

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
_STAGE_DECIDES = "If it does, the run fails in stage, before any request depends on the new pods."


def policies(subject: Subject) -> Findings:
    live, old, new = subject.live, subject.snapshot.original, subject.snapshot.moved
    template = template_of(new.controller)
    found = [*live.find(kinds.NETWORK_POLICY, new.namespace), *(m.body for m in new.of_kind(kinds.NETWORK_POLICY))]
    selecting = [policy for policy in found if matches(policy["spec"].get("podSelector", {}), labels_of(template))]
    services = {member.ref.name: member.body for member in new.of_kind(kinds.SERVICE)}
    called = find_webhooks(live, old.namespace, services)
    ports = sorted({port for each in called if (port := pod_port(services[each.service], template["spec"], each.port))})
    ingress, egress = (
        [policy for policy in selecting if way in policy["spec"].get("policyTypes", [])]
        for way in ("Ingress", "Egress")
    )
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
