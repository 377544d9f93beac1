"""Installing a version with `helm upgrade` or `helm rollback`. The release's history shows the progress."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.helm import flags, manifest, post_renderer, records, revisions, templates
from llmaz_migrate.helm.chart import Archive, Chart
from llmaz_migrate.helm.checks import HelmIdle, HelmUntouched
from llmaz_migrate.helm.field_owners import assign, transfer_fields_to_helm
from llmaz_migrate.helm.keep import keep
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm, HelmFailed, workdir
from llmaz_migrate.helm.records import RUN_LABEL, Record, ReleaseRef
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.upgrade import adoption, claims, edits
from llmaz_migrate.kinds.upgrade.previous_crds import PreviousCrds
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps import hooks, recreate
from llmaz_migrate.kinds.upgrade.steps.around_install import Installer
from llmaz_migrate.kinds.upgrade.steps.controllers import ControllerHandover, adjustments
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Task, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.patches import merged
from llmaz_migrate.release import baseline
from llmaz_migrate.release.adjustments import Adjustments, adjusted, with_selectors
from llmaz_migrate.release.history import HelmRan, ReleaseState, RunHistory
from llmaz_migrate.release.manifest import Manifest

STEP = "helm"
_KEEP_HISTORY = "--history-max=0"  # a rollback needs the previous revision


@dataclass(frozen=True)
class ByHelm(Installer):
    snapshot: UpgradeSnapshot
    release: ReleaseRef
    forward: bool
    run_id: str
    helm: Helm
    archive: Callable[[], Archive]  # a rollback does not need the chart
    rendering: Callable[[], Rendering]
    checks_foreign_revisions: bool

    def state(self, live: Live) -> ReleaseState:
        return self._history(live).state

    def interference_gates(self) -> Iterator[HelmUntouched]:
        if self.forward and self.checks_foreign_revisions:
            yield HelmUntouched(self.release, self.run_id)

    def prepare(self, live: Live) -> Actions:
        history = self._history(live)
        yield from history.sign()
        if self.forward:
            for _, record in (records.read(live, each) for each in history.interrupted_rollbacks()):
                yield from hooks.cancel(live, hooks.of_rollback(live, record, self.release.namespace))
        elif not history.state.is_previous:
            yield from hooks.cancel(live, self.snapshot.hooks.runners)

    def install(self, live: Live) -> Actions:
        history, release = self._history(live), self.release
        yield from history.sign()
        if must_run := self.must_run(live):
            yield from self._run_helm(history, live)
        yield from revisions.move_copies_back(live, release)
        if not (must_run and self.forward):  # Helm's rollback does not know an adopted object
            yield from recreate.restore(live, self.snapshot.recreated, release, self.forward)
        if not self.forward:
            yield from adoption.undo(live, self.snapshot.adopted, release, self.run_id)

    def finish_install(self, live: Live, with_stand_in: Sequence[ControllerHandover]) -> Actions:
        release = self.release
        yield from self._unroute_revision(with_stand_in, live)
        yield from hooks.delete_prerequisites(live, self.snapshot.hooks.prerequisites, self.run_id, self.forward)
        if with_stand_in or self.snapshot.hooks.prerequisites or self.snapshot.recreated:
            yield from transfer_fields_to_helm(live, release)

    def _history(self, live: Live) -> RunHistory:
        return RunHistory(live, self.release, self.run_id)

    def _run_helm(self, history: RunHistory, live: Live) -> Actions:
        release, snapshot = self.release, self.snapshot
        yield HelmIdle(release)
        yield from self.interference_gates()
        if self.forward:
            yield from adoption.take(live, snapshot.adopted, release, self.run_id)
            blanked = {each.ref: each.without for each in snapshot.adjustments.placeholders}
            description = f"Certificates are left to their controller ({signature(self.run_id)})"
            yield from record_edits.record(live, release if blanked else None, blanked, description)
        yield from transfer_fields_to_helm(live, release)
        yield from revisions.copy_to_release_namespace(live, release)
        yield from recreate.remove(live, snapshot.recreated, self.forward)
        how = adjustments(snapshot, self.forward, to_stand_ins=True)
        yield from (self._upgrade if self.forward else self._rollback)(history, how, live)
        yield from history.sign()
        yield HelmRan(release, self.run_id, self.forward)

    def _upgrade(self, history: RunHistory, how: Adjustments, live: Live) -> Actions:
        snapshot = self.snapshot
        yield from hooks.create_prerequisites(live, snapshot.hooks.prerequisites, self.run_id)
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
        restored = PreviousCrds(snapshot, live).in_documents(manifest.parse(previous.manifest))
        how, since = self._without_nulls(history, how, restored), edits.Edits(snapshot, history)
        wanted = since.kept_in(claims.not_shrunk(live, adjusted(restored, how), self.release.namespace))
        yield from since.notes()
        left = history.rollback_baseline(wanted, [*(each.ref for each in snapshot.adopted), *since.spared])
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
        """Helm removes a field only if its record has it or, with server-side apply, if Helm owns it."""
        live = history.live
        old, new = (Manifest(live, each, self.release.namespace) for each in (compared, wanted))
        defaults = baseline.defaulted(live, old, new)
        for ref in defaults if history.is_server_side else ():
            yield from assign("helm", live.get(ref) or {}, defaults[ref])
        return baseline.with_fields(old, defaults)

    def _unroute_revision(self, with_stand_in: Sequence[ControllerHandover], live: Live) -> Iterator[Change]:
        """Edits the revision in place, or a `helm rollback` to it would select a stand-in that is gone."""
        if with_stand_in and (revision := self._history(live).installed_by_run()):
            secret, record = records.read(live, revision)
            documents = list(manifest.parse(record.manifest))
            for each in with_stand_in:
                documents = _without_stand_in(documents, each, self.release.namespace, live)
            if (text := manifest.render(documents)) != record.manifest:
                patch = {"data": {"release": records.Record(record.release | {"manifest": text})}}
                yield from amend(secret, patch, f"Helm revision {revision.number} no longer selects the stand-in")


def _without_stand_in(documents: list[Document], of: ControllerHandover, namespace: str, live: Live) -> list[Document]:
    def edited(document: Document) -> Obj:
        if of.is_left_to_wrapper and document.is_for(of.target.deployment, namespace):
            running: Obj = merged(document.obj, {"spec": {"replicas": of.target.replicas}})
            return running
        return of.configs.as_declared(of.annotated(document.obj))

    routed = with_selectors(documents, namespace, of.configs.namespace, of.final_selectors(live))
    return [document.with_object(edited(document)) for document in routed]


@dataclass(frozen=True)
class HelmUpgrade(Task):
    helm: Helm
    archive: Archive
    chart: Chart = field(repr=False)
    adjustments: Adjustments
    run_id: str

    @property
    def why(self) -> str:
        return f"helm upgrade to the chart {self.chart.version}"

    def run(self, pulse: Callable[[], None]) -> None:
        try:
            self._upgrade(pulse)
        except HelmFailed as failure:
            raise StepFailed(f"helm upgrade failed: {failure}") from None

    def dry_run(self) -> Record:
        """The release record that Helm would write. Raises HelmFailed."""
        return Record(json.loads(self._upgrade(lambda: None, "--dry-run=server", "--output=json")))

    def _upgrade(self, pulse: Callable[[], None], *more: str) -> str:
        with workdir() as work:
            ours = self.adjustments.model_copy(update={"overlay": self.chart.overlay})
            is_needed = ours != Adjustments(release_namespace=ours.release_namespace)  # it has to start Python
            editing, variables = post_renderer.installed(self.helm, work, self.chart, ours if is_needed else None)
            editing += _apply_method(self.helm, self.chart)
            own = ["--reset-values", _KEEP_HISTORY, f"--labels={RUN_LABEL}={self.run_id}", *editing, *more]
            words = templates.arguments(work, self.archive, self.chart, "upgrade")
            return self.helm.run(work, "upgrade", *own, *words, pulse=pulse, **variables)


@dataclass(frozen=True)
class HelmRollback(Task):
    helm: Helm
    release: ReleaseRef
    revision: int
    chart: Chart = field(repr=False)
    server_side: bool

    @property
    def why(self) -> str:
        return "helm rollback to the previous chart and values"

    def run(self, pulse: Callable[[], None]) -> None:
        release = self.release
        words = [_KEEP_HISTORY, f"--namespace={release.namespace}", "--", release.name, str(self.revision)]
        given = flags.for_command(self.chart.flags, "rollback")
        # As Helm 3 does. A rollback that failed on another manager's field could never be finished.
        forced = ["--force-conflicts"] * (self.server_side and self.helm.major() > 3)
        method = _apply_method(self.helm, self.chart) or forced
        with workdir() as work:
            try:
                self.helm.run(work, "rollback", *given, *method, *words, pulse=pulse)
            except HelmFailed as failure:
                raise StepFailed(f"helm rollback failed: {failure}") from None


def _apply_method(helm: Helm, chart: Chart) -> list[str]:
    """With server-side apply, Helm 4 would conflict with the fields of Flux's helm-controller, and remove none."""
    return ["--server-side=false"] if chart.overlay and helm.major() > 3 else []
