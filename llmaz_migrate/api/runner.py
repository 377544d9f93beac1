"""Executing a Proposal: the lock, the steps, recording what is observed, and what follows a failure."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NoReturn

from llmaz_migrate.api.advice import next_commands
from llmaz_migrate.api.history import History, in_direction, stored_runs
from llmaz_migrate.api.proposer import graded
from llmaz_migrate.api.results import Install, Outcome, Seen, Work
from llmaz_migrate.engine import state
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.events import EventRecorder
from llmaz_migrate.engine.executor import Executor, remaining, stop_if_asked
from llmaz_migrate.engine.journal import Journal, require_room, snapshot_of
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.lock import Busy, Lock, LockLost
from llmaz_migrate.errors import BadInput, MigrateError, Refused, StepFailed
from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.model.events import Event, Listener
from llmaz_migrate.model.findings import errors
from llmaz_migrate.model.observed import MOST_LISTED, HealthCount, Observation, Span
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.run import Run
from llmaz_migrate.observe import evidence
from llmaz_migrate.observe.observer import Observer

OnFailure = Literal["rollback", "stop"]
_HASTY_COUNT_SECONDS, _LAST_WRITE_SECONDS = 1, 2
_DENIED = (400, 403, 422)  # by RBAC, a quota, a policy or a webhook
_UNNOTICED = "protect"  # this step only annotates, so the observer starts meanwhile


class Recorder:
    """A Listener that keeps what the observer sees in the run's journal, and passes each event on."""

    def __init__(self, observer: Observer, run: Run, from_rest: bool, listener: Listener) -> None:
        self._observer, self._from_rest, self._listener = observer, from_rest, listener
        self._previous, self._direction = run.observations, run.direction
        self._steps: list[Span] = []
        self._health: tuple[HealthCount, ...] = ()
        self._in_step = False
        self.pulse: Callable[[], None] = lambda: None
        self.failure = ""

    def __call__(self, event: Event) -> None:
        if event.kind == "step" and event.step != _UNNOTICED:
            self._observer.await_ready(self.pulse)
        self._catch_up()
        self._health = event.health or self._health
        if event.kind == "step":
            now = time.time()
            self._steps.append(Span(subject=event.step, began=now, ended=now, detail=self._direction))
        elif event.kind == "rollback":
            self._direction, self.failure = "backward", event.text
        if event.kind in ("step", "checkpoint", "rollback"):
            self._in_step = event.kind == "step"
        self._listener(event)

    def so_far(self, run: Run) -> Run:
        return self._with(run, self._observer.so_far())

    def concluded(self, run: Run, left: Sequence[str] | None, deadline: float | None) -> Run:
        observation = self._observer.conclusion(deadline)
        listed = None if left is None else tuple(line[:1000] for line in left[:MOST_LISTED])
        return self._with(run, observation, to_rest=run.finished, left=listed)

    def _catch_up(self) -> None:
        if self._in_step:
            self._steps[-1] = self._steps[-1].model_copy(update={"ended": time.time()})

    def _with(self, run: Run, seen: Observation, **more: object) -> Run:
        self._catch_up()
        # Only the first line: what follows may be another program's output.
        failure = redacted(self.failure.partition("\n")[0])[:500]
        own = {"steps": tuple(self._steps), "from_rest": self._from_rest, "failure": failure, **more}
        own["health"] = self._health
        return run.model_copy(update={"observations": (*self._previous, seen.model_copy(update=own))})


@dataclass
class Runner:
    clusters: Clusters
    journal: Journal
    listener: Listener
    stop: threading.Event
    _left: tuple[str, ...] = ()  # by a rollback that has finished

    @contextmanager
    def locked(self, seconds: float, claims: Iterable[str] | None, run_id: str = "") -> Iterator[Lock]:
        deadline = self.clusters.home.deadline
        lock = Lock(self.clusters.home, self.journal.namespace, seconds, claims, run_id)
        self.clusters.limit(deadline, lambda _: stop_if_asked(self.stop))
        try:
            self.journal.make_namespace()
            lock.acquire(partial(self._waiting_for_lock, time.monotonic()))
            yield lock
        finally:
            self.stop.clear()  # it was meant for this run, and not for the next
            self.clusters.limit(deadline)
            lock.release()

    def await_turn(self, seconds: float, claims: Iterable[str], since: float) -> None:
        deadline = self.clusters.home.deadline
        self.clusters.limit(deadline, lambda _: stop_if_asked(self.stop))
        try:
            lock = Lock(self.clusters.home, self.journal.namespace, seconds, claims)
            lock.await_turn(partial(self._waiting_for_lock, since))
        finally:
            self.clusters.limit(deadline)

    def _waiting_for_lock(self, since: float, holder: str) -> None:
        self.listener(Event("wait", "lock", "the lock is free", f"held by {holder}", time.monotonic() - since))

    def install(self, install: Install, title: str) -> Outcome:
        began, timings = time.monotonic(), install.timings
        with self.locked(float(timings["lock-duration"]), install.subject.claims) as lock:
            if not install.is_current(ClusterLive(self.clusters)):
                raise Busy("The release has changed since this install was planned.", "Run this again.")
            timeout = float(timings["gate-timeout"])
            Executor(self.clusters, self.journal, lock, self.listener, self.stop, timeout).perform(install.step)
        afterwards = install.afterwards(ClusterLive(self.clusters))
        return Outcome("applied", title, seconds=time.monotonic() - began, afterwards=afterwards)

    def _still_current(self, work: Work) -> Work:
        """Called under the lock. Runs on other releases may have begun since this one was planned."""
        runs = stored_runs(self.journal)
        if History(runs).overlapping(work.subject) != History(work.journal_seen).overlapping(work.subject):
            raise Busy("Another run has changed the cluster since this one was planned.", "Run this again.")
        if not work.is_new:
            return work
        run = work.run.model_copy(update={"number": max((each.number for each in runs), default=0) + 1})
        return replace(work, run=run)

    def carry_out(self, work: Work, until: str | None, on_failure: OnFailure) -> Outcome:
        began, procedure, run = time.monotonic(), work.procedure, work.run
        names = [step.name for step in procedure.steps(work.snapshot, run.direction)]
        if until and until not in names:
            raise BadInput(f"The plan has no step {until!r}.", f"Its steps are: {', '.join(names)}.")
        if until and run.checkpoint and names.index(until) <= names.index(run.checkpoint):
            return Outcome("paused", run.title, run.id, run.checkpoint, afterwards=next_commands(run))
        if work.is_new:
            snapshot = procedure.at_start(work.snapshot, ClusterLive(self.clusters))
            run = run.with_snapshot(snapshot)
            require_room(run)
            work = replace(work, run=run, snapshot=snapshot)
        run = self._under_lock(work, until, on_failure)
        outline, seconds = procedure.outline(work.snapshot, run.direction), time.monotonic() - began
        seen = Seen.of(evidence.of_last_leg(run))
        if not run.finished:
            return Outcome("paused", outline.title, run.id, run.checkpoint, seconds, next_commands(run), (), seen)
        result: Literal["applied", "rolled back"] = "applied" if run.direction == "forward" else "rolled back"
        afterwards, left = outline.afterwards, self._left if run.direction == "backward" else ()
        if run.direction == "forward":
            with suppress(MigrateError):  # the run itself is done
                afterwards += tuple(procedure.afterwards(work.snapshot, "forward", ClusterLive(self.clusters)))
        return Outcome(result, outline.title, run.id, run.checkpoint, seconds, afterwards, left, seen)

    def _left_behind(self, work: Work) -> tuple[str, ...]:
        try:
            left = work.procedure.afterwards(work.snapshot, "backward", ClusterLive(self.clusters))
            return tuple(each.text for each in left)
        except MigrateError as failure:  # the rollback itself is done
            return (f"Not known, since the cluster could not be read: {failure.cause}",)

    def _under_lock(self, work: Work, until: str | None, on_failure: OnFailure) -> Run:
        timings, executor = work.procedure.parameters, None
        scope = work.procedure.footprint(work.snapshot).watched
        with (
            closing(Observer(self.clusters, scope, float(timings["probe-interval"]))) as observer,
            closing(EventRecorder(self.clusters.home, self.journal.ref(work.run), self.listener)) as announce,
        ):
            from_rest = all(run.finished for run in work.journal_seen if run.id == work.run.id)
            recorder = Recorder(observer, work.run, from_rest, announce)
            try:
                with self.locked(float(timings["lock-duration"]), work.subject.claims, work.run.id) as lock:
                    work = self._still_current(work)
                    timeout, recorder.pulse = float(timings["gate-timeout"]), partial(stop_if_asked, self.stop)
                    executor = Executor(
                        self.clusters, self.journal, lock, recorder, self.stop, timeout, recorder.so_far
                    )
                    return self._watched(executor, recorder, work, until, on_failure)
            except (LockLost, _RolledBack):
                raise
            except MigrateError as failure:
                if executor and executor.run:
                    announce.failure(failure.cause)
                    raise _with_advice(failure, *_where_it_stopped(executor.run)) from failure
                if isinstance(failure, Refused):
                    raise
                if isinstance(failure, ApiError) and failure.status in _DENIED:  # only our own writes come so early
                    raise Refused(failure.cause, state.remedy(self.journal.namespace)) from failure
                raise _with_advice(failure, "No step was begun. To retry, run the same command again.") from failure

    def _watched(
        self, executor: Executor, recorder: Recorder, work: Work, until: str | None, on_failure: OnFailure
    ) -> Run:
        try:
            run = self._execute(executor, work, until, on_failure)
        except LockLost:
            raise
        except MigrateError as failure:
            recorder.failure = recorder.failure or failure.cause
            if executor.run:
                executor.run = self._concluded(executor.run, recorder, work)
                if isinstance(failure, _RolledBack):
                    raise failure.leaving(self._left, evidence.of_last_leg(executor.run).line) from failure.__cause__
            raise
        return self._concluded(run, recorder, work)

    def _concluded(self, run: Run, recorder: Recorder, work: Work) -> Run:
        """The steps are over, so nothing here may fail the run. The journal's compare-and-swap replaces the lock."""
        if run.finished and run.direction == "backward":
            self._left = self._left_behind(work)
        stays = work.procedure.outline(work.snapshot, run.direction).left if run.direction == "forward" else self._left
        in_haste = recorder.failure and not run.finished  # as after Ctrl-C
        deadline = time.monotonic() + _HASTY_COUNT_SECONDS if in_haste else self.clusters.home.deadline
        run = recorder.concluded(run, stays if run.finished else None, deadline)
        self.clusters.limit(time.monotonic() + _LAST_WRITE_SECONDS)
        with suppress(MigrateError):
            self.journal.save(run)
        return run

    def _execute(self, executor: Executor, work: Work, until: str | None, on_failure: OnFailure) -> Run:
        steps = work.procedure.steps(work.snapshot, work.run.direction)
        try:
            return executor.execute(work.run, steps, until)
        except StepFailed as failure:
            run = executor.run or work.run
            if on_failure == "rollback" and run.direction == "forward" and remaining(steps, run)[0].undo_on_failure:
                self._roll_back(executor, replace(work, run=run), failure)
            raise

    def _roll_back(self, executor: Executor, work: Work, failure: StepFailed) -> NoReturn:
        procedure = work.procedure
        executor.listener(Event("rollback", "", failure.cause))
        run = in_direction(work.run, "backward", procedure, ClusterLive(self.clusters))
        snapshot = snapshot_of(run, procedure.snapshot_type)
        try:
            rechecks = procedure.rechecks(snapshot, "backward", ClusterLive(self.clusters))
            if obstacles := errors(graded(rechecks, procedure)):
                # Other checks guard against a loss, so their own remedy comes first.
                skip = " --skip-check helm-changed" * (obstacles[0].code == "helm-changed")
                anyway = f"Then: llmaz-migrate rollback{skip}"
                raise MigrateError(obstacles[0].cause, f"{obstacles[0].remedy}\n{anyway}")
            executor.execute(run, procedure.steps(snapshot, "backward"))
        except MigrateError as second:
            kind = LockLost if isinstance(second, LockLost) else MigrateError
            how = "did not finish" if executor.run and executor.run.direction == "backward" else "was not begun"
            raise kind(f"{failure.cause}\nThe rollback {how}: {second.cause}", second.remedy) from second
        raise _RolledBack(failure.cause, failure.remedy) from failure


class _RolledBack(MigrateError):
    """A step failed, and nothing is left to finish or undo."""

    def leaving(self, left: Sequence[str], seen: str) -> "_RolledBack":
        listed = "".join(f"\n  {line}" for line in left)
        state = f". It left:{listed}\n" if left else ", and the cluster is as it was. "
        after = f"The run was rolled back{state}Remove the cause, then run the same command again."
        return _RolledBack(self.cause, f"{self.remedy}\n{after}\n{seen}".strip())


def _where_it_stopped(run: Run) -> Iterator[str]:
    where = f"after the step {run.checkpoint}" if run.checkpoint else "before its first checkpoint"
    yield f"Run {run.id} stopped while {run.state}, {where}."
    yield evidence.of_last_leg(run).line
    yield from (f"{way.text} {way.command}" for way in next_commands(run))


def _with_advice(failure: MigrateError, *lines: str) -> MigrateError:
    return MigrateError(failure.cause, "\n".join(filter(None, (failure.remedy, *lines))))
