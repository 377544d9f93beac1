"""Creating and deleting a side's objects."""

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover.gates.objects import lasting
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import edits
from llmaz_migrate.model.actions import Actions, create, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import is_terminating
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.operators.installation import Member, Side


def ensure(live: Live, side: Side, member: Member) -> Actions:
    if not (found := (yield from lasting(live, member.ref))):
        yield create(member.body, member.why)
    elif not (member.stays or side.owns(found)):
        raise StepFailed(f"Somebody else created {member.ref} during the run.", "Remove or rename it, and apply again.")


def remove(live: Live, side: Side, member: Member) -> Actions:
    found = live.get(member.ref)
    if found and not member.stays and side.owns(found) and not is_terminating(found):
        yield delete(found, "no longer used")


def suspend_autoscalers(move: Move, live: Live) -> Actions:
    """Only the run may scale the operator: an autoscaler could delete a verified pod, or restart a drained side."""
    for member in move.source.of_kind(*AUTOSCALERS):
        if (found := live.get(member.ref)) and move.source.owns(found) and not is_terminating(found):
            yield from edits.stash(move, live, member)
            yield delete(found, f"it would interfere with the move; it is recreated in {move.target.namespace}")
