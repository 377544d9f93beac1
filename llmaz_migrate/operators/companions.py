"""Objects that point at the operator's pods without being needed by them: budgets, autoscalers, monitors, policies."""

from collections.abc import Iterator
from dataclasses import dataclass

from llmaz_migrate.model import addons, kinds
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.pods import matches, template_of
from llmaz_migrate.operators.neighbours import selects_any

AUTOSCALERS = {kinds.AUTOSCALER: "scaleTargetRef", addons.VERTICAL_AUTOSCALER: "targetRef"}


@dataclass(frozen=True, slots=True)
class Companion:
    obj: Obj
    why: str
    obstacle: str = ""  # why it cannot go along


def autoscalers_of(live: Live, deployment: Ref) -> Iterator[Obj]:
    for kind, field in AUTOSCALERS.items():
        for autoscaler in find_if_served(live, kind, deployment.namespace):
            scaled = dig(autoscaler, "spec", field, default={})
            if (scaled.get("kind"), scaled.get("name")) == (deployment.kind.name, deployment.name):
                yield autoscaler


def companions(live: Live, deployment: Obj, services: list[Obj], neighbours: list[Obj]) -> Iterator[Companion]:
    ref, pods = Ref.of(deployment), [template_of(deployment)]
    for autoscaler in autoscalers_of(live, ref):
        yield Companion(autoscaler, "it scales its pods")
    for kind, why in ((kinds.DISRUPTION_BUDGET, "it guards its pods"), (kinds.NETWORK_POLICY, "it shields its pods")):
        for obj in live.find(kind, ref.namespace):
            if selects_any(obj, pods):
                yield Companion(obj, why, _selects_others(obj, neighbours) or _speaks_of_its_namespace(obj))
    for monitor in find_if_served(live, addons.POD_MONITOR):
        if _looks_into(monitor, ref.namespace) and selects_any(monitor, pods):
            obstacle = _lives_elsewhere(monitor, ref.namespace) or _selects_others(monitor, neighbours)
            yield Companion(monitor, "it scrapes its pods", obstacle)
    for monitor in find_if_served(live, addons.SERVICE_MONITOR):
        if _looks_into(monitor, ref.namespace):
            selector = dig(monitor, "spec", "selector", default={})
            scraped = [each for each in live.find(kinds.SERVICE, ref.namespace) if matches(selector, labels_of(each))]
            ours = [each for each in scraped if Ref.of(each) in map(Ref.of, services)]
            if ours:
                shared = "it selects other Services too" if len(ours) < len(scraped) else ""
                yield Companion(monitor, "it scrapes its Service", _lives_elsewhere(monitor, ref.namespace) or shared)


def _selects_others(obj: Obj, neighbours: list[Obj]) -> str:
    everyone = selects_any(obj, [{"metadata": {}}])
    return "it selects other pods too" if everyone or selects_any(obj, neighbours) else ""


def _speaks_of_its_namespace(policy: Obj) -> str:
    rules = [rule for way in ("ingress", "egress") for rule in dig(policy, "spec", way, default=[])]
    peers = [peer for rule in rules for peer in rule.get("from") or rule.get("to") or []]
    local = any("podSelector" in peer and "namespaceSelector" not in peer for peer in peers)
    return "its rules are about pods of the old namespace" if local else ""


def _looks_into(monitor: Obj, namespace: str) -> bool:
    selector, own = dig(monitor, "spec", "namespaceSelector", default={}), Ref.of(monitor).namespace
    return own == namespace if selector.get("any") else namespace in (selector.get("matchNames") or [own])


def _lives_elsewhere(monitor: Obj, namespace: str) -> str:
    return "" if Ref.of(monitor).namespace == namespace else "add the new namespace to its namespaceSelector"
