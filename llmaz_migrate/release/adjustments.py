"""Manifest edits that keep Helm from disturbing controllers. Run as a program, this is Helm's post-renderer."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from llmaz_migrate.errors import BadInput
from llmaz_migrate.handover import hold
from llmaz_migrate.handover.hold import Hold
from llmaz_migrate.helm import manifest, pins
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Gate, Verdict, waiting
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import containers_of, selects, template_of
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS
from llmaz_migrate.release.placeholders import Placeholder

RENDERED, RESUME = "rendered", "resume"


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
    holds: tuple[Hold, ...] = ()
    pause_in: str = ""
    """A folder. The post-renderer leaves RENDERED there, and lets Helm go on only once it finds RESUME."""
    left_out: tuple[Ref, ...] = ()
    """Objects that Helm must not see."""
    placeholders: tuple[Placeholder, ...] = ()
    patches: tuple[tuple[Ref, Obj], ...] = ()
    passwords: tuple[pins.Pin, ...] = ()


@dataclass
class Pause(Gate):
    """The run's end of `pause_in`. As a gate, it passes once the post-renderer is waiting."""

    is_timed: ClassVar[bool] = True  # Helm may have to fetch a chart's dependencies first
    _folder: Path | None = None

    @property
    def reason(self) -> str:
        return "Helm has rendered the chart"

    def begin(self, folder: Path) -> str:
        self._folder = folder
        return str(folder)

    def check(self, live: Live, waited: float) -> Verdict:
        return DONE if self._folder and (self._folder / RENDERED).exists() else waiting("")

    def cas(self) -> list[list[str]]:
        """As `declared_cas`. Empty in a rehearsal."""
        return list(json.loads((self._folder / RENDERED).read_bytes())) if self._folder else []

    def resume(self) -> None:
        if self._folder:
            (self._folder / RESUME).touch()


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
    return held(documents, namespace, how.holds)


def held(documents: list[Document], namespace: str, holds: Iterable[Hold]) -> list[Document]:
    for one in holds:
        documents = [_held(each, namespace, one) if each.obj else each for each in documents]
    return documents


def _held(document: Document, namespace: str, one: Hold) -> Document:
    document = document.with_object(one.applied_to(document.obj, document.ref(namespace).namespace))
    versions = one.crd_versions.get(name_of(document.obj)) if document.obj["kind"] == kinds.CRD.name else None
    return manifest.document_of(merged(document.obj, {"spec": {"versions": versions}})) if versions else document


def declared_cas(documents: Iterable[Document], holds: Iterable[Hold]) -> list[list[str]]:
    """For each hold, the `caBundle`s of the held manifest that no live object has yet."""
    configs = [
        each.obj for each in documents if any(each.obj.get("kind") == kind.name for kind in WEBHOOK_CONFIG_KINDS)
    ]
    return [hold.new_cas(configs, one) for one in holds]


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
    if how.pause_in:
        draft = Path(how.pause_in, f"{RENDERED}.draft")
        draft.write_text(json.dumps(declared_cas(documents, how.holds)), encoding="utf-8")
        draft.rename(draft.with_name(RENDERED))
        while not draft.with_name(RESUME).exists():
            time.sleep(0.02)
    sys.stdout.buffer.write(manifest.render(documents).encode())


if __name__ == "__main__":
    main(sys.argv[1])
