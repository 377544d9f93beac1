"""switch-leases: the new side may lead."""

from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import trade
from llmaz_migrate.kinds.move.steps.drain import drain
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live


def switch_leases(move: Move, live: Live) -> Actions:
    # Hours may lie between drain and this step, in which somebody may have revived the old side.
    yield from drain(move, live)
    yield from move.handover.elect(live)
    yield from trade.fill_up(move, live)
