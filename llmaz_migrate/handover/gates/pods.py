"""Gates on pods that must become ready or terminate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from llmaz_migrate.handover.gates import logs
from llmaz_migrate.handover.gates.diagnosis import with_follower_hint
from llmaz_migrate.handover.gates.pod_admission import TRANSIENT_ERRORS
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, unproven, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.pods import container_statuses, is_ready, live_pods, pods_of
from llmaz_migrate.model.words import counted
from llmaz_migrate.model.workloads import is_observed

_KUBELET_SLACK_SECONDS = 15
_LOG_AFTER_SECONDS = 20  # the log of a pod that is still starting explains nothing
_FATAL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CrashLoopBackOff")


@dataclass(frozen=True)
class Running(Gate):
    awaits_controller: ClassVar[bool] = True
    deployment: Ref
    following: bool = False  # their Lease is fenced

    @property
    def reason(self) -> str:
        return f"the pods of {self.deployment} are ready"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield Permission("list", "", "events", self.deployment.namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        if not (deployment := live.get(self.deployment)):
            return failed(f"{self.deployment} was deleted")
        wanted, status = deployment["spec"]["replicas"], deployment.get("status", {})
        if self.awaits_controller and not is_observed(deployment):
            return waiting("its controller has not observed it yet")
        pods = live_pods(live, self.deployment)
        unready = [pod for pod in pods if not is_ready(pod)]
        if len(pods) == wanted == status.get("updatedReplicas", 0) and not unready:
            return DONE
        verdict = shortfall(live, status, unready, f"{len(pods) - len(unready)} of {wanted} pods ready", waited)
        return with_follower_hint(verdict, waited) if self.following else verdict


@dataclass(frozen=True)
class RunningNow(Running):
    """For a check, which reads once. It ignores observedGeneration, which even a new annotation leaves behind."""

    awaits_controller: ClassVar[bool] = False


def shortfall(
    live: Live, status: Obj, pending: list[Obj], progress: str, waited: float, restarts_allowed: int = 0
) -> Verdict:
    """The verdict on a workload with too few ready pods: failed if it cannot get them, otherwise waiting."""
    failures = (each for each in status.get("conditions", []) if each["type"] == "ReplicaFailure")
    refusal = next((str(each.get("message", "")) for each in failures), "")
    if "forbidden" in refusal and not any(sign in refusal for sign in TRANSIENT_ERRORS):
        return failed(f"its ReplicaSet cannot create pods: {refusal}")
    if stuck := next(filter(None, (why_stuck(live, pod, restarts_allowed) for pod in pending)), None):
        return failed(stuck)
    details = [progress, refusal and f"its ReplicaSet cannot create pods: {refusal}"]
    if waited > 2:
        details.append(next(filter(None, (last_warning(live, pod) for pod in pending)), ""))
    if waited > _LOG_AFTER_SECONDS:
        details += (logs.quoted(live, pod) for pod in pending[:1])
    return waiting("; ".join(filter(None, details)))


def why_stuck(live: Live, pod: Obj, restarts_allowed: int = 0) -> str:
    for status in container_statuses(pod):
        state = dig(status, "state", "waiting", default={})
        may_recover = state.get("reason") == "CrashLoopBackOff" and status.get("restartCount", 0) < restarts_allowed
        if state.get("reason") in _FATAL_REASONS and not may_recover:
            said = f"pod {name_of(pod)}: {state['reason']}: {state.get('message', status['image'])}"
            return "; ".join(filter(None, (said, logs.quoted(live, pod))))
    return ""


def last_warning(live: Live, obj: Obj) -> str:
    about = f"involvedObject.uid={obj['metadata']['uid']},type=Warning"
    events = list(live.find(kinds.EVENT, obj["metadata"]["namespace"], fields=about))
    what = f"{obj['kind'].lower()} {name_of(obj)}"
    return f"{what}: {events[-1].get('reason')}: {events[-1].get('message')}" if events else ""


@dataclass(frozen=True)
class PodsTerminated(Gate):
    """Passes after `at_most` seconds in any case: a pod on a dead node never terminates."""

    is_timed: ClassVar[bool] = True
    deployment: Ref
    at_most: float
    leaving: int = 0

    @staticmethod
    def of(live: Live, deployment: Ref, leaving: int = 0) -> "PodsTerminated":
        pods = pods_of(live, deployment)
        grace = max((dig(pod, "spec", "terminationGracePeriodSeconds", default=30) for pod in pods), default=30)
        return PodsTerminated(deployment, grace + _KUBELET_SLACK_SECONDS, leaving)

    @property
    def reason(self) -> str:
        return f"no {'surplus ' if self.leaving else ''}pod of {self.deployment} is left"

    def check(self, live: Live, waited: float) -> Verdict:
        surplus = len(pods_of(live, self.deployment)) - self.leaving
        if surplus <= 0:
            return DONE
        if waited < self.at_most:
            return waiting(f"{surplus} left")
        return unproven(f"continuing, though {counted(surplus, 'pod')} of {self.deployment} did not terminate in time")
