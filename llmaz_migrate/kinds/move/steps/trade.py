"""The strategy trade, for when no second copy fits: the old side scales down to its leader, then the new side up."""

from collections.abc import Collection, Iterable

from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.pods import PodsTerminated, Running
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Elapsed, amend
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, labels_of, name_of
from llmaz_migrate.model.pods import is_ready, live_pods
from llmaz_migrate.model.workloads import replicas_of
from llmaz_migrate.operators.installation import Side

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"  # a ReplicaSet deletes its cheapest pods first
_CHOSEN = {"metadata": {"labels": {marks.PINNED: "true"}, "annotations": {_DELETION_COST: "1000000"}}}
_NOT_CHOSEN = {"metadata": {"labels": {marks.PINNED: None}, "annotations": {_DELETION_COST: None}}}


def first_replicas(move: Move) -> int:
    """How many pods the target starts with."""
    return move.target.replicas - (move.snapshot.strategy == "trade")


def make_room(move: Move, live: Live) -> Actions:
    source, target, wait = move.source, move.target, move.api_server_wait
    if move.snapshot.strategy != "trade":
        return
    if not _pinned_pods(live, target):  # the pod that an earlier attempt chose may have gone
        yield from _unpin(live, target, wait)
    if started := replicas_of(live, target.deployment):
        yield PodsTerminated.of(live, target.deployment, leaving=started)
        # In case this undoes a trade that had only begun.
        yield from WebhookConfigs(target.namespace, target.services).restore(live)
        return
    if replicas_of(live, source.deployment) > 1:
        ready = (pod for pod in live_pods(live, source.deployment) if is_ready(pod))
        if keeper := leader(live, source.deployment, source.lease) or next(ready, None):
            yield from _pin(live, source, [name_of(keeper)], wait)
            yield Elapsed(wait, "the Services have had time to route to one pod")
            yield from WebhookConfigs(source.namespace, source.services).reconnect(live, keeper["metadata"]["uid"])
            yield Elapsed(wait, "every API server has had time to reconnect to that pod")
        yield from _scale(live, source, 1, "make room for the new pods")
    yield PodsTerminated.of(live, source.deployment, leaving=1)
    yield from WebhookConfigs(source.namespace, source.services).restore(live)


def fill_up(move: Move, live: Live) -> Actions:
    target, wait = move.target, move.api_server_wait
    if move.snapshot.strategy != "trade":
        return
    growing = replicas_of(live, target.deployment) < target.replicas
    if growing:
        # A new pod may be Ready before it serves, so the Services stay on the pods that were probed.
        yield from _pin(live, target, [name_of(pod) for pod in live_pods(live, target.deployment)], wait)
        yield PodsTerminated.of(live, move.source.deployment)
        yield from _scale(live, target, target.replicas, "the old pods have made room")
    if growing or _pinned_pods(live, target):
        yield Running(target.deployment)
        called = target.webhooks(live)
        yield from probes.serving(target.deployment, called, alone=bool(target.made_by))
    yield from _unpin(live, target, wait)


def _scale(live: Live, side: Side, replicas: int, why: str) -> Actions:
    if found := live.get(side.deployment):
        yield from amend(found, {"spec": {"replicas": replicas}}, why)


def _pin(live: Live, side: Side, pods: Collection[str], wait: float) -> Actions:
    """Keeps the side's Services on these pods while its other pods start or terminate."""
    for pod in live_pods(live, side.deployment):
        if name_of(pod) in pods:
            yield from amend(pod, _CHOSEN, "this pod keeps serving")
    # Endpoints follow pods and Services by separate watches: a selector must not outrun the label.
    yield Elapsed(wait, "the label has reached the endpoint controllers")
    for service in _services(live, side):
        yield from amend(service, {"spec": {"selector": {marks.PINNED: "true"}}}, "select only the labelled pods")
    yield from _unlabel(pod for pod in _pinned_pods(live, side) if name_of(pod) not in pods)


def _unpin(live: Live, side: Side, wait: float) -> Actions:
    for service in _services(live, side):
        if marks.PINNED in dig(service, "spec", "selector", default={}):
            yield from amend(service, {"spec": {"selector": {marks.PINNED: None}}}, "select all of its pods again")
    if _pinned_pods(live, side):
        yield Elapsed(wait, "the selector has reached the endpoint controllers")
        yield from _unlabel(_pinned_pods(live, side))


def _pinned_pods(live: Live, side: Side) -> list[Obj]:
    return [pod for pod in live_pods(live, side.deployment) if marks.PINNED in labels_of(pod)]


def _services(live: Live, side: Side) -> list[Obj]:
    own = (member for member in side.of_kind(kinds.SERVICE) if not member.stays)
    return [service for member in own if (service := live.get(member.ref))]


def _unlabel(pods: Iterable[Obj]) -> Actions:
    for pod in pods:
        yield from amend(pod, _NOT_CHOSEN, "the label is no longer needed")
