"""Putting the guard up, the trial, and taking the guard down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NoReturn

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.kinds.upgrade.guard import owners, policy
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.kinds.upgrade.steps.around_install import Installer
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Actions, Elapsed, Gate, Note, Verdict, waiting
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.model.pods import containers_of, live_pods, pods_of
from llmaz_migrate.model.words import counted, some

_LOOK_EVERY_SECONDS = 1
_GATHER_SECONDS = 2  # after the first attempt, for the other workloads' to show
_LOG_LINES = 5000


@dataclass(frozen=True)
class GuardSteps:
    guard: Guard
    installer: Installer
    run_id: str
    lifted: bool  # the user has allowed restarts since the run began
    seconds: float
    settled: Elapsed | None  # None where a hand-over waits anyway before a new pod leads

    def put_up(self, live: Live) -> Actions:
        if not self.lifted:
            yield from policy.put_up(live, self.guard, self.run_id, self.installer.state(live).is_installed_by_run)
            yield from filter(None, [self.settled])

    def trial(self, live: Live) -> Actions:
        # With no binding the trial has passed, and only the policy is left to remove.
        if not self.lifted and live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))):
            yield (trial := OnTrial(self.guard, self.run_id, self.seconds))
            if trial.held:
                yield Note(f"Users' own changes were held, and now roll the pods of {some(sorted(trial.held), 20)}.")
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

    is_timed: ClassVar[bool] = True
    guard: Guard
    run_id: str
    seconds: float
    held: set[Ref] = field(default_factory=set)
    _unasked: set[Ref] = field(default_factory=set)  # topmost owners
    _looked_at: float = -math.inf
    _led_at: float = math.inf
    _caught_at: float = math.inf
    _logs_read: bool = False

    @property
    def reason(self) -> str:
        return f"the new version has led for {self.seconds:g} s and tried no restart that nobody asked for"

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
            self._caught_at = min(self._caught_at, waited if self._unasked else math.inf)
        if not is_over:
            held = f"{counted(len(self.held), 'restart')} held" * bool(self.held)
            return waiting("it does not lead yet" if self._led_at > waited else held)
        if self._unasked:
            unknown = any(each.kind.name in self.guard.unread for each in self._unasked)
            who = "that nobody is known to have changed" if unknown else "that nobody changed"
            named = f"{counted(len(self._unasked), 'workload')} {who}: {some(sorted(self._unasked), 50)}"
            self._fail(f"The new version tried to restart {named}.")
        if not (self.held and self._logs_read):
            self._count(live)
        return DONE

    def _is_settled(self, live: Live, lease: Ref, waited: float) -> bool:
        """With no hand-over, the old leader's term must run out first. After two, it elects under another name."""
        term = dig(live.get(lease), "spec", "leaseDurationSeconds", default=0)
        return waited >= 2 * term or any(leader(live, each, lease) for each in self.guard.controllers)

    def _read_logs(self, live: Live) -> None:
        pods = [pod for each in self.guard.controllers for pod in live_pods(live, each)]
        logs = [live.log(Ref.of(pod), each["name"], _LOG_LINES) for pod in pods for each in pod["spec"]["containers"]]
        self._logs_read = None not in logs
        new = {ref for log in logs for ref in policy.held_in(log or "", self.run_id)} - self.held
        for workload in sorted(new):
            if (owned := owners.chain(live, workload)) and not owners.is_asked_for(self.guard, owned):
                self._unasked.add(Ref.of(owned[-1]))
        self.held |= new

    def _count(self, live: Live) -> None:
        """For a controller whose log cannot be read, or does not tell of its errors."""
        count = policy.denials(live, self.run_id)
        if count is None and not self._logs_read:
            self._fail("Neither the controller's log nor the API server's metrics answer, so the trial has no result.")
        if count:
            why = "does not name them" if self._logs_read else "cannot be read"
            self._fail(
                f"The new version tried {counted(count, 'time')} to restart workloads. Its log {why}, so it is not "
                "known which, or whether a user asked for that."
            )

    def _fail(self, cause: str) -> NoReturn:
        raise StepFailed(
            f"{cause} The restart guard held every pod as it was.",
            f"Take a version that has no such restart. To lift the guard and let it happen, {self.guard.allowed_by}.",
        )
