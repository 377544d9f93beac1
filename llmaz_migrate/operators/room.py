"""Whether the nodes have room for a second copy."""

from collections.abc import Iterator

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, dig, labels_of, name_of
from llmaz_migrate.model.pods import has_ended, is_ready, matches, template_of
from llmaz_migrate.model.quantities import quantity, requested

_MOST_NODES = 50  # each costs a list of its pods
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def spare_replicas(live: Live, deployment: Obj) -> int | None:
    """How many more of its pods fit, counted no further than its replicas. None if that is unknown."""
    if not all(live.allowed(Permission("list", "", resource)) for resource in ("nodes", "pods")):
        return None
    pod_spec, wanted, spare = template_of(deployment)["spec"], deployment["spec"]["replicas"], 0
    nodes = [node for node in live.find(kinds.NODE) if _is_eligible(node, pod_spec)]
    for node in nodes[:_MOST_NODES]:
        spare += min(_fits_by_resource(live, node, pod_spec))
        if spare >= wanted:
            return int(wanted)
    return spare if 0 < len(nodes) <= _MOST_NODES else None


def _fits_by_resource(live: Live, node: Obj, pod_spec: Obj) -> Iterator[int]:
    pods = [pod for pod in live.find(kinds.POD, fields=f"spec.nodeName={name_of(node)}") if not has_ended(pod)]
    for resource, allocatable in dig(node, "status", "allocatable", default={}).items():
        if each := requested(pod_spec, resource):
            yield max(0, int((quantity(allocatable) - sum(requested(pod["spec"], resource) for pod in pods)) / each))
    yield max(0, int(quantity(dig(node, "status", "allocatable", "pods", default=0))) - len(pods))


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
