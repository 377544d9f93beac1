"""Which of the cluster's CRDs an upgrade changes."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from operator import methodcaller

from llmaz_migrate.crds import copies, metadata
from llmaz_migrate.crds.folder import conform, in_crds_folder, spec_digest
from llmaz_migrate.crds.metadata import MetadataChange
from llmaz_migrate.crds.versions import Versions
from llmaz_migrate.helm import records, releases
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.releases import Installed, is_downgrade
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.upgrade import schema_changes
from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.kinds.upgrade.snapshot import VersionChange
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, name_of
from llmaz_migrate.model.words import some

_INSTALL_TAKES = timedelta(minutes=2)  # Helm makes the CRDs, waits up to a minute for them, and then notes the time


@dataclass(frozen=True)
class CrdChanges:
    live: Live
    record: Record
    old: Manifest
    new: Manifest
    rendering: Rendering
    release: tuple[str, str]
    own_folders: Collection[str]  # the charts whose crds/ count as the release's, whoever installed them
    chart: Obj  # the new Chart.yaml

    @cached_property
    def own(self) -> dict[str, tuple[Obj, Document]]:
        """From crds/ folders, as found and as wanted. Helm skips one that exists, so it may be another's."""
        self.live.read_ahead(methodcaller("get", each.ref("")) for each in self.rendering.crds)
        pairs = ((self.live.get(kinds.CRD.ref(name_of(each.obj))), each) for each in self.rendering.crds)
        return {name_of(found): (found, each) for found, each in pairs if found and not self.why_not_own(found)}

    @cached_property
    def changed(self) -> dict[str, tuple[Obj, Obj]]:
        """Those of `own` and of the templates whose spec changes, as found and as wanted."""
        pairs = dict(self.own)
        for ref, document in self.new.refs.items():
            earlier = self.old.refs.get(ref)
            same = earlier and (earlier.schemas, earlier.obj.get("spec")) == (
                document.schemas,
                document.obj.get("spec"),
            )
            if ref.kind == kinds.CRD and not same and (found := self.live.get(ref)):
                pairs[ref.name] = found, document
        whole = {name: (found, document.whole()) for name, (found, document) in pairs.items()}
        return {name: pair for name, pair in whole.items() if any(conform(*pair, ""))}

    @cached_property
    def metadata(self) -> dict[str, tuple[MetadataChange, ...]]:
        every = {
            name: tuple(metadata.changes(found, document.obj, old.obj if (old := self._recorded(name)) else None))
            for name, (found, document) in self.own.items()
        }
        return {name: changes for name, changes in every.items() if changes}

    @property
    def differ(self) -> bool:
        absent = (not self.live.get(each.ref("")) for each in self.rendering.crds)
        return bool(self.changed or self.metadata) or any(absent)

    @cached_property
    def versions(self) -> tuple[VersionChange, ...]:
        pairs = {name: (Versions.of(found), Versions.of(wanted)) for name, (found, wanted) in self.changed.items()}
        return tuple(
            VersionChange(name=name, before=before, after=after, templated=name not in self.own)
            for name, (before, after) in pairs.items()
            if before != after
        )

    @property
    def digests(self) -> dict[str, str]:
        found = [*(crd for crd, _ in self.own.values()), *(self.changed[each.name][0] for each in self.versions)]
        return {name_of(crd): spec_digest(crd) for crd in found}

    @property
    def copies(self) -> dict[str, Obj]:
        """For the way back, where they fit in the journal as they are."""
        return self._copies[0]

    @property
    def packed(self) -> str:
        return self._copies[1]

    @property
    def uncopied(self) -> list[str]:
        """Those that a rollback could not restore."""
        return [] if any(self._copies) else self._unrecorded

    @cached_property
    def _copies(self) -> tuple[dict[str, Obj], str]:
        every = {name: found["spec"] for name, (found, _) in self.changed.items() if name in self.own}
        if copies.fit(every):
            return every, ""
        if copies.fit(packed := copies.packed(every)):
            return {}, packed
        packed = copies.packed({name: every[name] for name in self._unrecorded})
        return {}, packed if copies.fit(packed) else ""

    @cached_property
    def _unrecorded(self) -> list[str]:
        """Those of `own` that change, and that Helm's record lacks or has otherwise."""
        found = {name: crd for name, (crd, _) in self.changed.items() if name in self.own}
        recorded = {name: self._recorded(name) for name in found}
        return [name for name, each in recorded.items() if not each or any(conform(found[name], each.whole(), ""))]

    def _recorded(self, name: str) -> Document | None:
        templated = self.old.same(kinds.CRD.ref(name))
        return self.old.refs[templated] if templated else self._in_own_folder.get(name)

    @cached_property
    def _in_own_folder(self) -> dict[str, Document]:
        return {name_of(each.obj): each for each in in_crds_folder(self.record)}

    def why_not_own(self, crd: Obj) -> str:
        """Empty for one that this upgrade is to change."""
        return self._why_anothers(crd) or self._why_newer(crd)

    def _why_newer(self, crd: Obj) -> str:
        """Than the chart's, which would take fields away from those who have upgraded it."""
        name = name_of(crd)
        wanted = next(each for each in self.rendering.crds if name_of(each.obj) == name).whole()
        if not (has := schema_changes.parts(crd)) - (brought := schema_changes.parts(wanted)):
            return ""
        if has > brought and (recorded := self._recorded(name)) and recorded.whole()["spec"] == wanted["spec"]:
            return "it has more fields than the chart's, which this upgrade does not change"
        return f"the release {self._ahead} has a later version of the chart" if self._ahead else ""

    @cached_property
    def _ahead(self) -> Installed | None:
        with suppress(Forbidden):
            for each in releases.every(self.live):
                is_twin = each.chart == self.chart.get("name") and (each.name, each.namespace) != self.release
                if is_twin and is_downgrade(each.chart_version, str(self.chart.get("version"))):
                    return each
        return None

    def _why_anothers(self, crd: Obj) -> str:
        subchart = self.rendering.subcharts[name_of(crd)]
        if subchart in self.own_folders:
            return ""
        if owner := records.owner_of(crd):
            return "" if owner == self.release else f"it belongs to the release {owner[0]} in {owner[1]}"
        if subchart:
            if others := [each for each in _managers(crd, "versions") if not _is_helm_or_ours(each)]:
                return f"its schemas were written by {some(others)}"
            return "" if self._had_subchart(subchart, crd) else "nothing shows that it came with this release"
        # Its maker keeps the group, though users apply later versions by hand.
        if marks.FIELD_MANAGER in (makers := _managers(crd, "group")):
            return ""
        if makers and not any(map(_is_helm_or_ours, makers)):
            return f"it was installed by {some(makers)}"
        return "" if self._recorded(name_of(crd)) else "the installed chart does not have it"

    def _had_subchart(self, folder: str, crd: Obj) -> bool:
        """A record has no subchart's files. It has what they rendered, and the top chart's enabled dependencies."""
        if any(f"{folder}/templates/" in document.source for document in self.old.documents):
            return True
        top, *nested = folder.split("/charts/")[1:]
        enabled = top in _dependencies(self.record.chart_metadata)
        if top in _dependencies(self.chart) and not enabled:
            return False
        return (enabled and not nested) or self._came_with_install(crd)

    def _came_with_install(self, crd: Obj) -> bool:
        if not (installed := dig(self.record.release, "info", "first_deployed")):
            return False
        made = crd["metadata"]["creationTimestamp"]
        return abs(datetime.fromisoformat(installed) - datetime.fromisoformat(made)) <= _INSTALL_TAKES


def _dependencies(chart: Obj) -> set[str]:
    return {each.get("alias") or each.get("name") for each in chart.get("dependencies") or []}


def _managers(crd: Obj, field: str) -> list[str]:
    entries = dig(crd, "metadata", "managedFields", default=[])
    return sorted({entry["manager"] for entry in entries if dig(entry, "fieldsV1", "f:spec", f"f:{field}") == {}})


def _is_helm_or_ours(manager: str) -> bool:
    """Flux and Terraform have Helm built in, under names of their own."""
    return manager == marks.FIELD_MANAGER or "helm" in manager.lower()
