"""Having Helm install a version. Its history tells how far that has come."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.chart import Archive
from llmaz_migrate.helm.checks import HelmIdle, HelmUntouched
from llmaz_migrate.helm.field_owners import assign, transfer_fields_to_helm
from llmaz_migrate.helm.keep import keep
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.upgrade import adoption, claims, edits
from llmaz_migrate.kinds.upgrade.kept_fields import KeptFields
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps import hooks, recreate
from llmaz_migrate.kinds.upgrade.steps.around_install import Installer
from llmaz_migrate.kinds.upgrade.steps.controllers import ControllerHandover, adjustments
from llmaz_migrate.kinds.upgrade.steps.helm_tasks import HelmRollback, HelmUpgrade
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Note, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.patches import merged
from llmaz_migrate.release import baseline
from llmaz_migrate.release.adjustments import Adjustments, adjusted, with_selectors
from llmaz_migrate.release.history import HelmRan, ReleaseState, RunHistory
from llmaz_migrate.release.manifest import Manifest

STEP = "helm"


@dataclass(frozen=True)
class ByHelm(Installer):
    snapshot: UpgradeSnapshot
    release: ReleaseRef
    forward: bool
    run_id: str
    helm: Helm
    archive: Callable[[], Archive]  # only going forward needs the chart
    rendering: Callable[[], Rendering]
    minds_helm: bool

    def state(self, live: Live) -> ReleaseState:
        return self._history(live).state

    def undisturbed(self) -> Iterator[HelmUntouched]:
        if self.forward and self.minds_helm:
            yield HelmUntouched(self.release, self.run_id)

    def prepare(self, live: Live) -> Actions:
        history = self._history(live)
        yield from history.claim()
        if self.forward:
            for _, record in (records.read(live, each) for each in history.cut_off_rollbacks()):
                yield from hooks.call_off(live, hooks.of_rollback(live, record, self.release.namespace))
        elif not history.state.is_previous:
            yield from hooks.call_off(live, self.snapshot.hooks.runners)

    def install(self, live: Live) -> Actions:
        history, release = self._history(live), self.release
        yield from history.claim()
        if must_run := self.must_run(live):
            yield from self._run_helm(history, live)
        yield from revisions.move_copies_back(live, release)
        if not (must_run and self.forward):  # Helm's rollback does not know an adopted object
            yield from recreate.restore(live, self.snapshot.recreated, release, self.forward)
        if not self.forward:
            yield from adoption.give_back(live, self.snapshot.adopted, release, self.run_id)

    def settle(self, live: Live, covered: Sequence[ControllerHandover]) -> Actions:
        release = self.release
        yield from self._restate(covered, live)
        yield from hooks.tidy(live, self.snapshot.hooks.prerequisites, self.run_id, self.forward)
        if covered or self.snapshot.hooks.prerequisites or self.snapshot.recreated:
            yield from transfer_fields_to_helm(live, release)

    def _history(self, live: Live) -> RunHistory:
        return RunHistory(live, self.release, self.run_id)

    def _run_helm(self, history: RunHistory, live: Live) -> Actions:
        release, snapshot = self.release, self.snapshot
        yield HelmIdle(release)
        yield from self.undisturbed()
        if self.forward:
            yield from adoption.take(live, snapshot.adopted, release, self.run_id)
            blanked = {each.ref: each.without for each in snapshot.adjustments.placeholders}
            said = f"Certificates are left to their controller ({signature(self.run_id)})"
            yield from record_edits.record(live, release if blanked else None, blanked, said)
        yield from transfer_fields_to_helm(live, release)
        yield from revisions.copy_to_release_namespace(live, release)
        yield from recreate.remove(live, snapshot.recreated, self.forward)
        how = adjustments(snapshot, self.forward, to_stand_ins=True)
        yield from (self._upgrade if self.forward else self._rollback)(history, how, live)
        yield from history.claim()
        yield HelmRan(release, self.run_id, self.forward)

    def _upgrade(self, history: RunHistory, how: Adjustments, live: Live) -> Actions:
        snapshot = self.snapshot
        yield from hooks.provide(live, snapshot.hooks.prerequisites, self.run_id)
        how = self._without_nulls(history, how, self.rendering().documents)
        wanted = adjusted(self.rendering().documents, how)
        compared = yield from self._with_defaults(history, baseline.of(live, self.release), wanted)
        yield from history.temporary_for_upgrade(compared)
        if history.foreign():  # `protect` could not know what that revision has
            new = Manifest(live, wanted, self.release.namespace)
            yield from keep(live, history.manifest(history.current()).dropped_by(new, kinds.HOLD_DATA))
        upgrade = HelmUpgrade(self.helm, self.archive(), snapshot.chart, how, self.run_id)
        yield hooks.Watched(upgrade, live, snapshot.hooks.runners)

    def _rollback(self, history: RunHistory, how: Adjustments, live: Live) -> Actions:
        snapshot, previous = self.snapshot, records.read(live, history.previous())[1]
        restored = KeptFields(snapshot, live).in_documents(manifest.parse(previous.manifest))
        how, since = self._without_nulls(history, how, restored), edits.Edits(snapshot, history)
        wanted = since.kept_in(claims.not_shrunk(live, adjusted(restored, how), self.release.namespace))
        yield from map(Note, edits.named(since))
        left = history.to_roll_back(wanted, [*(each.ref for each in snapshot.adopted), *since.spared])
        wanted, left = (adjusted(each, since.without_placeholders) for each in (wanted, left))
        compared = yield from self._with_defaults(history, left, wanted)
        number, temporary = history.temporary_for_rollback(wanted, compared)
        yield from hooks.restore(live, snapshot.hooks.replaced)
        yield from temporary
        yield HelmRollback(self.helm, self.release, number, snapshot.chart, previous.server_side)

    def _without_nulls(self, history: RunHistory, how: Adjustments, wanted: Sequence[Document]) -> Adjustments:
        new = Manifest(history.live, wanted, self.release.namespace)
        return how.model_copy(update={"patches": baseline.nulled(history.live, new)}) if history.is_server_side else how

    def _with_defaults(
        self, history: RunHistory, compared: Sequence[Document], wanted: Sequence[Document]
    ) -> Generator[Change, None, list[Document]]:
        """Helm removes a field if its record has it, or on the server if it owns it."""
        live = history.live
        old, new = (Manifest(live, each, self.release.namespace) for each in (compared, wanted))
        defaults = baseline.defaulted(live, old, new)
        for ref in defaults if history.is_server_side else ():
            yield from assign("helm", live.get(ref) or {}, defaults[ref])
        return baseline.with_fields(old, defaults)

    def _restate(self, covered: Sequence[ControllerHandover], live: Live) -> Iterator[Change]:
        """In place: a revision that still led to a stand-in would be a trap for `helm rollback`."""
        if covered and (revision := self._history(live).installed_by_run()):
            secret, record = records.read(live, revision)
            documents = list(manifest.parse(record.manifest))
            for each in covered:
                documents = _without_stand_in(documents, each, self.release.namespace, live)
            if (text := manifest.render(documents)) != record.manifest:
                patch = {"data": {"release": records.Record(record.release | {"manifest": text})}}
                yield from amend(secret, patch, f"Helm revision {revision.number} no longer leads to the stand-in")


def _without_stand_in(documents: list[Document], of: ControllerHandover, namespace: str, live: Live) -> list[Document]:
    def restated(document: Document) -> Obj:
        if of.is_left_to_wrapper and document.is_for(of.target.deployment, namespace):
            running: Obj = merged(document.obj, {"spec": {"replicas": of.target.replicas}})
            return running
        return of.callers.as_declared(of.marked(document.obj))

    routed = with_selectors(documents, namespace, of.callers.namespace, of.lasting_selectors(live))
    return [document.with_object(restated(document)) for document in routed]
