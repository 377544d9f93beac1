"""Disabling an Argo CD Application's auto-sync, and restoring it.

Argo CD 3.1 added `automated.enabled`. Previous CRDs prune that field, so `automated` is moved to an annotation.
"""

import json
from contextlib import suppress

from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of, dig, name_of

SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
SAVED = f"{marks.PREFIX}/automated"
_AUTOMATED = ("spec", "syncPolicy", "automated")
_CRD = kinds.CRD.ref("applications.argoproj.io")


def is_enabled(app: Obj) -> bool:
    automated = dig(app, *_AUTOMATED)
    return automated is not None and automated.get("enabled") is not False


def skips_reconcile(app: Obj) -> bool:
    return annotations_of(app).get(SKIP_RECONCILE) == "true"


def policy_of(app: Obj) -> Obj | None:
    """Its `syncPolicy.automated`, or the one that a pause has saved."""
    automated = dig(app, *_AUTOMATED)
    if automated is None and skips_reconcile(app):
        with suppress(KeyError, ValueError):
            automated = json.loads(annotations_of(app)[SAVED])
    return automated if isinstance(automated, dict) else None


def policy_to_save(live: Live, app: Obj) -> str:
    """The policy as JSON, if a pause removes it or has done so. Empty if a pause sets `enabled`."""
    policy = policy_of(app)
    if policy is None or "enabled" in policy:
        return ""
    return json.dumps(policy) if SAVED in annotations_of(app) or not _stores_enabled(live) else ""


def disabling(saved: str) -> Obj:
    """The merge patch that disables auto-sync. `saved` is from `policy_to_save`."""
    if saved:
        return {"metadata": {"annotations": {SAVED: saved}}, **_with_policy(None)}
    # Git does not have this field, so neither an apply nor a parent Application reverts it.
    return _with_policy({"enabled": False})


def restoring(saved: str) -> Obj:
    if saved:
        return {"metadata": {"annotations": {SAVED: None}}, **_with_policy(json.loads(saved))}
    return _with_policy({"enabled": None})


def ignore_rule(app: Obj, saved: str) -> Obj:
    """The entry of an ApplicationSet's ignoreApplicationDifferences that keeps auto-sync disabled."""
    if not saved:
        return {"name": name_of(app), "jsonPointers": ["/spec/syncPolicy/automated/enabled"]}
    # The entry outlasts the pause, after which the template must decide the policy again.
    while_paused = f'select(.metadata.annotations["{SAVED}"]) | .spec.syncPolicy.automated'
    return {"name": name_of(app), "jqPathExpressions": [while_paused]}


def _with_policy(automated: Obj | None) -> Obj:
    return {"spec": {"syncPolicy": {"automated": automated}}}


def _stores_enabled(live: Live) -> bool:
    """False if the CRD may not be read, since removing `automated` works in every version."""
    try:
        crd = live.get(_CRD)
    except Forbidden:
        return False
    stored = next((each for each in dig(crd, "spec", "versions", default=[]) if each["storage"]), None)
    schema = dig(stored, "schema", "openAPIV3Schema")
    for field in _AUTOMATED:
        schema = dig(schema, "properties", field)
    fields = dig(schema, "properties")
    return not fields or "enabled" in fields
