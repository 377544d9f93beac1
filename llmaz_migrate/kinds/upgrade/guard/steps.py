"""Installing the restart guard, the trial, and removing the guard."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NoReturn

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.kinds.upgrade.guard import owners, policy
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.kinds.upgrade.steps.installer import Installer
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Actions, Elapsed, Gate, Note, Verdict, waiting
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.model.pods import containers_of, live_pods, pods_of
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.history import ReleaseState

_LOOK_EVERY_SECONDS = 1
_GATHER_SECONDS = 2  # after the first denial, for those of other workloads to appear
_LOG_LINES = 5000


@dataclass(frozen=True)
class GuardSteps:
    guard: Guard
    installer: Installer
    run_id: str
    restarts_allowed: bool  # the user has allowed restarts since the run began
    seconds: float
    settled: Elapsed | None  # None if a hand-over waits anyway before a new pod leads

    def install(self, live: Live) -> Actions:
        if not self.restarts_allowed:
            again = self.installer.state(live) != ReleaseState.PREVIOUS
            yield from policy.install(live, self.guard, self.run_id, again)
            yield from filter(None, [self.settled])

    def trial(self, live: Live) -> Actions:
        # With no binding the trial has passed, and only the policy is left to remove.
        if not self.restarts_allowed and live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))):
            yield (trial := OnTrial(self.guard, self.run_id, self.seconds))
            if trial.denied:
                yield Note(
                    f"Users' changes were delayed, and now restart the pods of {some(sorted(trial.denied), 20)}."
                )
        why = "restarts are allowed" if self.restarts_allowed else "the trial passed"
        yield from policy.remove(live, self.run_id, why)

    def remove(self, live: Live) -> Actions:
        """At the end of a rollback."""
        if live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))):
            yield NewVersionGone(self.guard)
        yield from policy.remove(live, self.run_id, "the previous version leads again")


@dataclass(frozen=True)
class NewVersionGone(Gate):
    guard: Guard

    @property
    def reason(self) -> str:
        return "no pod of the new version runs"

    def check(self, live: Live, waited: float) -> Verdict:
        pods = (pod for each in self.guard.controllers for pod in pods_of(live, each))
        new = [pod for pod in pods if any(each["image"] in self.guard.images for each in containers_of(pod["spec"]))]
        return waiting(f"still running: {some(map(name_of, new))}") if new else DONE


@dataclass
class OnTrial(Gate):
    """Fails if the guard denied a restart that no user requested."""

    is_timed: ClassVar[bool] = True
    guard: Guard
    run_id: str
    seconds: float
    denied: set[Ref] = field(default_factory=set)
    _unrequested: set[Ref] = field(default_factory=set)  # topmost owners
    _looked_at: float = -math.inf
    _led_at: float = math.inf
    _caught_at: float = math.inf
    _logs_read: bool = False

    @property
    def reason(self) -> str:
        return f"the new version has been leader for {self.seconds:g} s with no unrequested restart"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield from (Permission("list", "", "pods", each.namespace) for each in self.guard.controllers)
        yield from (Permission("get", each.kind.group, "leases", each.namespace) for each in self.guard.leases)

    def check(self, live: Live, waited: float) -> Verdict:
        if self._led_at > waited and all(self._is_settled(live, lease, waited) for lease in self.guard.leases):
            self._led_at = waited
        is_over = waited >= min(self._led_at + self.seconds, self._caught_at + _GATHER_SECONDS)
        if is_over or waited >= self._looked_at + _LOOK_EVERY_SECONDS:
            self._looked_at = waited
            self._read_logs(live)
            self._caught_at = min(self._caught_at, waited if self._unrequested else math.inf)
        if not is_over:
            denied = f"{counted(len(self.denied), 'restart')} denied" * bool(self.denied)
            return waiting("it does not lead yet" if self._led_at > waited else denied)
        if self._unrequested:
            unknown = any(each.kind.name in self.guard.unread for each in self._unrequested)
            who = "that nobody is known to have changed" if unknown else "that nobody changed"
            named = f"{counted(len(self._unrequested), 'workload')} {who}: {some(sorted(self._unrequested), 50)}"
            self._fail(f"The new version tried to restart {named}.")
        if not (self.denied and self._logs_read):
            self._count(live)
        return DONE

    def _is_settled(self, live: Live, lease: Ref, waited: float) -> bool:
        """With no hand-over, the old Lease must expire first. After two lease durations, assume that it was renamed."""
        duration = dig(live.get(lease), "spec", "leaseDurationSeconds", default=0)
        return waited >= 2 * duration or any(leader(live, each, lease) for each in self.guard.controllers)

    def _read_logs(self, live: Live) -> None:
        pods = [pod for each in self.guard.controllers for pod in live_pods(live, each)]
        logs = [live.log(Ref.of(pod), each["name"], _LOG_LINES) for pod in pods for each in pod["spec"]["containers"]]
        self._logs_read = None not in logs
        new = {ref for log in logs for ref in policy.denied_in(log or "", self.run_id)} - self.denied
        for workload in sorted(new):
            if (owned := owners.chain(live, workload)) and not owners.is_requested(self.guard, owned):
                self._unrequested.add(Ref.of(owned[-1]))
        self.denied |= new

    def _count(self, live: Live) -> None:
        """Falls back on the metrics, for a controller whose log is unreadable or omits its errors."""
        count = policy.denials(live, self.run_id)
        if count is None and not self._logs_read:
            self._fail("The trial has no result: neither the controller's log nor /metrics can be read.")
        if count:
            why = "does not name them" if self._logs_read else "cannot be read"
            self._fail(
                f"The new version tried {counted(count, 'time')} to restart workloads. Its log {why}, so it is not "
                "known which, or whether a user asked for that."
            )

    def _fail(self, cause: str) -> NoReturn:
        raise StepFailed(
            f"{cause} The restart guard denied that, so no pod was restarted.",
            f"Choose a version that has no such restart. To allow the restart, {self.guard.allowed_by}.",
        )
