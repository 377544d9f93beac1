"""Adding edits of live objects to the release record, from which Helm decides what to revert or keep."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.checks import HelmIdle
from llmaz_migrate.helm.field_owners import transfer_fields_to_helm
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref

Edit = Callable[[Obj], Obj]
_ManifestEdit = Callable[[Sequence[Document]], Iterable[Document]]


def deployed_record(live: Live, release: ReleaseRef | None) -> records.Record | None:
    return records.deployed_record(live, release.name, release.namespace, release.driver) if release else None


def recorded_document(live: Live, release: ReleaseRef | None, ref: Ref) -> Document | None:
    if not (release and (found := deployed_record(live, release))):
        return None
    return next((each for each in manifest.parse(found.manifest) if each.is_for(ref, release.namespace)), None)


def record(
    live: Live, release: ReleaseRef | None, edits: Mapping[Ref, Edit], description: str, values: Edit | None = None
) -> Actions:
    """Edits whichever revision is deployed, so what others have recorded meanwhile stays."""
    if release:
        yield from _revise(live, release, partial(edited, release, edits), description, values)


def edited(release: ReleaseRef, edits: Mapping[Ref, Edit], documents: Sequence[Document]) -> Iterable[Document]:
    for document in documents:
        edit = next((edit for ref, edit in edits.items() if document.is_for(ref, release.namespace)), None)
        yield document.with_object(edit(document.obj)) if edit else document


def remove(
    live: Live, release: ReleaseRef, refs: Collection[Ref], description: str, values: Edit | None = None
) -> Actions:
    """Removes the objects from the release. They stay in the cluster."""

    def rest(documents: Sequence[Document]) -> Iterable[Document]:
        return (each for each in documents if not any(each.is_for(ref, release.namespace) for ref in refs))

    return _revise(live, release, rest, description, values)


def restore(
    live: Live, release: ReleaseRef, lost: Sequence[Document], description: str, values: Edit | None = None
) -> Actions:
    def whole(documents: Sequence[Document]) -> Iterable[Document]:
        have = {each.ref(release.namespace) for each in documents if each.obj}
        return (*documents, *(each for each in lost if each.obj and each.ref(release.namespace) not in have))

    return _revise(live, release, whole, description, values)


def _revise(live: Live, release: ReleaseRef, revised: _ManifestEdit, description: str, values: Edit | None) -> Actions:
    yield HelmIdle(release)
    if not (current := deployed_record(live, release)):
        return
    fields: Obj = {"manifest": manifest.render(list(revised(manifest.parse(current.manifest))))}
    config = current.release.get("config") or {}
    if values and values(config) != config:
        fields["config"] = values(config)
    yield from revisions.append(live, release, fields, description)
    yield from transfer_fields_to_helm(live, release)
