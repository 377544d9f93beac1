"""Making API servers leave the connections that they keep to a webhook's pods.

A changed selector does not move a kept connection, and a request that is on one when its pod ends is
refused. An API server has one client for each Service, port, path and CA, whatever the webhook's name.
It drops a slash at the end of the path when it calls, so that slash makes a second client for the same handler.
"""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime

from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.handover.selectors import selector_of, services
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, amend, update
from llmaz_migrate.model.leases import timestamp
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, has_ended, selects
from llmaz_migrate.operators.references import CALLER_KINDS, callers, calls, client_configs, hooks_of

# On a caller, "PODS,respelled" or "PODS,as-declared": for which pods its paths were last changed, and how they stand.
# After "respelled" comes a checksum of the declared paths, by which we see that somebody has put them back.
_REDIALLED = f"{marks.PREFIX}/redialled"
_RESPELLED, _AS_DECLARED = "respelled", "as-declared"
_PUT_BACK = "unknown pods"
# On a pod: when the second client, which is still connected to it, was last used.
LAST_REDIALLED = f"{marks.PREFIX}/last-redialled"
_IDLE_SECONDS = 100  # an API server closes an idle connection after 90 s, and sees our write a little late


@dataclass(frozen=True, slots=True)
class Callers:
    """The webhook configurations and CRDs that call some Services."""

    namespace: str
    services: tuple[str, ...]
    suffix: str = ""  # of the annotation: one caller may call several controllers

    def redial(self, live: Live, pods: str) -> Actions:
        """Call once the Services lead only to the pods that stay. `pods` names those, so that a second call is idle."""
        if any(self._state(caller)[0] != pods for caller in self.find(live)):
            leaving = self._pods(live, selected=False)
            if seconds := max((_still_connected(live, pod) for pod in leaving), default=0):
                yield Elapsed(seconds, "the connections that the last run left idle have closed")
        for caller in self.find(live):
            why = "the same paths spelled otherwise, so that API servers dial anew"
            yield from update(caller, self.redialled(caller, pods), why)

    def restore(self, live: Live) -> Actions:
        """Call once the other pods have ended, and their connections with them."""
        if any(self._state(caller)[1] == _RESPELLED for caller in self.find(live)):
            for pod in self._pods(live, selected=True):
                noted = {"metadata": {"annotations": {LAST_REDIALLED: timestamp(live)}}}
                yield from amend(pod, noted, "a run that ends this pod soon must wait for idle connections to close")
        for caller in self.find(live):
            yield from update(caller, self.as_declared(caller), "its paths as they were declared")
        for former in self._former_callers(live):
            # The chart may have given it other paths since they were respelled.
            toggled = self._respelled(former)
            untouched = annotations_of(former)[_REDIALLED + self.suffix].endswith(self._checksum(toggled))
            wanted = self._marked(toggled if untouched else former, None)
            yield from update(former, wanted, "the API server no longer calls this controller for it")

    def are_redialled(self, live: Live) -> bool:
        return any(self._state(caller)[0] for caller in self.find(live))

    def find(self, live: Live) -> Iterator[Obj]:
        return filter(self._keeps_connections, callers(live, self.namespace, self.services))

    # These take any object, live or from a manifest, and return others than callers as they are.

    def redialled(self, obj: Obj, pods: str) -> Obj:
        done_for, spelling = self._state(obj)
        if done_for == pods or not self._keeps_connections(obj):
            return obj
        now = _AS_DECLARED if spelling == _RESPELLED else f"{_RESPELLED},{self._checksum(obj)}"
        return self._marked(self._respelled(obj), f"{pods},{now}")

    def as_declared(self, obj: Obj) -> Obj:
        done_for, spelling = self._state(obj)
        return self._marked(self._respelled(obj) if spelling == _RESPELLED else obj, None) if done_for else obj

    def adopted(self, obj: Obj, pods: str, otherwise: str = "") -> Obj:
        """For a run that left no annotation: its paths were respelled for `pods`, or are right for `otherwise`."""
        paths = [service.get("path", "") for service in self._called(obj)] if self._keeps_connections(obj) else []
        if not paths or self._state(obj)[0]:
            return obj
        if all(path.endswith("/") for path in paths):
            return self._marked(obj, f"{pods},{_RESPELLED}")
        return self._marked(obj, f"{otherwise},{_AS_DECLARED}") if otherwise else obj

    def _keeps_connections(self, obj: Obj) -> bool:
        """An APIService has no path, and is called over HTTP/2, which ends a connection without losing a request."""
        is_caller = any(obj.get("kind") == kind.name for kind in CALLER_KINDS)
        hooks = hooks_of(obj, self.namespace, self.services) if is_caller else ()
        return any(hook.protocol != "api" and not hook.domain for hook in hooks)

    def _former_callers(self, live: Live) -> Iterator[Obj]:
        """Marked, and then left with one version or no webhook of ours. Another release's run uses the same mark."""
        releases = set(map(owner_of, services(live, self.namespace, self.services))) - {None}
        for obj in (obj for kind in CALLER_KINDS for obj in live.find(kind)):
            is_ours = calls(obj, self.namespace, self.services) or not client_configs(obj) or owner_of(obj) in releases
            if is_ours and self._state(obj)[0] and not self._keeps_connections(obj):
                yield obj

    def _pods(self, live: Live, *, selected: bool) -> Iterator[Obj]:
        chosen = [selector_of(service) for service in services(live, self.namespace, self.services)]
        for pod in live.find(kinds.POD, self.namespace, labels=TEMPLATE_HASH):
            if not has_ended(pod) and any(selects(selector, labels_of(pod)) for selector in chosen) == selected:
                yield pod

    def _called(self, caller: Obj) -> Iterator[Obj]:
        return filter(None, (config.get("service") for config in calls(caller, self.namespace, self.services)))

    def _respelled(self, caller: Obj) -> Obj:
        """Its own inverse."""
        caller = deepcopy(caller)
        for service in self._called(caller):
            path = service.pop("path", None) or ""
            if other := path.removesuffix("/") if path.endswith("/") else f"{path}/":
                service["path"] = other
        return caller

    def _state(self, obj: Obj) -> tuple[str, str]:
        pods, spelling, declared, *_ = f"{annotations_of(obj).get(_REDIALLED + self.suffix, '')},,".split(",")
        return (_PUT_BACK, _AS_DECLARED) if declared and declared == self._checksum(obj) else (pods, spelling)

    def _checksum(self, caller: Obj) -> str:
        paths = [service.get("path") or "" for service in self._called(caller)]
        return f"{zlib.crc32(repr(paths).encode()):08x}"

    def _marked(self, caller: Obj, mark: str | None) -> Obj:
        result: Obj = merged(caller, {"metadata": {"annotations": {_REDIALLED + self.suffix: mark}}})
        return result


def _still_connected(live: Live, pod: Obj) -> int:
    """For how many more seconds."""
    with suppress(KeyError, TypeError, ValueError):
        idle = live.now() - datetime.fromisoformat(annotations_of(pod)[LAST_REDIALLED])
        return max(0, math.ceil(_IDLE_SECONDS - max(0, idle.total_seconds())))
    return 0
