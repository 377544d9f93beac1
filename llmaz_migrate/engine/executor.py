"""Runs steps, with a checkpoint after each."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.engine.live import StepLive
from llmaz_migrate.engine.lock import Lock
from llmaz_migrate.engine.writes import sweep, write
from llmaz_migrate.errors import MigrateError, StepFailed
from llmaz_migrate.kube.errors import ApiError, Conflict, NotFound
from llmaz_migrate.kube.session import is_transient
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, Parallel, Retried, Step, Sweep, Task, Verdict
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


@dataclass(eq=False)
class _Branch:
    """A sequence of actions, and what it is waiting for: a gate, a task or its children."""

    actions: Actions
    parent: "_Branch | None" = None
    again: Callable[[], Actions] | None = None  # starts it again after a conflict
    children: int = 0
    gate: Gate | None = None
    task: "_Background | None" = None
    began: float = 0

    @property
    def lineage(self) -> list["_Branch"]:
        return [self, *(self.parent.lineage if self.parent else ())]


def _children(parent: _Branch, action: Parallel | Retried) -> list[_Branch]:
    if isinstance(action, Retried):
        return [_Branch(action.actions(), parent, action.actions)]
    return [_Branch(actions, parent) for actions in action.branches]


class _Background:
    def __init__(self, task: Task) -> None:
        self._cancelled, self._pool = threading.Event(), ThreadPoolExecutor(1)
        self.result = self._pool.submit(task.run, partial(stop_if_asked, self._cancelled))

    def close(self) -> None:
        self._cancelled.set()
        self._pool.shutdown()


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
    _due: list[_Branch] = field(default_factory=list, init=False)  # the last goes first
    _waiting: list[_Branch] = field(default_factory=list, init=False)
    _current: _Branch | None = field(default=None, init=False)
    _last_target: Ref | None = field(default=None, init=False)
    _pending_events: list[Event] = field(default_factory=list, init=False)
    _stop_deferred: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._deadline = self.clusters.home.deadline

    def execute(self, run: Run, steps: Sequence[Step], until: str | None = None) -> Run:
        live = StepLive(self.clusters)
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

    def perform(self, step: Step) -> None:
        """Runs one step that belongs to no run, and so has no checkpoint."""
        self._step, began = step.name, time.monotonic()
        self._defer_stop(False)
        self.listener(Event("step", step.name, step.name, "1 of 1"))
        self._run_step(step, StepLive(self.clusters))
        self.listener(Event("checkpoint", step.name, step.name, seconds=time.monotonic() - began))

    def _record(self, run: Run) -> None:
        self.journal.save(run := self.annotated(run))
        self.run = run

    def _run_step(self, step: Step, live: StepLive) -> None:
        """After a conflict or a lost response the step runs again, and reads what is left to do."""
        refusals: Counter[Ref | None] = Counter()
        root = _Branch(step.actions(live), again=partial(step.actions, live))
        self._due = [root]
        live.expire()
        try:
            while self._due or self._waiting:
                try:
                    self._advance(self._due.pop() if self._due else self._next_to_pass(live), live)
                except ApiError as refusal:
                    if is_transient(refusal) or refusal.status == 401:  # says nothing about the step
                        raise
                    refusals[self._last_target] += 1
                    if not isinstance(refusal, Conflict | NotFound) or refusals[self._last_target] == _TRIES_A_WRITE:
                        raise StepFailed(refusal.cause, refusal.remedy) from refusal
                    time.sleep(0.05 * refusals[self._last_target])
                    live.expire()
                    self._restart(next(each for each in (self._current or root).lineage if each.again))
        finally:
            self._abandon(root)

    def _advance(self, branch: _Branch, live: StepLive) -> None:
        """Performs the branch's actions until it has to wait."""
        self._current = branch
        for action in branch.actions:
            if isinstance(action, Gate | Task):
                self._await(branch, action)
                return
            if isinstance(action, Parallel | Retried):
                if children := _children(branch, action):
                    branch.children = len(children)
                    self._due += reversed(children)
                    return
            elif isinstance(action, Sweep):
                self._sweep(action, live)
                live.expire()
            else:
                self._perform(action, live)
        if parent := branch.parent:
            parent.children -= 1
            self._due += [parent] * (not parent.children)

    def _await(self, branch: _Branch, action: Gate | Task) -> None:
        self._defer_stop(False)
        branch.gate, branch.task, branch.began = None, None, time.monotonic()
        if isinstance(action, Gate):
            branch.gate = action
        else:
            self._guard("POST")
            self.listener(Event("task", self._step, action.why))
            branch.task = _Background(action)
        self._waiting.append(branch)

    def _restart(self, branch: _Branch) -> None:
        assert branch.again
        self._abandon(branch)
        branch.actions = branch.again()
        self._due.append(branch)

    def _abandon(self, branch: _Branch) -> None:
        """Drops the branch and its children, and stops their tasks."""
        for each in self._waiting:
            if each.task and branch in each.lineage:
                each.task.close()
        self._due = [each for each in self._due if branch not in each.lineage]
        self._waiting = [each for each in self._waiting if branch not in each.lineage]

    def _perform(self, action: Change | Note, live: StepLive) -> None:
        if isinstance(action, Change):
            self._pulse()
            if action.defers_stop:
                self._defer_stop(True)
            self._last_target = action.target
            live.note_write(action.target)
            write(self.clusters, action)
            self._pending_events.append(Event("write", self._step, f"{action.verb} {action.target}", action.why))
            self._flush_events()
        else:
            self.listener(Event("note", self._step, action.text, health=action.health))

    def _sweep(self, action: Sweep, live: StepLive) -> None:
        began, until, progress = time.monotonic(), f"every {action.kind.name} is done", "there is none"
        self.listener(Event("task", self._step, action.why))
        for progress in sweep(action, live):
            self.listener(Event("wait", self._step, until, progress, time.monotonic() - began))
        self.listener(Event("waited", self._step, until, progress, time.monotonic() - began))

    def _next_to_pass(self, live: StepLive) -> _Branch:
        """Polls tasks first, whose failure must stop the rest. Then the newest gate, which may need no wait at all."""
        while True:
            oldest = None
            for branch in sorted(self._waiting, key=lambda each: (not each.task, -each.began)):
                self._current, waited = branch, time.monotonic() - branch.began
                if branch.gate and (verdict := self._checked(branch.gate, live, waited)).state != "done":
                    oldest = Event("wait", self._step, branch.gate.reason, verdict.detail, waited)
                elif not branch.task or branch.task.result.done():
                    self._waiting.remove(branch)
                    if branch.task:
                        live.expire()
                        branch.task.close()
                        branch.task.result.result()
                    return branch
            self._guard("POST")
            if oldest:
                self.listener(oldest)
            is_quick = not oldest or time.monotonic() - self._waiting[-1].began < 20
            time.sleep(_QUICK_POLL_SECONDS if is_quick else _SLOW_POLL_SECONDS)
            live.expire()

    def _checked(self, gate: Gate, live: StepLive, waited: float) -> Verdict:
        began = time.monotonic() - waited
        verdict = gate.check(live, waited)
        if verdict.state == "done":
            text, seconds = verdict.detail or gate.reason, time.monotonic() - began
            self.listener(Event("waited", self._step, text, seconds=seconds, unproven=bool(verdict.detail)))
        elif verdict.state == "failed" or (waited >= self.gate_timeout and not gate.is_timed):
            how = "failed" if verdict.state == "failed" else f"gave up after {self.gate_timeout:g} s"
            raise StepFailed(f"Step {self._step} {how}, waiting until {gate.reason}: {verdict.detail}")
        return verdict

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
