"""Watches requests, leaders and workloads together. What cannot be seen is left unknown, and never fails a run."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.lock import local_user
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model.objects import Ref, dig
from llmaz_migrate.model.observed import MOST_LISTED, Observation, Scope
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.observe import probes
from llmaz_migrate.observe.leaders import LeaderWatch
from llmaz_migrate.observe.probes import RequestWatch, Webhook
from llmaz_migrate.observe.workloads import WorkloadWatch
from llmaz_migrate.operators.deployments import services_for

T = TypeVar("T")
_READY_SECONDS = 30
_PATIENCE_SECONDS = 3
_MORE_SETTLING_SECONDS = 60


class Observer:
    """It starts in the background. Close it when done."""

    def __init__(self, clusters: Clusters, scope: Scope, probe_interval: float) -> None:
        self._scope, self._interval, self._began = scope, probe_interval, time.time()
        self._clusters = clusters.fork(_PATIENCE_SECONDS)
        self._client = self._clusters.home
        self._who = local_user()
        self._unprobed: tuple[str, ...] = ()
        self._requests: RequestWatch | None = None
        self._leaders: LeaderWatch | None = None
        self._workloads: WorkloadWatch | None = None
        self._ready, self._closed = threading.Event(), False
        threading.Thread(target=self._start, daemon=True).start()

    def await_ready(self, pulse: Callable[[], None] = lambda: None) -> None:
        """A watch that starts later than this is left unknown."""
        give_up = time.monotonic() + _READY_SECONDS
        while not self._ready.wait(0.05) and time.monotonic() < give_up:
            pulse()
        self._ready.set()

    def settle(self, seconds: float) -> None:
        """Keeps watching for `seconds`, and then for a limited time while requests fail or there is no leader."""
        time.sleep(seconds)
        give_up = time.monotonic() + _MORE_SETTLING_SECONDS
        while time.monotonic() < give_up and any(each.is_disturbed for each in self._watches()):
            time.sleep(0.2)

    def so_far(self) -> Observation:
        """The observation up to now. It sends no request, and so has no figures for the workloads."""
        return Observation(
            who=self._who,
            server=without_credentials(self._client.endpoint.server),
            began=self._began,
            ended=time.time(),
            requests=self._requests.seen() if self._requests else None,
            unprobed=self._unprobed,
            leadership=self._leaders.seen() if self._leaders else None,
        )

    def conclusion(self, deadline: float | None = None) -> Observation:
        self._clusters.limit(deadline)
        workloads = _if_possible(self._workloads.seen) if self._workloads else None
        return self.so_far().model_copy(update={"workloads": workloads})

    def close(self) -> None:
        self._closed = True
        for watch in self._watches():
            watch.close()
        self._clusters.limit(time.monotonic())

    def _watches(self) -> list[RequestWatch | LeaderWatch]:
        return [each for each in (self._requests, self._leaders) if each]

    def _start(self) -> None:
        try:
            every = [] if self._scope.deployments == () else _if_possible(partial(probes.webhooks, self._client)) or []
            own = _if_possible(partial(self._own, every)) or []
            watches = (partial(self._watch_requests, own, every), partial(self._watch_leaders, own))
            parts = (*watches, partial(self._count_workloads, own), self._ask_who)
            threads = [threading.Thread(target=_if_possible, args=(part,), daemon=True) for part in parts]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            self._ready.set()

    def _own(self, every: list[Webhook]) -> list[Webhook]:
        if self._scope.deployments is None:
            return every
        live = ClusterLive(self._clusters)
        found = filter(None, map(live.get, self._scope.deployments))
        services = {Ref.of(service) for each in found for service in services_for(live, each)}
        return [each for each in every if each.service in services]

    def _watch_requests(self, own: list[Webhook], every: list[Webhook]) -> None:
        found = probes.find(self._client, own, every)
        self._unprobed = tuple(found.unprobed[:MOST_LISTED])
        if self._is_in_time:
            self._requests = RequestWatch(self._client, found, self._interval)
        if self._closed:
            self.close()

    def _watch_leaders(self, own: list[Webhook]) -> None:
        watch = LeaderWatch(self._clusters, self._scope, (each.service.namespace for each in own))
        self._leaders = watch if self._is_in_time else None
        if not self._is_in_time:
            watch.close()

    def _count_workloads(self, own: list[Webhook]) -> None:
        seen = {group for each in own for rule in each.spec.get("rules") or [] for group in rule.get("apiGroups", [])}
        groups = {group for group in seen | self._scope.groups if "." in group}
        if groups or self._scope.deployments is None:
            watch = WorkloadWatch(self._client, None if self._scope.deployments is None else groups)
            self._workloads = watch if self._is_in_time else None

    def _ask_who(self) -> None:
        review = self._client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        if name := dig(review, "status", "userInfo", "username"):
            self._who = f"{name} ({local_user()})"

    @property
    def _is_in_time(self) -> bool:
        return not (self._ready.is_set() or self._closed)


def _if_possible(look: Callable[[], T]) -> T | None:
    with suppress(MigrateError):
        return look()
    return None
