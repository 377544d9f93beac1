"""The step hand-over, which adds a revision with the moved objects. Otherwise the next upgrade would orphan them."""

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.gates import HelmIdle
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.move import moved_manifest
from llmaz_migrate.kinds.move.snapshot import Move, MoveSnapshot
from llmaz_migrate.model.actions import Actions, Note
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.marks import KEEP_PATCH
from llmaz_migrate.model.patches import merged


def hand_over(move: Move, live: Live) -> Actions:
    snapshot, release = move.snapshot, move.snapshot.release
    if not release:
        return
    if move.forward:
        yield HelmIdle(release)
    history = records.history(live, release.name, release.namespace, release.driver)
    if move.forward:
        base = records.deployed(history)
    elif revisions.foreign_revisions(
        live, release.name, release.namespace, release.revision, move.run_id, release.driver
    ):
        base = None
    else:
        base = records.deployed_as_of(history, release.revision)
    if not base:
        yield Note(f"The Helm release {release.name} was changed by others, so no revision is added.")
        return
    documents = [_kept(document, snapshot) for document in manifest.parse(records.read(live, base)[1].manifest)]
    if move.forward:
        documents = [new for old in documents for new in moved_manifest.moved(old, snapshot, release.namespace)]
    description = f"{snapshot.hand_over_prefix}{move.target.namespace} ({revisions.signature(move.run_id)})"
    fields = {"manifest": manifest.render(documents)}
    yield from revisions.append(live, release, fields, description)


def _kept(document: Document, snapshot: MoveSnapshot) -> Document:
    protected = any(document.is_for(ref, "") for ref in snapshot.protected)
    return document.with_object(merged(document.obj, KEEP_PATCH)) if protected else document
