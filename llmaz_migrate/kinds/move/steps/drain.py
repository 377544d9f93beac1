"""drain: the old controller stops, and can never lead again."""

from llmaz_migrate.handover.gates.objects import Uncalled
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import edits
from llmaz_migrate.kinds.move.steps.recreate_webhooks import recreate_webhooks, still_serving, undisturbed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import dig
from llmaz_migrate.operators.references import callers


def drain(move: Move, live: Live) -> Actions:
    source, handover = move.source, move.handover
    if dig(live.get(handover.old.deployment), "spec", "replicas") and move.snapshot.strategy != "recreate":
        if any(callers(live, source.namespace, source.services)):  # added, or changed back, since the switch
            yield from recreate_webhooks(move, live)
        elif not handover.new.leads(live):  # a rollback must not hang on who led all along
            yield from still_serving(move, live)
        yield Uncalled(source.namespace, source.services)
        yield from undisturbed(move)  # last, so that no other writer gets far before the old side stops
    yield from edits.put_aside(move, live, source.of_kind(kinds.DEPLOYMENT)[0])
    yield from handover.stop_old(live)
