"""Whether the operator can work in another namespace, and beside a copy of itself."""

import json
import re
import shlex
from functools import partial

from llmaz_migrate.handover.gates.endpoints import pod_port, review_for
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.kinds.move.relocation import Rewriting
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.pods import containers_of, live_pods, neighbours_of, template_of
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import certificates
from llmaz_migrate.operators.companions import autoscalers_of
from llmaz_migrate.operators.leases import held_by
from llmaz_migrate.operators.members import Members
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, client_configs, service_in, url_host

_TRIES = 3  # a request lost in the network says nothing about the pod

_MONITORING = ("PrometheusRule", "Probe", "Prometheus")
POINTER_KINDS = (
    *(kinds.SERVICE_MONITOR, kinds.POD_MONITOR, kinds.NETWORK_POLICY),
    *(Kind(kinds.SERVICE_MONITOR.api_version, name) for name in _MONITORING),
    *(Kind("operator.victoriametrics.com/v1beta1", name) for name in ("VMServiceScrape", "VMPodScrape", "VMRule")),
    Kind("flowcontrol.apiserver.k8s.io/v1", "FlowSchema"),
)


def check(subject: Subject) -> Findings:
    for each in (_volumes_and_host_ports, _owners, _election, _followers, _outside_addresses, _mentions):
        yield from each(subject)


def _volumes_and_host_ports(subject: Subject) -> Findings:
    side = subject.snapshot.original
    spec = template_of(side.controller)["spec"]
    if claims := [name for v in spec.get("volumes", []) if (name := dig(v, "persistentVolumeClaim", "claimName"))]:
        yield error(
            "volume-claim",
            f"{side.deployment} mounts the PersistentVolumeClaim {some(claims)}, which cannot leave its namespace.",
            "Move the data and the operator by hand, or run the operator without the claim.",
        )
    ports = [port["hostPort"] for each in containers_of(spec) for port in each.get("ports", []) if port.get("hostPort")]
    remedy = "Turn that setting off. Or accept refused requests: --strategy recreate --skip-check"
    clash = "so an old and a new pod cannot share a node"
    if spec.get("hostNetwork"):
        yield error("host-network", f"{side.deployment} uses its node's network, {clash}.", f"{remedy} host-network")
    elif ports:
        yield error("host-port", f"{side.deployment} uses the host port {some(ports)}, {clash}.", f"{remedy} host-port")


def _owners(subject: Subject) -> Findings:
    side = subject.snapshot.original
    owners = _owners_of(side.controller)
    if manager := labels_of(side.controller).get("olm.owner") or owners.get("ClusterServiceVersion"):
        yield error(
            "olm",
            f"{side.deployment} is managed by the Operator Lifecycle Manager ({manager}), which would recreate it.",
            "Uninstall its Subscription, and subscribe again in the new namespace.",
        )
    elif owners:
        yield error(
            "owned",
            f"{side.deployment} belongs to {some(map(' '.join, owners.items()))}, whose controller would recreate it.",
            "Change the namespace through that object.",
        )
    for autoscaler in autoscalers_of(subject.live, side.deployment):
        if owners := _owners_of(autoscaler):
            yield error(
                "owned",
                f"{Ref.of(autoscaler)} belongs to {some(map(' '.join, owners.items()))}, whose controller would "
                "start the old pods again.",
                "Delete that object before the move, and recreate it in the new namespace afterwards.",
            )


def _owners_of(obj: Obj) -> dict[str, str]:
    return {owner["kind"]: owner["name"] for owner in dig(obj, "metadata", "ownerReferences", default=[])}


def _election(subject: Subject) -> Findings:
    side = subject.snapshot.original
    if subject.snapshot.strategy == "recreate":
        return
    if not (lease := side.election):
        yield error(
            "no-election",
            f"No pod of {side.deployment} holds a Lease, so the old and the new copy would both reconcile.",
            "Enable its leader election, or name the cluster of its Lease with --lease-context. "
            "Or accept refused requests: --strategy recreate. "
            "If its copies may run in parallel, add --skip-check no-election.",
        )
    elif len(held := held_by(subject.live, side.deployment, lease.cluster, namespace=lease.namespace)) > 1:
        yield error(
            "several-leases",
            f"Its pods hold {some(held)}, and only one Lease is handed over.",
            "Accept refused requests: --strategy recreate. If the others are only heartbeats, name the "
            "election's with --set lease=NAME and add --skip-check several-leases.",
        )


def _followers(subject: Subject) -> Findings:
    """Only an operator that has a follower shows this beforehand. With one replica, the step stage finds it."""
    live, side = subject.live, subject.snapshot.original
    called = tuple(side.webhooks(live))
    leading = leader(live, side.deployment, side.election)
    followers = [pod for pod in live_pods(live, side.deployment) if leading and name_of(pod) != name_of(leading)]
    if not (called and leading and followers):
        return
    webhook, service = called[0], live.get(kinds.SERVICE.ref(called[0].service, side.namespace))
    port = pod_port(service, leading["spec"], webhook.port) if service else None

    def answers(pod: Obj) -> bool:
        review = review_for(webhook, side.namespace)
        return bool(port and any(live.ask_pod(Ref.of(pod), port, webhook.path, review).ok for _ in range(_TRIES)))

    if answers(leading) and not any(map(answers, followers)):
        yield error(
            "leader-only-webhooks",
            f"Only the leader {name_of(leading)} serves the webhooks, so no copy can serve before it leads.",
            "Scale it to one replica and accept refused requests: --strategy recreate",
        )


def _outside_addresses(subject: Subject) -> Findings:
    side = subject.snapshot.original
    secret = side.member(side.certificate)
    for config in (obj for kind in WEBHOOK_CONFIG_KINDS for obj in subject.live.find(kind)):
        hosts = {url_host(each) for each in client_configs(config) if not service_in(each)}
        if secret and (ours := sorted(host for host in hosts if certificates.covers(secret.body, host))):
            yield error(
                "webhook-url",
                f"{Ref.of(config)} calls the operator at {some(ours)}, which is not the name of its Service.",
                "Make it name the Service, or https://SERVICE.NAMESPACE.svc.",
            )
    for service in side.of_kind(kinds.SERVICE):
        if (type_ := dig(service.body, "spec", "type")) in ("LoadBalancer", "NodePort"):
            yield warning(
                "address-changes",
                f"{service.ref} is of the type {type_}, and its copy gets another address or port.",
                "Pause with --until recreate-webhooks, and point its clients at the copy before you resume.",
            )


def _mentions(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    old, new, answers = snapshot.original.namespace, snapshot.moved.namespace, snapshot.answers
    flag = snapshot.placement.flag if snapshot.placement else None
    settled = [f"{flag.container}/{spelling}" for spelling in flag.spellings] if flag else []
    questions = [each for each in Rewriting(snapshot.original, new, answers).questions() if each.place not in settled]
    places = list(dict.fromkeys(question.place for question in questions))
    for question in questions:
        if question.place not in answers:
            rewrite, keep = (
                shlex.quote(f"{how}=" + ",".join([*(each for each in answers if answers[each] == how), question.place]))
                for how in ("rewrite", "keep")
            )
            yield error(
                "namespace-mentioned",
                f"{question.place} names {old}, and may or may not mean the operator's own namespace: "
                + redacted(question.shown),
                f"To make it {new}, add --set {rewrite}. To leave it, add --set {keep}. "
                "Each takes one list, with commas.",
            )
    if unknown := [place for place in answers if place not in places]:
        yield error(
            "namespace-mentioned",
            f"No decision is needed for {some(unknown)}. The places that need one are: {some(places) or 'none'}.",
            "Correct --set rewrite or --set keep.",
        )
    moving = [member.ref for member in snapshot.original.of_kind(kinds.ROLE_BINDING)]
    if "keep" in answers.values() and moving:
        yield warning(
            "rights-move",
            f"A setting keeps naming {old}, but the permissions that {some(moving)} granted there move to {new}.",
            f"If it still needs them, first bind the ServiceAccount {new}/{snapshot.moved.account.name} in {old}.",
        )


def pointers(subject: Subject) -> Findings:
    """Warns of unrelated objects that name the old namespace, since the move does not edit them."""
    live, side, new = subject.live, subject.snapshot.original, subject.snapshot.moved.namespace
    found = [companion.obj for companion in Members(live, side.controller).companions]
    if not neighbours_of(live, side.deployment):  # so whatever names the namespace means the operator
        live.read_ahead(partial(_every, kind) for kind in POINTER_KINDS)
        found += [obj for kind in POINTER_KINDS for obj in _every(kind, live)]
    outside = (obj for obj in found if Ref.of(obj).namespace != side.namespace)
    if stale := dict.fromkeys(Ref.of(obj) for obj in outside if _names(obj, side.namespace) and not _names(obj, new)):
        yield warning(
            "names-old-namespace",
            f"These name {side.namespace} and not {new}, so they will no longer match the operator: {some(stale, 50)}.",
            f"Add {new} to each before the move, at its source.",
        )


def _every(kind: Kind, live: Live) -> list[Obj]:
    return (live.find_if_readable(kind) or []) if live.serves(kind) else []


def _names(obj: Obj, namespace: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(namespace)}(?![\w-])", json.dumps(dig(obj, "spec"))))
