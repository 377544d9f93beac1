"""Gates on leader election."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, unproven, waiting
from llmaz_migrate.model.kinds import POD
from llmaz_migrate.model.leases import holder_of, is_fence, leader, renewal_of
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, name_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, has_ended, is_holder, is_ready, service_account

_RBAC_CACHE_SECONDS = 5  # an API server sees a new binding a little late


@dataclass(frozen=True)
class StoppedLeading(Gate):
    """A leader whose Lease was fenced keeps reconciling until its pod terminates or its lease duration has passed."""

    is_timed: ClassVar[bool] = True
    deployment: Ref
    holder: str
    since: str  # a bookmark from before its pod could have been deleted
    seconds: float

    @property
    def reason(self) -> str:
        return f"the old leader of {self.deployment} has terminated (at most {self.seconds:g} s)"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("watch", "", "pods", self.deployment.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        if waited >= self.seconds:
            return unproven(f"the old leader of {self.deployment} was not seen to terminate, but its Lease has expired")
        namespace = self.deployment.namespace
        pods = (pod for pod in live.find(POD, namespace, labels=TEMPLATE_HASH) if is_holder(pod, self.holder))
        if pod := next(pods, None):
            return DONE if has_ended(pod) else waiting(f"pod {name_of(pod)} still runs")
        states = []
        for event, pod in live.history(POD, namespace, self.since):
            if is_holder(pod, self.holder):
                states.append(pod)
                if event == "DELETED" and _had_stopped(states):
                    return DONE
        return waiting("its pod is deleted, but its containers were not seen to terminate")


def _had_stopped(states: list[Obj]) -> bool:
    """A force-deleted pod is gone from the API while its process may still run, ready or not."""
    statuses = dig(states[-1], "status", "containerStatuses", default=[])
    if has_ended(states[-1]) or (statuses and all(dig(each, "state", "terminated") for each in statuses)):
        return True
    # A virtual node may report no container states. It signals the end by making a terminating pod unready.
    stateless = not any(dig(each, "state", "running", "startedAt") for each in statuses)
    return stateless and any(is_terminating(pod) and is_ready(pod) for pod in states) and not is_ready(states[-1])


@dataclass(frozen=True)
class MayLead(Gate):
    """Whether the new pods' ServiceAccount may hold their Lease.

    Passes if the old account may not hold the old Lease either: then the operator elects with other credentials.
    """

    old: tuple[Ref, Ref]  # a Deployment or a ReplicaSet, and its Lease
    new: tuple[Ref, Ref]

    @property
    def reason(self) -> str:
        return f"the pods of {self.new[0]} have permission to hold the Lease"

    def check(self, live: Live, waited: float) -> Verdict:
        if may := _may_hold(live, *self.new):
            return DONE
        if may is None or not _may_hold(live, *self.old):
            return unproven(f"continuing, though the Lease permissions of {self.new[0]} cannot be checked")
        cause = f"their ServiceAccount may not get and update {self.new[1]}. Is its RoleBinding missing?"
        return failed(cause) if waited >= _RBAC_CACHE_SECONDS else waiting(cause)


def _may_hold(live: Live, deployment: Ref, lease: Ref) -> bool | None:
    if lease.cluster or not (found := live.get(deployment)):
        return None
    account = service_account(found)
    needed = [Permission(verb, lease.kind.group, "leases", lease.namespace, lease.name) for verb in ("get", "update")]
    answers = [live.service_account_allowed(account, permission) for permission in needed]
    if None in answers:
        return None
    # Its permissions may name another Lease, which it then creates.
    return all(answers) or live.service_account_allowed(account, replace(needed[0], verb="create", name=""))


@dataclass(frozen=True)
class FenceWatched(Gate):
    """Passes after `seconds`, or as soon as a pod acquires the Lease."""

    is_timed: ClassVar[bool] = True
    lease: Ref
    seconds: float

    @property
    def reason(self) -> str:
        return f"no new pod has acquired {self.lease} for {self.seconds:g} s"

    def check(self, live: Live, waited: float) -> Verdict:
        if not is_fence(live.get(self.lease)):
            return unproven(f"stopped watching {self.lease}, which has been acquired")
        return DONE if waited >= self.seconds else waiting("")


@dataclass(frozen=True)
class Leading(Gate):
    """Whether a pod holds the Lease and has renewed it. There is no leader meanwhile, so it has its own timeout."""

    is_timed: ClassVar[bool] = True
    deployment: Ref
    lease: Ref
    last_renewal: str
    within: float
    hint: str

    @property
    def reason(self) -> str:
        return f"a pod of {self.deployment} holds and renews its Lease"

    def check(self, live: Live, waited: float) -> Verdict:
        lease = live.get(self.lease)
        if not (holder_of(lease) and leader(live, self.deployment, self.lease)):
            state = f"{self.lease} is held by {holder_of(lease) or 'nobody'}"
        elif renewal_of(lease) in (self.last_renewal, dig(lease, "spec", "acquireTime")):
            state = f"{holder_of(lease)} has not renewed it"
        else:
            return DONE
        return failed(f"after {self.within:g} s, {state}. {self.hint}") if waited >= self.within else waiting(state)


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
