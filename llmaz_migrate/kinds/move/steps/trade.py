"""With no room for a second copy: the old side shrinks to its leader, and the new side grows once that is gone."""

from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.handover.gates.pods import PodsEnded, Running
from llmaz_migrate.handover.redial import Callers
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import pins
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import dig, name_of
from llmaz_migrate.model.pods import is_ready, live_pods
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.references import hooks


def first_replicas(move: Move) -> int:
    """How many pods the target starts with."""
    return move.target.replicas - (move.snapshot.strategy == "trade")


def make_room(move: Move, live: Live) -> Actions:
    source, target, wait = move.source, move.target, move.api_server_wait
    if move.snapshot.strategy != "trade":
        return
    if not pins.pinned_pods(live, target):  # the pod that an earlier attempt chose may have gone
        yield from pins.unpin(live, target, wait)
    if started := _replicas(live, target):
        yield PodsEnded.of(live, target.deployment, leaving=started)
        yield from _callers(target).restore(live)  # where this undoes a trade that had only begun
        return
    if _replicas(live, source) > 1:
        ready = (pod for pod in live_pods(live, source.deployment) if is_ready(pod))
        if keeper := leader(live, source.deployment, source.lease) or next(ready, None):
            yield from pins.pin(live, source, [name_of(keeper)], wait)
            yield Elapsed(wait, "the Services have had time to lead to one pod")
            yield from _callers(source).redial(live, keeper["metadata"]["uid"])
            yield Elapsed(wait, "every API server has had time to dial that pod")
        yield from _scale(live, source, 1, "make room for the new pods")
    yield PodsEnded.of(live, source.deployment, leaving=1)
    yield from _callers(source).restore(live)


def fill_up(move: Move, live: Live) -> Actions:
    target, wait = move.target, move.api_server_wait
    if move.snapshot.strategy != "trade":
        return
    growing = _replicas(live, target) < target.replicas
    if growing:
        # A new pod may be Ready before it serves, so the Services stay on those that are proven.
        yield from pins.pin(live, target, [name_of(pod) for pod in live_pods(live, target.deployment)], wait)
        yield PodsEnded.of(live, move.source.deployment)
        yield from _scale(live, target, target.replicas, "the old pods have made room")
    if growing or pins.pinned_pods(live, target):
        yield Running(target.deployment)
        called = hooks(live, target.namespace, target.services)
        yield from probes.serving(target.deployment, called, alone=bool(target.made_by))
    yield from pins.unpin(live, target, wait)


def _callers(side: Side) -> Callers:
    return Callers(side.namespace, side.services)


def _replicas(live: Live, side: Side) -> int:
    return int(dig(live.get(side.deployment), "spec", "replicas", default=0))


def _scale(live: Live, side: Side, replicas: int, why: str) -> Actions:
    if found := live.get(side.deployment):
        yield from amend(found, {"spec": {"replicas": replicas}}, why)
