"""Whether Argo CD or a Flux Kustomization would prune an object that its source no longer has."""

from llmaz_migrate.gitops import auto_sync
from llmaz_migrate.gitops.applier import recorded_in
from llmaz_migrate.gitops.owners import INSTANCE_LABELS, TRACKING_ID, tracked_by
from llmaz_migrate.model import marks
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of, owner_reference_of

_FLUX = "kustomize.toolkit.fluxcd.io"
_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
_NO_PRUNE = ("Prune=false", "Prune=confirm")
_EXEMPTIONS = {
    _SYNC_OPTIONS: _NO_PRUNE,
    # Argo CD would prune it only along with another change, and it is usual on objects that a controller creates.
    "argocd.argoproj.io/compare-options": ("IgnoreExtraneous",),
    f"{_FLUX}/prune": ("disabled",),
    f"{_FLUX}/reconcile": ("disabled",),
    f"{_FLUX}/ssa": ("Ignore",),
    **{key: (value,) for key, value in marks.KEEP.items()},
}


def obstacle(owner: Obj | None, obj: Obj, manager: str) -> str:
    """Why the object is not pruned, or empty. `manager` is the owner's field manager."""
    if exempted := exemption(obj):
        return f"it has {exempted}"
    if not owner:
        return ""
    ref = Ref.of(owner)
    if ref.kind != APPLICATION:
        if dig(owner, "spec", "prune") is False:
            return f"{ref} does not prune"
        origin = {f"{ref.kind.group}/name": ref.name, f"{ref.kind.group}/namespace": ref.namespace}
        return "" if origin.items() <= labels_of(obj).items() else f"it lacks the labels of {ref}"
    policy = dig(owner, "spec", "syncPolicy", default={})
    if not dig(auto_sync.policy_of(owner), "prune"):
        return f"{ref} does not prune by itself"
    by_default = next((each for each in policy.get("syncOptions") or [] if each in _NO_PRUNE), None)
    if by_default and "prune=true" not in _options(obj, _SYNC_OPTIONS):
        return f"{ref} has {by_default}"
    return "" if _is_applied_by(ref, obj, manager) else f"{ref} did not apply it"


def exemption(obj: Obj) -> str:
    """The object's own label or annotation against pruning, or empty."""
    pairs = ((key, each) for key, values in _EXEMPTIONS.items() for each in values)
    return next((f"{key}: {each}" for key, each in pairs if each.lower() in _options(obj, key)), "")


def _options(obj: Obj, key: str) -> set[str]:
    texts = (labels_of(obj).get(key, ""), annotations_of(obj).get(key, ""))
    return {option.strip().lower() for text in texts for option in text.split(",")}


def _is_applied_by(app: Ref, obj: Obj, manager: str) -> bool:
    """A controller may copy the labels and annotations of what was applied to an object of its own."""
    ref, applied = Ref.of(obj), recorded_in(obj, manager)
    if applied is None or owner_reference_of(obj):
        return False
    kind, name = applied.get("kind", ref.kind.name), dig(applied, "metadata", "name", default=ref.name)
    if (kind, name) != (ref.kind.name, ref.name):
        return False
    names = app.name, f"{app.namespace}_{app.name}"
    if TRACKING_ID in annotations_of(obj):
        return tracked_by(obj) in names
    return any(labels_of(obj).get(key) in names for key in INSTANCE_LABELS)
