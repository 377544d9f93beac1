"""Preparing an object's copy: the fields that are dropped, and the image that it runs."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import template_of

# A GitOps tool would take a copy with its tracking labels or annotations for an extraneous object, and prune it.
_TRACKING = ("argocd.argoproj.io/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/", marks.LAST_APPLIED)


def as_new(body: Obj, run_id: str) -> Obj:
    metadata = {
        "labels": _untracked(labels_of(body)) or None,
        "annotations": _untracked(annotations_of(body)) | {marks.CREATED_BY_RUN: run_id},
    }
    bare = merged(body, {"metadata": dict.fromkeys(("labels", "annotations", "ownerReferences", "finalizers"))})
    copy = merged(bare, {"metadata": metadata})
    if body["kind"] == kinds.SERVICE_ACCOUNT.name:
        copy = merged(copy, {"secrets": None})
    if body["kind"] == kinds.SERVICE.name:
        ports = [merged(port, {"nodePort": None}) for port in dig(body, "spec", "ports", default=[])]
        copy = merged(copy, {"spec": {"ports": ports, "healthCheckNodePort": None, "loadBalancerIP": None}})
    return copy


def _untracked(entries: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if not key.startswith(_TRACKING)}


def main_container(pod_spec: Obj, name: str | None) -> Obj:
    containers: list[Obj] = pod_spec["containers"]
    return next((container for container in containers if container["name"] == name), containers[0])


def pinned_to_digests(deployment: Obj, pods: Iterable[Obj]) -> Obj:
    """The Deployment with its images pinned to the digests that its pods run, since a tag may have moved."""
    deployment = deepcopy(deployment)
    statuses = [status for pod in pods for status in dig(pod, "status", "containerStatuses", default=[])]
    for container in template_of(deployment)["spec"]["containers"]:
        named = Image.parse(container["image"])
        running = {Image.parse(status.get("imageID", "")) for status in statuses if status["name"] == container["name"]}
        # An image that was loaded onto the node, not pulled, has an ID that no registry knows.
        digests = {image.digest for image in running if image.digest and image.repository.endswith(named.repository)}
        if len(digests) == 1 and not named.digest:
            container["image"] = str(replace(named, digest=digests.pop()))
    return deployment
