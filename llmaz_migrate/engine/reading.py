"""A view of the cluster that reads each thing once, so that discovery, checks and previews agree."""

import json
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.model.live import Answer, Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref

T = TypeVar("T")
_AT_ONCE = 24


class _Pool:
    """Of daemon threads, since those of a ThreadPoolExecutor would hold up an exit on Ctrl-C."""

    def __init__(self) -> None:
        self._queued: deque[Callable[[], object]] = deque()
        self._workers = 0
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], object]) -> None:
        with self._lock, suppress(RuntimeError):  # with no room for a thread, each read is made when it is needed
            self._queued.append(work)
            if self._workers < _AT_ONCE:
                threading.Thread(target=self._work, daemon=True).start()
                self._workers += 1

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queued:
                    self._workers -= 1
                    return
                work = self._queued.popleft()
            with suppress(Exception):  # whoever needs the answer meets the same error
                work()


class Reading(ClusterLive):
    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self._answers: dict[Hashable, Future[Any]] = {}
        self._slots = threading.Semaphore(_AT_ONCE)
        self._pool = _Pool()

    def read_ahead(self, reads: Iterable[Callable[[Live], object]]) -> None:
        plain = Reading(self.clusters)  # a subclass must not note a read that may turn out needless
        plain._answers, plain._slots, plain._pool = self._answers, self._slots, self._pool
        for read in reads:
            self._pool.submit(partial(read, plain))

    def serves(self, kind: Kind) -> bool:
        return self._once(("serves", kind), partial(super().serves, kind))

    def get(self, ref: Ref) -> Obj | None:
        return self._once(ref, partial(super().get, ref))

    def find(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        cluster: str = "",
    ) -> Iterable[Obj]:
        how: dict[str, Any] = {"labels": labels, "fields": fields, "metadata_only": metadata_only, "cluster": cluster}
        read = partial(super().find, kind, namespace, **how)
        return self._once((kind, namespace, *how.values()), lambda: list(read()))

    def find_if_readable(
        self, kind: Kind, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> list[Obj] | None:
        read = partial(super().find_if_readable, kind, labels=labels, fields=fields, metadata_only=metadata_only)
        return self._once(("if readable", kind, labels, fields, metadata_only), read)

    def allowed(self, permission: Permission) -> bool:
        return self._once(permission, partial(super().allowed, permission))

    def own_rules(self, namespace: str) -> list[Obj]:
        """Those that RBAC gives us there, or with no namespace everywhere."""
        review = {"spec": {"namespace": namespace or "llmaz-migrate-no-such-namespace"}}
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        status = self._once((path, namespace), partial(self.clusters.home.request, "POST", path, review))["status"]
        return [*(status.get("resourceRules") or []), *(status.get("nonResourceRules") or [])]

    def try_create(self, obj: Obj) -> Answer:
        return self._once(json.dumps(obj, default=str), partial(super().try_create, obj))

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        key = pod, port, path, json.dumps(body)
        answer = self._once(key, partial(super().ask_pod, pod, port, path, body))
        if answer.status in (0, 429, 502, 503, 504):  # it may pass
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
                del self._answers[key]  # it may pass
                ours.set_exception(error)
        return answer.result()
