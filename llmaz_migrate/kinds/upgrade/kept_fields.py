"""The fields that a rollback keeps in the earlier CRDs, since users have set them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.crds.kept import Kept, keeping
from llmaz_migrate.crds.versions import kind_in, without_schemas
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.upgrade.actions.action import unpatching
from llmaz_migrate.kinds.upgrade.actions.verb import Edit
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import owned
from llmaz_migrate.release.manifest import identity


@dataclass(frozen=True)
class KeptFields:
    snapshot: UpgradeSnapshot
    live: Live

    def of(self, name: str, earlier: Callable[[str], Obj | None]) -> Kept | None:
        """None for a CRD that holds no object, whose schemas need not be read."""
        live = self.live
        kind = kind_in(outline) if (outline := without_schemas(live, name)) else None
        if not kind or (live.serves(kind) and not live.count(kind)):
            return None
        found, wanted = live.get(kinds.CRD.ref(name)), earlier(name)
        return keeping(live, found, wanted, self._users_parts) if found and wanted else None

    def in_documents(self, earlier: Iterable[Document]) -> tuple[Document, ...]:
        """For the installer to apply, so that at no time a CRD lacks the fields."""

        def widened(document: Document) -> Document:
            is_crd = document.obj.get("kind") == kinds.CRD.name
            kept = self.of(name_of(document.obj), lambda _: document.whole()) if is_crd else None
            return manifest.document_of(kept.crd) if kept and kept.fields.number else document

        return tuple(map(widened, earlier))

    @cached_property
    def unpatched(self) -> Edit:
        return unpatching((*self.snapshot.before, *self.snapshot.after))

    def _users_parts(self, obj: Obj) -> list[Obj]:
        """Without what a plan's patch or the new chart has set, which the rollback takes back."""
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
