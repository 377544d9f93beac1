"""A Sweep, sent to the API server: a page at a time, and several writes at once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.writes import send
from llmaz_migrate.kube.errors import Conflict, NotFound
from llmaz_migrate.model.actions import Sweep
from llmaz_migrate.model.objects import Obj

_AT_ONCE = 8
_PAGE = 1000
_TRIES = 12


def sweep(action: Sweep, live: ClusterLive) -> Iterator[str]:
    """Yields how far it is."""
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
            send(live.clusters, change)
            return
        except (Conflict, NotFound) as refusal:
            # Without the object's name, it is the version that this API server does not serve yet.
            if not tries_left or f'"{change.target.name}"' not in refusal.message:
                raise
            obj = live.get(change.target)
