"""The step `split`: one Helm release becomes two, by release records and annotations alone. No pod restarts."""

from collections.abc import Iterable, Iterator
from functools import partial

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.checks import HelmIdle
from llmaz_migrate.helm.field_owners import transfer_fields_to_helm
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import ReleaseRef, Revision
from llmaz_migrate.helm.revisions import foreign_revisions
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.model.actions import Actions, Change, amend, create, delete
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.release.manifest import in_namespace
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT


class Split(Frozen):
    parent: ReleaseRef
    child: ReleaseRef
    refs: tuple[Ref, ...]
    """The objects that change their release."""
    chart: Obj
    """The Chart.yaml of the child's first revision."""
    values: Obj
    switch: tuple[str, ...]
    """The parent's value that turns the operator on."""
    switch_before: Obj
    """That value before the split. Empty if the release did not set it."""

    def exists(self, live: Live) -> bool:
        """Judged by the child's first revision, which is created first and deleted first."""
        return any(revision.number == 1 for revision in self._history(live))

    def has_moved_on(self, live: Live, run_id: str) -> bool:
        """Whether Helm has pruned that revision, or the release was reinstalled. Its records must then stay."""
        foreign = foreign_revisions(live, self.child.model_copy(update={"revision": 0}), run_id)
        return bool(foreign) and (foreign[0].number == 1 or not self.exists(live))

    def apply(self, run_id: str, live: Live) -> Actions:
        parent = self.parent
        yield HelmIdle(parent)
        if not self.exists(live):
            yield from self._remove_records(live)
            yield self._first_record(live, run_id)
        description = f"{self.child.name} has a release of its own ({revisions.signature(run_id)})"
        switched_off = partial(paths.with_value, path=self.switch, value=False)
        yield from record_edits.remove(live, parent, self.refs, description, switched_off)
        yield from self._transfer(live, parent, self.child)
        yield from transfer_fields_to_helm(live, self.child)

    def undo(self, run_id: str, live: Live) -> Actions:
        """The objects are taken from the child's manifest, since its rollback may have narrowed a selector."""
        parent = self.parent
        if self.exists(live) and (record := record_edits.deployed_record(live, self.child)):
            documents = _placed(live, manifest.parse(record.manifest), self.child, parent)
            yield from self._transfer(live, self.child, parent)
            description = f"{self.child.name} is back in this release ({revisions.signature(run_id)})"
            yield from record_edits.restore(live, parent, documents, description, self._switched_back)
        yield from self._remove_records(live)

    def _first_record(self, live: Live, run_id: str) -> Change:
        parent, child = self.parent, self.child
        if not (deployed := records.deployed(records.history(live, parent))):
            raise StepFailed(f"The release {parent.name} has no deployed revision.")
        holder, record = records.read(live, deployed)
        documents = manifest.parse(record.manifest)
        own = (each for each in documents if any(each.is_for(ref, parent.namespace) for ref in self.refs))
        release: Obj = {key: record.release[key] for key in ("info", "apply_method") if key in record.release}
        release |= {"name": child.name, "namespace": child.namespace, "chart": {"metadata": self.chart}}
        release |= {"config": self.values, "manifest": manifest.render(_placed(live, own, parent, child))}
        like = merged(holder, {"metadata": {"namespace": child.namespace, "labels": {"name": child.name}}})
        description = f"Split from the release {parent.name} ({revisions.signature(run_id)})"
        body = revisions.stored(live, like, merged(release, {"info": {"notes": None}}), 1, "deployed", description)
        return create(body, f"the release {child.name} begins with the objects as they are")

    def _switched_back(self, values: Obj) -> Obj:
        if self.switch_before:
            return paths.with_value(values, self.switch, self.switch_before["value"])
        return values if paths.at(values, self.switch) is ABSENT else paths.without(values, self.switch)

    def _history(self, live: Live) -> list[Revision]:
        return records.history(live, self.child)

    def _remove_records(self, live: Live) -> Iterator[Change]:
        for found in filter(None, (live.get(revision.ref) for revision in self._history(live))):
            yield delete(found, f"the release {self.child.name} is removed")

    def _transfer(self, live: Live, old: ReleaseRef, new: ReleaseRef) -> Iterator[Change]:
        ownership = records.ownership_metadata(new.name, new.namespace)
        for found in filter(None, map(live.get, self.refs)):
            if records.owner_of(found) in (None, (old.name, old.namespace)):
                yield from amend(found, ownership, f"it belongs to {new.name}")


def _placed(live: Live, documents: Iterable[Document], old: ReleaseRef, new: ReleaseRef) -> list[Document]:
    """An object that names no namespace is in its release's, so it must name the old one in another release."""
    objects = [each for each in documents if each.obj]
    if old.namespace == new.namespace:
        return objects
    return [each.with_object(in_namespace(live, each.obj, old.namespace)) for each in objects]
