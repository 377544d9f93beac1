"""The hooks that Argo CD runs in a sync, and the operation that starts one."""

from collections.abc import Iterable

from llmaz_migrate.helm.hooks import Hook
from llmaz_migrate.model.objects import Obj, annotations_of, dig

_PHASES = {"PreSync", "Sync", "PostSync"}


def in_sync(hooks: Iterable[Hook]) -> list[Hook]:
    """The hooks that a successful sync runs."""
    return [hook for hook in hooks if _runs_in_sync(hook)]


def operation(app: Obj) -> Obj:
    """A full sync. Auto-sync starts none while the Application is Synced, and hooks do not count for that status."""
    # An operation has its own options: Argo CD does not take them from the syncPolicy.
    options = dig(app, "spec", "syncPolicy", "syncOptions", default=[])
    return {"sync": {"syncStrategy": {"hook": {}}, "syncOptions": options}}


def _runs_in_sync(hook: Hook) -> bool:
    """Argo CD's annotation takes precedence over Helm's."""
    if phases := annotations_of(hook.obj).get("argocd.argoproj.io/hook"):
        return any(each.strip() in _PHASES for each in phases.split(","))
    return hook.on_install or hook.on_upgrade
