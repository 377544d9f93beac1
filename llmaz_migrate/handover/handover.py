"""The hand-over: new pods serve before the old ones stop, and lead only once the old ones cannot.

Each method rereads the cluster and yields the actions still needed. A rollback is a Handover with the sides swapped.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import fences, selectors
from llmaz_migrate.handover.gates.endpoints import Routed
from llmaz_migrate.handover.gates.leader import FenceWatched, Leading, MayLead, StoppedLeading
from llmaz_migrate.handover.gates.pods import PodsTerminated
from llmaz_migrate.handover.reconnect import Edit, WebhookConfigs
from llmaz_migrate.handover.selectors import SWITCHED, selector_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Elapsed, Gate, Note, amend, update
from llmaz_migrate.model.bodies import without_annotation
from llmaz_migrate.model.leases import holder_of, holds, is_fence, is_lasting_fence, renewal_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, is_terminating, name_of, owner_reference_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, pods_of, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import deployment_name, replica_sets_of

_LEAST_ELECTION_SECONDS = 20
_USUAL_SECONDS = 20  # for pods to start and see their certificate, the old ones to terminate, and an election


def election_seconds(lease_seconds: int) -> float:
    """How long a run waits for a leader."""
    return max(2 * lease_seconds, _LEAST_ELECTION_SECONDS)


def rough_seconds(api_server_wait: float, waits: int) -> float:
    """The estimated duration of a hand-over with `waits` waits for the API servers."""
    return waits * api_server_wait + _USUAL_SECONDS


@dataclass(frozen=True)
class PodSet:
    """A Deployment's pods, the Services that route to them, and the Leases that they contend for."""

    deployment: Ref
    services: tuple[str, ...] = ()
    leases: tuple[Ref, ...] = ()
    others: tuple[Ref, ...] = ()
    """Other Deployments that may have pods of this side, such as the same controller under its previous name."""
    only: Callable[[Obj], bool] | None = None
    """Where both sides are one Deployment: whether a pod, or a ReplicaSet's pod template, is this side's."""

    @property
    def namespace(self) -> str:
        return self.deployment.namespace

    @property
    def deployments(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys((self.deployment, *self.others)))

    def pods(self, live: Live) -> list[Obj]:
        """Its pods that may still run, terminating ones included."""
        return [pod for each in self.deployments for pod in pods_of(live, each) if self._has(pod)]

    def replica_sets(self, live: Live) -> list[Obj]:
        """Its ReplicaSets that are not scaled to 0."""
        every = replica_sets_of(live, *self.deployments)
        return [each for each in every if each["spec"]["replicas"] and self._has(template_of(each))]

    def exists(self, live: Live) -> bool:
        found = live.get(self.deployment)
        return bool(found and (self._has(template_of(found)) or self.replica_sets(live)))

    def leader(self, live: Live, lease: Obj | None) -> Obj | None:
        return next((pod for pod in self.pods(live) if not is_terminating(pod) and holds(pod, lease)), None)

    def leads(self, live: Live) -> bool:
        return any(self.leader(live, live.get(lease)) for lease in self.leases)

    def start(self, live: Live, replicas: int) -> Iterator[Change]:
        """Scales the Deployment up only from 0, so that an autoscaler's choice stands."""
        if (found := live.get(self.deployment)) and not found["spec"]["replicas"]:
            yield from amend(found, {"spec": {"replicas": replicas}}, "start its pods")

    def stop(self, live: Live, why: str) -> Iterator[Change]:
        """Never scales a Deployment to 0 that the other side shares: some operators take that for an uninstall."""
        whole = self.deployments[1:] if self.only else self.deployments
        for found in filter(None, map(live.get, whole)):
            yield from amend(found, {"spec": {"replicas": 0}}, why)
        for found in self.replica_sets(live) if self.only else ():
            if deployment_name(found) == self.deployment.name or not owner_reference_of(found):
                yield from amend(found, {"spec": {"replicas": 0}}, why)

    def _has(self, pod: Obj) -> bool:
        return not self.only or self.only(pod)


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

    def route(self, live: Live, routed: Edit, configs: WebhookConfigs, name: str, edit: Edit = dict) -> Actions:
        """Routes shared Services to the new pods. `routed` edits each Service, and `name` identifies those pods.

        `edit` changes the objects that call the Services, as API servers reconnect.
        """
        if not (services := selectors.services(live, self.new.namespace, self.new.services)):
            return
        template_hash = selector_of(routed(services[0]))[TEMPLATE_HASH]
        moving = [each for each in services if selector_of(each).get(TEMPLATE_HASH) != template_hash]
        # A rollback has no connection to move if the Services never left its pods.
        has_left = moving or any(SWITCHED in annotations_of(each) for each in services) or self.old.leads(live)
        for service in services:
            noted = {"metadata": {"annotations": {SWITCHED: "true"}}} if service in moving else {}
            yield from update(service, merged(routed(service), noted), "only the new pods, which have responded")
        if has_left:
            yield Routed(self.new.deployment, self.new.services, True, template_hash)
        must_move = bool(has_left and self.old.pods(live))
        if must_move:
            yield Elapsed(
                self.api_server_wait, f"every node has had time to see the endpoints of {self.new.deployment}"
            )
        if must_move or (has_left and configs.are_reconnected(live)):
            yield from configs.reconnect(live, name, self.old.pods(live), self.api_server_wait, edit)
        if must_move:
            yield self.switch_seen()
            if rewritten := configs.rewritten(live):
                yield Note(f"Somebody has rewritten {some(rewritten)}, so a request may fail as the old pods stop.")
        for service in selectors.services(live, self.new.namespace, self.new.services):
            if SWITCHED in annotations_of(service):
                yield from update(service, without_annotation(service, SWITCHED), "every API server has reconnected")

    def switch_seen(self) -> Elapsed:
        seen = f"every API server has had time to see the switch to {self.new.deployment}"
        return Elapsed(self.api_server_wait, seen)

    # lead

    def stop_old(self, live: Live, stop: Iterable[Change] | None = None) -> Actions:
        """Stops the old side. If the run dies here, the new side leads within one lease duration."""
        since, existed = live.bookmark(kinds.POD, self.old.namespace), self.old.exists(live)
        leaving = self.old.pods(live)
        for change in stop or self.old.stop(live, "stop the old controller"):
            yield replace(change, defers_stop=True)  # until a fence is shortened, there would be no leader
        for old, new in self._separate_leases:
            if existed or live.get(old):
                yield from fences.fence(live, old)
            yield from fences.shorten(live, new, self.lease_seconds)
            yield from fences.await_former_holder(live, old, self.old.deployment, since, self.lease_seconds)
        if not self._separate_leases:
            # Followers too: a terminating one could still acquire the Lease.
            yield from (PodsTerminated.of(live, each, only=self.old.only) for each in self.old.deployments)
            yield from self.release(live, leaving, since)

    def release(self, live: Live, stopped: Sequence[Obj], since: str) -> Actions:
        """Releases each shared Lease that a pod has left held. `since` is a bookmark from before it `stopped`."""
        for lease in (lease for lease in self.old.leases if lease in self.new.leases):
            if not holder_of(held := live.get(lease)) or is_fence(held) or self.new.leader(live, held):
                continue
            pod = next((pod for pod in stopped if holds(pod, held)), None)
            yield StoppedLeading(
                self.old.deployment, name_of(pod) if pod else holder_of(held), since, self.lease_seconds
            )
            if pod and pod["spec"].get("hostNetwork"):
                yield Elapsed(self.lease_seconds / 4, f"no other program on the node has renewed {lease}")
            if held and (now := live.get(lease)) and now["spec"] == held["spec"]:
                yield from fences.release(lease, now, "its holder has terminated without releasing it")

    def elect(self, live: Live, started: Iterable[Gate] = (), within: float = 0, hint: str = "") -> Actions:
        """Releases the new side's fence, waits for `started`, and then up to two lease durations for a leader."""
        found = {lease: live.get(lease) for lease in self.new.leases}
        for lease, obj in found.items():
            if obj and is_fence(obj):
                yield from fences.release(lease, obj, "release the fence")
        yield from started
        seconds = within or election_seconds(self.lease_seconds)
        hint = hint or "The pods may lack permission to update it. See their logs."
        yield from (Leading(self.new.deployment, lease, renewal_of(obj), seconds, hint) for lease, obj in found.items())

    @property
    def _separate_leases(self) -> list[tuple[Ref, Ref]]:
        return [(old, new) for old, new in zip(self.old.leases, self.new.leases, strict=False) if old != new]
