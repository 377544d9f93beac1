"""Installing a version with `helm upgrade` or `helm rollback`. The release's history shows the progress."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from llmaz_migrate.handover.retained import Installed
from llmaz_migrate.helm import flags, manifest, recorded, records, revisions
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
from llmaz_migrate.kinds.upgrade.previous_crds import PreviousCrds
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps import hooks, recreate
from llmaz_migrate.kinds.upgrade.steps.helm_commands import HelmRollback, HelmUpgrade, rollback_flags
from llmaz_migrate.kinds.upgrade.steps.installer import Holding, Installer, adjustments, outcome_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Parallel, Retried, Task, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, name_of
from llmaz_migrate.release import baseline
from llmaz_migrate.release.adjustments import Adjustments, Pause, adjusted, declared_cas, held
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
        yield from self._sign(history)
        if self.forward:
            for _, record in (records.read(live, each) for each in history.interrupted_rollbacks()):
                yield from hooks.cancel(live, hooks.of_rollback(live, record, self.release.namespace))
        elif not history.state.is_previous:
            yield from hooks.cancel(live, self.snapshot.hooks.runners)

    def outcome(self, live: Live) -> Installed:
        history, namespace = self._history(live), self.release.namespace
        if self.forward:
            wanted, compared = list(self.rendering().documents), list(baseline.of(live, self.release))
        else:
            wanted = list(history.manifest(history.previous()).documents)
            compared = history.rollback_baseline(wanted, self._spared(edits.Edits(self.snapshot, history)))
        return outcome_of(Manifest(live, wanted, namespace), Manifest(live, compared, namespace).refs)

    def install(self, live: Live, holding: Holding | None) -> Actions:
        history, release = self._history(live), self.release
        yield from self._sign(history)
        if holding:
            yield from self._run_helm(history, holding, live)
        yield from revisions.move_copies_back(live, release)
        if (source := self.snapshot.chart.recorded) and self.forward and (own := history.installed_by_run()):
            yield from recorded.restore(live, own, source)
        if not (holding and self.forward):  # Helm's rollback does not know an adopted object
            yield from recreate.restore(live, self.snapshot.recreated, release, self.forward)
        if not self.forward:
            yield from adoption.undo(live, self.snapshot.adopted, release, self.run_id)

    def finish_record(self, live: Live, as_declared: Callable[[Obj], Obj], held_crds: Collection[str]) -> Actions:
        """Edits the run's revisions in place, or a `helm rollback` to one would hold the rollout again."""
        history = self._history(live)
        for revision in history.by_helm():
            secret, record = records.read(live, revision)
            documents = list(manifest.parse(record.manifest))
            crds = held_crds if revision == history.installed_by_run() else ()  # a rollback lacks the new chart
            for at, each in enumerate(documents):
                if each.obj.get("kind") == kinds.CRD.name and name_of(each.obj) in crds:
                    own = self._declared_crd(history, name_of(each.obj))
                    each = own.with_object(own.obj | {"metadata": each.obj["metadata"]})
                documents[at] = each.with_object(as_declared(each.obj)) if each.obj else each
            if (text := manifest.render(documents)) != record.manifest:
                patch = {"data": {"release": records.Record(record.release | {"manifest": text})}}
                yield from amend(secret, patch, f"Helm revision {revision.number} has the chart's own settings")

    def finish_install(self, live: Live) -> Actions:
        snapshot = self.snapshot
        yield from hooks.delete_prerequisites(live, snapshot.hooks.prerequisites, self.run_id, self.forward)
        if snapshot.controllers or snapshot.hooks.prerequisites or snapshot.recreated:
            yield from transfer_fields_to_helm(live, self.release)
        chart = snapshot.chart
        given = chart.flags if self.forward or chart.rollback_flags is None else chart.rollback_flags
        yield from revisions.prune(
            live, self.release, int(flags.value_of(given, "--history-max") or 0), [chart.recorded]
        )

    def _sign(self, history: RunHistory) -> Actions:
        return history.sign(flags.value_of(self.snapshot.chart.flags, "--description"))

    def _transfer_fields(self, live: Live) -> Actions:
        """Before Helm writes, which may be its first server-side apply."""
        chart = self.snapshot.chart
        asked = flags.server_side(chart.flags if self.forward else chart.rollback_flags or ())
        return transfer_fields_to_helm(live, self.release, switching=bool(asked))

    def _declared_crd(self, history: RunHistory, name: str) -> Document:
        if self.forward:
            return next(each for each in self.rendering().documents if each.is_for(kinds.CRD.ref(name), ""))
        previous = PreviousCrds(self.snapshot, history.live, history)
        return previous.in_documents([previous.templated[name]])[0]

    def _history(self, live: Live) -> RunHistory:
        return RunHistory(live, self.release, self.run_id)

    def _run_helm(self, history: RunHistory, holding: Holding, live: Live) -> Actions:
        release, snapshot = self.release, self.snapshot
        yield HelmIdle(release)
        yield from self.interference_gates()
        if self.forward:
            yield from adoption.take(live, snapshot.adopted, release, self.run_id)
            blanked = {each.ref: each.without for each in snapshot.adjustments.placeholders}
            description = f"Certificates are left to their controller ({signature(self.run_id)})"
            yield from record_edits.record(live, release if blanked else None, blanked, description)
        yield from self._transfer_fields(live)
        yield from revisions.copy_to_release_namespace(live, release)
        yield from recreate.remove(live, snapshot, self.forward)
        how = adjustments(snapshot, self.forward)
        yield from (self._upgrade if self.forward else self._rollback)(history, how, holding, live)
        yield from self._sign(history)
        yield HelmRan(release, self.run_id, self.forward)

    def _upgrade(self, history: RunHistory, how: Adjustments, holding: Holding, live: Live) -> Actions:
        snapshot = self.snapshot
        yield from hooks.create_prerequisites(live, snapshot.hooks.prerequisites, self.run_id)
        how = self._without_nulls(history, how, self.rendering().documents)
        how = how.model_copy(update={"holds": tuple(holding.holds)})
        wanted = adjusted(self.rendering().documents, how)
        compared = yield from self._with_defaults(history, baseline.of(live, self.release), wanted)
        yield from history.temporary_for_upgrade(compared)
        if history.foreign():  # `protect` could not know what that revision has
            new = Manifest(live, wanted, self.release.namespace)
            yield from keep(live, history.manifest(history.current()).dropped_by(new, kinds.HOLD_DATA))
        pause = Pause() if how.holds else None
        yield from () if pause else holding.settle()
        upgrade = HelmUpgrade(self.helm, self.archive(), snapshot.chart, how, self.run_id, pause)
        watched = hooks.Watched(upgrade, live, snapshot.hooks.runners)
        is_awaited = bool(snapshot.hooks.runners) or _waits(flags.for_command(snapshot.chart.flags, "upgrade"))
        paused = (Retried(partial(self._while_paused, pause, holding, live)),) if pause else ()
        yield from self._beside(watched, paused, holding if is_awaited else None, wanted, live)

    def _while_paused(self, pause: Pause, holding: Holding, live: Live) -> Actions:
        """Only Helm's own rendering shows a CA that the chart generates, and a pre-upgrade hook may already use it."""
        yield from holding.settle()
        yield pause
        if any(cas := pause.cas()):
            yield from holding.trust(cas)
            yield from self._transfer_fields(live)
        pause.resume()

    def _beside(
        self, helm: Task, first: Sequence[Retried], holding: Holding | None, wanted: Sequence[Document], live: Live
    ) -> Actions:
        """Runs Helm. With `holding`, it may wait for the new version, so the hand-over cannot wait for it."""
        exited = threading.Event()

        def run() -> Actions:
            yield helm
            exited.set()

        def meanwhile() -> Actions:
            yield from first
            if holding:
                yield from holding.meanwhile(Manifest(live, wanted, self.release.namespace), exited.is_set)

        yield Parallel((run(), meanwhile()))

    def _rollback(self, history: RunHistory, how: Adjustments, holding: Holding, live: Live) -> Actions:
        snapshot, previous = self.snapshot, records.read(live, history.previous())[1]
        restored = PreviousCrds(snapshot, live).in_documents(manifest.parse(previous.manifest))
        how, since = self._without_nulls(history, how, restored), edits.Edits(snapshot, history)
        wanted = since.kept_in(claims.not_shrunk(live, adjusted(restored, how), self.release.namespace))
        yield from since.notes()
        wanted = held(adjusted(wanted, since.without_placeholders), self.release.namespace, holding.holds)
        left = adjusted(history.rollback_baseline(wanted, self._spared(since)), since.without_placeholders)
        yield Parallel((holding.settle(), holding.trust(declared_cas(wanted, holding.holds))))
        compared = yield from self._with_defaults(history, left, wanted)
        number, temporary = history.temporary_for_rollback(wanted, compared)
        yield from hooks.restore(live, snapshot.hooks.replaced)
        yield from temporary
        rollback = HelmRollback(self.helm, self.release, number, snapshot.chart, previous.server_side)
        is_awaited = _waits(rollback_flags(snapshot.chart)) or any(
            hooks.of_rollback(live, previous, self.release.namespace)
        )
        yield from self._beside(rollback, (), holding if is_awaited else None, wanted, live)

    def _spared(self, since: edits.Edits) -> list[Ref]:
        return [*(each.ref for each in self.snapshot.adopted), *since.spared]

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


def _waits(words: Sequence[str]) -> bool:
    return any(each.startswith("--wait") for each in words)
