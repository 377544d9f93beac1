"""Which pod was leader and when, derived from Leases and pods alone."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import combinations, islice

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model import kinds
from llmaz_migrate.model.leases import holder_of, is_fence, renewal_of
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, name_of
from llmaz_migrate.model.observed import MOST_LISTED, Leadership, Scope, Span
from llmaz_migrate.model.pods import TEMPLATE_HASH, belongs_to, has_ended, is_ready

_SYNC_SECONDS = 10
_NOT_A_NODE = "metadata.namespace!=kube-node-lease"
_RENEW_DEADLINE = 2 / 3  # as a share of the lease duration: client-go's usual ratio
_WATCH_LAG_SECONDS = 0.5  # two watches arrive in no common order


@dataclass(slots=True)
class _Tenure:
    lease: Ref
    holder: str
    first: float
    renewed: float
    stamp: str
    duration: float
    found: bool  # it held the Lease when the watch began
    released: float = math.inf


class LeaderWatch:
    """A pod leads from its first renewal until it terminates, releases the Lease, or misses its renew deadline."""

    def __init__(self, clusters: Clusters, scope: Scope, namespaces: Iterable[str]) -> None:
        """`namespaces` are further namespaces in which controllers run."""
        self._client, self._scope, self._lock = clusters.home, scope, threading.RLock()
        self._tenures: list[_Tenure] = []
        self._ends: dict[str, float] = {}  # by the name of every pod that may lead
        self._pods: dict[str, Mirror] = {}
        self._began, self._closed = math.inf, False
        own = scope.deployments
        places = {("", "")} if own is None else {(each.cluster, each.namespace) for each in (*own, *scope.leases)}
        for namespace in {*namespaces, *(each.namespace for each in own or ())}:
            self._follow_pods(namespace)
        self._leases = [
            Mirror(clusters[cluster], kinds.LEASE, partial(self._see_lease, cluster), namespace=ns, fields=_NOT_A_NODE)
            for cluster, ns in places
        ]
        give_up = time.monotonic() + _SYNC_SECONDS
        for _ in range(2):  # the Leases reveal more namespaces
            self._blind = not all(each.synced.wait(max(0, give_up - time.monotonic())) for each in self._mirrors())
        self._began = time.time()

    @property
    def is_disturbed(self) -> bool:
        seen = self.seen()
        return bool(seen and any(gap.detail for gap in seen.gaps))

    def close(self) -> None:
        self._closed = True
        for mirror in self._mirrors():
            mirror.close()

    def seen(self) -> Leadership | None:
        now, by_name = time.time(), defaultdict(list)
        with self._lock:
            terms = [(tenure, term) for tenure in self._tenures if (term := self._term(tenure, now))]
        # Leases of one name are one election that moves, unless several led from the start.
        at_start = Counter(tenure.lease.name for tenure, _ in terms if tenure.found)
        for tenure, term in terms:
            by_name[tenure.lease.name, tenure.lease.namespace * (at_start[tenure.lease.name] > 1)].append(term)
        if self._blind or not by_name or any(each.forbidden for each in self._mirrors()):
            return None
        ordered = [sorted(terms, key=lambda term: term.began) for terms in by_name.values()]
        # The Leases at which something happened come first, since only so many are kept.
        ordered.sort(key=len, reverse=True)
        return Leadership(
            terms=tuple(islice((term for terms in ordered for term in terms), MOST_LISTED)),
            gaps=tuple(islice((gap for terms in ordered for gap in _gaps(terms, now)), MOST_LISTED)),
            overlaps=tuple(islice((both for terms in ordered for both in self._overlaps(terms)), MOST_LISTED)),
        )

    def _mirrors(self) -> list[Mirror]:
        with self._lock:
            return [*self._leases, *self._pods.values()]

    def _term(self, tenure: _Tenure, now: float) -> Span | None:
        pod = max((name for name in self._ends if tenure.holder.startswith(name)), key=len, default="")
        if not pod or pod in tenure.lease.name:  # a fence, an unknown holder, or a pod's own heartbeat
            return None
        began = self._began if tenure.found else tenure.first
        ended = min(self._ends[pod], tenure.released, tenure.renewed + tenure.duration * _RENEW_DEADLINE, now)
        detail = f"{tenure.lease.namespace}/{pod}"
        return Span(subject=tenure.lease.name, began=began, ended=max(began, ended), detail=detail)

    def _overlaps(self, terms: list[Span]) -> Iterator[Span]:
        for old, new in combinations(terms, 2):
            ended = min(old.ended, new.ended)
            if old.detail != new.detail and ended - new.began > _WATCH_LAG_SECONDS:
                yield Span(subject=old.subject, began=new.began, ended=ended, detail=f"{old.detail} and {new.detail}")

    def _follow_pods(self, namespace: str) -> None:
        with self._lock:
            if namespace not in self._pods and not self._closed:
                self._pods[namespace] = Mirror(
                    self._client, kinds.POD, self._see_pod, namespace=namespace, labels=TEMPLATE_HASH, kept=self._brief
                )

    def _brief(self, pod: Obj) -> Obj:
        ref, own = Ref.of(pod), self._scope.deployments
        statuses = dig(pod, "status", "containerStatuses", default=[])
        exited = statuses and all(dig(each, "state", "terminated") for each in statuses)
        return kinds.POD.new(
            ref.name,
            ref.namespace,
            metadata={"uid": pod["metadata"]["uid"]},
            counts=own is None or any(each.namespace == ref.namespace and belongs_to(pod, each.name) for each in own),
            ended=has_ended(pod) or (is_terminating(pod) and bool(exited or not is_ready(pod))),
        )

    def _see_pod(self, pod: Obj, gone: bool) -> None:
        if pod["counts"]:
            with self._lock:
                ended = time.time() if gone or pod["ended"] else math.inf
                self._ends[name_of(pod)] = min(ended, self._ends.get(name_of(pod), math.inf))

    def _see_lease(self, cluster: str, lease: Obj, gone: bool) -> None:
        ref, holder, now = Ref.of(lease, cluster), "" if gone else holder_of(lease), time.time()
        if self._scope.deployments is None:
            self._follow_pods(ref.namespace)
        with self._lock:
            own = [each for each in self._tenures if each.lease == ref]
            for other in own:
                # A holder whose Lease is fenced or deleted does not notice at once.
                if other.holder != holder and not (gone or is_fence(lease)):
                    other.released = min(other.released, now)
            last, stamp = next((each for each in reversed(own) if each.holder == holder), None), renewal_of(lease)
            if not (holder and stamp) or (last and last.stamp == stamp):
                return
            if last and last.released == math.inf and _between(last.stamp, stamp) <= last.duration * _RENEW_DEADLINE:
                last.renewed, last.stamp = now, stamp
            else:
                duration = dig(lease, "spec", "leaseDurationSeconds", default=15)
                self._tenures.append(_Tenure(ref, holder, now, now, stamp, duration, found=now < self._began))


def _between(earlier: str, later: str) -> float:
    """By the holder's clock, since a watch that was cut off brings its events late."""
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def _gaps(terms: list[Span], now: float) -> Iterator[Span]:
    led_until = terms[0].ended
    for term in terms[1:]:
        if term.began > led_until:
            yield Span(subject=term.subject, began=led_until, ended=term.began)
        led_until = max(led_until, term.ended)
    if now > led_until:
        yield Span(subject=terms[0].subject, began=led_until, ended=now, detail="no leader when observation ended")
