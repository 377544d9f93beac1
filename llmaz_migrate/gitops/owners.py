"""Whether Argo CD or Flux would revert a change that is not in Git, and how to pause them."""

import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from llmaz_migrate.gitops import auto_sync
from llmaz_migrate.gitops.auto_sync import SKIP_RECONCILE
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.actions import DONE, Actions, Gate, Verdict, amend, waiting
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.kinds import APPLICATION, APPLICATION_SET, HELM_RELEASES
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of, name_of, owner_reference_of
from llmaz_migrate.model.patches import by_key, merged, patch_between
from llmaz_migrate.model.words import some
from llmaz_migrate.text.plain import dump

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
NEVER_PRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
_FLUX = (HELM_RELEASES, tuple(Kind(f"kustomize.toolkit.fluxcd.io/{v}", "Kustomization") for v in ("v1", "v1beta2")))


@dataclass(frozen=True, slots=True)
class Owner:
    title: str
    paused: bool | None  # None: it cannot be seen from here
    pause: str
    resume: str
    ref: Ref | None = None  # where it can be seen
    lacked: str = ""  # the missing permission, if that is why it cannot be seen
    automated: bool = False  # an Application that has auto-sync once it is resumed
    saved_policy: str = ""  # its `syncPolicy.automated` as JSON, if a pause removes that
    may_sync: bool = False  # although it counts as paused


def owners_of(live: Live, objects: Iterable[Obj]) -> dict[Owner, list[Ref]]:
    """The GitOps owners of these live objects, each with the objects that it manages."""
    owned: dict[Owner, list[Ref]] = {}
    for obj in objects:
        for owner in (*_argo(live, obj), *_flux(live, obj)):
            owned.setdefault(owner, []).append(Ref.of(obj))
    return owned


def check_owners(live: Live, objects: Iterable[Obj], change: str, pausing: bool | None = None) -> Findings:
    """`change` completes "In Git, ...". `pausing` is whether the run pauses the owners, or None if it never can."""
    for owner, refs in owners_of(live, objects).items():
        manages = f"{owner.title} manages {some(refs, 2)}"
        afterwards = f"In Git, {change}.\nOnly then resume it: {owner.resume}"
        way = f"Pause it: {owner.pause}\nRun this again"
        if owner.paused or (pausing and owner.ref):
            paused = "" if owner.paused else ". This run pauses it, and leaves it paused"
            cause = f"{manages}, and will revert this run if it syncs before Git is updated{paused}."
            if owner.may_sync and not pausing:
                cause += " Its annotation does not stop a sync that Argo CD has queued already."
                afterwards = f"Disable its auto-sync too: {owner.pause}\n{afterwards}"
            yield warning("gitops-paused", cause, afterwards)
        elif owner.paused is None:
            why = f"You may not {owner.lacked}" if owner.lacked else "It is in another cluster or gone"
            yield error(
                "gitops-unseen",
                f"{manages}. {why}, so it may be active.",
                f"{way} with --skip-check gitops-unseen.\n{afterwards}",
            )
        else:
            or_flag = "" if pausing is None else ", or let `upgrade --pause-owner` do that"
            yield error("gitops-active", f"{manages}, and would revert this run.", f"{way}{or_flag}.\n{afterwards}")


def is_paused(live: Live, ref: Ref) -> bool:
    if not (found := live.get(ref)):
        return False
    return bool(_application(live, found).paused if ref.kind == APPLICATION else dig(found, "spec", "suspend"))


def pause_owner(live: Live, ref: Ref) -> Actions:
    if not (found := live.get(ref)):
        return
    why = "it would revert this run"
    if ref.kind != APPLICATION:
        yield from amend(found, {"spec": {"suspend": True}}, why)
        return
    saved = auto_sync.policy_to_save(live, found)
    if (generator := _generator_of(live, found)) and (patch := _preserving(generator, found, saved)):
        yield from amend(generator, patch, "it would revert the pause of its Application")
    # Argo CD reads the annotation only when it queues a refresh, and one that is queued already still syncs.
    if auto_sync.is_enabled(found):
        yield from amend(found, auto_sync.disabling(saved), why)
    if not auto_sync.skips_reconcile(found):
        yield NotSyncing(ref)
        yield from amend(live.get(ref) or found, {"metadata": {"annotations": {SKIP_RECONCILE: "true"}}}, why)


@dataclass(frozen=True)
class NotSyncing(Gate):
    application: Ref

    @property
    def reason(self) -> str:
        return f"{self.application} is not syncing"

    def check(self, live: Live, waited: float) -> Verdict:
        return waiting("a sync is in progress") if "operation" in (live.get(self.application) or {}) else DONE


def resume_command(ref: Ref, automated: bool = False, saved_policy: str = "", operation: Obj | None = None) -> str:
    if ref.kind != APPLICATION:
        return shlex.join(["flux", "resume", ref.kind.name.lower(), ref.name, "--namespace", ref.namespace])
    annotating = f"{_annotate(ref.name, ref.namespace)} {SKIP_RECONCILE}-"
    # In one patch, so that auto-sync cannot start another operation first.
    patch = (auto_sync.restoring(saved_policy) if automated else {}) | ({"operation": operation} if operation else {})
    return f"{annotating} && {patch_command(ref, patch)}" if patch else annotating


def kustomize_patches(pairs: Iterable[tuple[Obj, Obj]]) -> list[Obj]:
    """Kustomize patches that turn each declared object into the wanted one."""
    patches = []
    for declared, wanted in pairs:
        if patch := _by_keys(declared, patch_between(declared, wanted)):
            ref = Ref.of(declared)
            target = {"kind": ref.kind.name, "name": ref.name}
            patches.append({"target": target, "patch": dump(merged(ref.kind.new(ref.name), patch))})
    return patches


def _by_keys(declared: Any, patch: Obj) -> Obj:
    """The patch, with each list of containers reduced to what changes in each container."""
    result: Obj = {}
    for key, value in patch.items():
        old, new = by_key(key, dig(declared, key)), by_key(key, value)
        if old and new and key in ("containers", "initContainers"):
            changes = ((name, patch_between(old.get(name, {}), each)) for name, each in new.items())
            result[key] = [{"name": name, **change} for name, change in changes if change]
        else:
            result[key] = _by_keys(dig(declared, key), value) if isinstance(value, dict) else value
    return result


def tracked_by(obj: Obj) -> str:
    """The Application in its tracking annotation. Argo CD disregards one that names another object: it was copied."""
    ref = Ref.of(obj)
    tracked, _, identity = annotations_of(obj).get(TRACKING_ID, "").partition(":")
    place = f":{ref.namespace}/{ref.name}" if ref.namespace else f"/{ref.name}"
    return tracked if identity.startswith(f"{ref.kind.group}/{ref.kind.name}:") and identity.endswith(place) else ""


def _argo(live: Live, obj: Obj) -> Iterator[Owner]:
    ref, labels = Ref.of(obj), labels_of(obj)
    lacked = "list applications.argoproj.io"
    if tracked := tracked_by(obj):
        namespace, _, name = tracked.rpartition("_")
        found = _applications(live, tracked)
        unseen = replace(_argo_owner(name, namespace or "argocd", None), lacked=lacked * (found is None))
        yield from [_application(live, app) for app in found or []] or [unseen]
        return
    # Charts set the instance label for their own use, so it counts only if that Application lists the object.
    for instance in {labels[key] for key in INSTANCE_LABELS if key in labels}:
        if (found := _applications(live, instance)) is None:
            yield replace(_argo_owner("NAME", "argocd", None), title="An Argo CD Application perhaps", lacked=lacked)
        yield from (_application(live, app) for app in found or [] if lists_object(app, ref))


def _applications(live: Live, instance: str) -> list[Obj] | None:
    """None if they may not be read. One outside Argo CD's own namespace goes by NAMESPACE_NAME."""
    namespace, _, name = instance.rpartition("_")
    try:
        every = list(find_if_served(live, APPLICATION))
    except Forbidden:
        return None
    return [app for app in every if name_of(app) == name and namespace in ("", Ref.of(app).namespace)]


def lists_object(app: Obj, ref: Ref) -> bool:
    resources = dig(app, "status", "resources", default=[])
    named = (each for each in resources if (each.get("kind"), each.get("name")) == (ref.kind.name, ref.name))
    return any(ref.namespace in ("", each.get("namespace")) for each in named)


def _application(live: Live, app: Obj) -> Owner:
    generator, ref, enabled = _generator_of(live, app), Ref.of(app), auto_sync.is_enabled(app)
    annotated, saved = auto_sync.skips_reconcile(app), auto_sync.policy_to_save(live, app)
    skipped = annotated and (not generator or SKIP_RECONCILE in _preserved(generator))
    automated = enabled or (annotated and auto_sync.policy_of(app) is not None)
    owner = _argo_owner(ref.name, ref.namespace, skipped or not (enabled or "operation" in app), automated, saved)
    owner = replace(owner, ref=ref, may_sync=enabled)
    if not (generator and (patch := _preserving(generator, app, saved))):
        return owner
    return replace(owner, pause=f"{patch_command(Ref.of(generator), patch)} && {owner.pause}")


def patch_command(ref: Ref, patch: Obj) -> str:
    words = ["kubectl", "patch", f"{ref.kind.name.lower()}s.{ref.kind.group}", ref.name, "--namespace", ref.namespace]
    return shlex.join([*words, "--type=merge", "--patch", json.dumps(patch)])


def _generator_of(live: Live, app: Obj) -> Obj | None:
    """The ApplicationSet that owns `app`. If it may not be read, it is assumed to preserve no field."""
    parent = owner_reference_of(app)
    if not parent or parent["kind"] != APPLICATION_SET.name:
        return None
    with suppress(Forbidden):
        return live.get(APPLICATION_SET.ref(parent["name"], Ref.of(app).namespace))
    return APPLICATION_SET.new(parent["name"], Ref.of(app).namespace)


def _preserved(generator: Obj) -> list[str]:
    return list(dig(generator, "spec", "preservedFields", "annotations", default=[]))


def _preserving(generator: Obj, app: Obj, saved_policy: str) -> Obj | None:
    """The patch without which an ApplicationSet reverts the pause."""
    kept, ignored = _preserved(generator), dig(generator, "spec", "ignoreApplicationDifferences", default=[])
    needed = (SKIP_RECONCILE, auto_sync.SAVED) if saved_policy else (SKIP_RECONCILE,)
    spec: Obj = {}
    if missing := [key for key in needed if key not in kept]:
        spec["preservedFields"] = {"annotations": [*kept, *missing]}
    if auto_sync.is_enabled(app) and (entry := auto_sync.ignore_rule(app, saved_policy)) not in ignored:
        spec["ignoreApplicationDifferences"] = [*ignored, entry]
    return {"spec": spec} if spec else None


def _annotate(name: str, namespace: str) -> str:
    return shlex.join(["kubectl", "annotate", "applications.argoproj.io", name, "--namespace", namespace])


def _argo_owner(name: str, namespace: str, paused: bool | None, automated: bool = False, saved: str = "") -> Owner:
    ref, pausing = APPLICATION.ref(name, namespace), f"{_annotate(name, namespace)} --overwrite {SKIP_RECONCILE}=true"
    pausing = f"{patch_command(ref, auto_sync.disabling(saved))} && {pausing}" if automated else pausing
    title = f"The Argo CD Application {name}"
    return Owner(title, paused, pausing, resume_command(ref, automated, saved), automated=automated, saved_policy=saved)


def _flux(live: Live, obj: Obj) -> Iterator[Owner]:
    labels = labels_of(obj)
    for versions in _FLUX:
        group, kind_name = versions[0].group, versions[0].name
        name, namespace = labels.get(f"{group}/name"), labels.get(f"{group}/namespace")
        exempt = kind_name == "Kustomization" and (labels | annotations_of(obj)).get(f"{group}/reconcile") == "disabled"
        if not (name and namespace) or exempt:
            continue
        kind, found, lacked = next(filter(live.serves, versions), None), None, ""
        try:
            found = live.get(kind.ref(name, namespace)) if kind else None
        except Forbidden:
            lacked = f"get {kind_name.lower()}s.{group} in {namespace}"
        resume = resume_command(versions[0].ref(name, namespace))
        paused, ref = (bool(dig(found, "spec", "suspend")), Ref.of(found)) if found else (None, None)
        title = f"The Flux {kind_name} {namespace}/{name}"
        yield Owner(title, paused, resume.replace("resume", "suspend", 1), resume, ref, lacked)
