"""recreate-webhooks: every caller is pointed at the new Service in place, so none is ever missing."""

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import probes, stand_in
from llmaz_migrate.handover.gates.objects import Unedited
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.handover.redial import Callers
from llmaz_migrate.helm.gates import HelmUntouched
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model.actions import Actions, update
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import dig
from llmaz_migrate.operators.references import callers, hooks
from llmaz_migrate.operators.trust import switched


def recreate_webhooks(move: Move, live: Live) -> Actions:
    yield from undisturbed(move)
    yield from repoint(move, live)
    if move.handover.old.pods(live) and any(callers(live, move.target.namespace, move.target.services)):
        yield move.handover.switch_seen()


def still_serving(move: Move, live: Live) -> Actions:
    """`stage` has proved it, but hours may lie between two steps."""
    deployment = move.handover.new.deployment
    if not dig(live.get(deployment), "spec", "replicas"):
        other_way = "roll back: llmaz-migrate rollback" if move.forward else "go forward again: llmaz-migrate apply"
        raise StepFailed(
            f"{deployment} was deleted or scaled to zero after the step stage.", f"Bring it back, or {other_way}"
        )
    yield Running(deployment)
    called = [hook for side in (move.source, move.target) for hook in hooks(live, side.namespace, side.services)]
    yield from probes.serving(deployment, called, alone=bool(move.target.made_by))
    yield from move.handover.check_rights()


def repoint(move: Move, live: Live) -> Actions:
    source, target = move.source, move.target
    if any(callers(live, source.namespace, source.services)):
        yield from still_serving(move, live)
    for caller in callers(live, source.namespace, source.services):
        wanted = switched(caller, source, target, live.get(target.certificate) if target.certificate else None)
        if move.stand_in:  # so that the declared paths have no connection to it, when its successor takes over
            moved = Callers(target.namespace, source.services)
            wanted = moved.redialled(wanted, stand_in.PODS) if move.forward else moved.as_declared(wanted)
        yield from update(caller, wanted, f"call the Service in {target.namespace}")


def undisturbed(move: Move) -> Actions:
    """The last moments at which going back costs nothing. A rollback goes on regardless."""
    if move.forward:
        yield Unedited(tuple(member.body for member in move.source.members if not (member.stays or member.issued)))
        if move.snapshot.release and move.minds_helm:
            yield HelmUntouched(move.snapshot.release, move.run_id)
