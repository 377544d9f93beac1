"""Whether Argo CD or Flux would undo a change made behind Git's back."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of, name_of
from llmaz_migrate.model.words import some

APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
_INSTANCE_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
_FLUX = {
    "helm.toolkit.fluxcd.io": ("HelmRelease", ("v2", "v2beta2", "v2beta1")),
    "kustomize.toolkit.fluxcd.io": ("Kustomization", ("v1", "v1beta2")),
}


@dataclass(frozen=True, slots=True)
class Owner:
    title: str
    paused: bool | None  # None: it cannot be seen from here
    pause: str
    resume: str


def check(live: Live, objects: Iterable[Obj], change: str) -> Findings:
    """`objects` are the live objects about to be changed. `change` completes "In Git, ..."."""
    owned: dict[Owner, list[Ref]] = {}
    for obj in objects:
        for owner in (*_argo(live, obj), *_flux(live, obj)):
            owned.setdefault(owner, []).append(Ref.of(obj))
    for owner, refs in owned.items():
        manages = f"{owner.title} manages {some(refs, 2)}"
        afterwards = f"In Git, {change}.\nOnly then resume it: {owner.resume}"
        way = f"Pause it: {owner.pause}\nRun this again"
        if owner.paused:
            yield warning(
                "gitops-paused", f"{manages}, and will undo this run if it syncs before Git agrees.", afterwards
            )
        elif owner.paused is None:
            yield error(
                "gitops-unseen",
                f"{manages}. It is in another cluster, gone or not readable, so it may be active.",
                f"{way} with --skip-check gitops-unseen.\n{afterwards}",
            )
        else:
            yield error("gitops-active", f"{manages}, and would undo this run.", f"{way}.\n{afterwards}")


def _argo(live: Live, obj: Obj) -> Iterator[Owner]:
    ref, labels = Ref.of(obj), labels_of(obj)
    tracked, _, identity = annotations_of(obj).get(_TRACKING_ID, "").partition(":")
    # Argo CD disregards an annotation that names another object: it was copied.
    if identity.startswith(f"{ref.kind.group}/{ref.kind.name}:") and identity.endswith(f"/{ref.name}"):
        namespace, _, name = tracked.rpartition("_")
        unseen = _argo_owner(name, namespace or "argocd", None)
        yield from list(map(_application, _applications(live, tracked) or [])) or [unseen]
        return
    # Charts set the instance label for their own use, so it counts only if that Application lists the object.
    for instance in {labels[key] for key in _INSTANCE_LABELS if key in labels}:
        if (found := _applications(live, instance)) is None:
            yield replace(_argo_owner("NAME", "argocd", None), title="An Argo CD Application perhaps")
        yield from (_application(app) for app in found or [] if lists(app, ref))


def _applications(live: Live, instance: str) -> list[Obj] | None:
    """None if they may not be read. One outside Argo CD's own namespace goes by NAMESPACE_NAME."""
    namespace, _, name = instance.rpartition("_")
    try:
        every = list(find_if_served(live, APPLICATION))
    except Forbidden:
        return None
    return [app for app in every if name_of(app) == name and namespace in ("", Ref.of(app).namespace)]


def lists(app: Obj, ref: Ref) -> bool:
    return any(
        (entry.get("kind"), entry.get("name")) == (ref.kind.name, ref.name)
        and ref.namespace in ("", entry.get("namespace"))
        for entry in dig(app, "status", "resources", default=[])
    )


def _application(app: Obj) -> Owner:
    automated = dig(app, "spec", "syncPolicy", "automated")
    syncs = (automated is not None and automated.get("enabled") is not False) or "operation" in app
    skipped = annotations_of(app).get(_SKIP_RECONCILE) == "true"
    return _argo_owner(name_of(app), Ref.of(app).namespace, skipped or not syncs)


def _argo_owner(name: str, namespace: str, paused: bool | None) -> Owner:
    annotate = shlex.join(["kubectl", "annotate", "applications.argoproj.io", name, "--namespace", namespace])
    pause, resume = f"{annotate} --overwrite {_SKIP_RECONCILE}=true", f"{annotate} {_SKIP_RECONCILE}-"
    return Owner(f"The Argo CD Application {name}", paused, pause, resume)


def _flux(live: Live, obj: Obj) -> Iterator[Owner]:
    labels = labels_of(obj)
    for group, (kind_name, versions) in _FLUX.items():
        name, namespace = labels.get(f"{group}/name"), labels.get(f"{group}/namespace")
        exempt = kind_name == "Kustomization" and (labels | annotations_of(obj)).get(f"{group}/reconcile") == "disabled"
        if not (name and namespace) or exempt:
            continue
        kind, found = next(filter(live.serves, (Kind(f"{group}/{v}", kind_name) for v in versions)), None), None
        with suppress(Forbidden):
            found = live.get(kind.ref(name, namespace)) if kind else None
        words = shlex.join([kind_name.lower(), name, "--namespace", namespace])
        paused = bool(dig(found, "spec", "suspend")) if found else None
        yield Owner(f"The Flux {kind_name} {namespace}/{name}", paused, f"flux suspend {words}", f"flux resume {words}")
