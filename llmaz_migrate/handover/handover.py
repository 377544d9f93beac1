"""The hand-over: new pods serve before the old ones stop, and lead only once the old ones cannot.

Each method rereads the cluster and yields the actions still needed. A rollback is a Handover with the sides swapped.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import fences, selectors
from llmaz_migrate.handover.gates.endpoints import Routed
from llmaz_migrate.handover.gates.leader import FenceWatched, Leading, MayLead, StoppedLeading
from llmaz_migrate.handover.gates.pods import PodsTerminated
from llmaz_migrate.handover.reconnect import STAND_IN_PODS, WebhookConfigs
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Elapsed, Gate, amend
from llmaz_migrate.model.leases import holder_of, is_fence, is_lasting_fence, leader, renewal_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, is_terminating
from llmaz_migrate.model.pods import TEMPLATE_HASH, pods_of, template_of
from llmaz_migrate.model.workloads import replica_sets_of

_LEAST_ELECTION_SECONDS = 20
_USUAL_SECONDS = 20  # for pods to start and see their certificate, the old ones to terminate, and an election


def rough_seconds(api_server_wait: float, waits: int, rounds: int = 1) -> float:
    """The estimated duration of `rounds` hand-overs with `waits` waits for the API servers in all."""
    return waits * api_server_wait + rounds * _USUAL_SECONDS


@dataclass(frozen=True)
class PodSet:
    """A Deployment's pods, the Services that route to them, and the Leases that they contend for."""

    deployment: Ref
    services: tuple[str, ...] = ()
    leases: tuple[Ref, ...] = ()
    renamed: tuple[Ref, ...] = ()
    """The same controller under another name, which a chart may have left running too."""
    only: Callable[[Obj], bool] | None = None
    """Where both sides are one Deployment: whether a pod's spec is this side's."""

    @property
    def namespace(self) -> str:
        return self.deployment.namespace

    @property
    def deployments(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys((self.deployment, *self.renamed)))

    def pods(self, live: Live) -> list[Obj]:
        """Its pods that may still run, terminating ones included."""
        return [pod for each in self.deployments for pod in pods_of(live, each) if self._has(pod)]

    def replica_sets(self, live: Live) -> list[Obj]:
        """Its ReplicaSets that are not scaled to 0."""
        owned = replica_sets_of(live, self.deployment)
        return [each for each in owned if each["spec"]["replicas"] and self._has(template_of(each))]

    def exists(self, live: Live) -> bool:
        found = list(filter(None, map(live.get, self.deployments)))
        return any(self._has(template_of(each)) for each in found) or bool(found and self.replica_sets(live))

    def leads(self, live: Live) -> bool:
        return any(leader(live, self.deployment, lease) for lease in self.leases)

    def start(self, live: Live, replicas: int) -> Iterator[Change]:
        """Scales the Deployment up only from 0, so that an autoscaler's choice stands."""
        if (found := live.get(self.deployment)) and not found["spec"]["replicas"]:
            yield from amend(found, {"spec": {"replicas": replicas}}, "start its pods")

    def stop(self, live: Live, why: str) -> Iterator[Change]:
        for found in self.replica_sets(live) if self.only else filter(None, map(live.get, self.deployments)):
            yield from amend(found, {"spec": {"replicas": 0}}, why)

    def _has(self, pod: Obj) -> bool:
        return not self.only or self.only(pod["spec"])


@dataclass(frozen=True)
class Handover:
    """Sides that share a Lease exclude each other by leader election. Sides with a Lease each, by fences."""

    old: PodSet
    new: PodSet
    lease_seconds: int
    api_server_wait: float

    # start

    def fence_new_lease(self, live: Live) -> Actions:
        """Fences the new Lease while the old side can lead. Never overwrites a running holder, which would exit."""
        for old, new in self._separate_leases:
            since = live.bookmark(kinds.POD, self.new.namespace)
            if self.old.exists(live) and not is_lasting_fence(live.get(old)) and not self.new.leads(live):
                yield from fences.fence(live, new)
            yield from fences.await_former_holder(live, new, self.new.deployment, since, self.lease_seconds)

    def try_fence(self, live: Live, at_most: float, undo: Iterable[Change] | None = None) -> Actions:
        """Fails if a new pod acquires the fenced Lease: client-go before 0.27 ignores a Lease's own duration."""
        for old, new in self._separate_leases:
            if any(not is_terminating(pod) for pod in self.old.pods(live)) and not is_lasting_fence(live.get(old)):
                yield FenceWatched(new, min(at_most, ceil(self.lease_seconds * 4 / 3)))
                if not is_fence(found := live.get(new)):
                    yield from undo or self.new.stop(live, "they ignore the fence")
                    raise StepFailed(
                        f"{holder_of(found) or 'A new pod'} acquired {new} despite the fence, so for a moment there "
                        "were two leaders. The new pods were stopped.",
                        "This operator's leader election ignores leaseDurationSeconds. Use --strategy recreate.",
                    )

    def check_permissions(self) -> Iterator[Gate]:
        for old, new in zip(self.old.leases or self.new.leases, self.new.leases, strict=False):
            yield MayLead((self.old.deployment, old), (self.new.deployment, new))

    # route

    def route(self, live: Live, selector: Callable[[Obj], Selector], webhooks: WebhookConfigs, name: str) -> Actions:
        """Routes shared Services to the new pods. `selector` gives each its selector; `name` identifies those pods."""
        if not (services := selectors.services(live, self.new.namespace, self.new.services)):
            return
        # A rollback has no connection to move if the Services never left its pods. A stand-in may lead by chance.
        selected = all(selectors.selector_of(each) == selector(each) for each in services)
        never_left = selected and name != STAND_IN_PODS and self.new.leads(live)
        for service in services:
            yield from selectors.select(service, selector(service), "only the new pods, which have responded")
        yield Routed(self.new.deployment, self.new.services, True, selector(services[0]).get(TEMPLATE_HASH, ""))
        old_pods_run = bool(self.old.pods(live))
        if (old_pods_run and not never_left) or webhooks.are_reconnected(live):
            if old_pods_run:
                seen = f"every node has had time to see the endpoints of {self.new.deployment}"
                yield Elapsed(self.api_server_wait, seen)
            yield from webhooks.reconnect(live, name)
        if old_pods_run:
            yield self.switch_seen()

    def switch_seen(self) -> Elapsed:
        seen = f"every API server has had time to see the switch to {self.new.deployment}"
        return Elapsed(self.api_server_wait, seen)

    # lead

    def stop_old(self, live: Live, stop: Iterable[Change] | None = None) -> Actions:
        """Stops the old side. If the run dies here, the new side leads within one lease duration."""
        since, existed = live.bookmark(kinds.POD, self.old.namespace), self.old.exists(live)
        for change in stop or self.old.stop(live, "stop the old controller"):
            yield replace(change, defers_stop=True)  # until a fence is shortened, there would be no leader
        for old, new in self._separate_leases:
            if existed or live.get(old):
                yield from fences.fence(live, old)
            yield from fences.shorten(live, new, self.lease_seconds)
            yield from fences.await_former_holder(live, old, self.old.deployment, since, self.lease_seconds)
        if self._separate_leases:
            return
        # Followers too: a terminating one could still acquire the Lease.
        yield from (PodsTerminated.of(live, deployment) for deployment in self.old.deployments)
        for lease in (lease for lease in self.old.leases if lease in self.new.leases):
            if (held := live.get(lease)) and holder_of(held) and not leader(live, self.new.deployment, lease):
                yield StoppedLeading(self.old.deployment, holder_of(held), since, self.lease_seconds)
                if (now := live.get(lease)) and now["spec"] == held["spec"]:
                    yield from fences.release(lease, now, "its holder has terminated without releasing it")

    def elect(self, live: Live, started: Iterable[Gate] = (), within: float = 0, hint: str = "") -> Actions:
        """Releases the new side's fence, waits for `started`, and then up to two lease durations for a leader."""
        found = {lease: live.get(lease) for lease in self.new.leases}
        for lease, obj in found.items():
            if obj and is_fence(obj):
                yield from fences.release(lease, obj, "release the fence")
        yield from started
        seconds = within or max(2 * self.lease_seconds, _LEAST_ELECTION_SECONDS)
        hint = hint or "The pods may lack permission to update it. See their logs."
        yield from (Leading(self.new.deployment, lease, renewal_of(obj), seconds, hint) for lease, obj in found.items())

    @property
    def _separate_leases(self) -> list[tuple[Ref, Ref]]:
        return [(old, new) for old, new in zip(self.old.leases, self.new.leases, strict=False) if old != new]
