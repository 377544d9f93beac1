"""Who led and when, told from Leases and pods alone."""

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
_ACTS_ON = 2 / 3  # of a Lease's term after its last renewal: client-go's usual renew deadline
_WATCH_LAG_SECONDS = 0.5  # two watches arrive in no common order


@dataclass(slots=True)
class _Reign:
    lease: Ref
    holder: str
    first: float
    renewed: float
    stamp: str
    term: float
    found: bool  # it held the Lease when the watch began
    given_up: float = math.inf


class LeaderWatch:
    """A pod leads from its first renewal until it ends, gives the Lease up, or misses its renew deadline."""

    def __init__(self, clusters: Clusters, scope: Scope, namespaces: Iterable[str]) -> None:
        """`namespaces` are more of those in which controllers run."""
        self._client, self._scope, self._lock = clusters.home, scope, threading.RLock()
        self._reigns: list[_Reign] = []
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
        for _ in range(2):  # the Leases tell of more namespaces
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
            terms = [(reign, term) for reign in self._reigns if (term := self._term(reign, now))]
        # Leases of one name are one election that moves, unless several led from the start.
        at_start = Counter(reign.lease.name for reign, _ in terms if reign.found)
        for reign, term in terms:
            by_name[reign.lease.name, reign.lease.namespace * (at_start[reign.lease.name] > 1)].append(term)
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

    def _term(self, reign: _Reign, now: float) -> Span | None:
        pod = max((name for name in self._ends if reign.holder.startswith(name)), key=len, default="")
        if not pod or pod in reign.lease.name:  # a fence, a stranger, or a pod's own heartbeat
            return None
        began = self._began if reign.found else reign.first
        ended = min(self._ends[pod], reign.given_up, reign.renewed + reign.term * _ACTS_ON, now)
        detail = f"{reign.lease.namespace}/{pod}"
        return Span(subject=reign.lease.name, began=began, ended=max(began, ended), detail=detail)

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
            own = [each for each in self._reigns if each.lease == ref]
            for other in own:
                # One that is fenced, or whose Lease is deleted, does not know at once.
                if other.holder != holder and not (gone or is_fence(lease)):
                    other.given_up = min(other.given_up, now)
            last, stamp = next((each for each in reversed(own) if each.holder == holder), None), renewal_of(lease)
            if not (holder and stamp) or (last and last.stamp == stamp):
                return
            if last and last.given_up == math.inf and _between(last.stamp, stamp) <= last.term * _ACTS_ON:
                last.renewed, last.stamp = now, stamp
            else:
                term = dig(lease, "spec", "leaseDurationSeconds", default=15)
                self._reigns.append(_Reign(ref, holder, now, now, stamp, term, found=now < self._began))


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
        yield Span(subject=terms[0].subject, began=led_until, ended=now, detail="nobody led when the watch ended")
