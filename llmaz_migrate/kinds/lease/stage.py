"""stage: pods with the new flag stand by, and cannot lead."""

from collections.abc import Iterator

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import fences, lease_grants
from llmaz_migrate.handover.gates.endpoints import PodsAnswer
from llmaz_migrate.kinds.lease import routes
from llmaz_migrate.kinds.lease.snapshot import LeaseMove, with_rollout
from llmaz_migrate.kinds.lease.standby import StandingBy
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, update
from llmaz_migrate.model.leases import is_lasting_fence, leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.operators.flags import with_flag
from llmaz_migrate.operators.references import hooks


def stage(move: LeaseMove, live: Live) -> Actions:
    yield from lease_grants.give(live, move.target.grant, move.target.lease)
    yield from _fence(move, live)
    if move.snapshot.strategy == "recreate":
        return
    if not has_new_flag(move, live):
        yield from routes.pin_old(move, live)
        yield from set_flag(move, live)
    services = move.snapshot.services
    yield StandingBy(move, None if services else float(move.parameters["ready-wait"]))
    # A rollback before the switch must not hang on a flaw of the pods that it is about to end.
    if services and move.replica_sets(live, new=False) and not routes.new_pods_serve(move, live):
        called = hooks(live, move.deployment.namespace, services)
        yield PodsAnswer(move.deployment, tuple({(h.protocol, h.service, h.port, h.path): h for h in called}.values()))


def deployment_of(move: LeaseMove, live: Live) -> Obj:
    if not (found := live.get(move.deployment)):
        raise StepFailed(f"{move.deployment} was deleted during the run.", "Install it again, then run this again.")
    return found


def has_new_flag(move: LeaseMove, live: Live) -> bool:
    return move.is_for_target(template_of(deployment_of(move, live))["spec"])


def has_old_pods(move: LeaseMove, live: Live) -> bool:
    return not has_new_flag(move, live) or bool(move.replica_sets(live, new=False))


def set_flag(move: LeaseMove, live: Live) -> Iterator[Change]:
    """One write, so that no rollout with the new flag ever runs by the Deployment's own settings."""
    found, snapshot = deployment_of(move, live), move.snapshot
    wanted = with_rollout(with_flag(found, snapshot.flag, move.target.value), snapshot.held_rollout)
    how = "beside the old ones" if snapshot.strategy == "surge" else "once the old ones have ended"
    return update(found, wanted, f"start pods that contend in {move.target.lease.namespace}, {how}")


def _fence(move: LeaseMove, live: Live) -> Actions:
    """Only while the source can lead. Never over a live holder: it would exit, with its webhook server."""
    target = move.target.lease
    since = live.bookmark(kinds.POD, move.deployment.namespace)
    source_can_lead = has_old_pods(move, live) and not is_lasting_fence(live.get(move.source.lease))
    if source_can_lead and not leader(live, move.deployment, target):
        yield from fences.fence(live, target)
    yield from fences.outlast_holder(live, target, move.deployment, since, move.snapshot.lease_seconds)
