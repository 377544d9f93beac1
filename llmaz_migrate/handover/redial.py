"""Making API servers leave the connections that they keep to a webhook's pods.

A changed selector does not move a kept connection, and a request that is on one when its pod ends is
refused. An API server has one client for each Service, port, path and CA, whatever the webhook's name.
It drops a slash at the end of the path when it calls, so that slash makes a second client for the same handler.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from typing import Protocol

from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, amend, update
from llmaz_migrate.model.leases import timestamp
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, has_ended, selects
from llmaz_migrate.operators.references import callers, calls, hooks_of

# On a caller, "PODS,respelled" or "PODS,as-declared": for which pods its paths were last changed, and how they stand.
_REDIALLED = f"{marks.PREFIX}/redialled"
_RESPELLED, _AS_DECLARED = "respelled", "as-declared"
# On a pod: when the second client, which is still connected to it, was last used.
LAST_REDIALLED = f"{marks.PREFIX}/last-redialled"
_IDLE_SECONDS = 100  # an API server closes an idle connection after 90 s, and sees our write a little late


class Called(Protocol):
    @property
    def namespace(self) -> str: ...

    @property
    def services(self) -> tuple[str, ...]: ...


def redial(live: Live, side: Called, pods: str) -> Actions:
    """Call once the Services lead only to the pods that stay. `pods` names those, so that a second call is idle."""
    if any(_state(caller)[0] != pods for caller in _callers(live, side)):
        leaving = _pods(live, side, selected=False)
        if seconds := max((_still_connected(live, pod) for pod in leaving), default=0):
            yield Elapsed(seconds, "the connections that the last run left idle have closed")
    for caller in _callers(live, side):
        done_for, spelling = _state(caller)
        if done_for != pods:
            mark = f"{pods},{_AS_DECLARED if spelling == _RESPELLED else _RESPELLED}"
            wanted = _marked(_respelled(caller, side), mark)
            yield from update(caller, wanted, "the same paths spelled otherwise, so that API servers dial anew")


def is_redialled(live: Live, side: Called) -> bool:
    return any(_REDIALLED in annotations_of(caller) for caller in _callers(live, side))


def restore_paths(live: Live, side: Called) -> Actions:
    """Call once the other pods have ended, and their connections with them."""
    if any(_state(caller)[1] == _RESPELLED for caller in _callers(live, side)):
        for pod in _pods(live, side, selected=True):
            noted = {"metadata": {"annotations": {LAST_REDIALLED: timestamp(live)}}}
            yield from amend(pod, noted, "a run that ends this pod soon must wait for idle connections to close")
    for caller in _callers(live, side):
        done_for, spelling = _state(caller)
        if done_for:
            declared = _respelled(caller, side) if spelling == _RESPELLED else caller
            yield from update(caller, _marked(declared, None), "its paths as they were declared")


def _callers(live: Live, side: Called) -> Iterator[Obj]:
    """An APIService has no path, and is called over HTTP/2, which ends a connection without losing a request."""
    for caller in callers(live, side.namespace, side.services):
        if any(hook.protocol != "api" and not hook.domain for hook in hooks_of(caller, side.namespace, side.services)):
            yield caller


def _pods(live: Live, side: Called, *, selected: bool) -> Iterator[Obj]:
    services = (live.get(kinds.SERVICE.ref(name, side.namespace)) for name in side.services)
    selectors = [dig(service, "spec", "selector", default={}) for service in services]
    for pod in live.find(kinds.POD, side.namespace, labels=TEMPLATE_HASH):
        if not has_ended(pod) and any(selects(selector, labels_of(pod)) for selector in selectors) == selected:
            yield pod


def _still_connected(live: Live, pod: Obj) -> int:
    """For how many more seconds."""
    with suppress(KeyError, TypeError, ValueError):
        idle = live.now() - datetime.fromisoformat(annotations_of(pod)[LAST_REDIALLED])
        return max(0, math.ceil(_IDLE_SECONDS - max(0, idle.total_seconds())))
    return 0


def _state(caller: Obj) -> tuple[str, str]:
    pods, _, spelling = annotations_of(caller).get(_REDIALLED, "").partition(",")
    return pods, spelling


def _respelled(caller: Obj, side: Called) -> Obj:
    """Its own inverse."""
    caller = deepcopy(caller)
    for service in filter(None, (config.get("service") for config in calls(caller, side.namespace, side.services))):
        path = service.pop("path", "")
        if other := path.removesuffix("/") if path.endswith("/") else f"{path}/":
            service["path"] = other
    return caller


def _marked(caller: Obj, mark: str | None) -> Obj:
    result: Obj = merged(caller, {"metadata": {"annotations": {_REDIALLED: mark}}})
    return result
