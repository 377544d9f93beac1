"""Making API servers reconnect to a webhook's pods.

Changing a Service's selector does not move an open connection, and a request in flight on one fails when its pod
terminates. An API server has one client for each Service, port, path and CA, whatever the webhook's name. It drops
a path's trailing slash when it calls, so toggling that slash creates a second client for the same handler.
"""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime

from llmaz_migrate.handover.selectors import selector_of, services
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Elapsed, amend, update
from llmaz_migrate.model.leases import timestamp
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, has_ended, selects
from llmaz_migrate.operators.references import (
    WEBHOOK_CONFIG_KINDS,
    client_configs,
    client_configs_for,
    webhook_configs,
    webhooks_of,
)

# "PODS,respelled" or "PODS,as-declared": the pods for which the slashes were last toggled, and their present state.
# After "respelled" comes a checksum of the declared paths, which shows whether somebody has restored them.
_STATE = f"{marks.PREFIX}/redialled"
_TOGGLED, _AS_DECLARED = "respelled", "as-declared"
_UNKNOWN_PODS = "unknown pods"
STAND_IN_PODS = "stand-in"
# On a pod: when the second client, which is still connected to it, was last used.
LAST_RECONNECT = f"{marks.PREFIX}/last-redialled"
_IDLE_SECONDS = 100  # an API server closes an idle connection after 90 s, and sees our write a little late


@dataclass(frozen=True, slots=True)
class WebhookConfigs:
    """The webhook configurations and CRDs that call some Services."""

    namespace: str
    services: tuple[str, ...]
    suffix: str = ""  # of the annotation: one webhook configuration may call several controllers

    def reconnect(self, live: Live, pods: str) -> Actions:
        """Call once the Services route only to the pods that stay. A second call with the same `pods` does nothing."""
        if any(self._state(config)[0] != pods for config in self.find(live)):
            leaving = self._pods(live, selected=False)
            if seconds := max((_still_connected(live, pod) for pod in leaving), default=0):
                yield Elapsed(seconds, "the connections that the last run left idle have closed")
        for config in self.find(live):
            why = "toggle the trailing slash, so that API servers reconnect"
            yield from update(config, self.reconnected(config, pods), why)

    def restore(self, live: Live) -> Actions:
        """Restores the declared paths. Call once the other pods have terminated, which closes their connections."""
        if any(self._state(config)[1] == _TOGGLED for config in self.find(live)):
            for pod in self._pods(live, selected=True):
                noted = {"metadata": {"annotations": {LAST_RECONNECT: timestamp(live)}}}
                yield from amend(pod, noted, "a run that deletes this pod soon must wait for idle connections to close")
        for config in self.find(live):
            yield from update(config, self.as_declared(config), "restore the declared paths")
        for former in self._former_configs(live):
            # The chart may have given it other paths since they were toggled.
            toggled = self._toggled(former)
            untouched = annotations_of(former)[_STATE + self.suffix].endswith(self._checksum(toggled))
            wanted = self._annotated(toggled if untouched else former, None)
            yield from update(former, wanted, "it no longer calls this controller")

    def are_reconnected(self, live: Live) -> bool:
        return any(self._state(config)[0] for config in self.find(live))

    def find(self, live: Live) -> Iterator[Obj]:
        return filter(self._keeps_connections, webhook_configs(live, self.namespace, self.services))

    # These take any object, live or from a manifest, and return it unchanged unless it calls the Services.

    def reconnected(self, obj: Obj, pods: str) -> Obj:
        done_for, slashes = self._state(obj)
        if done_for == pods or not self._keeps_connections(obj):
            return obj
        now = _AS_DECLARED if slashes == _TOGGLED else f"{_TOGGLED},{self._checksum(obj)}"
        return self._annotated(self._toggled(obj), f"{pods},{now}")

    def as_declared(self, obj: Obj) -> Obj:
        done_for, slashes = self._state(obj)
        return self._annotated(self._toggled(obj) if slashes == _TOGGLED else obj, None) if done_for else obj

    def with_inferred_state(self, obj: Obj, pods: str, otherwise: str = "") -> Obj:
        """For a run that left no annotation: records its paths as toggled for `pods`, or untoggled for `otherwise`."""
        paths = [service.get("path", "") for service in self._called(obj)] if self._keeps_connections(obj) else []
        if not paths or self._state(obj)[0]:
            return obj
        if all(path.endswith("/") for path in paths):
            return self._annotated(obj, f"{pods},{_TOGGLED}")
        return self._annotated(obj, f"{otherwise},{_AS_DECLARED}") if otherwise else obj

    def _keeps_connections(self, obj: Obj) -> bool:
        """An APIService has no path, and is called over HTTP/2, which closes a connection without losing a request."""
        is_webhook_config = any(obj.get("kind") == kind.name for kind in WEBHOOK_CONFIG_KINDS)
        hooks = webhooks_of(obj, self.namespace, self.services) if is_webhook_config else ()
        return any(webhook.protocol != "api" and not webhook.domain for webhook in hooks)

    def _former_configs(self, live: Live) -> Iterator[Obj]:
        """Annotated objects that have since lost their webhook. Another release's run uses the same annotation."""
        releases = set(map(owner_of, services(live, self.namespace, self.services))) - {None}
        for obj in (obj for kind in WEBHOOK_CONFIG_KINDS for obj in live.find(kind)):
            calls_ours = client_configs_for(obj, self.namespace, self.services)
            is_ours = calls_ours or not client_configs(obj) or owner_of(obj) in releases
            if is_ours and self._state(obj)[0] and not self._keeps_connections(obj):
                yield obj

    def _pods(self, live: Live, *, selected: bool) -> Iterator[Obj]:
        chosen = [selector_of(service) for service in services(live, self.namespace, self.services)]
        for pod in live.find(kinds.POD, self.namespace, labels=TEMPLATE_HASH):
            if not has_ended(pod) and any(selects(selector, labels_of(pod)) for selector in chosen) == selected:
                yield pod

    def _called(self, config: Obj) -> Iterator[Obj]:
        return filter(None, (each.get("service") for each in client_configs_for(config, self.namespace, self.services)))

    def _toggled(self, config: Obj) -> Obj:
        """With the trailing slash of each path toggled."""
        config = deepcopy(config)
        for service in self._called(config):
            path = service.pop("path", None) or ""
            if other := path.removesuffix("/") if path.endswith("/") else f"{path}/":
                service["path"] = other
        return config

    def _state(self, obj: Obj) -> tuple[str, str]:
        pods, slashes, declared, *_ = f"{annotations_of(obj).get(_STATE + self.suffix, '')},,".split(",")
        return (_UNKNOWN_PODS, _AS_DECLARED) if declared and declared == self._checksum(obj) else (pods, slashes)

    def _checksum(self, config: Obj) -> str:
        paths = [service.get("path") or "" for service in self._called(config)]
        return f"{zlib.crc32(repr(paths).encode()):08x}"

    def _annotated(self, config: Obj, value: str | None) -> Obj:
        return merged(config, {"metadata": {"annotations": {_STATE + self.suffix: value}}})


def _still_connected(live: Live, pod: Obj) -> int:
    """The seconds until the idle connection to the pod closes."""
    with suppress(KeyError, TypeError, ValueError):
        idle = live.now() - datetime.fromisoformat(annotations_of(pod)[LAST_RECONNECT])
        return max(0, math.ceil(_IDLE_SECONDS - max(0, idle.total_seconds())))
    return 0
