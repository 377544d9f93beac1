"""Edits to a manifest that keep Helm from disturbing the operator. As a program, this is Helm's post-renderer."""

import sys
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.upgrade.snapshot import STAND_IN_LABEL, ReleaseSnapshot
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import containers_of, images_of, selects, template_of
from llmaz_migrate.operators.references import calls

WEBHOOK_KINDS = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)


class Adjustments(Frozen):
    release_namespace: str
    deployment: Ref | None = None
    replicas: int = 0
    pod_labels: dict[str, str] = Field(default_factory=dict)
    running_images: tuple[str, ...] = ()
    """An image that differs from one of these only by its digest keeps that digest."""
    detoured_services: tuple[str, ...] = ()
    """Services that lead to the stand-in for now."""
    left_out: tuple[Ref, ...] = ()
    """Objects that Helm is not to see."""

    @staticmethod
    def of(snapshot: ReleaseSnapshot, forward: bool, detour: bool = False) -> "Adjustments":
        """With `detour`, for the time in which a stand-in serves."""
        how = Adjustments(release_namespace=snapshot.chart.namespace, left_out=snapshot.left_out if forward else ())
        if not (succession := snapshot.succession):
            return how
        target = succession.after if forward else succession.before
        operator = {
            "deployment": target.deployment,
            "replicas": target.replicas,
            "pod_labels": succession.pod_labels,
            "running_images": tuple(images_of(succession.resting.controller)),
            "detoured_services": tuple(succession.before.selectors) if detour and succession.stand_in else (),
        }
        return how.model_copy(update=operator)


def adjusted(documents: Iterable[Document], how: Adjustments) -> list[Document]:
    wanted = (each for each in documents if not any(each.is_for(ref, how.release_namespace) for ref in how.left_out))
    documents = [document.saying(_kept(document.obj)) for document in wanted]
    if not (ref := how.deployment):
        return documents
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

    detours = dict.fromkeys(how.detoured_services, STAND_IN_LABEL)
    return routed(map(edited, documents), how.release_namespace, ref.namespace, detours, detour=True)


def routed(
    documents: Iterable[Document],
    release_namespace: str,
    namespace: str,
    selectors: Mapping[str, dict[str, str]],
    *,
    detour: bool,
) -> list[Document]:
    """With these selectors for the Services in `namespace`, and their callers on the detour or off it."""

    def edited(document: Document) -> Obj:
        for name, selector in selectors.items():
            if document.is_for(kinds.SERVICE.ref(name, namespace), release_namespace):
                return selecting(document.obj, selector)
        is_caller = document.obj.get("kind") in {kind.name for kind in WEBHOOK_KINDS}
        return redialled(document.obj, namespace, selectors, detour=detour) if is_caller else document.obj

    return [document.saying(edited(document)) for document in documents]


def selecting(service: Obj, selector: dict[str, str]) -> Obj:
    return {**service, "spec": {**service["spec"], "selector": selector}}


def redialled(configuration: Obj, namespace: str, services: Collection[str], *, detour: bool) -> Obj:
    """The API server keeps a pool of connections for each path, whatever the Service selects by now.

    It drops a final slash before it sends. So that slash moves all requests to new connections, and changes no URL.
    """
    configuration = deepcopy(configuration)
    for service in filter(None, (config.get("service") for config in calls(configuration, namespace, services))):
        if path := str(service.get("path") or "").rstrip("/"):
            service["path"] = f"{path}/" if detour else path
    return configuration


def _kept(obj: Obj) -> Obj:
    holds_users_objects = obj.get("kind") in (kinds.CRD.name, kinds.NAMESPACE.name)
    result: Obj = merged(obj, marks.KEEP_PATCH) if holds_users_objects else obj
    return result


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
        documents = adjusted(manifest.parse(sys.stdin.buffer.read().decode()), how)
    except LookupError as absent:
        sys.exit(str(absent))
    sys.stdout.buffer.write(manifest.render(documents).encode())


if __name__ == "__main__":
    main(sys.argv[1])
