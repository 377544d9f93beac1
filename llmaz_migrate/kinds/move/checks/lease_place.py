"""Whether the Lease of a moving operator can go where the user wants it."""

from llmaz_migrate.kinds.lease.checks import can_be_taken, destination, flag, identity, namespace_exists, same_cluster
from llmaz_migrate.kinds.lease.snapshot import LeaseSetting
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model.findings import Findings
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.pods import template_of


def placement(move: Move, live: Live) -> Findings:
    """For an operator that moves together with its Lease."""
    placed, old, new = move.snapshot.placement, move.source.election, move.target.election
    if not (placed and old and new):
        return
    if placed.flag:
        yield from flag(placed.flag, template_of(move.source.controller)["spec"], old)
    if new != old:
        setting = LeaseSetting(lease=new, value=placed.namespace, grant=move.target.grant)
        yield from destination(live, setting, {move.source.namespace, move.target.namespace})
        yield from identity(live, old, placed.subjects)


def placement_since(move: Move, live: Live) -> Findings:
    placed, lease = move.snapshot.placement, move.target.election
    if placed and lease and lease.cluster:
        wrong = same_cluster(live, lease, placed.cluster_uid)
        yield from wrong or can_be_taken(live, lease, move.target.grant, placed.subjects)
    elif placed and lease and lease.namespace != move.target.namespace:
        yield from namespace_exists(live, lease)
