"""verify: the new side does the whole job, before the old one is removed."""

from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.leader import OnlyLeader
from llmaz_migrate.handover.gates.objects import Uncalled
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps.recreate_webhooks import repoint
from llmaz_migrate.model.actions import Actions, Note
from llmaz_migrate.model.live import Live
from llmaz_migrate.operators import census
from llmaz_migrate.operators.references import hooks


def verify(move: Move, live: Live) -> Actions:
    source, target, deployment = move.source, move.target, move.handover.new.deployment
    yield from repoint(move, live)  # any that were added since the switch
    yield Uncalled(source.namespace, source.services)
    yield from probes.serving(deployment, hooks(live, target.namespace, target.services), alone=bool(target.made_by))
    yield from probes.admitting(live, target, move.snapshot.probe)
    if source.lease and target.lease:
        yield OnlyLeader(deployment, target.lease, source.lease)
    for before in move.snapshot.census:
        if change := census.change_since(live, before):
            yield Note(change)
