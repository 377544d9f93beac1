"""Gates on pods that must become ready or terminate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.handover.gates.pod_admission import TRANSIENT_ERRORS, is_lifted
from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.actions import DONE, Actions, Gate, Verdict, delete, failed, unproven, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, name_of
from llmaz_migrate.model.pods import container_statuses, has_started, is_ready, live_pods, pods_of, template_of
from llmaz_migrate.model.redaction import redacted, secret_texts, without_texts
from llmaz_migrate.model.words import counted
from llmaz_migrate.model.workloads import is_observed
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.quotas import EXCEEDED

_KUBELET_SLACK_SECONDS = 15
_QUOTA_LAG_SECONDS = 5  # until a quota's status no longer counts a pod that has terminated
_LOG_AFTER_SECONDS = 20  # the log of a pod that is still starting explains nothing
_FATAL_REASONS = ("InvalidImageName", "ErrImageNeverPull", "CrashLoopBackOff")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")
_PULL_SECONDS = 90  # a kubelet tries again after 10, 30 and 70 s
_NO_SUCH_IMAGE = ("not found", "notfound", "manifest unknown", "no match for platform")

_USUAL_START_SECONDS = 20

_LOG_LINES, _LOG_CHARACTERS = 5, 600
_LOG_LINES_READ = 50  # a stack trace may follow the cause
_SIGNS_OF_A_CAUSE = ("panic", "fatal", "error")

_PATIENCE_IF_DEGRADED = 30  # a pod that was unready before can block a rollout indefinitely
_STEADY_SECONDS = 2  # with no readiness probe, a container is ready in the moment before it crashes
_RESTARTS_ALLOWED = 2  # a pod may crash while another workload of the release restarts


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
        wanted = deployment["spec"]["replicas"]
        if self.awaits_controller and not is_observed(deployment):
            return waiting("its controller has not observed it yet")
        pods = live_pods(live, self.deployment)
        unready = [pod for pod in pods if not is_ready(pod)]
        if len(pods) == wanted == dig(deployment, "status", "updatedReplicas", default=0) and not unready:
            return DONE
        verdict = shortfall(live, deployment, unready, f"{len(pods) - len(unready)} of {wanted} pods ready", waited)
        return with_follower_hint(verdict, waited) if self.following else verdict


@dataclass(frozen=True)
class RunningNow(Running):
    """For a check, which reads once. It ignores observedGeneration, which even a new annotation leaves behind."""

    awaits_controller: ClassVar[bool] = False


def shortfall(
    live: Live,
    workload: Obj,
    pending: list[Obj],
    progress: str,
    waited: float,
    restarts_allowed: int = 0,
    old_pods_until: float = 0,
) -> Verdict:
    """The verdict on a workload with too few ready pods: failed if it cannot get them, otherwise waiting.

    `old_pods_until` is when, in this wait, it last had a pod that will free its share of a quota.
    """
    conditions = dig(workload, "status", "conditions", default=[])
    refusal = next((str(each.get("message", "")) for each in conditions if each["type"] == "ReplicaFailure"), "")
    refused = refusal and f"its ReplicaSet cannot create pods: {refusal}"
    if "forbidden" in refusal and not any(sign in refusal for sign in TRANSIENT_ERRORS):
        if is_lifted(live, workload, refusal):
            refused = f"a pod would be admitted now, but its ReplicaSet has not tried again since: {refusal}"
        elif EXCEEDED not in refusal or waited - old_pods_until >= _QUOTA_LAG_SECONDS:
            return failed(refused)
    if stuck := next(filter(None, (why_stuck(live, pod, restarts_allowed) for pod in pending)), None):
        return failed(stuck)
    details = [progress, refused]
    if waited > 2:
        details.append(next(filter(None, (last_warning(live, pod) for pod in pending)), ""))
    if waited > _LOG_AFTER_SECONDS:
        details += (log_tail(live, pod) for pod in pending[:1])
    return waiting("; ".join(filter(None, details)))


def with_follower_hint(verdict: Verdict, waited: float) -> Verdict:
    """For a slow wait on pods whose Lease is fenced."""
    if verdict.state != "waiting" or waited < _USUAL_START_SECONDS:
        return verdict
    hint = "an operator that serves only once it leads cannot run beside the old copy; use --strategy recreate"
    return waiting(f"{verdict.detail}. These pods cannot lead yet: {hint}")


def why_stuck(live: Live, pod: Obj, restarts_allowed: int = 0) -> str:
    for status in container_statuses(pod):
        state = dig(status, "state", "waiting", default={})
        may_recover = state.get("reason") == "CrashLoopBackOff" and status.get("restartCount", 0) < restarts_allowed
        is_fatal = state.get("reason") in _FATAL_REASONS and not may_recover
        if is_fatal or (state.get("reason") in _PULL_FAILURES and not _may_yet_pull(live, pod, state)):
            said = f"pod {name_of(pod)}: {state['reason']}: {state.get('message', status['image'])}"
            return "; ".join(filter(None, (said, log_tail(live, pod))))
    return ""


def _may_yet_pull(live: Live, pod: Obj, state: Obj) -> bool:
    """A registry that is busy or unreachable may respond to the kubelet's next try. A missing image stays missing."""
    if any(sign in state.get("message", "").lower() for sign in _NO_SUCH_IMAGE):
        return False
    started = dig(pod, "status", "startTime") or pod["metadata"]["creationTimestamp"]
    return (live.now() - datetime.fromisoformat(started)).total_seconds() < _PULL_SECONDS


def log_tail(live: Live, pod: Obj) -> str:
    """The log tail of its first started, unready container. Empty if that cannot be read or safely shown.

    A rollback deletes the pod, and the cause with it.
    """
    started = filter(has_started, container_statuses(pod))
    failing = (each for each in started if not each.get("ready") and dig(each, "state", "terminated", "exitCode") != 0)
    if not ((status := next(failing, None)) and (log := live.log(Ref.of(pod), status["name"], _LOG_LINES_READ))):
        return ""
    refs = {kind.ref(name, Ref.of(pod).namespace) for kind, name in read_by(pod["spec"]) if kind == kinds.SECRET}
    try:
        secrets = secret_texts(filter(None, map(live.get, refs)), [pod["spec"]])
    except MigrateError:
        return ""
    lines = [line.strip() for line in redacted(without_texts(log, secrets)).splitlines() if line.strip()]
    causes = [line for line in lines[:-_LOG_LINES] if any(sign in line.lower() for sign in _SIGNS_OF_A_CAUSE)]
    shown = (line[:_LOG_CHARACTERS] for line in (*causes[-1:], *lines[-_LOG_LINES:]))
    text = "".join(filter(str.isprintable, " | ".join(shown)))
    return f"the log of {status['name']} ends: {text}" if text else ""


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
    only: Callable[[Obj], bool] | None = None  # the pods that count

    @staticmethod
    def of(
        live: Live, deployment: Ref, leaving: int = 0, only: Callable[[Obj], bool] | None = None
    ) -> "PodsTerminated":
        pods = pods_of(live, deployment)
        grace = max((dig(pod, "spec", "terminationGracePeriodSeconds", default=30) for pod in pods), default=30)
        return PodsTerminated(deployment, grace + _KUBELET_SLACK_SECONDS, leaving, only)

    @property
    def reason(self) -> str:
        return f"no {'surplus ' if self.leaving else 'old ' if self.only else ''}pod of {self.deployment} is left"

    def check(self, live: Live, waited: float) -> Verdict:
        surplus = len([*filter(self.only, pods_of(live, self.deployment))]) - self.leaving
        if surplus <= 0:
            return DONE
        if waited < self.at_most:
            return waiting(f"{surplus} left")
        return unproven(f"continuing, though {counted(surplus, 'pod')} of {self.deployment} did not terminate in time")


def await_rollout(live: Live, gate: "RolledOut") -> Actions:
    """Deletes pods that are stuck on a previous revision, which a StatefulSet never replaces, then yields the gate."""
    if workloads.KINDS[gate.workload.kind].ordered:
        yield Observed(gate.workload)
        if (found := live.get(gate.workload)) and found.get("status"):
            for pod in _stuck_on_old_revision(live, found):
                yield delete(pod, "it is stuck on a previous pod template")
    yield gate


def _stuck_on_old_revision(live: Live, stateful_set: Obj) -> Iterator[Obj]:
    spec = stateful_set["spec"]
    first = workloads.first_to_update(spec) + dig(spec, "ordinals", "start", default=0)
    for pod in live_pods(live, Ref.of(stateful_set)):
        is_due = int(name_of(pod).rpartition("-")[2]) >= first and not workloads.is_updated(pod, stateful_set)
        # A pod of the current revision may be recovering its data. A pod of an unfinished rollout is not.
        is_settled = workloads.revision_of(pod) == dig(stateful_set, "status", "currentRevision")
        runs = all(dig(each, "state", "running") for each in dig(pod, "status", "containerStatuses", default=[{}]))
        if is_due and not is_ready(pod) and not (is_settled and runs):
            yield pod


@dataclass
class RolledOut(Gate):
    """Waits for a workload's rollout, for as long as it makes progress."""

    is_timed: ClassVar[bool] = True
    workload: Ref
    patience: float  # seconds without progress
    ready_before: int | None = None  # only where some pods were unready before the run
    _best: float = field(default=float("-inf"), init=False, compare=False)
    _ready_since: float = field(default=float("inf"), init=False, compare=False)
    _progressed_at: float = field(default=0, init=False, compare=False)
    _old_pods_until: float = field(default=0, init=False, compare=False)

    @property
    def reason(self) -> str:
        return f"the pods of {self.workload} are ready"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield from (Permission("list", "", resource, self.workload.namespace) for resource in ("events", "pods"))

    def check(self, live: Live, waited: float) -> Verdict:
        if not (found := live.get(self.workload)):
            return failed(f"{self.workload} was deleted")
        if not workloads.is_observed(found):
            return (failed if waited >= self.patience else waiting)("its controller has not observed it yet")
        now = workloads.counts(found)
        is_as_before = self.ready_before is not None and now.ready >= min(self.ready_before, now.wanted)
        is_rolled_out = now.is_done or (is_as_before and not now.outdated)
        self._ready_since = min(self._ready_since, waited) if is_rolled_out else float("inf")
        may_crash = is_rolled_out and now.ready and now.wanted and not has_probes(template_of(found))
        if may_crash and waited - self._ready_since < _STEADY_SECONDS:
            return waiting("they have no readiness probe, and may yet crash")
        if now.is_done:
            return DONE
        if now.ready - now.outdated > self._best:
            self._best, self._progressed_at = now.ready - now.outdated, waited
        stalled, progress = waited - self._progressed_at, f"{now.ready} of {now.wanted} pods ready"
        pods = pods_of(live, self.workload)
        unready = [pod for pod in pods if not (is_ready(pod) or is_terminating(pod))]
        if len(pods) > found["status"].get("updatedReplicas", 0):
            self._old_pods_until = waited
        if is_as_before:
            if now.outdated and stalled < min(self.patience, _PATIENCE_IF_DEGRADED):
                return waiting(progress)
            # A Deployment keeps its old pods ready, however the new ones fail.
            surges = now.outdated and self.ready_before and workloads.KINDS[self.workload.kind].surges
            if surges and (stuck := next(filter(None, (why_stuck(live, pod) for pod in unready)), "")):
                return failed(stuck)
            return unproven(f"continuing with {progress} in {self.workload}, which had unready pods before the run")
        progress += f", {now.outdated} still to be replaced" * bool(now.outdated)
        if stalled >= self.patience:
            said = shortfall(live, found, unready, progress, float("inf")).detail
            said += f"; {refusal}" if not unready and (refusal := last_warning(live, found)) else ""
            return failed(f"no progress for {self.patience:g} s: {said}")
        verdict = shortfall(live, found, unready, progress, waited, _RESTARTS_ALLOWED, self._old_pods_until)
        # The stuck pod may have been stuck before the run.
        return verdict if self.ready_before is None else waiting(verdict.detail)


def has_probes(pod: Obj) -> bool:
    return all("readinessProbe" in each for each in pod["spec"]["containers"])
