"""Keeping a side's Services on chosen pods, while its other pods start or end."""

from collections.abc import Collection, Iterable

from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, labels_of, name_of
from llmaz_migrate.model.pods import live_pods
from llmaz_migrate.operators.installation import Side

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"  # a ReplicaSet ends its cheapest pods first
_CHOSEN = {"metadata": {"labels": {marks.PINNED: "true"}, "annotations": {_DELETION_COST: "1000000"}}}
_NOT_CHOSEN = {"metadata": {"labels": {marks.PINNED: None}, "annotations": {_DELETION_COST: None}}}


def pin(live: Live, side: Side, pods: Collection[str], wait: float) -> Actions:
    for pod in live_pods(live, side.deployment):
        if name_of(pod) in pods:
            yield from amend(pod, _CHOSEN, "this pod keeps serving")
    # Endpoints follow pods and Services by separate watches: a selector must not outrun the label.
    yield Elapsed(wait, "the label has reached the endpoint controllers")
    for service in _services(live, side):
        yield from amend(service, {"spec": {"selector": {marks.PINNED: "true"}}}, "select only the labelled pods")
    yield from _unlabel(pod for pod in pinned_pods(live, side) if name_of(pod) not in pods)


def unpin(live: Live, side: Side, wait: float) -> Actions:
    for service in _services(live, side):
        if marks.PINNED in dig(service, "spec", "selector", default={}):
            yield from amend(service, {"spec": {"selector": {marks.PINNED: None}}}, "select all of its pods again")
    if pinned_pods(live, side):
        yield Elapsed(wait, "the selector has reached the endpoint controllers")
        yield from _unlabel(pinned_pods(live, side))


def pinned_pods(live: Live, side: Side) -> list[Obj]:
    return [pod for pod in live_pods(live, side.deployment) if marks.PINNED in labels_of(pod)]


def _services(live: Live, side: Side) -> list[Obj]:
    own = (member for member in side.of_kind(kinds.SERVICE) if not member.stays)
    return [service for member in own if (service := live.get(member.ref))]


def _unlabel(pods: Iterable[Obj]) -> Actions:
    for pod in pods:
        yield from amend(pod, _NOT_CHOSEN, "the label has done its job")
