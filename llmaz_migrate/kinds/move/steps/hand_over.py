"""The step hand-over, which adds a revision with the moved objects. Otherwise the next upgrade would orphan them."""

from collections.abc import Iterator

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.checks import HelmIdle
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.move.relocation import Relocation
from llmaz_migrate.kinds.move.snapshot import Move, MoveSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Note
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.marks import KEEP_PATCH
from llmaz_migrate.model.objects import dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.rbac import BINDING_KINDS, with_service_account, without_service_account
from llmaz_migrate.operators import certificates
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS


def hand_over(move: Move, live: Live) -> Actions:
    snapshot, release = move.snapshot, move.snapshot.release
    if not release:
        return
    if move.forward:
        yield HelmIdle(release)
    history = records.history(live, release)
    if move.forward:
        base = records.deployed(history)
    elif revisions.foreign_revisions(live, release, move.run_id):
        base = None
    else:
        base = records.deployed_as_of(history, release.revision)
    if not base:
        yield Note(f"The Helm release {release.name} was changed by others, so no revision is added.")
        return
    documents = [_kept(document, snapshot) for document in manifest.parse(records.read(live, base)[1].manifest)]
    if move.forward:
        documents = [new for old in documents for new in moved_documents(old, snapshot, release.namespace)]
    description = f"{snapshot.hand_over_prefix}{move.target.namespace} ({revisions.signature(move.run_id)})"
    fields = {"manifest": manifest.render(documents)}
    yield from revisions.append(live, release, fields, description)


def moved_documents(document: Document, snapshot: MoveSnapshot, namespace: str) -> Iterator[Document]:
    old, new, obj = snapshot.original, snapshot.moved, document.obj
    member = next((member for member in old.members if document.is_for(member.ref, namespace)), None)
    if document.is_for(kinds.NAMESPACE.ref(old.namespace), ""):
        return  # no later chart renders it, and `helm rollback` fails on an object that Helm had to keep
    if member:
        if member.stays:
            yield document
        if copy := new.counterpart(member.ref):  # there is none of a Role or binding that the target has already
            relocation = Relocation(old, new.namespace, snapshot.pod_labels, snapshot.answers, snapshot.placement)
            relocated = relocation.of(obj)
            # A chart that renders the certificate itself: Helm would restore one for the old name.
            if member.ref == old.certificate and not member.issued and any(dig(obj, "data", default={}).values()):
                relocated = certificates.replaced(relocated, copy.body)
            yield document.with_object(relocated)
    elif obj.get("kind") in {kind.name for kind in WEBHOOK_CONFIG_KINDS}:
        secret = new.member(new.certificate)
        yield document.with_object(certificates.switched(obj, old, new, secret.body if secret else None))
    elif obj.get("kind") in {kind.name for kind in BINDING_KINDS} and obj.get("subjects"):
        shared = with_service_account(obj, old.account, new.account)
        stays = any(document.is_for(ref, namespace) for ref in old.keeps_bindings)
        yield document.with_object(shared if stays else without_service_account(shared, old.account))
    else:
        yield document


def _kept(document: Document, snapshot: MoveSnapshot) -> Document:
    protected = any(document.is_for(ref, "") for ref in snapshot.protected)
    return document.with_object(merged(document.obj, KEEP_PATCH)) if protected else document
