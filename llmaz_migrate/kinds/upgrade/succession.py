"""What a chart would do to the operator, and the stand-in that covers for it meanwhile."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted
from llmaz_migrate.kinds.upgrade.snapshot import STAND_IN_LABEL, Installation, Succession
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.leases import duration_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import images_of, template_of
from llmaz_migrate.model.rbac import bindings, role_of
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.references import hooks


def document_for(documents: Iterable[Document], ref: Ref, release_namespace: str) -> Obj | None:
    return next((document.obj for document in documents if document.is_for(ref, release_namespace)), None)


def succession(
    live: Live,
    plan: MovePlan,
    sides: tuple[Side, Side],
    manifests: tuple[Sequence[Document], Sequence[Document]],
    successor: tuple[Ref, int],
    release_namespace: str,
) -> Succession:
    """`sides` are the operator now and just before Helm runs; `manifests` the recorded and the rendered one."""
    (found, resting), (recorded, rendered), (ref, replicas) = sides, manifests, successor
    called = sorted({hook.service for hook in hooks(live, found.namespace, found.services)})

    def selectors(objects: Iterable[Obj]) -> dict[str, dict[str, str]]:
        services = (obj for obj in objects if obj.get("kind") == kinds.SERVICE.name and name_of(obj) in called)
        return {name_of(service): dig(service, "spec", "selector", default={}) for service in services}

    def template(documents: Sequence[Document], deployment: Ref) -> Any:
        if not document_for(documents, deployment, release_namespace):
            return None
        how = Adjustments(
            release_namespace=release_namespace,
            deployment=deployment,
            pod_labels=plan.operator.pod_labels,
            running_images=tuple(images_of(resting.controller)),
        )
        return dig(document_for(adjusted(documents, how), deployment, release_namespace), "spec", "template")

    before = Installation(
        deployment=resting.deployment,
        replicas=resting.replicas,
        selectors=selectors(member.body for member in resting.members),
    )
    after = Installation(deployment=ref, replicas=replicas, selectors=selectors(document.obj for document in rendered))
    wanted = template(rendered, ref)
    same_pods = (
        (ref, replicas) == (before.deployment, before.replicas)
        and wanted == template(recorded, found.deployment)
        and says_no_more(wanted, template_of(resting.controller))
    )
    lease = live.get(found.lease) if found.lease else None
    return Succession(
        operator=plan.operator.name or ref.name,
        resting=resting,
        before=before,
        after=after,
        stand_in=() if same_pods else tuple(_stand_in(live, found, resting)),
        pod_labels=plan.operator.pod_labels,
        lease_seconds=duration_of(lease),
        probe=plan.operator.probe,
    )


def _stand_in(live: Live, found: Side, resting: Side) -> Iterator[Obj]:
    """The operator as it runs now, under other names, with rights of its own."""
    original = resting.member(resting.account)
    account = _renamed(
        original.body if original else kinds.SERVICE_ACCOUNT.new(resting.account.name), "imagePullSecrets"
    )
    annotations = annotations_of(original.body) if original else {}
    # Cloud identities hang on annotations. Owners' marks would have the copy adopted or pruned.
    owners = ("meta.helm.sh/", "argocd.argoproj.io/", marks.PREFIX, marks.LAST_APPLIED)
    annotations = {key: value for key, value in annotations.items() if not key.startswith(owners)}
    yield merged(account, {"metadata": {"namespace": resting.namespace, "annotations": annotations or None}})

    own = [member.body for member in resting.of_kind(kinds.ROLE_BINDING)]
    subject = {"kind": kinds.SERVICE_ACCOUNT.name, "name": name_of(account), "namespace": resting.namespace}
    for binding in (*own, *(each for each in bindings(live, found.account) if not found.member(Ref.of(each)))):
        named, ref = binding["roleRef"], role_of(binding)
        role = member.body if (member := resting.member(ref)) else live.get(ref)
        if role and owner_of(role):
            yield (copy := _renamed(role, "rules"))
            named = named | {"name": name_of(copy)}
        yield _renamed(binding) | {"roleRef": named, "subjects": [subject]}

    pods = {
        "metadata": {"labels": STAND_IN_LABEL},
        "spec": {"serviceAccountName": name_of(account), "serviceAccount": None},
    }
    spec = {"selector": {"matchLabels": STAND_IN_LABEL}, "template": pods, "paused": None}
    yield merged(_renamed(resting.controller, "spec"), {"spec": spec})


def _renamed(obj: Obj, *fields: str) -> Obj:
    ref, labels = Ref.of(obj), STAND_IN_LABEL | {marks.MANAGED_BY: marks.FIELD_MANAGER}
    kept = {field: obj[field] for field in fields if obj.get(field)}
    return ref.kind.new(f"{ref.name}-stand-in", ref.namespace, metadata={"labels": labels}, **kept)
