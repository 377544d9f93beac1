"""Edits to a manifest that keep Helm from disturbing controllers. As a program, this is Helm's post-renderer."""

import sys
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from llmaz_migrate.errors import BadInput
from llmaz_migrate.handover import stand_in
from llmaz_migrate.handover.redial import Callers
from llmaz_migrate.handover.selectors import Selector, selecting
from llmaz_migrate.helm import manifest, pins
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.kinds.upgrade.placeholders import Filled
from llmaz_migrate.kinds.upgrade.replacement import Replacement
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import containers_of, images_of, selects, template_of


class Detour(Frozen):
    """Services that lead to a stand-in for now."""

    callers: Callers
    selector: Selector


class Adjustments(Frozen):
    release_namespace: str
    overlay: Overlay | None = None
    """Only for the post-renderer, which gets the chart's objects without it."""
    keeps: bool = False
    """Whether Helm is told to keep every CRD and Namespace, as a move's revisions tell it."""
    kept: tuple[Ref, ...] = ()
    deployment: Ref | None = None
    replicas: int = 0
    pod_labels: dict[str, str] = Field(default_factory=dict)
    running_images: tuple[str, ...] = ()
    """An image that differs from one of these only by its digest keeps that digest."""
    detours: tuple[Detour, ...] = ()
    left_out: tuple[Ref, ...] = ()
    """Objects that Helm is not to see."""
    filled: tuple[Filled, ...] = ()
    patches: tuple[tuple[Ref, Obj], ...] = ()
    passwords: tuple[pins.Pin, ...] = ()

    @staticmethod
    def of(snapshot: ReleaseSnapshot, forward: bool, detour: bool = False) -> "Adjustments":
        """With `detour`, for the time in which a stand-in serves."""
        replacements = Replacement.all_of(snapshot, forward)
        covered = (each for each in replacements if detour and each.succession.stand_in)
        how = Adjustments(
            release_namespace=snapshot.chart.namespace,
            left_out=snapshot.left_out if forward else (),
            filled=snapshot.filled,
            keeps=snapshot.has_operator and not snapshot.applied,
            kept=snapshot.kept,
            passwords=snapshot.chart.pins if forward else snapshot.pins_back,
            detours=tuple(Detour(callers=each.callers, selector=each.stand_in.selector) for each in covered),
        )
        if not (succession := snapshot.succession):
            return how
        target = replacements[0].target
        operator = {
            "deployment": target.deployment,
            "replicas": 0 if replacements[0].is_left_to_move else target.replicas,
            "pod_labels": succession.pod_labels,
            "running_images": tuple(images_of(succession.resting.controller)),
        }
        return how.model_copy(update=operator)


def adjusted(documents: Iterable[Document], how: Adjustments) -> list[Document]:
    wanted = (each for each in documents if not any(each.is_for(ref, how.release_namespace) for ref in how.left_out))
    documents = [each.saying(merged(each.obj, marks.KEEP_PATCH)) if _is_kept(each, how) else each for each in wanted]
    documents = pins.pinned(documents, how.passwords, how.release_namespace)
    for filled in how.filled:
        documents = [
            each.saying(filled.without(each.obj)) if each.is_for(filled.ref, how.release_namespace) else each
            for each in documents
        ]
    for ref, patch in how.patches:
        documents = [
            each.saying(merged(each.obj, patch)) if each.is_for(ref, how.release_namespace) else each
            for each in documents
        ]
    if how.deployment:
        documents = _with_operator(documents, how.deployment, how)
    for detour in how.detours:
        callers, selectors = detour.callers, dict.fromkeys(detour.callers.services, detour.selector)
        documents = with_selectors(documents, how.release_namespace, callers.namespace, selectors)
        documents = [each.saying(callers.redialled(each.obj, stand_in.PODS)) for each in documents]
    return documents


def _with_operator(documents: list[Document], ref: Ref, how: Adjustments) -> list[Document]:
    found = next((document for document in documents if document.is_for(ref, how.release_namespace)), None)
    if not found:
        raise LookupError(f"the chart no longer renders {ref}")
    fixed = dig(found.obj, "spec", "selector", "matchLabels", default={})
    labels = {key: fixed.get(key, value) for key, value in how.pod_labels.items()}

    def edited(document: Document) -> Document:
        if document is found:
            return document.saying(_undisturbed(document.obj, labels, how))
        is_service = document.obj and document.is_for(
            kinds.SERVICE.ref(name_of(document.obj), ref.namespace), how.release_namespace
        )
        if is_service and selects(dig(document.obj, "spec", "selector", default={}), labels_of(template_of(found.obj))):
            return document.saying(merged(document.obj, {"spec": {"selector": labels}}))
        return document

    return list(map(edited, documents))


def with_selectors(
    documents: Iterable[Document], release_namespace: str, namespace: str, selectors: Mapping[str, Selector]
) -> list[Document]:
    """For the Services in `namespace`, by name."""

    def edited(document: Document) -> Obj:
        for name, selector in selectors.items():
            if document.is_for(kinds.SERVICE.ref(name, namespace), release_namespace):
                return selecting(document.obj, selector)
        return document.obj

    return [document.saying(edited(document)) for document in documents]


def _is_kept(document: Document, how: Adjustments) -> bool:
    holds_users_objects = document.obj.get("kind") in (kinds.CRD.name, kinds.NAMESPACE.name)
    return holds_users_objects and (how.keeps or any(document.is_for(ref, "") for ref in how.kept))


def _undisturbed(deployment: Obj, labels: dict[str, str], how: Adjustments) -> Obj:
    spec = {"replicas": how.replicas, "template": {"metadata": {"labels": labels}}}
    edited: Obj = deepcopy(merged(deployment, {"spec": spec}))
    running = {str(replace(Image.parse(image), digest="")): image for image in how.running_images}
    for container in containers_of(template_of(edited)["spec"]):
        container["image"] = running.get(container["image"], container["image"])
    return edited


def main(adjustments_file: str) -> None:
    how = Adjustments.model_validate_json(Path(adjustments_file).read_bytes())
    try:
        rendered = manifest.parse(sys.stdin.buffer.read().decode())
        rendered = how.overlay.on(rendered, how.release_namespace) if how.overlay else rendered
        pins.require_fields(rendered, how.passwords, how.release_namespace)
        documents = adjusted(rendered, how)
    except (LookupError, BadInput) as fault:
        sys.exit(str(fault))
    sys.stdout.buffer.write(manifest.render(documents).encode())


if __name__ == "__main__":
    main(sys.argv[1])
