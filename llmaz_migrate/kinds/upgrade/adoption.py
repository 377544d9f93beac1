"""Adopting objects that the chart renders and that exist outside the release, and undoing that."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Actions, amend, create
from llmaz_migrate.model.bodies import declared, recreatable
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, owner_reference_of
from llmaz_migrate.model.patches import merged, patch_between

_LABEL_FIELD: Obj = {"f:metadata": {"f:labels": {f"f:{marks.MANAGED_BY}": {}}}}
_HELM_OWNS_LABEL = {"manager": "helm", "operation": "Apply", "fieldsType": "FieldsV1", "fieldsV1": _LABEL_FIELD}


class Adopted(Frozen):
    body: Obj
    managed_fields: tuple[Obj, ...]
    release: ReleaseRef | None = None
    """The release that owned it."""
    document: str = ""
    """Its document in that release's manifest."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.body)


def has_ownership_metadata(obj: Obj, name: str, namespace: str) -> bool:
    """Helm adopts an existing object that has this label and these annotations."""
    return records.owner_of(obj) == (name, namespace) and labels_of(obj).get(marks.MANAGED_BY) == "Helm"


def controller_of(obj: Obj) -> str:
    owner = owner_reference_of(obj)
    return f"{owner['kind']} {owner['name']}" if owner and owner.get("controller") else ""


def find(live: Live, refs: Iterable[Ref], ours: ReleaseRef, adopt: bool, sources: Collection[str]) -> Iterator[Adopted]:
    """`adopt` allows objects with no owner. `sources` are patterns for the releases whose objects may be taken."""
    for found in filter(None, map(live.get, refs)):
        owner = records.owner_of(found)
        if has_ownership_metadata(found, ours.name, ours.namespace) or controller_of(found):
            continue
        source = records.find_release(live, *owner) if owner and owner != (ours.name, ours.namespace) else None
        is_transferred = owner and any(fnmatchcase(owner[0], pattern) for pattern in sources)
        if is_transferred or (adopt and not source):
            text = document.text if (document := record_edits.recorded_document(live, source, Ref.of(found))) else ""
            entries = dig(found, "metadata", "managedFields", default=())
            yield Adopted(body=declared(found), managed_fields=entries, release=source, document=text)


def take(live: Live, adopted: Sequence[Adopted], release: ReleaseRef, run_id: str) -> Actions:
    for source, given in _by_source(adopted):  # first, or its `helm uninstall` would delete them
        description = _description(f"to {release.name}", run_id)
        yield from record_edits.remove(live, source, [each.ref for each in given], description)
    ours = records.ownership_metadata(release.name, release.namespace)
    record = record_edits.deployed_record(live, release) if adopted else None
    for found in filter(None, (live.get(each.ref) for each in adopted)):
        if not has_ownership_metadata(found, release.name, release.namespace):
            # Helm 4 fails on a field that another manager owns. With no other manager, it behaves as Helm 3 does.
            entry = _HELM_OWNS_LABEL | {"apiVersion": found["apiVersion"]}
            unowned = {"metadata": {"managedFields": [entry]}} if record and record.server_side else {}
            yield from amend(found, merged(ours, unowned), f"it becomes part of the release {release.name}")


def undo(live: Live, adopted: Sequence[Adopted], release: ReleaseRef, run_id: str) -> Actions:
    ours = records.ownership_metadata(release.name, release.namespace)
    for each in adopted:
        if not (found := live.get(each.ref)):
            yield create(recreatable(each.body), "as it was before it was adopted")
        elif has_ownership_metadata(found, release.name, release.namespace):
            # The ownership metadata is removed last, since a resumed run looks for it.
            yield from amend(found, patch_between(declared(found), merged(each.body, ours)), "as it was")
            if found := live.get(each.ref):
                metadata = patch_between(declared(found), each.body).get("metadata", {})
                metadata |= {"managedFields": list(each.managed_fields) or [{}]}
                yield from amend(found, {"metadata": metadata}, f"it leaves the release {release.name}")
    for source, given in _by_source(adopted):
        documents = [document for each in given for document in manifest.parse(each.document)]
        yield from record_edits.restore(live, source, documents, _description(f"back from {release.name}", run_id))


def _by_source(adopted: Sequence[Adopted]) -> Iterator[tuple[ReleaseRef, list[Adopted]]]:
    for source in dict.fromkeys(each.release for each in adopted if each.release):
        yield source, [each for each in adopted if each.release == source]


def _description(direction: str, run_id: str) -> str:
    return f"Objects pass {direction} ({revisions.signature(run_id)})"
