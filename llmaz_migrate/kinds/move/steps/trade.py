"""The strategy trade, for when no second copy fits: the old side scales down to its leader, then the new side up."""

from dataclasses import replace

from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.pods import PodsTerminated, Running
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.handover.scaling import Scaling
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.workloads import replicas_of
from llmaz_migrate.operators.installation import Side


def first_replicas(move: Move) -> int:
    """How many pods the target starts with."""
    return move.target.replicas - (move.snapshot.strategy == "trade")


def make_room(move: Move, live: Live) -> Actions:
    target = _scaling(move, move.target)
    if move.snapshot.strategy != "trade":
        return
    if not target.pinned_pods(live):  # the pod that an earlier attempt chose may have gone
        yield from target.unpin(live)
    if started := replicas_of(live, move.target.deployment):
        yield PodsTerminated.of(live, move.target.deployment, leaving=started)
        yield from target.configs.restore(live)  # in case this undoes a trade that had only begun
    else:
        yield from _scaling(move, move.source).down_to_leader(live)


def fill_up(move: Move, live: Live) -> Actions:
    target = move.target

    def serving() -> Actions:
        yield Running(target.deployment)
        yield from probes.serving(target.deployment, target.webhooks(live), alone=bool(target.made_by))

    if move.snapshot.strategy == "trade":
        room = [PodsTerminated.of(live, move.source.deployment)]
        yield from _scaling(move, target).up_to(live, target.replicas, room, serving())


def _scaling(move: Move, side: Side) -> Scaling:
    own = tuple(member.ref.name for member in side.of_kind(kinds.SERVICE) if not member.stays)
    configs = WebhookConfigs(side.namespace, side.services)
    return Scaling(replace(move.pods(side), services=own), configs, move.api_server_wait)
