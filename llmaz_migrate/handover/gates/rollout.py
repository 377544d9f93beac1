"""Waiting for a workload's rollout, for as long as it makes progress."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.handover.gates.pods import last_warning, shortfall, why_stuck
from llmaz_migrate.model import workloads
from llmaz_migrate.model.actions import DONE, Actions, Gate, Verdict, delete, failed, unproven, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.pods import is_ready, live_pods, template_of

_PATIENCE_IF_DEGRADED = 30  # a pod that was unready before can block a rollout indefinitely
_STEADY_SECONDS = 2  # with no readiness probe, a container is ready in the moment before it crashes
_RESTARTS_ALLOWED = 2  # a pod may crash while another workload of the release restarts


def awaited(live: Live, gate: "RolledOut") -> Actions:
    """Yields the gate, after deleting pods that are stuck on a previous revision: a StatefulSet never does."""
    if workloads.KINDS[gate.workload.kind].ordered:
        yield Observed(gate.workload)
        if (found := live.get(gate.workload)) and found.get("status"):
            yield from (delete(pod, "it is stuck on a previous pod template") for pod in _stuck(live, found))
    yield gate


def _stuck(live: Live, stateful_set: Obj) -> Iterator[Obj]:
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
    is_timed: ClassVar[bool] = True
    workload: Ref
    patience: float  # seconds without progress
    ready_before: int | None = None  # only where some pods were unready before the run
    _best: float = field(default=float("-inf"), init=False, compare=False)
    _ready_since: float = field(default=float("inf"), init=False, compare=False)
    _progressed_at: float = field(default=0, init=False, compare=False)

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
        if (now := workloads.counts(found)).is_done:
            self._ready_since = min(self._ready_since, waited)
            is_steady = waited - self._ready_since >= _STEADY_SECONDS or _has_probes(found)
            return DONE if is_steady or not now.wanted else waiting("they have no readiness probe, and may yet crash")
        self._ready_since = float("inf")
        if now.ready - now.outdated > self._best:
            self._best, self._progressed_at = now.ready - now.outdated, waited
        stalled, progress = waited - self._progressed_at, f"{now.ready} of {now.wanted} pods ready"
        unready = [pod for pod in live_pods(live, self.workload) if not is_ready(pod)]
        if self.ready_before is not None and now.ready >= min(self.ready_before, now.wanted):
            if now.outdated and stalled < min(self.patience, _PATIENCE_IF_DEGRADED):
                return waiting(progress)
            # A Deployment keeps its old pods ready, however the new ones fail.
            surges = now.outdated and self.ready_before and workloads.KINDS[self.workload.kind].surges
            if surges and (stuck := next(filter(None, (why_stuck(live, pod) for pod in unready)), "")):
                return failed(stuck)
            return unproven(f"continuing with {progress} in {self.workload}, which had unready pods before the run")
        progress += f", {now.outdated} still to be replaced" * bool(now.outdated)
        if stalled >= self.patience:
            said = shortfall(live, found["status"], unready, progress, float("inf")).detail
            said += f"; {refusal}" if not unready and (refusal := last_warning(live, found)) else ""
            return failed(f"no progress for {self.patience:g} s: {said}")
        verdict = shortfall(live, found["status"], unready, progress, waited, _RESTARTS_ALLOWED)
        # The stuck pod may have been stuck before the run.
        return verdict if self.ready_before is None else waiting(verdict.detail)


def _has_probes(workload: Obj) -> bool:
    return all("readinessProbe" in each for each in template_of(workload)["spec"]["containers"])
