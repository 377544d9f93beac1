"""Gates on a Deployment's new ReplicaSet, while the old one may still run."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from llmaz_migrate.handover.gates.pods import RolledOut, has_probes, last_warning, log_tail, shortfall, why_stuck
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import DONE, Change, Gate, Verdict, amend, failed, unproven, waiting
from llmaz_migrate.model.leases import holder_of, leader
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, name_of
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.model.pods import container_statuses, hash_of, is_ready, live_pods, pods_of, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import current_replica_set, is_observed
from llmaz_migrate.operators.leases import elections
from llmaz_migrate.operators.quotas import EXCEEDED, try_pod

_LOG_LINES = 5000
_ELECTION = re.compile(r"leaderelection|\blease\b|acquire leader", re.IGNORECASE)
_BLOCKED_SECONDS = 10

Responses = Callable[[Live, Sequence[Obj]], Verdict]


def new_pods(live: Live, deployment: Ref) -> list[Obj]:
    wanted = hash_of(current_replica_set(live, deployment))
    return [pod for pod in live_pods(live, deployment) if hash_of(pod) == wanted]


def has_crashed(pod: Obj) -> bool:
    ended = (
        each.get("restartCount") or dig(each, "state", "terminated", "exitCode") for each in container_statuses(pod)
    )
    return any(ended)


def is_running(pod: Obj) -> bool:
    return all(dig(each, "state", "running") for each in dig(pod, "status", "containerStatuses", default=[{}]))


@dataclass(frozen=True)
class Started(Gate):
    """Whether the Deployment's current ReplicaSet has its pod template, and is scaled up."""

    deployment: Ref

    @property
    def reason(self) -> str:
        return f"{self.deployment} has its new ReplicaSet"

    def check(self, live: Live, waited: float) -> Verdict:
        if not (found := live.get(self.deployment)):
            return failed(f"{self.deployment} was deleted")
        current = current_replica_set(live, self.deployment) if is_observed(found) else None
        if current and current["spec"]["replicas"] and is_subset(template_of(found), template_of(current)):
            return DONE
        conditions = (each for each in dig(found, "status", "conditions", default=[]) if each["status"] != "True")
        return waiting(next((each.get("message", "") for each in conditions if each["type"] == "Progressing"), ""))


@dataclass
class NewPodsServe(Gate):
    """Every pod of the current ReplicaSet is ready, and responds.

    With `patience` the gate also passes, with `gave_up`, once the pods have run for that long. So it does at once
    when a pod has crashed and `excused` accepts that.
    """

    deployment: Ref
    responses: Responses
    steady: float = 0  # with no readiness probe, a container is ready in the moment before it crashes
    patience: float = math.inf
    excused: Callable[[Live, Obj], bool] = lambda _live, _pod: False
    gave_up: bool = field(default=False, init=False)
    _since: dict[object, float] = field(default_factory=dict, init=False)

    @property
    def reason(self) -> str:
        return f"the new pods of {self.deployment} are ready and respond"

    def check(self, live: Live, waited: float) -> Verdict:
        if not (deployment := live.get(self.deployment)):
            return failed(f"{self.deployment} was deleted")
        if not (is_observed(deployment) and (replica_set := current_replica_set(live, self.deployment))):
            return waiting("its controller has not observed it yet")
        pods = [pod for pod in live_pods(live, self.deployment) if hash_of(pod) == hash_of(replica_set)]
        wanted = max(1, replica_set["spec"]["replicas"])
        runs = tuple((name_of(pod), sum(each["restartCount"] for each in container_statuses(pod))) for pod in pods)
        all_run = len(pods) >= wanted and all(map(is_running, pods))
        running_for = waited - self._since.setdefault(runs, waited) if all_run else 0
        if any(has_crashed(pod) and not is_ready(pod) and self.excused(live, pod) for pod in pods):
            return self._give_up()
        if (unready := [pod for pod in pods if not is_ready(pod)]) or len(pods) < wanted:
            progress = f"{len(pods) - len(unready)} of {wanted} pods ready"
            verdict = shortfall(live, replica_set, unready, progress, waited)
        elif running_for < self.steady and not has_probes(pods[0]):
            verdict = waiting("they have no readiness probe, and may yet crash")
        elif (verdict := self.responses(live, pods)).state == "done":
            return DONE
        if verdict.state == "waiting" and (crashing := next(filter(_keeps_crashing, pods), None)):
            return failed(
                f"pod {name_of(crashing)} keeps crashing; {why_stuck(live, crashing) or log_tail(live, crashing)}"
            )
        return self._give_up() if verdict.state == "waiting" and running_for >= self.patience else verdict

    def _give_up(self) -> Verdict:
        self.gave_up = True
        return unproven(f"the new pods of {self.deployment} do not serve yet")


def _keeps_crashing(pod: Obj) -> bool:
    return any(each["restartCount"] > 1 and dig(each, "state", "terminated") for each in container_statuses(pod))


@dataclass
class FollowerServes(Gate):
    """Watches one pod that cannot lead for `seconds`. Afterwards `never` says that it ran, and did not serve."""

    pod: Ref
    responses: Responses
    seconds: float
    new: NewPodsServe  # if they serve after all, they were only slow
    never: bool = field(default=False, init=False)
    _started: float = field(default=math.inf, init=False)

    @property
    def reason(self) -> str:
        return f"{self.pod} has shown whether the controller serves without its Lease"

    def check(self, live: Live, waited: float) -> Verdict:
        pod = live.get(self.pod) if self.new.check(live, waited).state == "waiting" else None
        if not pod or has_crashed(pod) or (is_ready(pod) and self.responses(live, [pod]).state != "waiting"):
            return DONE
        self._started = min(self._started, waited if is_running(pod) else math.inf)
        self.never = waited - self._started >= self.seconds
        return DONE if self.never else waiting("it does not serve" if is_running(pod) else "it has not started")


@dataclass
class RoomFound(Gate):
    """For a rollout that is not held. It also passes, with `is_blocked`, if a new pod waits for an old one to go.

    And it passes with `retry`, an annotation that ends the ReplicaSet's back-off, once a quota has room again.
    """

    is_timed: ClassVar[bool] = True
    rollout: RolledOut
    is_blocked: bool = field(default=False, init=False)
    retry: list[Change] = field(default_factory=list, init=False)
    _since: float = field(default=math.inf, init=False)

    @property
    def reason(self) -> str:
        return f"the new pods of {self.rollout.workload} have room"

    def check(self, live: Live, waited: float) -> Verdict:
        deployment = self.rollout.workload
        found, current = live.get(deployment), current_replica_set(live, deployment)
        old = [pod for pod in pods_of(live, deployment) if hash_of(pod) != hash_of(current)]
        if not (found and is_observed(found)):
            return self.rollout.check(live, waited)
        new, is_refused = new_pods(live, deployment), EXCEEDED in str(dig(current, "status", "conditions"))
        is_admitted = is_refused and try_pod(live, found).ok
        if current and is_admitted:
            once_for_each_pod = {marks.RETRIED: f"{found['metadata']['generation']}-{len(new)}"}
            self.retry = [*amend(current, {"metadata": {"annotations": once_for_each_pod}}, "the quota has room now")]
        if self.retry or (all(map(is_terminating, old)) and not is_refused):
            return DONE
        # If a pod is missing already, stopping that one did not help, and neither will the next.
        lacks = is_refused and not is_admitted and bool(old) and len(old) + len(new) >= found["spec"]["replicas"]
        lacks = lacks or any(_lacks_room(live, pod) for pod in new if dig(pod, "status", "phase") == "Pending")
        self._since = min(self._since, waited) if lacks and not any(map(is_terminating, old)) else math.inf
        self.is_blocked = waited - self._since >= _BLOCKED_SECONDS
        return DONE if self.is_blocked else waiting("none is free") if lacks else self.rollout.check(live, waited)


def _lacks_room(live: Live, pod: Obj) -> bool:
    return not pod["spec"].get("nodeName") or "Multi-Attach" in last_warning(live, pod)


@dataclass
class OldPodsReplaced(Gate):
    """For a rollout that is not held. It fails as the rollout does."""

    is_timed: ClassVar[bool] = True
    rollout: RolledOut
    old: Callable[[Live], Sequence[Obj]]

    @property
    def reason(self) -> str:
        return f"the old pods of {self.rollout.workload} are terminating"

    def needs(self, live: Live) -> Iterator[Permission]:
        return self.rollout.needs(live)

    def check(self, live: Live, waited: float) -> Verdict:
        return DONE if all(map(is_terminating, self.old(live))) else self.rollout.check(live, waited)


@dataclass(frozen=True)
class NewLeader(Gate):
    """Whether the Deployment's pods hold and renew the Leases, or others in their place."""

    is_timed: ClassVar[bool] = True  # there is no leader meanwhile, so it has its own timeout
    deployment: Ref
    leases: Sequence[Ref]
    within: float

    @property
    def reason(self) -> str:
        return f"a pod of {self.deployment} holds and renews its Lease"

    def check(self, live: Live, waited: float) -> Verdict:
        found = {lease: live.get(lease) for lease in self.leases}
        if not (
            missing := [ref for ref in found if not (leader(live, self.deployment, ref) and _is_renewed(found[ref]))]
        ):
            return DONE
        held = [Ref.of(each) for each in elections(live, self.deployment) if _is_renewed(each)]
        if held and {*held}.isdisjoint(missing) and (len(held) >= len(self.leases) or waited >= self.within):
            return unproven(f"{self.deployment} holds {some(held)}, and not {some(missing)}")
        if waited >= self.within and _logs_no_election(live, self.deployment):
            return unproven(f"{self.deployment} has no leader election any more, to judge by its log")
        state = f"{missing[0]} is held by {holder_of(found[missing[0]]) or 'nobody'}"
        hint = "The pods may lack permission to update it. See their logs."
        return failed(f"after {self.within:g} s, {state}. {hint}") if waited >= self.within else waiting(state)


def _logs_no_election(live: Live, deployment: Ref) -> bool:
    """client-go logs each attempt to lead."""
    pods = live_pods(live, deployment)
    logs = [live.log(Ref.of(pod), each["name"], _LOG_LINES) for pod in pods for each in pod["spec"]["containers"]]
    return None not in logs and any(logs) and not any(_ELECTION.search(log or "") for log in logs)


def _is_renewed(lease: Obj | None) -> bool:
    return bool(dig(lease, "spec", "renewTime") != dig(lease, "spec", "acquireTime"))
