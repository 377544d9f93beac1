"""The steps before and after installing a version. Each may run again, so it checks the release's state first."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.handover.gates.pods import RolledOut, Running, await_rollout
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps.controllers import ControllerHandover, hand_over
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, Parallel, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, annotations_of
from llmaz_migrate.operators import census
from llmaz_migrate.release.history import ReleaseState


class Installer(ABC):
    """Puts a version's objects in place while the stand-ins serve: Helm, or our own apply."""

    forward: bool

    @abstractmethod
    def state(self, live: Live) -> ReleaseState: ...

    def must_run(self, live: Live) -> bool:
        return not self.state(live).is_target(self.forward)

    @abstractmethod
    def install(self, live: Live) -> Actions: ...

    @abstractmethod
    def finish_install(self, live: Live, with_stand_in: Sequence[ControllerHandover]) -> Actions:
        """Runs after these controllers' stand-ins are deleted."""

    def prepare(self, live: Live) -> Actions:
        return iter(())

    def interference_gates(self) -> Iterator[Gate]:
        return iter(())


@dataclass(frozen=True)
class AroundInstall:
    snapshot: UpgradeSnapshot
    handovers: Sequence[ControllerHandover]
    forward: bool
    installer: Installer
    patience: float  # seconds to wait for a rollout that makes no progress
    last_gates: Sequence[Gate]

    def at_previous_version(self, actions: Callable[[Live], Actions], live: Live) -> Actions:
        """Runs `actions` only at the previous version. Later they would restore or delete what has been replaced."""
        # Without Helm the state is that of the run's start, and a rollback comes here only after its apply.
        is_undone = self.snapshot.applied and not self.forward
        state = ReleaseState.ROLLED_BACK if is_undone else self.installer.state(live)
        replaced = any(each.is_under_way(live) and not each.controller.wrapper_hands_over for each in self._described)
        if state.is_previous and not replaced:
            if state.is_installed_by_run:  # a rollback that was interrupted after Helm
                yield from self._restore_annotations(live)
            yield from actions(live)
        elif not self.forward:  # only in a rehearsal, which cannot run Helm
            yield Note("planned once the previous version is restored")

    def start_stand_in(self, live: Live) -> Actions:
        installer = self.installer
        yield from installer.prepare(live)
        with_stand_in = [each for each in self.handovers if each.controller.stand_in]
        if with_stand_in and installer.must_run(live):
            yield from installer.interference_gates()
            yield from hand_over(with_stand_in, live, to_stand_in=True, gates=installer.interference_gates())

    def take_over(self, live: Live) -> Actions:
        if not self.forward:
            yield from self._restore_annotations(live)
        with_stand_in = [each for each in self.handovers if each.is_under_way(live)]
        taken_over = [each for each in with_stand_in if not each.is_left_to_wrapper]
        yield from hand_over(taken_over, live, to_stand_in=False)
        for each in taken_over:
            yield from each.retire(live)
        yield from self.installer.finish_install(live, with_stand_in)
        for each in taken_over:
            yield from each.stand_in.delete_rbac(live)

    def verify(self, live: Live) -> Actions:
        snapshot, handed_over = self.snapshot, {each.target.deployment for each in self.handovers}
        yield from (Running(ref) for ref in snapshot.required if self.forward and ref not in handed_over)
        # A Deployment may be unable to start until a StatefulSet is back.
        workloads = snapshot.rollouts.forward if self.forward else snapshot.rollouts.backward
        for is_deployment in (False, True):
            chosen = (ref for ref in workloads if (ref.kind == kinds.DEPLOYMENT) == is_deployment)
            yield Parallel(tuple(await_rollout(live, self._rolled_out(ref)) for ref in chosen))
        yield Parallel(tuple(each.verify(live) for each in self.handovers))
        yield from self.last_gates
        for before in self.snapshot.census:
            if change := census.change_since(live, before):
                yield Note(change)

    def _rolled_out(self, ref: Ref) -> RolledOut:
        is_strict = self.forward and ref in self.snapshot.rollouts.never_deployed
        return RolledOut(ref, self.patience, None if is_strict else self.snapshot.rollouts.ready_before.get(str(ref)))

    @property
    def _described(self) -> Sequence[ControllerHandover]:
        return [each for each in self.handovers if each.controller.is_described]

    def _restore_annotations(self, live: Live) -> Iterator[Change]:
        """A wrapper finds its objects by an annotation, which those that Helm's rollback recreated have lost."""
        for member in (member for each in self._described for member in each.controller.before_helm.members):
            run = annotations_of(member.body).get(marks.CREATED_BY_RUN)
            if run and not member.stays and (found := live.get(member.ref)):
                yield from amend(found, {"metadata": {"annotations": {marks.CREATED_BY_RUN: run}}}, "a run created it")
