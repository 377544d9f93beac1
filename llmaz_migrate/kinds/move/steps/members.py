"""Making a side's objects, and telling them from namesakes that others made."""

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover.gates.objects import lasting
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Actions, create
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of
from llmaz_migrate.operators.installation import Member, Side


def ensure(live: Live, side: Side, member: Member) -> Actions:
    if not (found := (yield from lasting(live, member.ref))):
        yield create(member.body, member.why)
    elif not (member.stays or is_ours(side, found)):
        raise StepFailed(f"Somebody else made {member.ref} during the run.", "Remove or rename it, and apply again.")


def is_ours(side: Side, found: Obj) -> bool:
    return not side.made_by or annotations_of(found).get(marks.MADE_BY_RUN) == side.made_by
