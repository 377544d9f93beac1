"""The CRDs that a rollback restores: the previous ones, with the new fields that users have set since."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.crds import copies
from llmaz_migrate.crds.folder import in_crds_folder
from llmaz_migrate.crds.kept import Kept, keeping
from llmaz_migrate.crds.versions import kind_in, without_schemas
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.upgrade.actions.action import unpatching
from llmaz_migrate.kinds.upgrade.actions.verbs import Edit
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import owned
from llmaz_migrate.release.history import RunHistory
from llmaz_migrate.release.manifest import identity


@dataclass(frozen=True)
class PreviousCrds:
    snapshot: UpgradeSnapshot
    live: Live
    history: RunHistory | None = None

    def get(self, name: str) -> Obj | None:
        """The CRD as the run found it, or else as the previous chart has it."""
        if spec := self.snapshot.crds.specs.get(name) or copies.unpacked(self.snapshot.crds.packed).get(name):
            return kinds.CRD.new(name, spec=spec)
        adopted = (each.body for each in self.snapshot.adopted if each.ref == kinds.CRD.ref(name))
        recorded = (*self.templated.values(), *in_crds_folder(self._record))
        return next(adopted, None) or next((each.whole() for each in recorded if name_of(each.obj) == name), None)

    @cached_property
    def templated(self) -> dict[str, Document]:
        applied = self.snapshot.applied
        documents = map(manifest.document_of, applied.previous) if applied else manifest.parse(self._record.manifest)
        return {name_of(each.obj): each for each in documents if each.obj.get("kind") == kinds.CRD.name}

    def with_set_fields(self, name: str, document: Document | None = None) -> Kept | None:
        """The previous CRD plus the new fields that users have set. None if it has no objects."""
        live = self.live
        kind = kind_in(outline) if (outline := without_schemas(live, name)) else None
        if not kind or (live.serves(kind) and not live.count(kind)):
            return None
        found, wanted = live.get(kinds.CRD.ref(name)), document.whole() if document else self.get(name)
        return keeping(live, found, wanted, self._users_parts) if found and wanted else None

    def in_documents(self, previous: Iterable[Document]) -> tuple[Document, ...]:
        """The previous manifest with those fields in its CRDs, so that they are never pruned in between."""

        def widened(document: Document) -> Document:
            is_crd = document.obj.get("kind") == kinds.CRD.name
            kept = self.with_set_fields(name_of(document.obj), document) if is_crd else None
            return manifest.document_of(kept.crd) if kept and kept.fields.number else document

        return tuple(map(widened, previous))

    @cached_property
    def unpatched(self) -> Edit:
        return unpatching(self.snapshot.actions)

    @cached_property
    def _record(self) -> records.Record:
        return records.read(self.live, self.history.previous())[1] if self.history else records.Record({})

    def _users_parts(self, obj: Obj) -> list[Obj]:
        """The parts of the object that users set, without those of a plan's patch or of the new chart."""
        obj, entries = self.unpatched(obj), dig(obj, "metadata", "managedFields", default=[])
        others = [each for each in entries if not self._is_installer(each.get("manager", ""), obj)]
        if others == entries or any(each["apiVersion"] != obj["apiVersion"] for each in others):
            return [obj]
        return [owned(obj, each["fieldsV1"]) for each in others if each.get("fieldsV1")]

    def _is_installer(self, manager: str, obj: Obj) -> bool:
        if applied := self.snapshot.applied:
            return manager == applied.manager and identity(Ref.of(obj)) in map(identity, applied.new)
        chart = self.snapshot.chart
        return "helm" in manager.lower() and records.owner_of(obj) == (chart.release, chart.namespace)
