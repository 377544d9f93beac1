"""Whether a Deployment's pods fit beside the pods that run."""

from collections.abc import Iterable, Iterator
from operator import methodcaller
from typing import Any

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, has_ended, is_ready, live_pods, matches, template_of
from llmaz_migrate.model.quantities import quantity, requested
from llmaz_migrate.model.workloads import max_unavailable
from llmaz_migrate.operators import anti_affinity
from llmaz_migrate.operators.quotas import (
    EXCEEDED,
    RESOURCE_QUOTA,
    pod_usage,
    quota_overruns,
    requested_in,
    takes_no_more,
    try_pod,
)

_MOST_NODES = 50  # each costs a list of its pods
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_ANY_ADDRESS = "0.0.0.0"


def spare_replicas(live: Live, deployment: Obj) -> int | None:
    """How many pods of a new ReplicaSet fit, counted no further than its replicas. None if that is unknown.

    `deployment` is a live object, or a rendered manifest with its namespace.
    """
    deployment = _completed(live, deployment)
    on_nodes, in_quota = spare_on_nodes(live, deployment), _spare_in_quota(live, deployment)
    if on_nodes is None:
        return in_quota if in_quota < deployment["spec"]["replicas"] else None
    return min(on_nodes, in_quota)


def spare_on_nodes(live: Live, deployment: Obj) -> int | None:
    """As `spare_replicas`, but for a Deployment with the server's defaults, and with no regard to quotas."""
    if not all(live.allowed(Permission("list", "", resource)) for resource in ("nodes", "pods")):
        return None
    pod, wanted, spare = _new_pod(deployment), deployment["spec"]["replicas"], 0
    nodes = {name_of(node): node for node in live.find(kinds.NODE)}
    if not (eligible := [name for name, node in nodes.items() if _is_eligible(node, pod["spec"])]):
        return None
    # A pod on any node can close a zone, so the other nodes are read too.
    examined = list(dict.fromkeys((*eligible, *nodes)))[:_MOST_NODES]
    running = _running(live, examined, anti_affinity.namespaces_of(live, pod))
    placed = [(each, nodes[name]) for each in running if (name := each["spec"].get("nodeName")) in nodes]
    closed = anti_affinity.closed_domains(live, pod, placed)
    for node in (nodes[name] for name in eligible[:_MOST_NODES]):
        pods = [each for each, its_node in placed if its_node is node]
        while spare < wanted and closed.isdisjoint(labels_of(node).items()) and _fits(pod, node, pods):
            spare += 1
            pods.append(pod)
            closed |= anti_affinity.closed_domains(live, pod, [(pod, node)])
    may_fit = any(closed.isdisjoint(labels_of(nodes[name]).items()) for name in eligible[_MOST_NODES:])
    return None if spare < wanted and may_fit else spare


def fits_full_quota(live: Live, deployment: Obj, recorded: Obj | None, refusal: str, makes_room: bool | None) -> bool:
    """Whether a rendered Deployment can roll out and back, although a quota has refused a further pod.

    Each new pod must fit in place of an old one: room that is free now may go to another workload first.
    `makes_room` says whether the run stops an old pod first. None leaves that to the Deployment's strategy.
    """
    ref, is_same = Ref.of(deployment), recorded and template_of(recorded) == template_of(deployment)
    deployment, found, old = _completed(live, deployment), live.get(ref), live_pods(live, ref)
    if not (replicas := deployment["spec"]["replicas"]):
        return True
    if not found or replicas > len(old):
        return False
    if is_same and is_subset(template_of(deployment), template_of(found)):
        return True
    if not (max_unavailable(deployment) if makes_room is None else makes_room):
        return False
    if any(amount > pod_usage(each, 1).get(name, 0) for name, amount in requested_in(refusal).items() for each in old):
        return False
    return live.allowed(Permission("list", "", "resourcequotas", ref.namespace)) and all(
        takes_no_more(each, template_of(deployment), template_of(found))
        for each in live.find(RESOURCE_QUOTA, ref.namespace)
    )


def _completed(live: Live, deployment: Obj) -> Obj:
    """A manifest may have nulls. If it has no replicas, the live Deployment keeps its own."""
    complete = _without_nulls(deployment)
    if "replicas" not in complete["spec"]:
        complete["spec"]["replicas"] = dig(live.get(Ref.of(deployment)), "spec", "replicas", default=1)
    return dict(complete)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value


def _new_pod(deployment: Obj) -> Obj:
    """Its pod-template-hash differs from every live pod's, which matters to matchLabelKeys."""
    ref, template = Ref.of(deployment), template_of(deployment)
    pod = kinds.POD.new(ref.name, ref.namespace, metadata={"labels": labels_of(template)}, spec=template["spec"])
    return merged(pod, {"metadata": {"labels": {TEMPLATE_HASH: "new"}}})


def _spare_in_quota(live: Live, deployment: Obj) -> int:
    namespace, wanted = Ref.of(deployment).namespace, int(deployment["spec"]["replicas"])
    may_list = live.allowed(Permission("list", "", "resourcequotas", namespace))
    if not (quotas := list(live.find(RESOURCE_QUOTA, namespace)) if may_list else []):
        return wanted
    answer = try_pod(live, deployment)  # for the defaults of a LimitRange, and injected containers
    if EXCEEDED in answer.message:
        return 0
    pod = answer.body if answer.ok else _new_pod(deployment)
    for spare in range(wanted):
        if any(any(quota_overruns(quota, pod, pod_usage(pod, spare + 1))) for quota in quotas):
            return spare
    return wanted


def _running(live: Live, nodes: Iterable[str], namespaces: Iterable[str]) -> list[Obj]:
    """The pods on these nodes or in these namespaces. A terminating pod still holds its place."""
    reads = [methodcaller("find", kinds.POD, fields=f"spec.nodeName={name}") for name in nodes]
    reads += [methodcaller("find", kinds.POD, namespace) for namespace in sorted(namespaces)]
    live.read_ahead(reads)
    return list({Ref.of(pod): pod for read in reads for pod in read(live) if not has_ended(pod)}.values())


def _fits(new: Obj, node: Obj, pods: list[Obj]) -> bool:
    """Whether the node has a pod slot, the resources and the host ports for `new`."""
    allocatable = dig(node, "status", "allocatable", default={})
    for resource, amount in allocatable.items():
        needed = requested(new["spec"], resource)
        if needed and needed + sum(requested(each["spec"], resource) for each in pods) > quantity(amount):
            return False
    used = [port for each in pods for port in _host_ports(each["spec"])]
    has_conflict = any(_conflicts(port, other) for port in _host_ports(new["spec"]) for other in used)
    return len(pods) < quantity(allocatable.get("pods", 0)) and not has_conflict


def _host_ports(pod_spec: Obj) -> Iterator[tuple[str, str, int]]:
    """The address, protocol and number of each. Under hostNetwork, hostPort defaults to containerPort."""
    sidecars = (each for each in pod_spec.get("initContainers", []) if each.get("restartPolicy") == "Always")
    for port in (port for container in (*pod_spec["containers"], *sidecars) for port in container.get("ports", [])):
        if number := port.get("containerPort" if pod_spec.get("hostNetwork") else "hostPort"):
            yield port.get("hostIP") or _ANY_ADDRESS, port.get("protocol") or "TCP", number


def _conflicts(one: tuple[str, str, int], other: tuple[str, str, int]) -> bool:
    return one[1:] == other[1:] and (one[0] == other[0] or _ANY_ADDRESS in (one[0], other[0]))


def _is_eligible(node: Obj, pod_spec: Obj) -> bool:
    labels = labels_of(node)
    required = dig(pod_spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = [
        {"matchExpressions": [each for each in term.get("matchExpressions", []) if each["operator"] in _SET_OPERATORS]}
        for term in dig(required, "nodeSelectorTerms", default=[{}])
    ]
    taints = (taint for taint in dig(node, "spec", "taints", default=[]) if taint["effect"] != "PreferNoSchedule")
    return (
        is_ready(node)
        and not dig(node, "spec", "unschedulable")
        and dig(pod_spec, "nodeSelector", default={}).items() <= labels.items()
        and any(matches(term, labels) for term in terms)
        and all(any(_tolerates(each, taint) for each in pod_spec.get("tolerations", [])) for taint in taints)
    )


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    applies = all(toleration.get(field) in (None, "", taint[field]) for field in ("key", "effect"))
    return applies and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
