"""The steps of an upgrade that concern CRDs and their stored objects, in either direction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from llmaz_migrate.crds import folder, stored
from llmaz_migrate.crds.folder import in_crds_folder
from llmaz_migrate.crds.versions import Versions, outline_of
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.field_owners import settle_owners
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.upgrade.attempts import Attempts
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot, VersionChange
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, name_of


@dataclass(frozen=True)
class EarlierCrds:
    """As the run found them, or else as the earlier chart has them."""

    snapshot: ReleaseSnapshot
    record: Record

    def get(self, name: str) -> Obj | None:
        if spec := self.snapshot.crds_before.get(name):
            return kinds.CRD.new(name, spec=spec)
        adopted = (each.body for each in self.snapshot.adopted if each.ref == kinds.CRD.ref(name))
        recorded = (
            each for each in (*self.templated.values(), *in_crds_folder(self.record)) if name_of(each.obj) == name
        )
        return next(adopted, None) or next((each.whole() for each in recorded), None)

    @cached_property
    def templated(self) -> dict[str, Document]:
        applied = self.snapshot.applied
        documents = map(manifest.document_of, applied.earlier) if applied else manifest.parse(self.record.manifest)
        return {name_of(each.obj): each for each in documents if each.obj.get("kind") == kinds.CRD.name}


@dataclass(frozen=True)
class CrdSteps:
    snapshot: ReleaseSnapshot
    forward: bool
    run_id: str
    rendering: Callable[[], Rendering]  # only going forward needs the chart
    api_server_wait: float

    def make_way(self, live: Live) -> Actions:
        """Helm may change the versions of a template's CRD by itself, as long as none goes."""
        due = [each for each in self.snapshot.versions if not each.templated or self._drops(live, each)]
        wanted = (self._wanted(live, each.name) for each in due if self._target(each) != self._now(live, each))
        return stored.make_way(live, list(filter(None, wanted)), self._settled)

    def apply(self, live: Live) -> Actions:
        if self.forward:
            later = {each.name for each in self.snapshot.versions}  # by `store`
            yield from folder.upgrade_crds(live, self.rendering().crds, self.snapshot.crds.keys() - later)
        else:
            yield from folder.restore_crds(live, partial(self._wanted, live), self.snapshot.crds)
            yield from self._settle_owners(live) if self.snapshot.crds else ()

    def store(self, live: Live) -> Actions:
        """Once the controller that can convert them serves."""
        for each in self.snapshot.versions:
            # It may have the right versions, and still the bridge's conversion or schemas.
            found, wanted = live.get(kinds.CRD.ref(each.name)), self._wanted(live, each.name)
            if found and wanted:
                yield from folder.conform(found, wanted, "the versions that the chart has, and no other")
        lasting = {each.name: self._target(each).served or self._target(each).names for each in self.snapshot.versions}
        yield from stored.rewrite(live, lasting, self._settled)
        yield from self._settle_owners(live)

    def _target(self, change: VersionChange) -> Versions:
        return change.after if self.forward else change.before

    def _now(self, live: Live, change: VersionChange) -> Versions:
        return Versions.of(crd) if (crd := outline_of(live, change.name)) else self._target(change)

    def _drops(self, live: Live, change: VersionChange) -> bool:
        return bool(self._now(live, change).dropped_by(self._target(change)))

    def _wanted(self, live: Live, name: str) -> Obj | None:
        if self.forward:
            documents = (*self.rendering().documents, *self.rendering().crds)
            return next((each.whole() for each in documents if each.is_for(kinds.CRD.ref(name), "")), None)
        release = self.snapshot.release
        record = records.read(live, Attempts(live, release, self.run_id).earlier())[1] if release else Record({})
        return EarlierCrds(self.snapshot, record).get(name)

    def _settle_owners(self, live: Live) -> Iterator[Change]:
        release = self.snapshot.release
        return settle_owners(live, release.name, release.namespace, release.driver) if release else iter(())

    @property
    def _settled(self) -> Elapsed:
        return Elapsed(self.api_server_wait, "every API server has had time to see the storage version")
