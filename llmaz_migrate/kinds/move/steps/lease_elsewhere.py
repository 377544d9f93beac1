"""What a move adds for a Lease that is not beside the pods."""

from llmaz_migrate.handover import lease_grants
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live


def give_rights(move: Move, live: Live) -> Actions:
    if lease := move.target.election:
        yield from lease_grants.give(live, move.target.grant, lease)


def revoke_rights(move: Move, live: Live) -> Actions:
    if lease := move.source.election:
        yield from lease_grants.revoke(live, move.source.grant, lease)
