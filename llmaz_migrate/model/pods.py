"""Facts about pods."""

from collections.abc import Iterable

from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import POD, REPLICA_SET, SERVICE_ACCOUNT
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of, owner_reference_of
from llmaz_migrate.model.workloads import KINDS

TEMPLATE_HASH = "pod-template-hash"  # distinguishes a ReplicaSet's pods from all others
POD_SPEC_AT = {kind: row.pod_spec for kind, row in KINDS.items() if "spec.template" not in row.immutable}


def belongs_to(pod: Obj, deployment: str) -> bool:
    """By owner reference, since a selector may match other pods too. Works after the ReplicaSet is deleted."""
    replica_set = f"{deployment}-{labels_of(pod).get(TEMPLATE_HASH)}"
    owners = dig(pod, "metadata", "ownerReferences", default=[])
    return any(owner["kind"] == "ReplicaSet" and owner["name"] == replica_set for owner in owners)


def has_ended(pod: Obj) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def pods_of(live: Live, workload: Ref) -> list[Obj]:
    """Its pods that may still run, terminating ones included."""
    if (owner := KINDS[workload.kind].pod_owner) == REPLICA_SET:
        pods = live.find(POD, workload.namespace, labels=TEMPLATE_HASH)
        return [pod for pod in pods if belongs_to(pod, workload.name) and not has_ended(pod)]
    owned = ((pod, owner_reference_of(pod) or {}) for pod in live.find(POD, workload.namespace) if not has_ended(pod))
    return [pod for pod, by in owned if (by.get("kind"), by.get("name")) == (owner.name, workload.name)]


def live_pods(live: Live, workload: Ref) -> list[Obj]:
    return [pod for pod in pods_of(live, workload) if not is_terminating(pod)]


def other_pods(live: Live, deployment: Ref) -> list[Obj]:
    """The pods in its namespace that may still run and are not its own."""
    pods = live.find(POD, deployment.namespace)
    return [pod for pod in pods if not belongs_to(pod, deployment.name) and not has_ended(pod)]


def is_ready(pod: Obj) -> bool:
    conditions = dig(pod, "status", "conditions", default=[])
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def container_statuses(pod: Obj) -> list[Obj]:
    fields = ("initContainerStatuses", "containerStatuses")
    return [status for field in fields for status in dig(pod, "status", field, default=[])]


def has_started(container_status: Obj) -> bool:
    return bool(container_status.get("lastState") or not dig(container_status, "state", "waiting"))


def is_holder(pod: Obj, holder: str) -> bool:
    """Leader election identifies a candidate by its host name and a suffix."""
    return holder.startswith(name_of(pod))


def hash_of(obj: Obj | None) -> str:
    """Of a pod, a pod template or a ReplicaSet."""
    return labels_of(obj or {}).get(TEMPLATE_HASH, "")


def selects(selector: dict[str, str], labels: dict[str, str]) -> bool:
    """A Service's selector: an empty one selects nothing."""
    return bool(selector) and selector.items() <= labels.items()


def matches(selector: Obj, labels: dict[str, str]) -> bool:
    """A LabelSelector: an empty one matches everything."""
    holds = {
        "In": lambda term: labels.get(term["key"]) in term["values"],
        "NotIn": lambda term: labels.get(term["key"]) not in term["values"],
        "Exists": lambda term: term["key"] in labels,
        "DoesNotExist": lambda term: term["key"] not in labels,
    }
    has_labels = dig(selector, "matchLabels", default={}).items() <= labels.items()
    return has_labels and all(holds[term["operator"]](term) for term in dig(selector, "matchExpressions", default=[]))


def neighbours_of(live: Live, deployment: Ref) -> list[Obj]:
    """Other pods in its namespace, and the templates of those that are scaled to 0."""
    others = [other for other in live.find(kinds.DEPLOYMENT, deployment.namespace) if name_of(other) != deployment.name]
    return [*other_pods(live, deployment), *map(template_of, others)]


def selects_any(obj: Obj, pods: Iterable[Obj]) -> bool:
    """Whether `obj` is of a kind that selects pods, and selects one of these."""
    selector = None
    if obj["kind"] == kinds.SERVICE.name and (labels := dig(obj, "spec", "selector")):
        selector = {"matchLabels": labels}
    elif obj["kind"] in (kinds.DISRUPTION_BUDGET.name, kinds.POD_MONITOR.name):
        selector = dig(obj, "spec", "selector")
    elif obj["kind"] == kinds.NETWORK_POLICY.name:
        selector = dig(obj, "spec", "podSelector", default={})
    return selector is not None and any(matches(selector, labels_of(pod)) for pod in pods)


def template_of(deployment: Obj) -> Obj:
    template: Obj = deployment["spec"]["template"]
    return template


def containers_of(pod_spec: Obj) -> list[Obj]:
    return [*dig(pod_spec, "initContainers", default=[]), *pod_spec["containers"]]


def images_of(deployment: Obj) -> list[str]:
    return [container["image"] for container in containers_of(template_of(deployment)["spec"])]


def account_of(pod_spec: Obj) -> str:
    return str(pod_spec.get("serviceAccountName") or "default")


def service_account(workload: Obj) -> Ref:
    return SERVICE_ACCOUNT.ref(account_of(template_of(workload)["spec"]), Ref.of(workload).namespace)
