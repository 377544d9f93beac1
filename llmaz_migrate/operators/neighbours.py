"""The other pods of a namespace, which may use or be selected by the same objects."""

from collections.abc import Iterable

from llmaz_migrate.model import addons, kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.pods import matches, other_pods, template_of


def neighbours_of(live: Live, deployment: Ref) -> list[Obj]:
    """Other pods in its namespace, and the templates of those that are scaled to 0."""
    others = [other for other in live.find(kinds.DEPLOYMENT, deployment.namespace) if name_of(other) != deployment.name]
    return [*other_pods(live, deployment), *map(template_of, others)]


def selects_any(obj: Obj, pods: Iterable[Obj]) -> bool:
    """Whether `obj` is of a kind that selects pods, and selects one of these."""
    selector = None
    if obj["kind"] == kinds.SERVICE.name and (labels := dig(obj, "spec", "selector")):
        selector = {"matchLabels": labels}
    elif obj["kind"] in (kinds.DISRUPTION_BUDGET.name, addons.POD_MONITOR.name):
        selector = dig(obj, "spec", "selector")
    elif obj["kind"] == kinds.NETWORK_POLICY.name:
        selector = dig(obj, "spec", "podSelector", default={})
    return selector is not None and any(matches(selector, labels_of(pod)) for pod in pods)
