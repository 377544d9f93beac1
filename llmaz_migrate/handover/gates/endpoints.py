"""Whether the operator's pods serve their webhooks. Readiness does not show that: its probe is often a bare ping."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import methodcaller

from llmaz_migrate.handover.gates.pods import why_stuck, with_follower_hint
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.live import Answer, Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, live_pods
from llmaz_migrate.operators.references import WebhookEndpoint

_REQUEST_UID = "llmaz-migrate-probe"

_CAUSES = {
    "x509": "x509: the API server does not trust the certificate",
    "timeout": "timeout: something drops the traffic, such as a NetworkPolicy or a firewall",
    "deadline exceeded": "timeout: something drops the traffic, such as a NetworkPolicy or a firewall",
    "eof": "EOF: the connection was closed, as a sidecar that requires mutual TLS does",
    "connection reset": "EOF: the connection was closed, as a sidecar that requires mutual TLS does",
    "connection refused": "refused: nothing listens there yet",
    "no endpoints": "the Service has no ready pod",
}


def review_for(webhook: WebhookEndpoint, namespace: str) -> Obj:
    """A harmless request to which any webhook responds, if only with an error."""
    if webhook.protocol == "conversion":
        request: Obj = {"uid": _REQUEST_UID, "desiredAPIVersion": "", "objects": []}
        return {"apiVersion": kinds.CRD.api_version, "kind": "ConversionReview", "request": request}
    request = {
        "uid": _REQUEST_UID,
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "operation": "CREATE",
        "namespace": namespace,
        "userInfo": {},
        "dryRun": True,
        "object": kinds.CONFIG_MAP.new(_REQUEST_UID, namespace),
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def pod_port(service: Obj, pod_spec: Obj, port: int) -> int | None:
    target = next((entry.get("targetPort", port) for entry in service["spec"]["ports"] if entry["port"] == port), None)
    ports = (entry for container in pod_spec["containers"] for entry in dig(container, "ports", default=[]))
    if isinstance(target, str):
        return next((entry["containerPort"] for entry in ports if entry.get("name") == target), None)
    return target


@dataclass(frozen=True)
class PodsRespond(Gate):
    """Probes each pod. One response through a Service proves little: the API server stays connected to one pod."""

    deployment: Ref
    webhooks: tuple[WebhookEndpoint, ...]
    template_hash: str = ""  # only that ReplicaSet's pods count
    following: bool = False  # their Lease is fenced

    @property
    def reason(self) -> str:
        which = f" in the ReplicaSet {self.template_hash}" * bool(self.template_hash)
        return f"the API server gets a response from every pod of {self.deployment}{which}"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("create", "", "pods/proxy", self.deployment.namespace)
        yield Permission("list", "", "services", self.deployment.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        if not (pods := _pods(live, self.deployment, self.template_hash)):
            return waiting("there is no pod")
        verdict = responses(live, pods, self.webhooks, live.find(kinds.SERVICE, self.deployment.namespace))
        return with_follower_hint(verdict, waited) if self.following else verdict


def responses(live: Live, pods: Sequence[Obj], webhooks: Iterable[WebhookEndpoint], services: Iterable[Obj]) -> Verdict:
    """Done if each pod responds to each webhook, at the port that the webhook's Service has for it."""
    by_name, questions = {name_of(service): service for service in services}, []
    for webhook, pod in product(webhooks, pods):
        namespace, service = Ref.of(pod).namespace, by_name.get(webhook.service)
        port = pod_port(service, pod["spec"], webhook.port) if service else None
        if port is None:
            return failed(f"port {webhook.port} of Service {namespace}/{webhook.service} has no target on its pods")
        ask = methodcaller("ask_pod", Ref.of(pod), port, webhook.path, review_for(webhook, namespace))
        questions.append((webhook, pod, ask))
    live.read_ahead(ask for _, _, ask in questions)
    for webhook, pod, ask in questions:
        if not _came_from_handler(answer := ask(live), webhook):
            if stuck := why_stuck(live, pod):  # it was ready for a moment before it crashed
                return failed(stuck)
            return waiting(f"pod {name_of(pod)}, {webhook.path}: {diagnosed(answer.message)}")
    return DONE


def diagnosed(message: str) -> str:
    """The message with the reason why the API server could not call a webhook. Each has its own remedy."""
    # The URL in the server's message ends in "?timeout=10s", whatever went wrong.
    text = message.lower().replace("?timeout=", "")
    cause = next((cause for sign, cause in _CAUSES.items() if sign in text), None)
    return f"{cause} ({message})" if cause else message


def _came_from_handler(answer: Answer, webhook: WebhookEndpoint) -> bool:
    """A handler may reject our request in any way. 404 means that it is not registered yet."""
    if answer.status in (0, 429, 502, 503, 504) or "error trying to reach service" in answer.message:
        return False
    if answer.status in (401, 403):
        return webhook.protocol == "api" and "pods/proxy" not in answer.message
    return answer.status != 404 or webhook.protocol == "api"


@dataclass(frozen=True)
class Routed(Gate):
    deployment: Ref
    services: tuple[str, ...]
    exclusively: bool
    template_hash: str = ""  # only that ReplicaSet's pods count

    @property
    def reason(self) -> str:
        return f"the Services route to the pods of {self.deployment}" + (" alone" if self.exclusively else "")

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("list", kinds.ENDPOINT_SLICE.group, "endpointslices", self.deployment.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        ours = set(map(name_of, _pods(live, self.deployment, self.template_hash)))
        for service in self.services:
            behind = ready_endpoints(live, kinds.SERVICE.ref(service, self.deployment.namespace))
            if not behind & ours:
                return waiting(f"Service {service} has no ready endpoint among those pods")
            if self.exclusively and (others := behind - ours):
                return waiting(f"Service {service} also routes to {', '.join(sorted(others))}")
        return DONE


def _pods(live: Live, deployment: Ref, template_hash: str) -> list[Obj]:
    return [pod for pod in live_pods(live, deployment) if template_hash in ("", labels_of(pod).get(TEMPLATE_HASH))]


def ready_endpoints(live: Live, service: Ref) -> set[str]:
    slices = live.find(kinds.ENDPOINT_SLICE, service.namespace, labels=f"kubernetes.io/service-name={service.name}")
    slices = [each for each in slices if marks.PREFIX not in labels_of(each).values()]  # not those of a second port
    endpoints = (endpoint for part in slices for endpoint in part.get("endpoints") or [])
    ready = (each for each in endpoints if dig(each, "conditions", "ready", default=True))
    return {dig(each, "targetRef", "name", default=each["addresses"][0]) for each in ready}
