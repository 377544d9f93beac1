"""The steps of an upgrade that concern CRDs and their stored objects, in either direction."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from llmaz_migrate.crds import copies, folder, stored
from llmaz_migrate.crds.folder import in_crds_folder
from llmaz_migrate.crds.versions import Versions, has_webhook, without_schemas
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.field_owners import transfer_fields_to_helm
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.upgrade.kept_fields import KeptFields
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps.around_install import Installer
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Elapsed, Gate, Note
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, name_of
from llmaz_migrate.release.crd_changes import VersionChange
from llmaz_migrate.release.history import RunHistory


@dataclass(frozen=True)
class EarlierCrds:
    """As the run found them, or else as the earlier chart has them."""

    snapshot: UpgradeSnapshot
    record: Record

    def get(self, name: str) -> Obj | None:
        if spec := self.snapshot.crds.specs.get(name) or copies.unpacked(self.snapshot.crds.packed).get(name):
            return kinds.CRD.new(name, spec=spec)
        adopted = (each.body for each in self.snapshot.adopted if each.ref == kinds.CRD.ref(name))
        recorded = (
            each for each in (*self.templated.values(), *in_crds_folder(self.record)) if name_of(each.obj) == name
        )
        return next(adopted, None) or next((each.whole() for each in recorded), None)

    @cached_property
    def templated(self) -> dict[str, Document]:
        applied = self.snapshot.applied
        documents = map(manifest.document_of, applied.previous) if applied else manifest.parse(self.record.manifest)
        return {name_of(each.obj): each for each in documents if each.obj.get("kind") == kinds.CRD.name}


@dataclass(frozen=True)
class CrdSteps:
    snapshot: UpgradeSnapshot
    forward: bool
    run_id: str
    rendering: Callable[[], Rendering]  # only going forward needs the chart
    api_server_wait: float
    still_fit: Callable[[Sequence[Obj]], Gate]  # whether the live objects fit these CRDs

    def make_way(self, live: Live) -> Actions:
        """Helm may change the versions of a template's CRD by itself, as long as no object has to be written first."""
        wanted = list(self._bridged(live, self.snapshot.crds.versions))
        yield from self._check_again(live, wanted)
        yield from stored.make_way(live, wanted, self._settled)

    def apply(self, live: Live) -> Actions:
        snapshot = self.snapshot
        if self.forward:
            now = snapshot.crds.digests.keys() - {each.name for each in snapshot.crds.versions}  # the others by `store`
            yield from self._check_again(live, self._all_wanted(live, now.intersection(snapshot.crds.changed)))
            yield from folder.upgrade_crds(live, self.rendering().crds, now)
        else:
            yield from folder.restore_crds(live, partial(self._wanted, live), snapshot.crds.digests)
        for name, changes in snapshot.crds.metadata.items():
            if found := without_schemas(live, name):
                yield from (folder.apply_metadata if self.forward else folder.undo_metadata)(found, changes)
        if not self.forward:
            yield from self._name_kept_fields(live)
            yield from self._settle_owners(live) if snapshot.crds.digests else ()

    def install(self, installer: Installer, live: Live) -> Actions:
        """In the installer's step, so that a resumed run looks again."""
        if installer.must_run(live):
            templated = {*self.snapshot.crds.changed} - self.snapshot.crds.digests.keys()
            templated |= {each.name for each in self.snapshot.crds.versions if each.templated}
            yield from self._check_again(live, self._all_wanted(live, templated))
            # Helm sets a template's webhook itself, but would not put back one that the bridge has switched off.
            ours = (
                each for each in self.snapshot.crds.versions if not (each.templated and each.before.shares(each.after))
            )
            for wanted in filter(has_webhook, self._bridged(live, ours)):
                if found := live.get(Ref.of(wanted)):
                    yield from stored.start_converting(found, wanted)
        yield from installer.install(live)

    def store(self, live: Live) -> Actions:
        """Once the controller that can convert them serves."""
        yield from self._check_again(live, self._all_wanted(live, {each.name for each in self.snapshot.crds.versions}))
        for each in self.snapshot.crds.versions:
            # It may have the right versions, and still the bridge's conversion or schemas.
            found, wanted = live.get(kinds.CRD.ref(each.name)), self._wanted(live, each.name)
            if found and wanted:
                yield from folder.update_crd(found, wanted, "the versions that the chart has, and no other")
        lasting = {
            each.name: self._target(each).served or self._target(each).names for each in self.snapshot.crds.versions
        }
        yield from stored.rewrite(live, lasting, self._settled)
        yield from self._settle_owners(live)

    def _target(self, change: VersionChange) -> Versions:
        return change.after if self.forward else change.before

    def _bridged(self, live: Live, changes: Iterable[VersionChange]) -> Iterator[Obj]:
        """As wanted, the CRDs that pass through a state with the versions of both."""
        for each in changes:
            found = without_schemas(live, each.name)
            if not (found and (wanted := self._wanted(live, each.name))):
                continue
            differs = Versions.of(found) != self._target(each)
            if stored.needs_migration(found, wanted) or (differs and not each.templated):
                yield wanted

    def _check_again(self, live: Live, wanted: Iterable[Obj]) -> Iterator[Gate]:
        """Objects may have been written since the checks. Going back, `_wanted` has a place for their fields."""
        pairs = ((live.get(Ref.of(crd)), crd) for crd in (wanted if self.forward else ()))
        if changing := [crd for found, crd in pairs if found and any(folder.update_crd(found, crd, ""))]:
            yield self.still_fit(changing)

    def _name_kept_fields(self, live: Live) -> Iterator[Note]:
        for name in self.snapshot.crds.changed:
            kept = KeptFields(self.snapshot, live).of(name, partial(self._earlier, live))
            if kept and kept.fields.number:
                yield Note(f"{kinds.CRD.ref(name)} keeps these fields, which the earlier one lacks:\n{kept.fields}")

    def _all_wanted(self, live: Live, names: Collection[str]) -> Iterator[Obj]:
        return filter(None, (self._wanted(live, name) for name in sorted(names)))

    def _wanted(self, live: Live, name: str) -> Obj | None:
        if self.forward:
            documents = (*self.rendering().documents, *self.rendering().crds)
            return next((each.whole() for each in documents if each.is_for(kinds.CRD.ref(name), "")), None)
        kept = KeptFields(self.snapshot, live).of(name, partial(self._earlier, live))
        return kept.crd if kept else self._earlier(live, name)

    def _earlier(self, live: Live, name: str) -> Obj | None:
        release = self.snapshot.release
        record = records.read(live, RunHistory(live, release, self.run_id).previous())[1] if release else Record({})
        return EarlierCrds(self.snapshot, record).get(name)

    def _settle_owners(self, live: Live) -> Iterator[Change]:
        release = self.snapshot.release
        return transfer_fields_to_helm(live, release) if release else iter(())

    @property
    def _settled(self) -> Elapsed:
        return Elapsed(self.api_server_wait, "every API server has had time to see the storage version")
