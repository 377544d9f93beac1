"""The steps of an upgrade. Each looks at Helm's history first, since it may run again, or in either direction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from llmaz_migrate.crds import folder
from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.endpoints import PodsAnswer, Routed
from llmaz_migrate.handover.gates.leader import Leading
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.archive import Archive
from llmaz_migrate.helm.field_owners import settle_owners
from llmaz_migrate.helm.gates import HelmIdle, HelmUntouched
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted, routed
from llmaz_migrate.kinds.upgrade.attempts import Attempts, HelmRan
from llmaz_migrate.kinds.upgrade.helm_tasks import HelmRollback, HelmUpgrade
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot, Shift
from llmaz_migrate.kinds.upgrade.steps import hooks, stand_in
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Actions, Change, Note, amend
from llmaz_migrate.model.leases import renewal_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import annotations_of
from llmaz_migrate.operators import census
from llmaz_migrate.operators.references import hooks as webhooks


@dataclass(frozen=True)
class Upgrade:
    snapshot: ReleaseSnapshot
    release: ReleaseMark
    shift: Shift | None
    forward: bool
    run_id: str
    helm: Helm
    archive: Callable[[], Archive]  # only going forward needs the chart
    minds_helm: bool

    def before_helm(self, actions: Callable[[Live], Actions], live: Live) -> Actions:
        """For the move's steps. Once Helm or the stand-in has begun, they would revive what has been replaced."""
        if self._attempts(live).at_rest and not (self.shift and stand_in.is_in_use(self.shift, live)):
            yield from actions(live)

    def start_stand_in(self, live: Live) -> Actions:
        attempts = self._attempts(live)
        yield from attempts.claim()
        if not self.forward and not attempts.at_rest:
            yield from hooks.call_off(live, self.snapshot.hooks)
        if self.shift and self.shift.succession.stand_in and attempts.helm_must_run(self.forward):
            yield from self._undisturbed()
            yield from stand_in.stand_in(self.shift, live)

    def run_helm(self, live: Live) -> Actions:
        attempts, release = self._attempts(live), self.release
        yield from attempts.claim()
        if not attempts.helm_must_run(self.forward):
            return
        yield HelmIdle(release)
        yield from self._undisturbed()
        adjustments = Adjustments.of(self.snapshot, self.forward, detour=True)
        yield from settle_owners(live, release.name, release.namespace, release.driver)
        if self.forward:
            yield from hooks.provide(live, self.snapshot.for_hooks, self.run_id)
            upgrade = HelmUpgrade(self.helm, self.archive(), self.snapshot.chart, adjustments, self.run_id)
            yield hooks.Watched(upgrade, live, self.snapshot.hooks)
        else:
            earlier = manifest.parse(records.read(live, attempts.earlier())[1].manifest)
            number, scaffolds = attempts.scaffolds(adjusted(earlier, adjustments))
            yield from scaffolds
            yield HelmRollback(self.helm, release, number)
        yield from attempts.claim()
        yield HelmRan(release, self.run_id, self.forward)

    def take_over(self, live: Live) -> Actions:
        shift, release = self.shift, self.release
        if shift and not self.forward:
            yield from _restore_marks(shift, live)
        relieved = shift if shift and stand_in.is_in_use(shift, live) else None
        if relieved:
            yield from stand_in.take_over(relieved, live)
            yield from self._restate(relieved, live)
        yield from hooks.tidy(live, self.snapshot.for_hooks, self.run_id, self.forward)
        if relieved or self.snapshot.for_hooks:
            yield from settle_owners(live, release.name, release.namespace, release.driver)
        if relieved:
            yield from stand_in.remove_rights(relieved, live)

    def restore_crds(self, live: Live) -> Actions:
        return folder.restore_crds(live, records.read(live, self._attempts(live).earlier())[1], self.snapshot.crds)

    def verify(self, live: Live) -> Actions:
        if self.forward:
            yield Running(self.snapshot.controller)
        if shift := self.shift:
            operator, resting = shift.target.deployment, shift.succession.resting
            yield Running(operator)
            yield PodsAnswer(operator, tuple(webhooks(live, shift.namespace, shift.services)))
            yield Routed(operator, shift.services, exclusively=self.forward)
            yield from probes.admitting(live, resting, shift.succession.probe)
            if resting.lease:
                yield Leading(operator, resting.lease, renewal_of(live.get(resting.lease)))
        for before in self.snapshot.census:
            if change := census.change_since(live, before):
                yield Note(change)

    def _attempts(self, live: Live) -> Attempts:
        return Attempts(live, self.release, self.run_id)

    def _undisturbed(self) -> Actions:
        if self.forward and self.minds_helm:
            yield HelmUntouched(self.release, self.run_id)

    def _restate(self, shift: Shift, live: Live) -> Iterator[Change]:
        """In place: a revision that still led to the stand-in would be a trap for `helm rollback`."""
        if revision := self._attempts(live).deployed_by_us():
            secret, record = records.read(live, revision)
            selectors = stand_in.lasting_selectors(shift, live)
            documents = routed(
                manifest.parse(record.manifest), self.release.namespace, shift.namespace, selectors, detour=False
            )
            if (text := manifest.render(documents)) != record.manifest:
                patch = {"data": {"release": records.Record(record.release | {"manifest": text})}}
                yield from amend(secret, patch, f"Helm revision {revision.number} no longer leads to the stand-in")


def _restore_marks(shift: Shift, live: Live) -> Iterator[Change]:
    """The rollback of a move removes only what carries its mark, and Helm has made some of that anew."""
    for member in shift.succession.resting.members:
        run = annotations_of(member.body).get(marks.MADE_BY_RUN)
        if run and not member.stays and (found := live.get(member.ref)):
            yield from amend(found, {"metadata": {"annotations": {marks.MADE_BY_RUN: run}}}, "the move made it")
