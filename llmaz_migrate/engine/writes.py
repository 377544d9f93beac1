"""One Change, sent to the API server."""

from dataclasses import replace
from typing import Any

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.kube.errors import Conflict, NotFound
from llmaz_migrate.model.actions import Change, Deferred
from llmaz_migrate.model.objects import Kind, Obj
from llmaz_migrate.model.patches import touched


def send(clusters: Clusters, change: Change, *, dry_run: bool = False) -> None:
    client = clusters[change.target.cluster]
    if change.after is None:
        client.delete(change.target, uid=change.uid, dry_run=dry_run, orphan=change.orphans)
    elif change.applies:
        client.apply(change.applies, change.manager, force=True, dry_run=dry_run)
    elif change.before is None:
        client.create(_resolved(change.after, change.target.kind), dry_run=dry_run, manager=change.manager)
    else:
        precondition = {"resourceVersion": change.resource_version} if change.resource_version else {}
        patch = _resolved(change.after, change.target.kind)
        patch["metadata"] = patch.get("metadata", {}) | precondition
        client.patch(
            change.target,
            patch,
            dry_run=dry_run,
            subresource=change.subresource,
            metadata_only=True,
            manager=change.manager,
        )


def write(clusters: Clusters, change: Change) -> None:
    """Sends a Change. After a conflict a patch is sent again, if the other writer left its fields alone."""
    try:
        send(clusters, change)
    except NotFound:
        if change.verb != "delete":  # a delete has succeeded, perhaps in an attempt whose response was lost
            raise
    except Conflict:
        found = clusters[change.target.cluster].get(change.target) if change.verb == "patch" else None
        if not (found and _still_holds(change, found)):
            raise
        send(clusters, replace(change, resource_version=found["metadata"]["resourceVersion"]))


def _still_holds(change: Change, found: Obj) -> bool:
    return bool(found["metadata"]["uid"] == change.uid and touched(found, change.after or {}) == change.before)


def _resolved(value: Any, kind: Kind) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(inner, kind) for key, inner in value.items()}
    return value.text(kind) if isinstance(value, Deferred) else value
