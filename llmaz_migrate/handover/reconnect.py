"""Making API servers reconnect to a webhook's pods.

Changing a Service's selector does not move an open connection, and a request in flight on one fails when its pod
terminates. An API server has one client for each Service, port, path and `caBundle`, whatever the webhook's name. It
drops a path's trailing slash when it calls, so toggling that slash gives a second client for the same handler. While
that one may still be connected to the old pods, a comment in the `caBundle` gives a third, unless a CA injector
removes it.
"""

import base64
import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from llmaz_migrate.handover.selectors import selector_of, services
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Elapsed, amend, update
from llmaz_migrate.model.bodies import without_annotation
from llmaz_migrate.model.leases import timestamp
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, has_ended, selects
from llmaz_migrate.operators.references import (
    INJECTIONS,
    WEBHOOK_CONFIG_KINDS,
    client_configs,
    client_configs_for,
    webhook_configs,
    webhooks_of,
)

STATE = f"{marks.PREFIX}/redialled"  # a _State, joined by commas
TOGGLED, AS_DECLARED = "respelled", "as-declared"
_UNKNOWN_PODS = "unknown pods"
# On a pod: when the second client, which is still connected to it, was last used.
LAST_RECONNECT = f"{marks.PREFIX}/last-redialled"
_IDLE_SECONDS = 100  # an API server closes an idle connection after 90 s, and sees our write a little late
_COMMENT = re.compile(rb"\n# llmaz-migrate: (.*)\n\Z")

Edit = Callable[[Obj], Obj]


class _State(NamedTuple):
    pods: str = ""  # for which the slashes were last toggled
    slashes: str = ""
    checksum: str = ""  # of the declared paths, which shows whether somebody has restored them
    since: str = ""


@dataclass(frozen=True, slots=True)
class WebhookConfigs:
    """The webhook configurations and CRDs that call some Services."""

    namespace: str
    services: tuple[str, ...]
    suffix: str = ""  # of the annotation: one webhook configuration may call several controllers

    def reconnect(self, live: Live, pods: str, leaving: Sequence[Obj], wait: float, edit: Edit = dict) -> Actions:
        """Call once the Services route only to the pods that stay. A second call with the same `pods` does nothing.

        `edit` changes an object in the same write, so that what it adds is never called on an old connection.
        """
        is_idle = not self._seconds_connected(live, pods, leaving)
        commented = False
        for config in self._due(live, pods):
            by_url = not all(each.get("service") for each in self._own(config))  # its clients share connections
            if (by_url or not is_idle) and self._may_comment(config):
                why, commented = "a comment in the caBundle, so that API servers reconnect", True
                yield from update(config, self._commented(self.edited(config, edit), pods), why)
        if commented and not is_idle:
            yield Elapsed(wait, "a CA injector has had time to remove the comment")
        if seconds := self._seconds_connected(live, pods, leaving):
            yield Elapsed(seconds, "the connections that the last hand-over left idle have closed")
        for config in self._due(live, pods):
            toggled = self._spelled(config, edit, pods, self._state(config).slashes != TOGGLED, timestamp(live))
            yield from update(config, toggled, "toggle the trailing slash, so that API servers reconnect")

    def restore(self, live: Live) -> Actions:
        """Restores the declared paths. Call once the other pods have terminated, which closes their connections."""
        if any(self._state(config).slashes for config in self.find(live)):
            for pod in self._selected_pods(live):
                noted = {"metadata": {"annotations": {LAST_RECONNECT: timestamp(live)}}}
                yield from amend(pod, noted, "a run that deletes this pod soon must not reuse its idle connections")
        for config in self.find(live):
            yield from update(config, self._commented(self.as_declared(config), ""), "restore the declared paths")
        for former in self._former_configs(live):
            # The chart may have given it other paths since they were toggled.
            toggled = self._toggled(former)
            untouched = self._checksum(toggled) in annotations_of(former)[STATE + self.suffix]
            wanted = without_annotation(toggled if untouched else former, STATE + self.suffix)
            yield from update(former, wanted, "it no longer calls this controller")

    def rewritten(self, live: Live) -> list[Ref]:
        """After `reconnect`: the objects that have their declared paths again, and so their old connections."""
        states = ((each, self._state(each).pods) for each in self.find(live) if not any(self._comments(each)))
        return [Ref.of(each) for each, pods in states if pods in ("", _UNKNOWN_PODS)]

    def are_reconnected(self, live: Live) -> bool:
        return any(self._state(config).pods or any(self._comments(config)) for config in self.find(live))

    def find(self, live: Live) -> Iterator[Obj]:
        return filter(self.keeps_connections, webhook_configs(live, self.namespace, self.services))

    # These take any object, live or from a manifest.

    def as_declared(self, obj: Obj) -> Obj:
        state = self._state(obj)
        plain = self._toggled(obj) if state.slashes == TOGGLED else obj
        return without_annotation(plain, STATE + self.suffix) if state.pods else obj

    def edited(self, obj: Obj, edit: Edit) -> Obj:
        """`edit` sees the declared paths, and the slashes stay as they are."""
        state = self._state(obj)
        return self._spelled(obj, edit, state.pods, state.slashes == TOGGLED, state.since) if state.pods else edit(obj)

    def paths(self, obj: Obj) -> list[str]:
        return [each["service"].get("path") or "" for each in self._own(obj) if each.get("service")]

    def keeps_connections(self, obj: Obj) -> bool:
        """An APIService has no path, and is called over HTTP/2, which closes a connection without losing a request."""
        is_webhook_config = any(obj.get("kind") == kind.name for kind in WEBHOOK_CONFIG_KINDS)
        hooks = webhooks_of(obj, self.namespace, self.services) if is_webhook_config else ()
        return any(webhook.protocol != "api" for webhook in hooks)

    def _due(self, live: Live, pods: str) -> list[Obj]:
        return [
            each for each in self.find(live) if self._state(each).pods != pods and {*self._comments(each)} != {pods}
        ]

    def _seconds_connected(self, live: Live, pods: str, leaving: Sequence[Obj]) -> int:
        """For how long the client that a toggle would choose may still be connected to a pod that is to terminate."""
        if not (leaving and (due := self._due(live, pods))):
            return 0
        times = [*(annotations_of(pod).get(LAST_RECONNECT) for pod in leaving), *(self._state(c).since for c in due)]
        return max(_until_closed(live, each or "") for each in times)

    def _former_configs(self, live: Live) -> Iterator[Obj]:
        """Annotated objects that have since lost their webhook. Another release's run uses the same annotation."""
        releases = set(map(owner_of, services(live, self.namespace, self.services))) - {None}
        for obj in (obj for kind in WEBHOOK_CONFIG_KINDS for obj in live.find(kind)):
            is_ours = self._own(obj) or not client_configs(obj) or owner_of(obj) in releases
            if is_ours and self._state(obj).pods and not self.keeps_connections(obj):
                yield obj

    def _selected_pods(self, live: Live) -> Iterator[Obj]:
        chosen = [selector_of(service) for service in services(live, self.namespace, self.services)]
        for pod in live.find(kinds.POD, self.namespace, labels=TEMPLATE_HASH):
            if not has_ended(pod) and any(selects(each, labels_of(pod)) for each in chosen):
                yield pod

    def _own(self, config: Obj) -> list[Obj]:
        return client_configs_for(config, self.namespace, self.services)

    def _spelled(self, config: Obj, edit: Edit, pods: str, toggled: bool, since: str) -> Obj:
        plain = edit(self.as_declared(config))
        state = _State(pods, TOGGLED, self._checksum(plain), since) if toggled else _State(pods, AS_DECLARED, "", since)
        noted = {"metadata": {"annotations": {STATE + self.suffix: ",".join(state)}}}
        return merged(self._toggled(plain) if toggled else plain, noted)

    def _toggled(self, config: Obj) -> Obj:
        """With the trailing slash of each path toggled."""
        config = deepcopy(config)
        for service in filter(None, (each.get("service") for each in self._own(config))):
            path = service.pop("path", None) or ""
            if other := path.removesuffix("/") if path.endswith("/") else f"{path}/":
                service["path"] = other
        return config

    def _state(self, obj: Obj) -> _State:
        state = _State(*annotations_of(obj).get(STATE + self.suffix, "").split(",")[: len(_State._fields)])
        is_restored = state.checksum and state.checksum == self._checksum(obj)
        return _State(_UNKNOWN_PODS, AS_DECLARED, "", state.since) if is_restored else state

    def _checksum(self, config: Obj) -> str:
        return f"{zlib.crc32(repr(self.paths(config)).encode()):08x}"

    def _may_comment(self, config: Obj) -> bool:
        """cert-manager's injector may have no leader just now, and remove the comment later."""
        is_injected = not annotations_of(config).keys().isdisjoint(INJECTIONS)
        return not is_injected and all(each.get("caBundle") for each in self._own(config))

    def _comments(self, config: Obj) -> Iterator[str]:
        for each in self._own(config):
            yield found[1].decode() if (found := _COMMENT.search(base64.b64decode(each.get("caBundle", "")))) else ""

    def _commented(self, config: Obj, pods: str) -> Obj:
        config = deepcopy(config)
        for each in (each for each in self._own(config) if each.get("caBundle")):
            bundle = _COMMENT.sub(b"", base64.b64decode(each["caBundle"]))
            each["caBundle"] = base64.b64encode(bundle + f"\n# llmaz-migrate: {pods}\n".encode() * bool(pods)).decode()
        return config


def _until_closed(live: Live, last_used: str) -> int:
    with suppress(TypeError, ValueError):
        idle = live.now() - datetime.fromisoformat(last_used)
        return max(0, math.ceil(_IDLE_SECONDS - max(0, idle.total_seconds())))
    return 0
