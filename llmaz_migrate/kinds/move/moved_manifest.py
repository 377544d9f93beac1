"""How the objects in a Helm manifest read once the operator has moved."""

from collections.abc import Iterator

from llmaz_migrate.kinds.move.relocation import Relocation
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.operators import certificates, trust
from llmaz_migrate.operators.installation import Member


def copies_of(obj: Obj, member: Member, snapshot: MoveSnapshot) -> Iterator[Obj]:
    """The copy of the member that `obj` declares. None, where the target had one already."""
    old, new = snapshot.original, snapshot.moved
    if copy := new.counterpart(member.ref):
        moved = Relocation(old, new.namespace, snapshot.pod_labels, snapshot.answers, snapshot.placement).of(obj)
        # A chart that renders the certificate itself: Helm would put back one for the old name.
        rendered = member.ref == old.certificate and not member.issued and any(dig(obj, "data", default={}).values())
        yield certificates.replaced(moved, copy.body) if rendered else moved


def caller_of(obj: Obj, snapshot: MoveSnapshot) -> Obj:
    secret = snapshot.moved.member(snapshot.moved.certificate)
    return trust.switched(obj, snapshot.original, snapshot.moved, secret.body if secret else None)
