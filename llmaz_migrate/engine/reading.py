"""A view of the cluster that reads each thing once, so that discovery, checks and previews agree."""

import json
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, Unpack

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.model.live import Answer, Filters, Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref

T = TypeVar("T")
_AT_ONCE = 24


class Reading(ClusterLive):
    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self._answers: dict[Hashable, Future[Any]] = {}
        self._slots = threading.Semaphore(_AT_ONCE)
        self._queued: deque[Callable[[], object]] = deque()
        self._workers = threading.Semaphore(_AT_ONCE)

    def read_ahead(self, reads: Iterable[Callable[[Live], object]]) -> None:
        """In daemon threads, since those of a ThreadPoolExecutor would delay an exit on Ctrl-C."""
        plain = Reading(self.clusters)  # a subclass must not note a read that may turn out needless
        plain._answers, plain._slots = self._answers, self._slots
        plain._queued, plain._workers = self._queued, self._workers
        for read in reads:
            self._queued.append(partial(read, plain))
            if self._workers.acquire(blocking=False):
                with suppress(RuntimeError):  # with no room for a thread, each read is made when it is needed
                    threading.Thread(target=self._work, daemon=True).start()

    def started(self, work: Callable[[], T]) -> Callable[[], T]:
        """Starts `work` in the background. Returns a function that waits for its result."""
        self.read_ahead([lambda _: self._once(work, work)])
        return partial(self._once, work, work)

    def _work(self) -> None:
        while self._queued:
            with suppress(Exception):  # the caller that needs the result gets the same error
                self._queued.popleft()()
        self._workers.release()

    def serves(self, kind: Kind) -> bool:
        return self._once(("serves", kind), partial(super().serves, kind))

    def get(self, ref: Ref) -> Obj | None:
        return self._once(ref, partial(super().get, ref))

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        read = partial(super().find, kind, namespace, cluster=cluster, **filters)
        return self._once((kind, namespace, cluster, _key_of(filters)), lambda: list(read()))

    def find_if_readable(self, kind: Kind, **filters: Unpack[Filters]) -> list[Obj] | None:
        return self._once(("if readable", kind, _key_of(filters)), partial(super().find_if_readable, kind, **filters))

    def allowed(self, permission: Permission) -> bool:
        return self._once(permission, partial(super().allowed, permission))

    def own_rules(self, namespace: str) -> list[Obj]:
        """Our RBAC rules in that namespace, or with no namespace our cluster-wide rules."""
        review = {"spec": {"namespace": namespace or "llmaz-migrate-no-such-namespace"}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        status = self._once((path, namespace), partial(self.clusters.home.request, "POST", path, review))["status"]
        return [*(status.get("resourceRules") or []), *(status.get("nonResourceRules") or [])]

    def try_create(self, obj: Obj) -> Answer:
        return self._once(json.dumps(obj, default=str), partial(super().try_create, obj))

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        key = pod, port, path, json.dumps(body)
        answer = self._once(key, partial(super().ask_pod, pod, port, path, body))
        if answer.status in (0, 429, 502, 503, 504):  # transient
            self._answers.pop(key, None)
        return answer

    def _once(self, key: Hashable, read: Callable[[], T]) -> T:
        ours: Future[T] = Future()
        answer: Future[T] = self._answers.setdefault(key, ours)
        if answer is ours:
            try:
                with self._slots:
                    ours.set_result(read())
            except BaseException as error:
                del self._answers[key]  # the error may be transient
                ours.set_exception(error)
        return answer.result()


def _key_of(filters: Filters) -> Hashable:
    return frozenset((name, value) for name, value in filters.items() if value)
