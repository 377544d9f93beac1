"""Manifest edits that keep Helm from disturbing controllers. Run as a program, this is Helm's post-renderer."""

import sys
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from llmaz_migrate.errors import BadInput
from llmaz_migrate.handover.reconnect import STAND_IN_PODS, WebhookConfigs
from llmaz_migrate.handover.selectors import Selector, selecting
from llmaz_migrate.helm import manifest, pins
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import containers_of, selects, template_of
from llmaz_migrate.release.placeholders import Placeholder


class StandInRoute(Frozen):
    """Services that select a stand-in while Helm runs."""

    configs: WebhookConfigs
    selector: Selector


class PinnedController(Frozen):
    """The fields that a controller keeps, whatever the chart renders."""

    deployment: Ref
    replicas: int
    pod_labels: dict[str, str]
    """Added to its pod template and to the selectors of its Services."""
    running_images: tuple[str, ...]
    """A rendered image that equals one of these but for the digest gets that digest."""

    def labels_for(self, deployment: Obj) -> dict[str, str]:
        """A Deployment's selector is immutable, so a label that it names keeps that value."""
        fixed = dig(deployment, "spec", "selector", "matchLabels", default={})
        return {key: fixed.get(key, value) for key, value in self.pod_labels.items()}

    def applied_to(self, deployment: Obj) -> Obj:
        spec = {"replicas": self.replicas, "template": {"metadata": {"labels": self.labels_for(deployment)}}}
        edited: Obj = deepcopy(merged(deployment, {"spec": spec}))
        running = {str(replace(Image.parse(image), digest="")): image for image in self.running_images}
        for container in containers_of(template_of(edited)["spec"]):
            container["image"] = running.get(container["image"], container["image"])
        return edited


class Adjustments(Frozen):
    release_namespace: str
    overlay: Overlay | None = None
    """Set only for the post-renderer, whose input does not have the overlay yet."""
    keep_all: bool = False
    """Whether every CRD and Namespace gets the `keep` annotation."""
    kept: tuple[Ref, ...] = ()
    controller: PinnedController | None = None
    stand_in_routes: tuple[StandInRoute, ...] = ()
    left_out: tuple[Ref, ...] = ()
    """Objects that Helm must not see."""
    placeholders: tuple[Placeholder, ...] = ()
    patches: tuple[tuple[Ref, Obj], ...] = ()
    passwords: tuple[pins.Pin, ...] = ()


def adjusted(documents: Iterable[Document], how: Adjustments) -> list[Document]:
    namespace = how.release_namespace
    wanted = (each for each in documents if not any(each.is_for(ref, namespace) for ref in how.left_out))
    kept = (each.with_object(merged(each.obj, marks.KEEP_PATCH)) if _is_kept(each, how) else each for each in wanted)
    documents = pins.pinned(list(kept), how.passwords, namespace)
    for placeholder in how.placeholders:
        documents = _edited(documents, namespace, placeholder.ref, placeholder.without)
    for ref, patch in how.patches:
        documents = _edited(documents, namespace, ref, partial(_patched, patch))
    if how.controller:
        documents = _with_controller(documents, namespace, how.controller)
    for route in how.stand_in_routes:
        configs, selectors = route.configs, dict.fromkeys(route.configs.services, route.selector)
        documents = with_selectors(documents, namespace, configs.namespace, selectors)
        documents = [each.with_object(configs.reconnected(each.obj, STAND_IN_PODS)) for each in documents]
    return documents


def _edited(documents: Iterable[Document], namespace: str, ref: Ref, edit: Callable[[Obj], Obj]) -> list[Document]:
    return [each.with_object(edit(each.obj)) if each.is_for(ref, namespace) else each for each in documents]


def _patched(patch: Obj, obj: Obj) -> Obj:
    return dict(merged(obj, patch))


def _with_controller(documents: list[Document], namespace: str, pinned: PinnedController) -> list[Document]:
    ref = pinned.deployment
    if not (found := next((each.obj for each in documents if each.is_for(ref, namespace)), None)):
        raise LookupError(f"the chart no longer renders {ref}")
    narrowed = partial(_patched, {"spec": {"selector": pinned.labels_for(found)}})
    for service in [each.obj for each in documents if each.obj.get("kind") == kinds.SERVICE.name]:
        if selects(dig(service, "spec", "selector", default={}), labels_of(template_of(found))):
            documents = _edited(documents, namespace, kinds.SERVICE.ref(name_of(service), ref.namespace), narrowed)
    return _edited(documents, namespace, ref, pinned.applied_to)


def with_selectors(
    documents: Iterable[Document], release_namespace: str, namespace: str, selectors: Mapping[str, Selector]
) -> list[Document]:
    """Sets the selectors of the Services in `namespace`, by name."""
    for name, selector in selectors.items():
        service = kinds.SERVICE.ref(name, namespace)
        documents = _edited(documents, release_namespace, service, partial(selecting, selector=selector))
    return list(documents)


def _is_kept(document: Document, how: Adjustments) -> bool:
    holds_users_objects = document.obj.get("kind") in (kinds.CRD.name, kinds.NAMESPACE.name)
    return holds_users_objects and (how.keep_all or any(document.is_for(ref, "") for ref in how.kept))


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
