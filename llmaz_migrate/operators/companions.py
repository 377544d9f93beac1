"""Objects that target the operator's pods but that the pods do not need: PDBs, autoscalers, monitors, policies."""

from collections.abc import Iterator
from dataclasses import dataclass

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.pods import matches, selects_any, template_of

AUTOSCALERS = {kinds.AUTOSCALER: "scaleTargetRef", kinds.VERTICAL_AUTOSCALER: "targetRef"}


@dataclass(frozen=True, slots=True)
class Companion:
    obj: Obj
    why: str
    obstacle: str = ""  # why it cannot be moved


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
    for kind in (kinds.DISRUPTION_BUDGET, kinds.NETWORK_POLICY):
        for obj in live.find(kind, ref.namespace):
            if selects_any(obj, pods):
                yield Companion(obj, "it selects its pods", _selects_others(obj, neighbours) or _has_local_peers(obj))
    for monitor in find_if_served(live, kinds.POD_MONITOR):
        if _selects_namespace(monitor, ref.namespace) and selects_any(monitor, pods):
            obstacle = _is_elsewhere(monitor, ref.namespace) or _selects_others(monitor, neighbours)
            yield Companion(monitor, "it scrapes its pods", obstacle)
    for monitor in find_if_served(live, kinds.SERVICE_MONITOR):
        if _selects_namespace(monitor, ref.namespace):
            selector = dig(monitor, "spec", "selector", default={})
            scraped = [each for each in live.find(kinds.SERVICE, ref.namespace) if matches(selector, labels_of(each))]
            ours = [each for each in scraped if Ref.of(each) in map(Ref.of, services)]
            if ours:
                shared = "it selects other Services too" if len(ours) < len(scraped) else ""
                yield Companion(monitor, "it scrapes its Service", _is_elsewhere(monitor, ref.namespace) or shared)


def _selects_others(obj: Obj, neighbours: list[Obj]) -> str:
    everyone = selects_any(obj, [{"metadata": {}}])
    return "it selects other pods too" if everyone or selects_any(obj, neighbours) else ""


def _has_local_peers(policy: Obj) -> str:
    rules = [rule for way in ("ingress", "egress") for rule in dig(policy, "spec", way, default=[])]
    peers = [peer for rule in rules for peer in rule.get("from") or rule.get("to") or []]
    local = any("podSelector" in peer and "namespaceSelector" not in peer for peer in peers)
    return "its rules select pods of the old namespace" if local else ""


def _selects_namespace(monitor: Obj, namespace: str) -> bool:
    selector, own = dig(monitor, "spec", "namespaceSelector", default={}), Ref.of(monitor).namespace
    return own == namespace if selector.get("any") else namespace in (selector.get("matchNames") or [own])


def _is_elsewhere(monitor: Obj, namespace: str) -> str:
    return "" if Ref.of(monitor).namespace == namespace else "add the new namespace to its namespaceSelector"
