"""What a namespace's ResourceQuotas charge for a Deployment's pods."""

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
        field: [merged(container, {"resources": {"requests": None}}) for container in spec.get(field, [])]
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


def quota_overruns(quota: Obj, pod: Obj, usage: Usage, replaced: Iterable[Obj] = ()) -> Iterator[str]:
    """`replaced` are running pods whose share will be free."""
    if not _covers(quota, pod):
        return
    freed = [pod_usage(each, 1) for each in replaced if _covers(quota, each)]
    for name, hard in dig(quota, "spec", "hard", default={}).items():
        used = dig(quota, "status", "used", name, default="0")
        if usage.get(name) and usage[name] + quantity(used) - sum(each.get(name, 0) for each in freed) > quantity(hard):
            taken = f"{usage[name].normalize():,f}"
            yield f"{Ref.of(quota)} allows {name}={hard}, {used} is used, and the copy takes {taken}"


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
