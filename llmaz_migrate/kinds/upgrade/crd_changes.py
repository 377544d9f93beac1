"""Which of the cluster's CRDs an upgrade changes."""

import json
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller

from llmaz_migrate.crds.folder import conform, in_crds_folder, spec_digest
from llmaz_migrate.crds.versions import Versions
from llmaz_migrate.helm import records
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering, has_subchart
from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.kinds.upgrade.snapshot import VersionChange
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, name_of

_ROOM_IN_JOURNAL = 600 * 1024


@dataclass(frozen=True)
class CrdChanges:
    live: Live
    record: Record
    old: Manifest
    new: Manifest
    rendering: Rendering
    release: tuple[str, str]
    own_folders: Collection[str]  # the charts whose crds/ count as the release's, whoever installed them

    @cached_property
    def own(self) -> dict[str, tuple[Obj, Document]]:
        """From crds/ folders, as found and as wanted. Helm skips one that exists, so it may be another's."""
        self.live.read_ahead(methodcaller("get", each.ref("")) for each in self.rendering.crds)
        pairs = ((self.live.get(kinds.CRD.ref(name_of(each.obj))), each) for each in self.rendering.crds)
        return {name_of(found): (found, each) for found, each in pairs if found and self._is_own(found)}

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

    @property
    def differ(self) -> bool:
        return bool(self.changed) or any(not self.live.get(each.ref("")) for each in self.rendering.crds)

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

    @cached_property
    def copies(self) -> dict[str, Obj]:
        """For the way back, first of those that Helm's record lacks."""
        names = [name for name in self.digests if name in self.changed]
        copies, room = {}, _ROOM_IN_JOURNAL
        for name in sorted(names, key=self.is_recorded):
            spec = self.changed[name][0]["spec"]
            if name in self.own and (size := len(zlib.compress(json.dumps(spec).encode()))) <= room:
                copies[name], room = spec, room - size
        return copies

    def is_recorded(self, name: str) -> bool:
        return name in self._in_own_folder or bool(self.old.same(kinds.CRD.ref(name)))

    @cached_property
    def _in_own_folder(self) -> set[str]:
        return {name_of(each.obj) for each in in_crds_folder(self.record)}

    def _is_own(self, crd: Obj) -> bool:
        name, subchart = name_of(crd), self.rendering.subcharts[name_of(crd)]
        if subchart in self.own_folders or records.owner_of(crd):
            return subchart in self.own_folders or records.owner_of(crd) == self.release
        entries = dig(crd, "metadata", "managedFields", default=[])
        if subchart:
            writers = {entry["manager"] for entry in entries if dig(entry, "fieldsV1", "f:spec", "f:versions") == {}}
            return has_subchart(self.old.documents, subchart) and writers <= {"helm", marks.FIELD_MANAGER}
        # Its maker keeps the group, though users apply later versions by hand.
        makers = {entry["manager"] for entry in entries if dig(entry, "fieldsV1", "f:spec", "f:group") == {}}
        by_helm = not makers or any("helm" in maker.lower() for maker in makers)
        return marks.FIELD_MANAGER in makers or (by_helm and self.is_recorded(name))
