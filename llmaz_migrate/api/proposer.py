"""From a plan and the journal to a Proposal."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from llmaz_migrate.api import permissions
from llmaz_migrate.api.advice import Advice
from llmaz_migrate.api.history import History, Unfinished, cluster_scoped, in_common, in_direction, reopened, subject_of
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import TIMINGS, read_given, resolve
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine import lock, state
from llmaz_migrate.engine.clusters import ClusterIdentity, Clusters
from llmaz_migrate.engine.executor import remaining
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.needs import NotedReading, ReadingPastForbidden, for_state
from llmaz_migrate.engine.permissions import ReadForbidden, lacking
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.errors import BadInput, MigrateError, Refused, StepFailed
from llmaz_migrate.kinds.procedure import AnyProcedure, ChartProcedure, Outline, RunOptions, Settled, procedure_for
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.findings import Finding, errors, with_skipped
from llmaz_migrate.model.kinds import LEASE
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.run import ATTEMPT_VARIABLE, Direction, Run, Value
from llmaz_migrate.model.subject import Selection, Subject
from llmaz_migrate.model.words import some

if TYPE_CHECKING:
    from llmaz_migrate.kinds.installing import Install


def prepared(plan: Plan, given: Mapping[str, Value], run_options: RunOptions) -> AnyProcedure:
    """Everything that can be wrong with the input is raised here, before any request."""
    procedure = procedure_for(plan, replace(run_options, parameters=resolve(plan.all_parameters, given)))
    procedure.check_parameters()
    return procedure


def new_run_id() -> str:
    return secrets.token_hex(4)


def is_of_this_job(run: Run) -> bool:
    return bool(run.job) and run.job == os.environ.get(ATTEMPT_VARIABLE)


def not_again(run: Run) -> BadInput:
    """An error with the exit code on which a Job stops retrying."""
    return BadInput(
        f"This Job's run {run.id} ({run.title}) was rolled back, so it is not retried.",
        f"See why: llmaz-migrate report {run.id}\nTo try again, delete the Job and apply it again.",
    )


def graded(findings: Iterable[Finding], procedure: AnyProcedure) -> tuple[Finding, ...]:
    """The findings with the plan's own remedies, and with the severity "skipped" where the user skipped the check."""
    remedies, skipped = procedure.plan.remedies, procedure.run_options.skipped_checks
    advised = (replace(each, remedy=remedies.get(each.code, each.remedy)) for each in dict.fromkeys(findings))
    return with_skipped(advised, skipped)


@dataclass(frozen=True)
class Proposer:
    clusters: Clusters
    cluster: ClusterIdentity
    history: History
    run_options: RunOptions
    state_namespace: str
    journal_flags: str

    @property
    def selection(self) -> Selection:
        return self.run_options.selection

    @property
    def runs(self) -> list[Run]:
        """The runs of the selected releases."""
        return self.history.selected(self.selection)

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not run.finished]

    @cached_property
    def holders(self) -> list[lock.Holder]:
        """The lock's holders that have not expired."""
        live = ClusterLive(self.clusters)
        with suppress(Forbidden):
            found = lock.holders(live.get(LEASE.ref(lock.NAME, self.state_namespace)))
            return [each for each in found if not each.is_expired(live.now())]
        return []

    def holder_of(self, run: Run) -> str:
        """Who is working on the run. An older llmaz-migrate does not name its run in the lock."""
        on_it = (each for each in self.holders if each.run == run.id or (each.claims is None and not run.finished))
        return next((each.identity for each in on_it), "")

    def advice(self, run: Run) -> Advice:
        return Advice(run, Selection.of(self.history.subject(run)), self.journal_flags)

    def remedy_for(self, run: Run) -> str:
        """What to do about an unfinished run."""
        if holder := self.holder_of(run):
            remedy = f"It is in progress: {holder} holds its lock. Wait for it to end. See: llmaz-migrate status"
        else:
            procedure, snapshot = reopened(run)
            remedy = procedure.remedy_for(snapshot, run)
        return self.advice(run).text(remedy)

    def nothing_to_do(self, why: str) -> Proposal:
        return Proposal(self.cluster, Outline(why))

    def finishing(self, asked: AnyProcedure | None, given: Mapping[str, Value]) -> Proposal | None:
        """The rest of the unfinished run that the same command began, if any. With no plan, any unfinished run."""
        same = [run for run in self.unfinished if not _difference(run, asked, given)]
        if len(same) > 1:
            raise Refused(
                f"Several runs are unfinished: {some((f'{run.id} ({run.title})' for run in same), 20)}.",
                "Name one: llmaz-migrate apply RUN. Or choose its release with --release and -n.",
            )
        return self.resumed(same[0], given, asked) if same else None

    def new(self, procedure: AnyProcedure) -> Proposal:
        if undone := next((run for run in self.runs if run.state == "rolled back" and is_of_this_job(run)), None):
            raise not_again(undone)
        self.require_none_unfinished(procedure)
        return self._permitted(partial(self._new, procedure))

    def require_none_unfinished(self, asked: AnyProcedure) -> None:
        """Only for a release that the user named. Otherwise discovery must first find which one is meant."""
        if self.selection.release and self.unfinished:
            raise self._blocked_by(self.unfinished[0], _unlike(self.unfinished[0], asked))

    def installing(self, install: "Install", reading: Reading) -> Proposal:
        for run in self.history.selected(Selection.of(install.subject)):
            if not run.finished:
                raise self._blocked_by(run, "it is about the same release")
        steps = Rehearsal(reading).play([install.step])
        return Proposal(self.cluster, install.outline(), steps=steps, install=install)

    def without_journal(self, procedure: AnyProcedure, refusal: Forbidden) -> ReadForbidden:
        """The journal may hide an unfinished run, so nothing is proposed."""
        return self._cannot_look(partial(self._new, procedure), refusal)

    def _permitted(self, propose: Callable[[NotedReading], Proposal]) -> Proposal:
        try:
            proposal = propose(NotedReading(self.clusters))
            if not ((work := proposal.work) and proposal.steps):
                return proposal
            lacked = graded(permissions.check(proposal, self.state_namespace), work.procedure)
        except Forbidden as refusal:
            raise self._cannot_look(propose, refusal) from refusal
        return replace(proposal, findings=(*proposal.findings, *lacked))

    def _cannot_look(self, propose: Callable[[NotedReading], Proposal], refusal: Forbidden) -> ReadForbidden:
        reading, missing = ReadingPastForbidden(self.clusters), set()
        with suppress(MigrateError):  # such as "not installed", which was concluded from a refused read
            if work := propose(reading).work:
                missing = permissions.missing(work, self.state_namespace)
        missing |= lacking(reading, {*for_state(reading, self.state_namespace), *reading.used})
        return ReadForbidden(refusal.message, missing)

    def _new(self, procedure: AnyProcedure, reading: NotedReading) -> Proposal:
        try:
            snapshot = procedure.discover(reading)
        except Refused as refusal:
            for run in self.unfinished:
                refusal.remedy += f"\nIf unfinished run {run.id} ({run.title}) caused this: {self.remedy_for(run)}"
            raise
        if isinstance(snapshot, Settled):
            for run in self.unfinished:  # it may look settled only because that run is halfway
                if _product(run.plan) == _product(procedure.plan.model_dump()):
                    raise self._blocked_by(run, _unlike(run, procedure))
            return self.nothing_to_do(snapshot.text)
        footprint = procedure.footprint(snapshot)
        self._require_none_overlapping(footprint.subject, procedure)
        outline = procedure.outline(snapshot, "forward")
        run = Run(
            id=procedure.run_options.run_id,
            number=max((run.number for run in self.history.runs), default=0) + 1,
            title=outline.title,
            started_at=f"{reading.now():%Y-%m-%dT%H:%M:%SZ}",
            plan=procedure.plan.model_dump(mode="json"),
            parameters=procedure.parameters,
            job=os.environ.get(ATTEMPT_VARIABLE, ""),
            snapshot={},  # filled in when the run starts
        )
        of_journal = state.check(run, snapshot, self.state_namespace, footprint.namespaces_at_risk)
        findings = graded((*procedure.checks(snapshot, reading), *of_journal), procedure)
        steps = _rehearsed(reading, procedure.steps(snapshot, "forward"), findings)
        tried = procedure.dry_run(snapshot, steps, reading) if steps else None
        findings += graded(tried.findings, procedure) if tried else ()
        shared = cluster_scoped((*outline.found, *_written(steps), *(tried.examined if tried else ())))
        run = run.model_copy(update={"shared": tuple(sorted(shared))})
        self._require_none_overlapping(subject := subject_of(run, procedure, snapshot), procedure)
        work = Work(run, procedure, snapshot, reading, self.history.runs, subject, tried)
        return Proposal(self.cluster, outline, findings, steps, work)

    def _require_none_overlapping(self, subject: Subject, asked: AnyProcedure | None = None) -> None:
        for run in (run for run in self.history.overlapping(subject) if not run.finished):
            if subject.has_history_of(other := self.history.subject(run)):
                raise self._blocked_by(run, _unlike(run, asked))
            raise self._blocked_by(run, f"it uses {some(in_common(subject.shared, other.shared))} too")

    def _blocked_by(self, run: Run, why: str) -> Refused:
        return Unfinished(run, f"Run {run.id} ({run.title}) is unfinished, and {why}.", self.remedy_for(run))

    def resumed(self, run: Run, given: Mapping[str, Value], asked: AnyProcedure | None = None) -> Proposal:
        if run.state == "rolled back" and is_of_this_job(run):
            raise not_again(run)
        if run.finished:
            return self.nothing_to_do(f"Run {run.id} ({run.title}) has been {run.state} already.")
        if difference := _difference(run, None, given):
            raise self._blocked_by(run, f"it has {difference}")
        try:
            if isinstance(asked, ChartProcedure):
                run = run.with_snapshot(asked.resuming(snapshot_of(run, asked.snapshot_type), run))
        except Refused as refusal:
            remedy = self.remedy_for(run) if self.holder_of(run) else self.advice(run).text(refusal.remedy)
            raise Unfinished(run, refusal.cause, remedy) from None
        # A pod that was killed in a rollback is followed by one that finishes the rollback.
        direction = run.direction if is_of_this_job(run) else "forward"
        run = run.model_copy(update={"job": os.environ.get(ATTEMPT_VARIABLE, run.job)})
        return self.continued(run, direction, given)

    def rolled_back(self, run_id: str | None, given: Mapping[str, Value]) -> Proposal:
        if not (run := self.history.named(run_id, self.selection)):
            of = f" of {self.selection}" if self.selection else ""
            return self.nothing_to_do(f"The journal has no run{of} to roll back.")
        subject = self.history.subject(run)
        in_effect = [each for each in self.history.of(subject) if each.state != "rolled back"]
        undo_last = self.advice(in_effect[-1]).text("llmaz-migrate rollback") if in_effect else ""
        if run not in in_effect:
            hint = f" To undo the run before it: {undo_last}" if in_effect else ""
            return self.nothing_to_do(f"Run {run.id} ({run.title}) has been rolled back already.{hint}")
        if run is not in_effect[-1]:
            raise Refused(
                f"Run {in_effect[-1].id} ({in_effect[-1].title}) came after run {run.id}.",
                f"Roll that back first: {undo_last}",
            )
        if run.finished:
            self._require_none_overlapping(subject)
        proposal = self.continued(run, "backward", given)
        self._require_unused(run, cluster_scoped(_written(proposal.steps)))
        return proposal

    def _require_unused(self, run: Run, undone: frozenset[str]) -> None:
        """A release that was upgraded later may rely on this run's changes to a CRD that they share."""
        runs = self.history.runs
        for later in reversed(runs[runs.index(run) + 1 :]):
            if later.state != "rolled back" and (shared := in_common(undone, self.history.subject(later).shared)):
                raise Refused(
                    f"Run {later.id} ({later.title}) came after run {run.id}, and relies on {some(shared)}, which "
                    "this rollback would change.",
                    self.advice(later).text("Roll that back first: llmaz-migrate rollback"),
                )

    def continued(self, run: Run, direction: Direction, given: Mapping[str, Value]) -> Proposal:
        advice = self.advice(run)
        with advice.in_failures():
            proposal = self._permitted(partial(self._continued, run, direction, given))
        return replace(proposal, findings=advice.findings(proposal.findings))

    def _continued(self, run: Run, direction: Direction, given: Mapping[str, Value], reading: NotedReading) -> Proposal:
        plan = loader.from_stored(run.plan)
        timings = read_given(plan.all_parameters, {name: given[name] for name in given if name in TIMINGS})
        procedure = procedure_for(plan, replace(self.run_options, run_id=run.id, parameters=run.parameters | timings))
        run = in_direction(run, direction, procedure, reading)
        snapshot = snapshot_of(run, procedure.snapshot_type)
        findings = graded(procedure.rechecks(snapshot, direction, reading), procedure)
        steps = _rehearsed(reading, remaining(procedure.steps(snapshot, direction), run), findings)
        subject = subject_of(run, procedure, snapshot)
        subject = replace(subject, shared=subject.shared | cluster_scoped(_written(steps)))
        work = Work(run, procedure, snapshot, reading, self.history.runs, subject)
        return Proposal(self.cluster, procedure.outline(snapshot, direction), findings, steps, work)


def _written(steps: Sequence[StepPreview]) -> list[Ref]:
    return [change.target for step in steps for change in step.changes]


def _product(plan: Obj) -> str:
    """The plans for all versions of a chart are about the same releases."""
    return str(dig(plan, "release", "product") or plan["name"])


def _difference(run: Run, asked: AnyProcedure | None, given: Mapping[str, Value]) -> str:
    """How the run differs from what was asked for now, or empty. Timings may differ."""
    declared = loader.from_stored(run.plan).all_parameters
    if asked and asked.plan.name != run.plan["name"]:
        return f"the plan {run.plan['name']}"
    for name in sorted(given.keys() - TIMINGS.keys()):
        if name not in declared or run.parameters.get(name) != read_given(declared, {name: given[name]})[name]:
            return f"{name}={run.parameters[name]}" if name in run.parameters else f"no {name}"
    return ""


def _rehearsed(reading: NotedReading, steps: Sequence[Step], findings: Sequence[Finding]) -> tuple[StepPreview, ...]:
    """A step that cannot succeed refuses the run, unless a check does so too: its finding says more."""
    try:
        return Rehearsal(reading).play(steps)
    except StepFailed as failure:
        if errors(findings):
            return ()
        raise Refused(failure.cause, failure.remedy) from failure


def _unlike(run: Run, asked: AnyProcedure | None) -> str:
    difference = _difference(run, asked, asked.run_options.parameters) if asked else ""
    return f"it has {difference}" if difference else "it is about the same release"
