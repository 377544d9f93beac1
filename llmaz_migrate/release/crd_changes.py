"""Which of the cluster's CRDs an upgrade changes."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from pydantic import Field

from llmaz_migrate.crds import copies
from llmaz_migrate.crds.folder import MetadataChange, in_crds_folder, metadata_changes, spec_digest, update_crd
from llmaz_migrate.crds.versions import Versions, has_webhook
from llmaz_migrate.helm import records, releases
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.releases import is_downgrade
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.references import called_by
from llmaz_migrate.release import schema_changes
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import existing

_INSTALL_TAKES = timedelta(minutes=2)  # Helm creates the CRDs, waits up to a minute, and then records the time


class VersionChange(Frozen):
    """A CRD that gets other versions or another storage version, or gains or loses its conversion webhook."""

    name: str
    before: Versions
    after: Versions
    templated: bool
    converts: tuple[bool, bool] = (True, True)
    """Before and after: whether it has a conversion webhook."""
    service: Ref | None = None
    """The Service of that webhook."""


class CrdSnapshot(Frozen):
    """What the journal keeps of `CrdChanges`."""

    digests: dict[str, str] = Field(default_factory=dict)
    """Digests of the live specs that the run itself may change. A CRD can be megabytes."""
    specs: dict[str, Obj] = Field(default_factory=dict)
    """Those specs, if the journal has room."""
    packed: str = ""
    """Otherwise those specs, compressed by `crds.copies`."""
    changed: tuple[str, ...] = ()
    """The CRDs whose spec changes, in crds/ or in the templates."""
    metadata: dict[str, tuple[MetadataChange, ...]] = Field(default_factory=dict)
    versions: tuple[VersionChange, ...] = ()
    groups: tuple[str, ...] = ()
    """The API groups of all the chart's CRDs."""


@dataclass(frozen=True)
class CrdChanges:
    desired: Desired
    diff: ReleaseDiff
    own_folders: Collection[str]  # the charts whose crds/ belong to the release, whoever installed those CRDs

    @cached_property
    def own(self) -> dict[str, tuple[Obj, Document]]:
        """The release's CRDs from crds/, live and new. Helm skips an existing one, so it may belong to others."""
        wanted = {kinds.CRD.ref(name_of(each.obj)): each for each in self.desired.rendering.crds}
        found = existing(self.desired.installed.live, wanted)
        return {ref.name: (crd, wanted[ref]) for ref, crd in found.items() if not self.why_not_own(crd)}

    @cached_property
    def changed(self) -> dict[str, tuple[Obj, Obj]]:
        """The CRDs of `own` and of the templates whose spec changes, live and new."""
        pairs = dict(self.own)
        for ref in self.diff.rendered.of_kind(kinds.CRD):
            old, document = self.diff.old.refs.get(ref), self.diff.rendered.refs[ref]
            is_same = old and (old.schemas, old.obj.get("spec")) == (document.schemas, document.obj.get("spec"))
            if not is_same and (found := self.diff.old.cluster.get(ref)):
                pairs[ref.name] = found, document
        whole = {name: (found, document.whole()) for name, (found, document) in pairs.items()}
        return {name: pair for name, pair in whole.items() if any(update_crd(*pair, ""))}

    @cached_property
    def metadata(self) -> dict[str, tuple[MetadataChange, ...]]:
        every = {
            name: tuple(metadata_changes(found, document.obj, old.obj if (old := self._recorded(name)) else None))
            for name, (found, document) in self.own.items()
        }
        return {name: changes for name, changes in every.items() if changes}

    @property
    def differ(self) -> bool:
        absent = (not self.diff.old.cluster.get(each.ref("")) for each in self.desired.rendering.crds)
        return bool(self.changed or self.metadata) or any(absent)

    @cached_property
    def versions(self) -> tuple[VersionChange, ...]:
        every = (self._version_change(found, wanted) for found, wanted in self.changed.values())
        return tuple(each for each in every if each.before != each.after or each.converts[0] != each.converts[1])

    def _version_change(self, found: Obj, wanted: Obj) -> VersionChange:
        is_templated = name_of(found) not in self.own
        later = wanted if is_templated else merged(found, next(update_crd(found, wanted, "")).after or {})
        return VersionChange(
            name=name_of(found),
            before=Versions.of(found),
            after=Versions.of(wanted),
            templated=is_templated,
            converts=(has_webhook(found), has_webhook(later)),
            service=next(iter(called_by([later]) or called_by([found])), None),
        )

    def for_journal(self) -> CrdSnapshot:
        found = [*(crd for crd, _ in self.own.values()), *(self.changed[each.name][0] for each in self.versions)]
        documents = (*self.desired.rendering.crds, *self.desired.rendering.documents)
        return CrdSnapshot(
            digests={name_of(crd): spec_digest(crd) for crd in found},
            specs=self._copies[0],
            packed=self._copies[1],
            changed=tuple(self.changed),
            metadata=self.metadata,
            versions=self.versions,
            groups=tuple(sorted({group for group, _ in defined_kinds(documents)})),
        )

    @property
    def uncopied(self) -> list[str]:
        """The CRDs that a rollback could not restore."""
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
        """The changing CRDs of `own` whose live spec is not in the release record."""
        found = {name: crd for name, (crd, _) in self.changed.items() if name in self.own}
        recorded = {name: self._recorded(name) for name in found}
        return [name for name, each in recorded.items() if not each or any(update_crd(found[name], each.whole(), ""))]

    def _recorded(self, name: str) -> Document | None:
        templated = self.diff.old.same(kinds.CRD.ref(name))
        return self.diff.old.refs[templated] if templated else self._in_own_folder.get(name)

    @cached_property
    def _in_own_folder(self) -> dict[str, Document]:
        return {name_of(each.obj): each for each in in_crds_folder(self.desired.installed.record)}

    def why_not_own(self, crd: Obj) -> str:
        """Why the upgrade leaves this CRD alone. Empty if it updates it."""
        return self._why_foreign(crd) or self._why_newer(crd)

    def _why_newer(self, crd: Obj) -> str:
        """Why the live CRD counts as newer than the chart's, which would remove fields that others use."""
        name = name_of(crd)
        wanted = next(each for each in self.desired.rendering.crds if name_of(each.obj) == name).whole()
        if not (has := schema_changes.parts(crd)) - (chart_has := schema_changes.parts(wanted)):
            return ""
        if has > chart_has and (recorded := self._recorded(name)) and recorded.whole()["spec"] == wanted["spec"]:
            return "it has more fields than the chart's, which this upgrade does not change"
        return f"the release {self._newer_release} has a newer version of the chart" if self._newer_release else ""

    @cached_property
    def _newer_release(self) -> releases.ReleaseSummary | None:
        installed, chart = self.desired.installed, self.desired.archive.chart.metadata
        with suppress(Forbidden):
            for each in releases.every(installed.live):
                is_other = each.chart == chart.get("name") and (each.name, each.namespace) != installed.key
                if is_other and is_downgrade(each.chart_version, str(chart.get("version"))):
                    return each
        return None

    def _why_foreign(self, crd: Obj) -> str:
        subchart = self.desired.rendering.subcharts[name_of(crd)]
        if subchart in self.own_folders:
            return ""
        if owner := records.owner_of(crd):
            return "" if owner == self.desired.installed.key else f"it belongs to the release {owner[0]} in {owner[1]}"
        if subchart:
            if others := [each for each in _managers(crd, "versions") if not _is_helm_or_ours(each)]:
                return f"its schemas were written by {some(others)}"
            return "" if self._had_subchart(subchart, crd) else "nothing shows that it came with this release"
        # The field manager that created it still owns spec.group, even if users applied newer versions by hand.
        if marks.FIELD_MANAGER in (creators := _managers(crd, "group")):
            return ""
        if creators and not any(map(_is_helm_or_ours, creators)):
            return f"it was installed by {some(creators)}"
        return "" if self._recorded(name_of(crd)) else "the installed chart does not have it"

    def _had_subchart(self, folder: str, crd: Obj) -> bool:
        """A record has no subchart files, only what they rendered and the top chart's enabled dependencies."""
        if any(f"{folder}/templates/" in document.source for document in self.diff.old.documents):
            return True
        top, *nested = folder.split("/charts/")[1:]
        enabled = top in _dependencies(self.desired.installed.record.chart_metadata)
        if top in _dependencies(self.desired.archive.chart.metadata) and not enabled:
            return False
        return (enabled and not nested) or self._came_with_install(crd)

    def _came_with_install(self, crd: Obj) -> bool:
        if not (installed := dig(self.desired.installed.record.release, "info", "first_deployed")):
            return False
        created = crd["metadata"]["creationTimestamp"]
        return abs(datetime.fromisoformat(installed) - datetime.fromisoformat(created)) <= _INSTALL_TAKES


def defined_kinds(documents: Iterable[Document]) -> set[tuple[str, str]]:
    """The group and the kind that each CRD among the documents defines."""
    crds = (each.obj for each in documents if each.obj["kind"] == kinds.CRD.name)
    return {(dig(each, "spec", "group"), dig(each, "spec", "names", "kind")) for each in crds}


def _dependencies(chart: Obj) -> set[str]:
    return {each.get("alias") or each.get("name") for each in chart.get("dependencies") or []}


def _managers(crd: Obj, field: str) -> list[str]:
    entries = dig(crd, "metadata", "managedFields", default=[])
    return sorted({entry["manager"] for entry in entries if dig(entry, "fieldsV1", "f:spec", f"f:{field}") == {}})


def _is_helm_or_ours(manager: str) -> bool:
    """Flux and Terraform embed Helm, under field managers of their own."""
    return manager == marks.FIELD_MANAGER or "helm" in manager.lower()
