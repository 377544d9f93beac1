"""Who leads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.kinds import POD
from llmaz_migrate.model.leases import holder_of, is_fence, leader, renewal_of
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.pods import has_ended, is_holder, pods_of

_TERMS = 4


@dataclass(frozen=True)
class StoppedLeading(Gate):
    """A leader whose Lease was fenced acts on until its pod ends, or its Lease would have run out."""

    ends_by_itself: ClassVar[bool] = True
    deployment: Ref
    holder: str
    since: str  # a bookmark from before its pod could have gone
    seconds: float

    @property
    def reason(self) -> str:
        return f"the old leader has ended (at most {self.seconds:g} s)"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("watch", "", "pods", self.deployment.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        if waited >= self.seconds:
            return DONE
        if running := [pod for pod in pods_of(live, self.deployment) if is_holder(pod, self.holder)]:
            return waiting(f"pod {name_of(running[0])} still runs")
        deleted = live.deletions(POD, self.deployment.namespace, self.since)
        last_seen = next((pod for pod in deleted if is_holder(pod, self.holder)), None)
        # A pod that was deleted by force is gone from the API while its process may still run.
        return DONE if last_seen and _had_stopped(last_seen) else waiting("its pod was not seen to end normally")


def _had_stopped(pod: Obj) -> bool:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return has_ended(pod) or not any(status["ready"] for status in statuses)


@dataclass(frozen=True)
class Leading(Gate):
    deployment: Ref
    lease: Ref
    last_renewal: str

    @property
    def reason(self) -> str:
        return f"a pod in {self.deployment.namespace} leads and renews its Lease"

    def check(self, live: Live, waited: float) -> Verdict:
        lease = live.get(self.lease)
        if not (holder_of(lease) and leader(live, self.deployment, self.lease)):
            return waiting(f"{self.lease} is held by {holder_of(lease) or 'nobody'}")
        renewed = renewal_of(lease) not in (self.last_renewal, dig(lease, "spec", "acquireTime"))
        return DONE if renewed else waiting(f"{holder_of(lease)} has not renewed it yet")


@dataclass(frozen=True)
class OnlyLeader(Gate):
    deployment: Ref
    lease: Ref
    other_lease: Ref

    @property
    def reason(self) -> str:
        return f"the only leader is in {self.deployment.namespace}"

    def check(self, live: Live, waited: float) -> Verdict:
        other = live.get(self.other_lease)
        if holder_of(other) and not is_fence(other):
            return failed(f"{holder_of(other)} holds {self.other_lease}")
        return DONE if leader(live, self.deployment, self.lease) else waiting(f"no live pod holds {self.lease}")


@dataclass(frozen=True)
class TookOver(Leading):
    """The pods run already, and nobody leads meanwhile. So this gives up sooner than other gates."""

    lease_seconds: int

    def check(self, live: Live, waited: float) -> Verdict:
        verdict = super().check(live, waited)
        if verdict.state == "waiting" and waited > _TERMS * self.lease_seconds:
            return failed(f"{verdict.detail} after {waited:.0f} s. The pods of {self.deployment} may lack rights to it")
        return verdict
