"""Having Helm install a version. Its history tells how far that has come."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.helm import lending, manifest, records
from llmaz_migrate.helm.archive import Archive
from llmaz_migrate.helm.field_owners import assign, settle_owners
from llmaz_migrate.helm.gates import HelmIdle, HelmUntouched
from llmaz_migrate.helm.keep import keep
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.upgrade import adoption, baseline, claims, edits, immutable
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted, with_selectors
from llmaz_migrate.kinds.upgrade.attempts import Attempts, HelmRan
from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.kinds.upgrade.helm_tasks import HelmRollback, HelmUpgrade
from llmaz_migrate.kinds.upgrade.kept_fields import KeptFields
from llmaz_migrate.kinds.upgrade.replacement import Replacement
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.steps import hooks
from llmaz_migrate.kinds.upgrade.steps.upgrade import Installer
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Note, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged


@dataclass(frozen=True)
class ByHelm(Installer):
    snapshot: ReleaseSnapshot
    release: ReleaseMark
    forward: bool
    run_id: str
    helm: Helm
    archive: Callable[[], Archive]  # only going forward needs the chart
    rendering: Callable[[], Rendering]
    minds_helm: bool

    def is_at_rest(self, live: Live) -> bool:
        return self._attempts(live).at_rest

    def must_run(self, live: Live) -> bool:
        return self._attempts(live).helm_must_run(self.forward)

    def has_run(self, live: Live) -> bool:
        return bool(self._attempts(live).deployed_by_us())

    def undisturbed(self) -> Iterator[HelmUntouched]:
        if self.forward and self.minds_helm:
            yield HelmUntouched(self.release, self.run_id)

    def prepare(self, live: Live) -> Actions:
        attempts = self._attempts(live)
        yield from attempts.claim()
        if self.forward:
            for _, record in (records.read(live, each) for each in attempts.cut_off_rollbacks()):
                yield from hooks.call_off(live, hooks.of_rollback(live, record, self.release.namespace))
        elif not attempts.at_rest:
            yield from hooks.call_off(live, self.snapshot.hooks)

    def install(self, live: Live) -> Actions:
        attempts, release = self._attempts(live), self.release
        yield from attempts.claim()
        if must_run := attempts.helm_must_run(self.forward):
            yield from self._helm_itself(attempts, live)
        yield from lending.give_back(live, release)
        if not (must_run and self.forward):  # Helm's rollback does not know an adopted object
            yield from immutable.restore(live, self.snapshot.replaced, release, self.forward)
        if not self.forward:
            yield from adoption.give_back(live, self.snapshot.adopted, release, self.run_id)

    def settle(self, live: Live, covered: Sequence[Replacement]) -> Actions:
        release = self.release
        yield from self._restate(covered, live)
        yield from hooks.tidy(live, self.snapshot.for_hooks, self.run_id, self.forward)
        if covered or self.snapshot.for_hooks or self.snapshot.replaced:
            yield from settle_owners(live, release.name, release.namespace, release.driver)

    def _attempts(self, live: Live) -> Attempts:
        return Attempts(live, self.release, self.run_id)

    def _helm_itself(self, attempts: Attempts, live: Live) -> Actions:
        release, adopted = self.release, self.snapshot.adopted
        yield HelmIdle(release)
        yield from self.undisturbed()
        adjustments = Adjustments.of(self.snapshot, self.forward, detour=True)
        if self.forward:
            yield from adoption.take(live, adopted, release, self.run_id)
            blanked = {each.ref: each.without for each in self.snapshot.filled}
            said = f"Certificates are left to their controller ({signature(self.run_id)})"
            yield from record_edits.record(live, release if blanked else None, blanked, said)
        yield from settle_owners(live, release.name, release.namespace, release.driver)
        yield from lending.borrow(live, release)
        yield from immutable.remove(live, self.snapshot.replaced, self.forward)
        if self.forward:
            yield from hooks.provide(live, self.snapshot.for_hooks, self.run_id)
            adjustments = self._without_nulls(attempts, adjustments, self.rendering().documents)
            wanted = adjusted(self.rendering().documents, adjustments)
            compared = yield from self._with_defaults(attempts, baseline.of(live, release), wanted)
            yield from attempts.upgrade_scaffold(compared)
            yield from keep(live, self._unprotected(attempts, adjustments))
            upgrade = HelmUpgrade(self.helm, self.archive(), self.snapshot.chart, adjustments, self.run_id)
            yield hooks.Watched(upgrade, live, self.snapshot.hooks)
        else:
            earlier = records.read(live, attempts.earlier())[1]
            restored = KeptFields(self.snapshot, live).in_documents(manifest.parse(earlier.manifest))
            adjustments = self._without_nulls(attempts, adjustments, restored)
            since = edits.Edits(self.snapshot, attempts)
            wanted = since.kept_in(claims.not_shrunk(live, adjusted(restored, adjustments), release.namespace))
            yield from map(Note, edits.named(since))
            left = attempts.to_roll_back(wanted, [*(each.ref for each in adopted), *since.spared])
            wanted, left = (adjusted(each, since.without_filled) for each in (wanted, left))
            compared = yield from self._with_defaults(attempts, left, wanted)
            number, scaffolds = attempts.rollback_scaffolds(wanted, compared)
            yield from hooks.restore(live, self.snapshot.replaced_by_hooks)
            yield from scaffolds
            yield HelmRollback(self.helm, release, number, self.snapshot.chart, earlier.server_side)
        yield from attempts.claim()
        yield HelmRan(release, self.run_id, self.forward)

    def _without_nulls(self, attempts: Attempts, how: Adjustments, wanted: Sequence[Document]) -> Adjustments:
        new = Manifest(attempts.live, wanted, self.release.namespace)
        return how.model_copy(update={"patches": baseline.nulled(new.live, new)}) if attempts.are_server_side else how

    def _with_defaults(
        self, attempts: Attempts, compared: Sequence[Document], wanted: Sequence[Document]
    ) -> Generator[Change, None, list[Document]]:
        """Helm removes a field if its record has it, or on the server if it owns it."""
        live = attempts.live
        old, new = (Manifest(live, each, self.release.namespace) for each in (compared, wanted))
        defaults = baseline.defaulted(live, old, new)
        for ref in defaults if attempts.are_server_side else ():
            yield from assign("helm", live.get(ref) or {}, defaults[ref])
        return baseline.with_fields(old, defaults)

    def _unprotected(self, attempts: Attempts, adjustments: Adjustments) -> list[Ref]:
        """What holds data and Helm would delete. `protect` cannot know of a revision that somebody else wrote later."""
        if not (attempts.foreign() and (standing := attempts.standing())):
            return []
        live, namespace = attempts.live, self.release.namespace
        old = Manifest(live, manifest.parse(records.read(live, standing)[1].manifest), namespace)
        new = Manifest(live, adjusted(self.rendering().documents, adjustments), namespace)
        return old.dropped_by(new, kinds.HOLD_DATA)

    def _restate(self, covered: Sequence[Replacement], live: Live) -> Iterator[Change]:
        """In place: a revision that still led to a stand-in would be a trap for `helm rollback`."""
        if covered and (revision := self._attempts(live).deployed_by_us()):
            secret, record = records.read(live, revision)
            documents = list(manifest.parse(record.manifest))
            for each in covered:
                documents = _without_stand_in(documents, each, self.release.namespace, live)
            if (text := manifest.render(documents)) != record.manifest:
                patch = {"data": {"release": records.Record(record.release | {"manifest": text})}}
                yield from amend(secret, patch, f"Helm revision {revision.number} no longer leads to the stand-in")


def _without_stand_in(documents: list[Document], of: Replacement, namespace: str, live: Live) -> list[Document]:
    def restated(document: Document) -> Obj:
        if of.is_left_to_move and document.is_for(of.target.deployment, namespace):
            running: Obj = merged(document.obj, {"spec": {"replicas": of.target.replicas}})
            return running
        return of.callers.as_declared(of.marked(document.obj))

    routed = with_selectors(documents, namespace, of.callers.namespace, of.lasting_selectors(live))
    return [document.saying(restated(document)) for document in routed]
