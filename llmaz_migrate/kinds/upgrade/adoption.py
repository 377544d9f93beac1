"""Objects that the chart renders and that exist outside the release: taking them in, and giving them back."""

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
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.patches import merged, patch_between


class Adopted(Frozen):
    body: Obj
    managed_fields: tuple[Obj, ...]
    release: ReleaseRef | None = None
    """The release that hands it over."""
    document: str = ""
    """As that release recorded it."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.body)


def is_marked(obj: Obj, name: str, namespace: str) -> bool:
    """Helm takes over what bears these marks."""
    return records.owner_of(obj) == (name, namespace) and labels_of(obj).get(marks.MANAGED_BY) == "Helm"


def controller_of(obj: Obj) -> str:
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    return next((f"{each['kind']} {each['name']}" for each in owners if each.get("controller")), "")


def find(live: Live, refs: Iterable[Ref], ours: ReleaseRef, adopt: bool, givers: Collection[str]) -> Iterator[Adopted]:
    """`adopt` allows those that nobody owns. `givers` are patterns for the releases that hand theirs over."""
    for found in filter(None, map(live.get, refs)):
        owner = records.owner_of(found)
        if is_marked(found, ours.name, ours.namespace) or controller_of(found):
            continue
        giver = records.find_release(live, *owner) if owner and owner != (ours.name, ours.namespace) else None
        handed_over = owner and any(fnmatchcase(owner[0], pattern) for pattern in givers)
        if handed_over or (adopt and not giver):
            document = record_edits.recorded_document(live, giver, Ref.of(found))
            entries = dig(found, "metadata", "managedFields", default=())
            yield Adopted(
                body=declared(found), managed_fields=entries, release=giver, document=document.text if document else ""
            )


def take(live: Live, adopted: Sequence[Adopted], release: ReleaseRef, run_id: str) -> Actions:
    for giver, given in _by_giver(adopted):  # first, or its `helm uninstall` would delete what is ours
        yield from record_edits.remove(live, giver, [each.ref for each in given], _said(f"to {release.name}", run_id))
    ours = records.ownership_metadata(release.name, release.namespace)
    record = record_edits.deployed_record(live, release) if adopted else None
    for found in filter(None, (live.get(each.ref) for each in adopted)):
        if not is_marked(found, release.name, release.namespace):
            # Helm 4 stops at a field that another manager owns. With no owner, it behaves as Helm 3 does.
            entry = {
                "manager": "helm",
                "operation": "Apply",
                "apiVersion": found["apiVersion"],
                "fieldsType": "FieldsV1",
            }
            fields: Obj = {"fieldsV1": {"f:metadata": {"f:labels": {f"f:{marks.MANAGED_BY}": {}}}}}
            unowned = {"metadata": {"managedFields": [entry | fields]}} if record and record.server_side else {}
            yield from amend(found, merged(ours, unowned), f"it becomes part of the release {release.name}")


def give_back(live: Live, adopted: Sequence[Adopted], release: ReleaseRef, run_id: str) -> Actions:
    ours = records.ownership_metadata(release.name, release.namespace)
    for each in adopted:
        if not (found := live.get(each.ref)):
            yield create(recreatable(each.body), "as it was before it was adopted")
        elif is_marked(found, release.name, release.namespace):
            # The marks go in a write of their own, since they tell what is left to do.
            yield from amend(found, patch_between(declared(found), merged(each.body, ours)), "as it was")
            if found := live.get(each.ref):
                metadata = patch_between(declared(found), each.body).get("metadata", {})
                metadata |= {"managedFields": list(each.managed_fields) or [{}]}
                yield from amend(found, {"metadata": metadata}, f"it leaves the release {release.name}")
    for giver, given in _by_giver(adopted):
        documents = [document for each in given for document in manifest.parse(each.document)]
        yield from record_edits.restore(live, giver, documents, _said(f"back from {release.name}", run_id))


def _by_giver(adopted: Sequence[Adopted]) -> Iterator[tuple[ReleaseRef, list[Adopted]]]:
    for giver in dict.fromkeys(each.release for each in adopted if each.release):
        yield giver, [each for each in adopted if each.release == giver]


def _said(way: str, run_id: str) -> str:
    return f"Objects pass {way} ({revisions.signature(run_id)})"
