"""Facts about pods."""

from llmaz_migrate.model.kinds import CRON_JOB, DAEMON_SET, POD, ROLLING, STATEFUL_SET
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of, parent_of

TEMPLATE_HASH = "pod-template-hash"  # tells one ReplicaSet's pods from all others
POD_SPEC_AT = {
    **dict.fromkeys(ROLLING, ("spec", "template", "spec")),
    CRON_JOB: ("spec", "jobTemplate", "spec", "template", "spec"),
}


def belongs_to(pod: Obj, deployment: str) -> bool:
    """By owner, since a selector may match a neighbour's pods too. Holds after the ReplicaSet is gone."""
    replica_set = f"{deployment}-{labels_of(pod).get(TEMPLATE_HASH)}"
    owners = dig(pod, "metadata", "ownerReferences", default=[])
    return any(owner["kind"] == "ReplicaSet" and owner["name"] == replica_set for owner in owners)


def has_ended(pod: Obj) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def pods_of(live: Live, deployment: Ref) -> list[Obj]:
    """Its pods that may still run, terminating ones included."""
    if deployment.kind in (STATEFUL_SET, DAEMON_SET):
        owned = ((pod, parent_of(pod) or {}) for pod in live.find(POD, deployment.namespace) if not has_ended(pod))
        return [pod for pod, by in owned if (by.get("kind"), by.get("name")) == (deployment.kind.name, deployment.name)]
    pods = live.find(POD, deployment.namespace, labels=TEMPLATE_HASH)
    return [pod for pod in pods if belongs_to(pod, deployment.name) and not has_ended(pod)]


def live_pods(live: Live, deployment: Ref) -> list[Obj]:
    return [pod for pod in pods_of(live, deployment) if not is_terminating(pod)]


def is_ready(pod: Obj) -> bool:
    conditions = dig(pod, "status", "conditions", default=[])
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def container_statuses(pod: Obj) -> list[Obj]:
    fields = ("initContainerStatuses", "containerStatuses")
    return [status for field in fields for status in dig(pod, "status", field, default=[])]


def has_started(container_status: Obj) -> bool:
    return bool(container_status.get("lastState") or not dig(container_status, "state", "waiting"))


def is_holder(pod: Obj, holder: str) -> bool:
    """Elections identify a candidate by its host name and a suffix."""
    return holder.startswith(name_of(pod))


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
    return dig(selector, "matchLabels", default={}).items() <= labels.items() and all(
        holds[term["operator"]](term) for term in dig(selector, "matchExpressions", default=[])
    )


def template_of(deployment: Obj) -> Obj:
    template: Obj = deployment["spec"]["template"]
    return template


def containers_of(pod_spec: Obj) -> list[Obj]:
    return [*pod_spec.get("initContainers", []), *pod_spec["containers"]]


def images_of(deployment: Obj) -> list[str]:
    return [container["image"] for container in containers_of(template_of(deployment)["spec"])]


def account_of(pod_spec: Obj) -> str:
    return str(pod_spec.get("serviceAccountName") or "default")
