"""hand-over: Helm's record says what is now true, or the next upgrade would orphan what we made."""

from collections.abc import Iterator

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.gates import HelmIdle
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.kinds.move import moved_manifest
from llmaz_migrate.kinds.move.snapshot import Move, MoveSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Note
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.marks import KEEP_PATCH
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.rbac import BINDING_KINDS, also_binding, no_longer_binding
from llmaz_migrate.operators.references import CALLER_KINDS


def hand_over(move: Move, live: Live) -> Actions:
    snapshot, release = move.snapshot, move.snapshot.release
    if not release:
        return
    if move.forward:
        yield HelmIdle(release)
    history = records.history(live, release.name, release.namespace, release.driver)
    if move.forward:
        base = records.deployed(history)
    elif revisions.foreign_since(live, release.name, release.namespace, release.revision, move.run_id, release.driver):
        base = None
    else:
        base = records.in_force(history, release.revision)
    if not base:
        yield Note(f"The Helm release {release.name} was changed by others, so its record is left as it is.")
        return
    documents = [_kept(document, snapshot) for document in manifest.parse(records.read(live, base)[1].manifest)]
    if move.forward:
        documents = [moved for document in documents for moved in _moved(document, snapshot, release)]
    description = f"{snapshot.operator} is in {move.target.namespace} ({revisions.signature(move.run_id)})"
    fields = {"manifest": manifest.render(documents)}
    yield from revisions.append(live, release, fields, description)


def _kept(document: Document, snapshot: MoveSnapshot) -> Document:
    protected = any(document.is_for(ref, "") for ref in snapshot.protected)
    return document.saying(merged(document.obj, KEEP_PATCH)) if protected else document


def _moved(document: Document, snapshot: MoveSnapshot, release: ReleaseMark) -> Iterator[Document]:
    old, new, obj = snapshot.original, snapshot.moved, document.obj
    member = next((member for member in old.members if document.is_for(member.ref, release.namespace)), None)
    if document.is_for(kinds.NAMESPACE.ref(old.namespace), ""):
        return  # no later chart renders it, and `helm rollback` fails on an object that Helm had to keep
    if member:
        if member.stays:
            yield document
        yield from map(document.saying, moved_manifest.copies_of(obj, member, snapshot))
    elif obj.get("kind") in {kind.name for kind in CALLER_KINDS}:
        yield document.saying(moved_manifest.caller_of(obj, snapshot))
    elif obj.get("kind") in {kind.name for kind in BINDING_KINDS} and obj.get("subjects"):
        shared = also_binding(obj, old.account, new.account)
        stays = any(document.is_for(ref, release.namespace) for ref in old.keeps_bindings)
        yield document.saying(shared if stays else no_longer_binding(shared, old.account))
    else:
        yield document
