"""Sending a Change or a Sweep to the API server."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.kube.errors import ApiError, Conflict, NotFound
from llmaz_migrate.model.actions import Change, Deferred, Sweep
from llmaz_migrate.model.objects import Kind, Obj
from llmaz_migrate.model.patches import touched

_AT_ONCE = 8
_PAGE = 1000
_TRIES = 12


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


def sweep(action: Sweep, live: ClusterLive) -> Iterator[str]:
    """Sends the patches, and yields the progress after each page."""
    total, done, objects = live.count(action.kind), 0, iter(live.scan(action.kind, metadata_only=True))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        while page := list(islice(objects, _PAGE)):
            left = [obj for obj in page if action.position(obj) > action.done_up_to]
            list(pool.map(partial(_patch_one, action, live), left))
            if left and len(page) == _PAGE and action.note_position:
                send(live.clusters, action.note_position(action.position(page[-1])))
            done += len(page)
            yield f"{done:,} of {max(done, total):,}"


def _patch_one(action: Sweep, live: ClusterLive, obj: Obj | None) -> None:
    for tries_left in reversed(range(_TRIES)):
        if not (obj and (change := action.patch_for(obj))):
            return
        try:
            _send_through(live, change, action.other_versions)
            return
        except (Conflict, NotFound) as refusal:
            # An error that does not name the object means that this API server does not serve the version yet.
            if not tries_left or f'"{change.target.name}"' not in refusal.message:
                raise
            obj = live.get(change.target)


def _send_through(live: ClusterLive, change: Change, others: Sequence[Kind]) -> None:
    """Tries other versions: a converted object may be invalid in one, as in Kueue's v1beta1. Any stores it alike."""
    try:
        send(live.clusters, change)
    except ApiError as refusal:
        if refusal.status != 422 or not others:
            raise
        _send_through(live, replace(change, target=replace(change.target, kind=others[0])), others[1:])
