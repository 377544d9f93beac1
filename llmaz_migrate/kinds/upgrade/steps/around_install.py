"""The steps around the hand-overs. Each may run again, so it checks the release's state first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.handover.gates.pods import RolledOut, Running, await_rollout
from llmaz_migrate.kinds.upgrade.hand_over.steps import HandOvers
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, Parallel, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, annotations_of
from llmaz_migrate.operators import census
from llmaz_migrate.release.history import ReleaseState


@dataclass(frozen=True)
class AroundInstall:
    snapshot: UpgradeSnapshot
    hand_overs: HandOvers
    forward: bool
    patience: float  # seconds to wait for a rollout that makes no progress
    last_gates: Sequence[Gate]

    def at_previous_version(self, actions: Callable[[Live], Actions], live: Live) -> Actions:
        """Runs `actions` only at the previous version. Later they would restore or delete what has been replaced."""
        # Without Helm the state is that of the run's start, and a rollback comes here only after its apply.
        is_undone = self.snapshot.applied and not self.forward
        state = ReleaseState.ROLLED_BACK if is_undone else self.hand_overs.installer.state(live)
        if state.is_previous:
            yield from self.hand_overs.leave_stand_ins(live)
        described = (each for each in self.hand_overs.held if each.controller.described)
        if state.is_previous and not any(each.is_under_way(live) for each in described):
            if state.is_installed_by_run:  # a rollback that was interrupted after Helm
                yield from self._restore_annotations(live)
            yield from actions(live)
        elif not self.forward:  # only in a rehearsal, which cannot run Helm
            yield Note("planned once the previous version is restored")

    def restore(self, live: Live) -> Actions:
        if not self.forward:
            yield from self._restore_annotations(live)
        yield from self.hand_overs.restore(live)

    def verify(self, live: Live) -> Actions:
        snapshot, held = self.snapshot, {each.target.deployment for each in self.hand_overs.held}
        yield from (Running(ref) for ref in snapshot.required if self.forward and ref not in held)
        # A Deployment may be unable to start until a StatefulSet is back.
        workloads = snapshot.rollouts.forward if self.forward else snapshot.rollouts.backward
        for is_deployment in (False, True):
            chosen = (ref for ref in workloads if (ref.kind == kinds.DEPLOYMENT) == is_deployment)
            gates = (rolled_out(snapshot, ref, self.forward, self.patience) for ref in chosen)
            yield Parallel(tuple(await_rollout(live, gate) for gate in gates))
        yield from self.hand_overs.verify(live)
        yield from self.last_gates
        for before in self.snapshot.census:
            if change := census.change_since(live, before):
                yield Note(change)

    def _restore_annotations(self, live: Live) -> Iterator[Change]:
        """A wrapper finds its objects by an annotation, which those that Helm's rollback recreated have lost."""
        operator = self.snapshot.operator
        for member in operator.described.members if operator and operator.described else ():
            run = annotations_of(member.body).get(marks.CREATED_BY_RUN)
            if run and not member.stays and (found := live.get(member.ref)):
                yield from amend(found, {"metadata": {"annotations": {marks.CREATED_BY_RUN: run}}}, "a run created it")


def rolled_out(snapshot: UpgradeSnapshot, ref: Ref, forward: bool, patience: float) -> RolledOut:
    is_strict = forward and ref in snapshot.rollouts.never_deployed
    return RolledOut(ref, patience, None if is_strict else snapshot.rollouts.ready_before.get(str(ref)))
