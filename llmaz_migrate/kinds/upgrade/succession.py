"""What a chart would do to the operator."""

from collections.abc import Iterable, Sequence
from typing import Any

from llmaz_migrate.handover import stand_in
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted
from llmaz_migrate.kinds.upgrade.snapshot import Installation, Succession
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.pods import images_of, template_of
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.leases import duration_of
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
    lease = live.get(found.election) if found.election else None
    return Succession(
        operator=plan.operator.name or ref.name,
        resting=resting,
        before=before,
        after=after,
        stand_in=() if same_pods else tuple(stand_in.objects_for(live, found, resting, "")),
        pod_labels=plan.operator.pod_labels,
        lease_seconds=duration_of(lease, found.controller),
        probe=plan.operator.probe,
        marks_callers=True,
    )
