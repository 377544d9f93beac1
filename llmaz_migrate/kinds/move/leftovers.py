"""What is near the operator and is not moved, each with its reason."""

from collections.abc import Iterator

from llmaz_migrate.helm.release import ReleaseRef
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.members import ROOT_CA_CONFIG_MAP, Members


def left(live: Live, side: Side, release: ReleaseRef | None) -> Iterator[str]:
    namespace = side.namespace
    for companion in Members(live, side.controller).companions:
        if companion.obstacle:
            yield f"{Ref.of(companion.obj)}: {companion.obstacle}"
    for ingress in live.find(kinds.INGRESS, namespace):
        if _backends(ingress) & set(side.services):
            yield f"{Ref.of(ingress)}: it routes to the old Service; create one for the new Service"
    if side.common_lease:
        yield f"{side.common_lease}: it stays where it is, and old and new pods contend for it"
    if side.lease and (side.lease.cluster or side.lease.namespace != namespace) and not side.grant:
        yield f"The RBAC beside {side.lease}: it may grant more, and a rollback needs it"
    if release and release.namespace == namespace:
        yield f"The Helm release {release.name}: it stays in {namespace}, and records where the operator is"
    for kind in (kinds.DEPLOYMENT, kinds.CONFIG_MAP, kinds.SECRET):
        stubs = (stub for stub in live.find(kind, namespace, metadata_only=True) if not _is_bookkeeping(stub))
        if names := [name_of(stub) for stub in stubs if not side.member(Ref.of(stub))]:
            hint = f". If it reads one through the API, add --set also={kind.name.lower()}/NAME"
            yield (
                f"{kind.name} {some(names)} in {namespace}: the operator does not refer to "
                + ("it" if len(names) == 1 else "them")
                + ("" if kind == kinds.DEPLOYMENT else hint)
            )


def _is_bookkeeping(stub: Obj) -> bool:
    return (Ref.of(stub).kind, name_of(stub)) == ROOT_CA_CONFIG_MAP or labels_of(stub).get("owner") == "helm"


def _backends(ingress: Obj) -> set[str]:
    rules = dig(ingress, "spec", "rules", default=[])
    backends = [path["backend"] for rule in rules for path in dig(rule, "http", "paths", default=[])]
    return {dig(backend, "service", "name") for backend in (*backends, dig(ingress, "spec", "defaultBackend"))}
