"""The steps of an upgrade. Each asks the installer first, since it may run again, or in either direction."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.handover.gates.rollout import RolledOut, awaited
from llmaz_migrate.kinds.upgrade.replacement import Replacement, hand_over
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, SideBySide, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, annotations_of
from llmaz_migrate.operators import census


class Installer(ABC):
    """What puts a version's objects in place while the stand-ins serve: Helm, or our own apply."""

    @abstractmethod
    def is_at_rest(self, live: Live) -> bool:
        """Whether the objects are wholly the earlier version's."""

    @abstractmethod
    def must_run(self, live: Live) -> bool: ...

    @abstractmethod
    def install(self, live: Live) -> Actions: ...

    @abstractmethod
    def settle(self, live: Live, covered: Sequence[Replacement]) -> Actions:
        """Once the stand-ins of `covered` are gone."""

    def has_run(self, live: Live) -> bool:
        return True

    def prepare(self, live: Live) -> Actions:
        return iter(())

    def undisturbed(self) -> Iterator[Gate]:
        return iter(())


@dataclass(frozen=True)
class Upgrade:
    snapshot: ReleaseSnapshot
    replacements: Sequence[Replacement]  # the operator's first
    forward: bool
    installer: Installer
    patience: float  # with a rollout that makes no progress
    last_gates: Sequence[Gate]

    def before_helm(self, actions: Callable[[Live], Actions], live: Live) -> Actions:
        """For steps that, once Helm or the stand-in has begun, would revive or remove what it has replaced."""
        replaced = any(each.is_under_way(live) and not each.moves_to_stand_in for each in self._of_operator)
        if self.installer.is_at_rest(live) and not replaced:
            if self.installer.has_run(live):  # a rollback that was cut off after Helm
                yield from self._restore_marks(live)
            yield from actions(live)
        elif not self.forward:  # only in a rehearsal, which cannot play Helm
            yield Note("worked out once the earlier version is back")

    def start_stand_in(self, live: Live) -> Actions:
        installer = self.installer
        yield from installer.prepare(live)
        covered = [each for each in self.replacements if each.succession.stand_in]
        if covered and installer.must_run(live):
            yield from installer.undisturbed()
            yield from hand_over(covered, live, to_stand_in=True, guard=installer.undisturbed())

    def take_over(self, live: Live) -> Actions:
        if not self.forward:
            yield from self._restore_marks(live)
        covered = [each for each in self.replacements if each.is_under_way(live)]
        relieved = [each for each in covered if not each.is_left_to_move]
        yield from hand_over(relieved, live, to_stand_in=False)
        for each in relieved:
            yield from each.retire(live)
        yield from self.installer.settle(live, covered)
        for each in relieved:
            yield from each.stand_in.remove_rights(live)

    def verify(self, live: Live) -> Actions:
        snapshot, handed_over = self.snapshot, {each.target.deployment for each in self.replacements}
        if self.forward and snapshot.controller and snapshot.controller not in handed_over:
            yield Running(snapshot.controller)
        # A Deployment may be unable to start until a StatefulSet is back.
        workloads = snapshot.deployments if self.forward else snapshot.deployments_before
        for is_deployment in (False, True):
            chosen = (ref for ref in workloads if (ref.kind == kinds.DEPLOYMENT) == is_deployment)
            yield SideBySide(tuple(awaited(live, self._rolled_out(ref)) for ref in chosen))
        yield SideBySide(tuple(each.verify(live) for each in self.replacements))
        yield from self.last_gates
        for before in self.snapshot.census:
            if change := census.change_since(live, before):
                yield Note(change)

    def _rolled_out(self, ref: Ref) -> RolledOut:
        is_strict = self.forward and ref in self.snapshot.unproven
        return RolledOut(ref, self.patience, None if is_strict else self.snapshot.ready_before.get(str(ref)))

    @property
    def _of_operator(self) -> Sequence[Replacement]:
        return self.replacements[:1] if self.snapshot.succession else ()

    def _restore_marks(self, live: Live) -> Iterator[Change]:
        """A move knows its objects by its mark, and Helm's rollback has made some of them anew."""
        for member in (member for each in self._of_operator for member in each.succession.resting.members):
            run = annotations_of(member.body).get(marks.MADE_BY_RUN)
            if run and not member.stays and (found := live.get(member.ref)):
                yield from amend(found, {"metadata": {"annotations": {marks.MADE_BY_RUN: run}}}, "the move made it")
