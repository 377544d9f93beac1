"""While the operator moves, only the run scales it: an autoscaler could end a proven pod, or revive a drained one."""

from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import edits
from llmaz_migrate.kinds.move.steps.members import ensure, is_ours
from llmaz_migrate.model.actions import Actions, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import is_terminating
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.operators.installation import Member, Side


def _of(side: Side) -> list[Member]:
    return [member for member in side.members if member.ref.kind in AUTOSCALERS]


def suspend(move: Move, live: Live) -> Actions:
    for member in _of(move.source):
        if (found := live.get(member.ref)) and is_ours(move.source, found) and not is_terminating(found):
            yield from edits.put_aside(move, live, member)
            yield delete(found, f"it would scale against the move; it is made again in {move.target.namespace}")


def resume(move: Move, live: Live) -> Actions:
    for member in _of(move.target):
        yield from ensure(live, move.target, member)
