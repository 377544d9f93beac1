"""Runs steps, with a checkpoint after each."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.lock import Lock
from llmaz_migrate.engine.writes import sweep, write
from llmaz_migrate.errors import MigrateError, StepFailed
from llmaz_migrate.kube.errors import ApiError, Conflict, NotFound
from llmaz_migrate.kube.session import is_transient
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, Parallel, Step, Sweep, Task
from llmaz_migrate.model.events import Event, Listener
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.run import Run

_TRIES_A_WRITE = 12
_QUICK_POLL_SECONDS, _SLOW_POLL_SECONDS = 0.1, 1.0
_GRACE_SECONDS = 5  # past --timeout, for the few writes between which there is no leader


class Stopped(MigrateError):
    """Asked to stop, or out of time. The run can be resumed."""


def stop_if_asked(stop: threading.Event) -> None:
    if stop.is_set():
        raise Stopped("Stopped on request, at a safe point.")


def remaining(steps: Sequence[Step], run: Run) -> Sequence[Step]:
    names = [step.name for step in steps]
    return steps[names.index(run.checkpoint) + 1 :] if run.checkpoint else steps


@dataclass(frozen=True, eq=False)
class _Wait:
    gate: Gate
    then: Actions
    began: float = field(default_factory=time.monotonic)


@dataclass
class Executor:
    clusters: Clusters
    journal: Journal
    lock: Lock
    listener: Listener
    stop: threading.Event
    gate_timeout: float
    annotated: Callable[[Run], Run] = lambda run: run
    """Adds to the Run before each write to the journal."""
    run: Run | None = field(default=None, init=False)
    """The Run as this executor last wrote it to the journal."""
    _step: str = field(default="", init=False)
    _last_target: Ref | None = field(default=None, init=False)
    _pending_events: list[Event] = field(default_factory=list, init=False)
    _stop_deferred: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._deadline = self.clusters.home.deadline

    def execute(self, run: Run, steps: Sequence[Step], until: str | None = None) -> Run:
        live = ClusterLive(self.clusters)
        self._defer_stop(False)
        self._record(run)
        for step in remaining(steps, run):
            self._step, began = step.name, time.monotonic()
            self.listener(Event("step", step.name, step.name, f"{steps.index(step) + 1} of {len(steps)}"))
            try:
                self._run_step(step, live)
                run = run.model_copy(update={"checkpoint": step.name, "finished": step is steps[-1]})
                self._record(run)
            finally:
                self._defer_stop(False)
            self.listener(Event("checkpoint", step.name, step.name, seconds=time.monotonic() - began))
            if step.name == until:
                break
        return run

    def _record(self, run: Run) -> None:
        self.journal.save(run := self.annotated(run))
        self.run = run

    def _run_step(self, step: Step, live: ClusterLive) -> None:
        """After a conflict or a lost response the step runs again, and reads what is left to do."""
        refusals: Counter[Ref | None] = Counter()
        while True:
            try:
                self._run_in_parallel([step.actions(live)], live)
                return
            except ApiError as refusal:
                if is_transient(refusal) or refusal.status == 401:  # says nothing about the step
                    raise
                refusals[self._last_target] += 1
                if not isinstance(refusal, Conflict | NotFound) or refusals[self._last_target] == _TRIES_A_WRITE:
                    raise StepFailed(refusal.cause, refusal.remedy) from refusal
                time.sleep(0.05 * refusals[self._last_target])

    def _run_in_parallel(self, branches: Sequence[Actions], live: ClusterLive) -> None:
        waits = [wait for branch in branches if (wait := self._until_gate(branch, live))]
        while waits:
            passed = self._next_to_pass(waits, live)
            waits.remove(passed)
            if following := self._until_gate(passed.then, live):
                waits.append(following)

    def _until_gate(self, branch: Actions, live: ClusterLive) -> _Wait | None:
        for action in branch:
            if isinstance(action, Gate):
                self._defer_stop(False)
                return _Wait(action, branch)
            if isinstance(action, Parallel):
                self._run_in_parallel(action.branches, live)
            elif isinstance(action, Sweep):
                self._sweep(action, live)
            else:
                self._perform(action)
        return None

    def _perform(self, action: Change | Task | Note) -> None:
        if isinstance(action, Change):
            self._pulse()
            if action.defers_stop:
                self._defer_stop(True)
            self._last_target = action.target
            write(self.clusters, action)
            self._pending_events.append(Event("write", self._step, f"{action.verb} {action.target}", action.why))
            self._flush_events()
        elif isinstance(action, Task):
            self.listener(Event("task", self._step, action.why))
            action.run(lambda: self._guard("POST"))
        else:
            self.listener(Event("note", self._step, action.text, health=action.health))

    def _sweep(self, action: Sweep, live: ClusterLive) -> None:
        began, until, progress = time.monotonic(), f"every {action.kind.name} is done", "there is none"
        self.listener(Event("task", self._step, action.why))
        for progress in sweep(action, live):
            self.listener(Event("wait", self._step, until, progress, time.monotonic() - began))
        self.listener(Event("waited", self._step, until, progress, time.monotonic() - began))

    def _next_to_pass(self, waits: Sequence[_Wait], live: ClusterLive) -> _Wait:
        """Polls the newest gate first, so that a branch with nothing to wait for is not held up by the others."""
        while True:
            for wait in reversed(waits):
                gate, waited = wait.gate, time.monotonic() - wait.began
                verdict = gate.check(live, waited)
                if verdict.state == "done":
                    text, seconds = verdict.detail or gate.reason, time.monotonic() - wait.began
                    self.listener(Event("waited", self._step, text, seconds=seconds, unproven=bool(verdict.detail)))
                    return wait
                if verdict.state == "failed" or (waited >= self.gate_timeout and not gate.is_timed):
                    how = "failed" if verdict.state == "failed" else f"gave up after {self.gate_timeout:g} s"
                    raise StepFailed(f"Step {self._step} {how}, waiting until {gate.reason}: {verdict.detail}")
            self._guard("POST")
            self.listener(Event("wait", self._step, gate.reason, verdict.detail, waited))  # the oldest
            time.sleep(_QUICK_POLL_SECONDS if time.monotonic() - waits[-1].began < 20 else _SLOW_POLL_SECONDS)

    def _guard(self, method: str) -> None:
        self._pulse()
        if method != "GET":
            self.lock.ensure_held(self._pulse)

    def _defer_stop(self, deferred: bool) -> None:
        self._stop_deferred = deferred
        grace = _GRACE_SECONDS if deferred else 0
        self.clusters.limit(None if self._deadline is None else self._deadline + grace, self._guard)
        self._flush_events()

    def _flush_events(self) -> None:
        """Not while a stop is deferred: Ctrl-C also ends a `tee`, and printing to its pipe would kill this process."""
        while self._pending_events and not self._stop_deferred:
            self.listener(self._pending_events.pop(0))

    def _pulse(self) -> None:
        if self._stop_deferred:
            return
        stop_if_asked(self.stop)
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise Stopped("The time given by --timeout ran out.")
