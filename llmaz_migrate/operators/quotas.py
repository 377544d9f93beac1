"""What a namespace's ResourceQuotas charge for a Deployment's pods."""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Answer, Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import containers_of, matches, service_account, template_of
from llmaz_migrate.model.quantities import quantity, requested

RESOURCE_QUOTA = Kind("v1", "ResourceQuota")
EXCEEDED = "exceeded quota"  # in the API server's refusal
_OF_PODS = re.compile(r"(count/)?pods|cpu|memory|ephemeral-storage|hugepages-.+|limits\..+|requests\.(?!storage$).+")
Usage = Mapping[str, Decimal]


def try_pod(live: Live, deployment: Obj) -> Answer:
    """A dry run that creates one of its pods. The response has the pod with the namespace's defaults."""
    ref, template = Ref.of(deployment), template_of(deployment)
    spec = template["spec"]
    if not live.get(service_account(deployment)):
        spec = merged(spec, {"serviceAccountName": None, "serviceAccount": None})
    metadata = {"labels": labels_of(template), "annotations": annotations_of(template)}
    name = f"{ref.name[:50].rstrip('-.')}-dry-run"
    return live.try_create(kinds.POD.new(name, ref.namespace, metadata=metadata, spec=spec))


def pod_usage(pod: Obj, replicas: int) -> Usage:
    """What a ResourceQuota would charge. A dry run counts one pod, and the run creates several."""
    one = {"pods": Decimal(1), "count/pods": Decimal(1)}
    spec = pod["spec"]
    at_its_limits = spec | {
        field: [merged(container, {"resources": {"requests": None}}) for container in dig(spec, field, default=[])]
        for field in ("containers", "initContainers")
    }
    for name in {name for each in containers_of(spec) for name in _reserved(each)}:
        one |= dict.fromkeys((name, f"requests.{name}"), requested(spec, name))
        one[f"limits.{name}"] = requested(at_its_limits, name)
    return {name: amount * replicas for name, amount in one.items()}


def object_usage(live: Live, created: Iterable[Kind]) -> Usage:
    usage: dict[str, Decimal] = {}
    for kind in (*created, kinds.REPLICA_SET):
        plural = live.plural(kind)
        for name in (f"count/{plural}.{kind.group}",) if kind.group else (f"count/{plural}", plural):
            usage[name] = usage.get(name, Decimal(0)) + 1
    return usage


def quota_overruns(quota: Obj, pod: Obj, usage: Usage) -> Iterator[str]:
    if not _covers(quota, pod):
        return
    for name, hard in dig(quota, "spec", "hard", default={}).items():
        used = dig(quota, "status", "used", name, default="0")
        if usage.get(name) and usage[name] + quantity(used) > quantity(hard):
            taken = f"{usage[name].normalize():,f}"
            yield f"{Ref.of(quota)} allows {name}={hard}, {used} is used, and the copy takes {taken}"


def takes_no_more(quota: Obj, new: Obj, old: Obj) -> bool:
    """Whether a pod of the new template fits the share of an old one, and the reverse for a rollback.

    What admission adds to both is unknown here, so no further container may leave a resource to a LimitRange.
    """

    def declared(template: Obj, name: str) -> list[Decimal]:
        each = (pod_usage({"spec": {"containers": [one]}}, 1) for one in containers_of(template["spec"]))
        return [pod_usage(template, 1).get(name, Decimal(0)), Decimal(sum(not usage.get(name) for usage in each))]

    if not (_covers(quota, old) and _covers(quota, new)):
        return not _covers(quota, new) and not _covers(quota, old)
    return all(
        quantity(dig(quota, "status", "used", name, default=0)) <= quantity(hard)
        and all(now <= before for now, before in zip(declared(new, name), declared(old, name), strict=True))
        for name, hard in dig(quota, "spec", "hard", default={}).items()
        if _OF_PODS.fullmatch(name)
    )


def requested_in(refusal: str) -> Usage:
    """What a pod would take of the resources that it exceeds, with all that admission has added to it."""
    listed = refusal.partition(", requested: ")[2].partition(", used: ")[0]
    return {name: quantity(amount) for name, amount in re.findall(r"([^,=]+)=([^,]+)", listed)}


def _covers(quota: Obj, pod: Obj) -> bool:
    """Scopes are read as labels that the pod has or lacks."""
    spec = pod["spec"]
    reserves = any({"cpu", "memory"} & _reserved(each) for each in (spec, *containers_of(spec)))
    traits = {
        "NotBestEffort" if reserves else "BestEffort": "",
        "Terminating" if "activeDeadlineSeconds" in spec else "NotTerminating": "",
    } | ({"PriorityClass": spec["priorityClassName"]} if spec.get("priorityClassName") else {})
    terms = [{"key": scope, "operator": "Exists"} for scope in dig(quota, "spec", "scopes", default=[])]
    selecting = dig(quota, "spec", "scopeSelector", "matchExpressions", default=[])
    terms += (term | {"key": term["scopeName"]} for term in selecting)
    return matches({"matchExpressions": terms}, traits)


def _reserved(container: Obj) -> set[str]:
    return {name for field in ("requests", "limits") for name in dig(container, "resources", field, default={})}
