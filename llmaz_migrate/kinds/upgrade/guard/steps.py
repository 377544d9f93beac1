"""Putting the guard up, the trial, and taking the guard down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NoReturn

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.kinds.upgrade.guard import owners, policy
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Actions, Gate, Verdict, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Ref, name_of
from llmaz_migrate.model.pods import containers_of, live_pods, pods_of
from llmaz_migrate.model.words import counted, some

_LOOK_EVERY_SECONDS = 1
_GATHER_SECONDS = 2  # after the first attempt, for the other workloads' to show
_LOG_LINES = 5000


@dataclass(frozen=True)
class GuardSteps:
    guard: Guard
    run_id: str
    lifted: bool  # the user has allowed restarts since the run began
    seconds: float
    settled: Elapsed | None  # None where a hand-over waits anyway before a new pod leads

    def put_up(self, live: Live) -> Actions:
        if not self.lifted:
            yield from policy.put_up(live, self.guard, self.run_id)
            yield from filter(None, [self.settled])

    def trial(self, live: Live) -> Actions:
        # With no binding the trial has passed, and only the policy is left to remove.
        if not self.lifted and live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))):
            yield OnTrial(self.guard, self.run_id, self.seconds)
        yield from policy.take_down(live, self.run_id, "restarts are allowed" if self.lifted else "the trial passed")

    def take_down(self, live: Live) -> Actions:
        """At the end of a rollback."""
        if live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))):
            yield NewVersionGone(self.guard)
        yield from policy.take_down(live, self.run_id, "the earlier version leads again")


@dataclass(frozen=True)
class NewVersionGone(Gate):
    guard: Guard

    @property
    def reason(self) -> str:
        return "no pod of the new version runs"

    def check(self, live: Live, waited: float) -> Verdict:
        pods = (pod for each in self.guard.controllers for pod in pods_of(live, each))
        new = [pod for pod in pods if any(each["image"] in self.guard.images for each in containers_of(pod["spec"]))]
        return waiting(f"{some(map(name_of, new))} still does") if new else DONE


@dataclass
class OnTrial(Gate):
    """Fails if the guard held a restart that no user asked for."""

    ends_by_itself: ClassVar[bool] = True
    guard: Guard
    run_id: str
    seconds: float
    _held: set[Ref] = field(default_factory=set)
    _unasked: set[Ref] = field(default_factory=set)  # topmost owners
    _looked_at: float = -math.inf
    _caught_at: float = math.inf
    _logs_read: bool = False

    @property
    def reason(self) -> str:
        return f"the new version has led for {self.seconds:g} s and tried to restart no workload"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield from (Permission("list", "", "pods", each.namespace) for each in self.guard.controllers)

    def check(self, live: Live, waited: float) -> Verdict:
        is_over = waited >= min(self.seconds, self._caught_at + _GATHER_SECONDS)
        if is_over or waited >= self._looked_at + _LOOK_EVERY_SECONDS:
            self._looked_at = waited
            self._read_logs(live)
            self._caught_at = min(self._caught_at, waited if self._unasked else math.inf)
        if not is_over:
            return waiting(f"{counted(len(self._held), 'restart')} held" * bool(self._held))
        if self._unasked:
            named = f"{counted(len(self._unasked), 'workload')} that nobody changed: {some(sorted(self._unasked), 50)}"
            self._fail(f"The new version tried to restart {named}.")
        if not (self._held and self._logs_read):
            self._count(live)
        return DONE

    def _read_logs(self, live: Live) -> None:
        pods = [pod for each in self.guard.controllers for pod in live_pods(live, each)]
        logs = [live.log(Ref.of(pod), each["name"], _LOG_LINES) for pod in pods for each in pod["spec"]["containers"]]
        self._logs_read = None not in logs
        new = {ref for log in logs for ref in policy.held_in(log or "", self.run_id)} - self._held
        for workload in sorted(new):
            if (owner := owners.top(live, workload)) and not owners.is_changed(self.guard, owner):
                self._unasked.add(Ref.of(owner))
        self._held |= new

    def _count(self, live: Live) -> None:
        """For a controller whose log cannot be read, or does not tell of its errors."""
        metrics = live.metrics()
        if metrics is None and not self._logs_read:
            self._fail(
                "Neither the controller's log nor the API server's metrics can be read, so the trial has no result."
            )
        if count := policy.denials(metrics or "", self.run_id):
            why = "does not name them" if self._logs_read else "cannot be read"
            self._fail(
                f"The new version tried {counted(count, 'time')} to restart workloads. Its log {why}, so it is not "
                "known which, or whether a user asked for that."
            )

    def _fail(self, cause: str) -> NoReturn:
        raise StepFailed(
            f"{cause} The restart guard held every pod as it was.",
            f"Take a version that has no such restart. Or, to let it happen, add {self.guard.allowed_by}, which lifts "
            "the guard.",
        )
