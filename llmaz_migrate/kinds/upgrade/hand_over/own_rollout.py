"""A controller that cannot run twice. Its Deployment replaces the pods, and the run sees to their Lease."""

from dataclasses import dataclass, field, replace

from llmaz_migrate.handover import lease_policy
from llmaz_migrate.handover.gates.new_pods import NewLeader, OldPodsReplaced, RoomFound
from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.handover.gates.pods import PodsTerminated, RolledOut
from llmaz_migrate.handover.handover import Handover, PodSet, election_seconds
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, is_terminating, name_of
from llmaz_migrate.model.pods import hash_of
from llmaz_migrate.model.workloads import current_replica_set


@dataclass
class OwnRollout:
    """Only the process that saw the old pods run can prove that they stopped. For another, the Lease expires."""

    controller: ControllerUpgrade
    rollout: RolledOut  # of the target
    run_id: str
    _pods: list[Obj] = field(default_factory=list)
    _since: str = ""
    _version: object = None

    @property
    def has_policy(self) -> bool:
        return self.controller.elects and self.controller.overlaps

    def pin(self, live: Live) -> Actions:
        running = self._side.replica_sets(live) if self.has_policy else []
        if old := max(running, key=lambda each: dig(each, "status", "readyReplicas", default=0), default=None):
            yield from lease_policy.install(live, self.controller.name_in(self.run_id), self._side.deployments, old)

    def observe(self, live: Live) -> None:
        """Call before the installer runs."""
        self._since = live.bookmark(kinds.POD, self.rollout.workload.namespace)
        self._pods, self._version = self._side.pods(live), self._version_in(live)

    def has_begun(self, live: Live) -> bool:
        return self._version_in(live) != self._version

    def follow(self, live: Live) -> Actions:
        """Until the old pods have terminated."""
        deployment = self.rollout.workload
        while self.controller.makes_room:
            yield (room := RoomFound(replace(self.rollout)))
            if not (room.is_blocked or room.retry):
                break
            yield from room.retry
            for old in self._outdated(live).replica_sets(live)[:1] if room.is_blocked else ():
                yield from amend(old, {"spec": {"replicas": old["spec"]["replicas"] - 1}}, "make room for a new pod")
        yield from self._release(live)
        if self.has_policy:
            yield Observed(deployment)
            old_pods = self._outdated(live)
            yield OldPodsReplaced(replace(self.rollout), old_pods.pods)
            if all(map(is_terminating, old_pods.pods(live))):
                yield from (PodsTerminated.of(live, each, only=old_pods.only) for each in old_pods.deployments)
            yield from lease_policy.remove(live, self.controller.name_in(self.run_id))

    def _outdated(self, live: Live) -> PodSet:
        current = hash_of(current_replica_set(live, self.rollout.workload))
        return replace(self._side, only=lambda pod: hash_of(pod) != current)

    def _release(self, live: Live) -> Actions:
        names = set(map(name_of, self._pods))
        old = replace(self._side, only=lambda pod: name_of(pod) in names)
        if not (names and old.leases):
            return
        yield OldPodsReplaced(replace(self.rollout), old.pods)
        if all(map(is_terminating, old.pods(live))):
            yield from (PodsTerminated.of(live, each, only=old.only) for each in old.deployments)
            new = replace(old, only=lambda pod: name_of(pod) not in names)
            yield from Handover(old, new, self.controller.lease_seconds, 0).release(live, self._pods, self._since)

    def verify(self) -> Actions:
        if leases := self.controller.leases:
            yield replace(self.rollout)
            yield NewLeader(self.rollout.workload, leases, election_seconds(self.controller.lease_seconds))

    def _version_in(self, live: Live) -> object:
        found = live.get(self.rollout.workload)
        return dig(found, "metadata", "uid"), dig(found, "metadata", "generation")

    @property
    def _side(self) -> PodSet:
        both = self.controller.before.deployment, self.controller.after.deployment
        return PodSet(self.rollout.workload, leases=self.controller.leases, others=both)
