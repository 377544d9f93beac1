"""The same objects as a PreSync hook of Argo CD."""

from collections.abc import Collection

from llmaz_migrate.errors import Refused
from llmaz_migrate.gitops.owners import lists_object, patch_command
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged

# A hook runs inside a sync, so to these checks its own Application always looks active.
SKIPPED_CHECKS = ("gitops-active", "gitops-unseen")


def as_hook(obj: Obj) -> Obj:
    """A Namespace is never a hook, since each sync deletes the previous hooks. Argo CD creates it before its hooks."""
    kind = Ref.of(obj).kind
    annotations = {
        "argocd.argoproj.io/hook": "PreSync",
        "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation",
        "argocd.argoproj.io/sync-wave": "0" if kind == kinds.JOB else "-1",
    }
    hook: Obj = obj if kind == kinds.NAMESPACE else merged(obj, {"metadata": {"annotations": annotations}})
    return hook


def require_no_self_heal(live: Live, changed: Collection[Ref]) -> None:
    for application in find_if_served(live, APPLICATION):
        automated = dig(application, "spec", "syncPolicy", "automated", default={})
        heals = automated.get("selfHeal") and automated.get("enabled") is not False
        if heals and any(lists_object(application, ref) for ref in changed):
            ref, off = Ref.of(application), {"spec": {"syncPolicy": {"automated": {"selfHeal": False}}}}
            raise Refused(
                f"The Argo CD Application {ref.name} has self-heal on, and would revert a run that stops midway.",
                f"Disable it, in Git too if it is kept there: {patch_command(ref, off)}",
            )
