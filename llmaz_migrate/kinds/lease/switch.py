"""drain and switch-leases: the old pods stop and can never lead again; then a new one may."""

from collections.abc import Iterator
from dataclasses import replace

from llmaz_migrate.handover import fences
from llmaz_migrate.handover.gates.clock import Within
from llmaz_migrate.kinds.lease import routes
from llmaz_migrate.kinds.lease.snapshot import LeaseMove, with_rollout
from llmaz_migrate.kinds.lease.stage import deployment_of, has_new_flag, has_old_pods, set_flag, stage
from llmaz_migrate.kinds.lease.standby import StandingBy
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Gate, amend, update
from llmaz_migrate.model.live import Live


def drain(move: LeaseMove, live: Live) -> Actions:
    # Hours may lie between two steps, in which the new pods may have failed or somebody may have undone our work.
    if had_old_pods := has_old_pods(move, live):
        yield from stage(move, live)
        if move.snapshot.services and not routes.new_pods_serve(move, live):
            yield from routes.reroute(move, live)
    source, target, seconds = move.source.lease, move.target.lease, move.snapshot.lease_seconds
    since = live.bookmark(kinds.POD, move.deployment.namespace)
    for change in _end_old_pods(move, live):
        yield replace(change, holds_off_stop=True)  # until the fence is shortened, nobody would lead
    if had_old_pods or live.get(source):
        yield from fences.fence(live, source)
    yield from fences.shorten(live, target, seconds)
    yield from fences.outlast_holder(live, source, move.deployment, since, seconds)


def _end_old_pods(move: LeaseMove, live: Live) -> Iterator[Change]:
    if move.snapshot.strategy == "recreate":
        if not has_new_flag(move, live):
            yield from set_flag(move, live)
        return
    for old in move.replica_sets(live, new=False):
        yield from amend(old, {"spec": {"replicas": 0}}, "end the old pods, all at once")


def switch_leases(move: LeaseMove, live: Live) -> Actions:
    yield from drain(move, live)
    snapshot, lease = move.snapshot, move.target.lease
    suspicion = f"Does {snapshot.flag} set the Lease's namespace, and may the operator write {lease}? See its log."
    for action in fences.release(live, lease, move.deployment):
        if isinstance(action, Gate):
            yield StandingBy(move, ready_wait=0)
            yield Within(action, float(move.parameters["takeover-wait"]), suspicion)
        else:
            yield action
    found = deployment_of(move, live)
    yield from update(found, with_rollout(found, snapshot.rollout), "its own rollout settings again")
    yield from routes.unpin(move, live)
