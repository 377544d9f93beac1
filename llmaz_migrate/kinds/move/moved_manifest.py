"""The objects of a release's manifest after the move."""

from collections.abc import Iterator

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.move.relocation import Relocation
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import dig
from llmaz_migrate.model.rbac import BINDING_KINDS, with_service_account, without_service_account
from llmaz_migrate.operators import certificates, trust
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS


def moved(document: Document, snapshot: MoveSnapshot, namespace: str) -> Iterator[Document]:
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
        yield document.with_object(trust.switched(obj, old, new, secret.body if secret else None))
    elif obj.get("kind") in {kind.name for kind in BINDING_KINDS} and obj.get("subjects"):
        shared = with_service_account(obj, old.account, new.account)
        stays = any(document.is_for(ref, namespace) for ref in old.keeps_bindings)
        yield document.with_object(shared if stays else without_service_account(shared, old.account))
    else:
        yield document
