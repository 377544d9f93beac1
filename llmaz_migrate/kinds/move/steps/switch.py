"""The steps that switch requests and the Lease to the new side, and verify the result."""

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.leader import OnlyLeader
from llmaz_migrate.handover.gates.objects import Unedited, Unreferenced
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.helm.checks import HelmUntouched
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import trade
from llmaz_migrate.kinds.move.steps.stage import ensure_member, suspend_autoscalers
from llmaz_migrate.kinds.move.user_edits import stash_edits
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Note, update
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.workloads import replicas_of
from llmaz_migrate.operators import census
from llmaz_migrate.operators.certificates import switched
from llmaz_migrate.operators.companions import AUTOSCALERS


def recreate_webhooks(move: Move, live: Live) -> Actions:
    """Each `clientConfig` is patched in place, so no webhook is ever missing."""
    yield from _undisturbed(move)
    yield from repoint(move, live)
    if move.handover.old.pods(live) and any(move.target.webhook_configs(live)):
        yield move.handover.switch_seen()


def drain(move: Move, live: Live) -> Actions:
    """Afterwards the old controller is stopped, and can never lead again."""
    yield from suspend_autoscalers(move, live)
    yield from _stop_old(move, live)


def switch_leases(move: Move, live: Live) -> Actions:
    # Hours may have passed since drain, and somebody may have scaled the old side up again.
    yield from _stop_old(move, live)
    yield from move.handover.elect(live)
    yield from trade.fill_up(move, live)
    for member in move.target.of_kind(*AUTOSCALERS):
        yield from ensure_member(live, move.target, member)


def verify(move: Move, live: Live) -> Actions:
    source, target, deployment = move.source, move.target, move.handover.new.deployment
    yield from repoint(move, live)  # any that were added since the switch
    yield Unreferenced(source.namespace, source.services)
    yield from probes.serving(deployment, target.webhooks(live), alone=bool(target.made_by))
    yield from probes.admitting(live, target, move.snapshot.probe)
    if source.lease and target.lease:
        yield OnlyLeader(deployment, target.lease, source.lease)
    for before in move.snapshot.census:
        if change := census.change_since(live, before):
            yield Note(change)


def _stop_old(move: Move, live: Live) -> Actions:
    source, handover = move.source, move.handover
    if replicas_of(live, handover.old.deployment) and move.snapshot.strategy != "recreate":
        if any(source.webhook_configs(live)):  # added, or reverted, since the switch
            yield from recreate_webhooks(move, live)
        elif not handover.new.leads(live):  # a rollback must not wait on the side that led all along
            yield from _still_serving(move, live)
        yield Unreferenced(source.namespace, source.services)
        yield from _undisturbed(move)  # last, so that no other writer gets far before the old side stops
    yield from stash_edits(move, live, source.of_kind(kinds.DEPLOYMENT)[0])
    yield from handover.stop_old(live)


def _still_serving(move: Move, live: Live) -> Actions:
    """Repeats the probes of `stage`, since hours may pass between two steps."""
    deployment = move.handover.new.deployment
    if not replicas_of(live, deployment):
        other_way = "roll back: llmaz-migrate rollback" if move.forward else "resume: llmaz-migrate apply"
        raise StepFailed(
            f"{deployment} was deleted or scaled to 0 after the step stage.", f"Restore it, or {other_way}"
        )
    yield Running(deployment)
    called = [*move.source.webhooks(live), *move.target.webhooks(live)]
    yield from probes.serving(deployment, called, alone=bool(move.target.made_by))
    yield from move.handover.check_permissions()


def repoint(move: Move, live: Live) -> Actions:
    source, target = move.source, move.target
    if any(source.webhook_configs(live)):
        yield from _still_serving(move, live)
    for config in source.webhook_configs(live):
        wanted = switched(config, source, target, live.get(target.certificate) if target.certificate else None)
        yield from update(config, wanted, f"call the Service in {target.namespace}")


def _undisturbed(move: Move) -> Actions:
    """Stops the run while a rollback still costs nothing. A rollback itself continues regardless."""
    if move.forward:
        yield Unedited(tuple(member.body for member in move.source.members if not (member.stays or member.issued)))
        if move.snapshot.release and move.checks_foreign_revisions:
            yield HelmUntouched(move.snapshot.release, move.run_id)
