"""A Sweep, sent to the API server: a page at a time, and several writes at once."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice

from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.writes import send
from llmaz_migrate.kube.errors import ApiError, Conflict, NotFound
from llmaz_migrate.model.actions import Change, Sweep
from llmaz_migrate.model.objects import Kind, Obj

_AT_ONCE = 8
_PAGE = 1000
_TRIES = 12


def sweep(action: Sweep, live: ClusterLive) -> Iterator[str]:
    """Sends the patches, and yields the progress after each page."""
    total, done, objects = live.count(action.kind), 0, iter(live.scan(action.kind, metadata_only=True))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        while page := list(islice(objects, _PAGE)):
            left = [obj for obj in page if action.position(obj) > action.done_up_to]
            list(pool.map(partial(_patch, action, live), left))
            if left and len(page) == _PAGE and action.note_position:
                send(live.clusters, action.note_position(action.position(page[-1])))
            done += len(page)
            yield f"{done:,} of {max(done, total):,}"


def _patch(action: Sweep, live: ClusterLive, obj: Obj | None) -> None:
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
