"""drain: the old controller stops, and can never lead again."""

from dataclasses import replace

from llmaz_migrate.handover import fences
from llmaz_migrate.handover.gates.objects import Uncalled
from llmaz_migrate.handover.gates.pods import PodsEnded
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps.recreate_webhooks import recreate_webhooks, still_serving, undisturbed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.operators.references import callers


def drain(move: Move, live: Live) -> Actions:
    source, target = move.source, move.target
    found = live.get(source.deployment)
    if found and found["spec"]["replicas"] and move.snapshot.strategy != "recreate":
        if any(callers(live, source.namespace, source.services)):  # added, or changed back, since the switch
            yield from recreate_webhooks(move, live)
        else:
            yield from undisturbed(move)
            if not leader(live, target.deployment, target.election):  # a rollback must not hang on who led all along
                yield from still_serving(move, live)
        yield Uncalled(source.namespace, source.services)
    yield from _silence_source(move, live)


def _silence_source(move: Move, live: Live) -> Actions:
    """Whatever is left to do so that the source neither leads nor can."""
    source, target, seconds = move.source, move.target, move.snapshot.lease_seconds
    since = live.bookmark(kinds.POD, source.namespace)
    if found := live.get(source.deployment):
        for change in amend(found, {"spec": {"replicas": 0}}, "stop the old controller"):
            yield replace(change, holds_off_stop=True)  # until the fence is shortened, nobody would lead
    if not (source.lease and target.lease):
        yield PodsEnded.of(source)
        return
    if found or live.get(source.lease):
        yield from fences.fence(live, source.lease)
    yield from fences.shorten(live, target.lease, seconds)
    yield from fences.outlast_holder(live, source.lease, source.deployment, since, seconds)
