"""From a plan and the journal to a Proposal."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from llmaz_migrate.api import permissions
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import TIMINGS, read_given, resolve
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine import state
from llmaz_migrate.engine.clusters import ClusterIdentity, Clusters
from llmaz_migrate.engine.executor import remaining
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.engine.needs import NotedReading, ReadingPastRefusals, for_state
from llmaz_migrate.engine.permissions import CannotLook, lacking
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.errors import BadInput, MigrateError, Refused, StepFailed
from llmaz_migrate.kinds.procedure import AnyProcedure, Outline, Setting, Settled, procedure_for
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.findings import Finding, errors
from llmaz_migrate.model.run import ATTEMPT_VARIABLE, Direction, Run, Value


def prepared(plan: Plan, given: Mapping[str, Value], setting: Setting) -> AnyProcedure:
    """Everything that can be wrong with the input is raised here, before any request."""
    procedure = procedure_for(plan, replace(setting, parameters=resolve(plan.all_parameters, given)))
    procedure.check_parameters()
    return procedure


def new_run_id() -> str:
    return secrets.token_hex(4)


def is_of_this_job(run: Run) -> bool:
    return bool(run.job) and run.job == os.environ.get(ATTEMPT_VARIABLE)


def not_again(run: Run) -> BadInput:
    """With the exit code on which a Job gives up."""
    return BadInput(
        f"This Job's run {run.id} ({run.title}) was rolled back, so it is not made again.",
        f"See why: llmaz-migrate report {run.id}\nTo try again, delete the Job and apply it anew.",
    )


def graded(findings: Iterable[Finding], procedure: AnyProcedure) -> tuple[Finding, ...]:
    """With the plan's own remedies, and with the checks that the user skipped marked so."""
    return tuple(
        replace(
            finding,
            remedy=procedure.plan.remedies.get(finding.code, finding.remedy),
            severity="skipped" if finding.code in procedure.setting.skipped_checks else finding.severity,
        )
        for finding in dict.fromkeys(findings)
    )


@dataclass(frozen=True)
class Proposer:
    clusters: Clusters
    cluster: ClusterIdentity
    runs: list[Run]
    setting: Setting
    state_namespace: str

    @property
    def unfinished(self) -> Run | None:
        return next((run for run in self.runs if not run.finished), None)

    def nothing_to_do(self, why: str) -> Proposal:
        return Proposal(self.cluster, Outline(why))

    def new(self, procedure: AnyProcedure) -> Proposal:
        if undone := next((run for run in self.runs if run.state == "rolled back" and is_of_this_job(run)), None):
            raise not_again(undone)
        return self._permitted(partial(self._new, procedure))

    def without_journal(self, procedure: AnyProcedure, refusal: Forbidden) -> CannotLook:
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

    def _cannot_look(self, propose: Callable[[NotedReading], Proposal], refusal: Forbidden) -> CannotLook:
        reading, missing = ReadingPastRefusals(self.clusters), set()
        with suppress(MigrateError):  # such as "not installed", which was concluded from a refused read
            if work := propose(reading).work:
                missing = permissions.missing(work, self.state_namespace)
        missing |= lacking(reading, {*for_state(reading, self.state_namespace), *reading.used})
        return CannotLook(refusal.message, missing)

    def _new(self, procedure: AnyProcedure, reading: NotedReading) -> Proposal:
        snapshot = procedure.discover(reading)
        if isinstance(snapshot, Settled):
            return self.nothing_to_do(snapshot.text)
        outline = procedure.outline(snapshot, "forward")
        run = Run(
            id=procedure.setting.run_id,
            number=max((run.number for run in self.runs), default=0) + 1,
            title=outline.title,
            started_at=f"{reading.now():%Y-%m-%dT%H:%M:%SZ}",
            plan=procedure.plan.model_dump(mode="json"),
            parameters=procedure.parameters,
            job=os.environ.get(ATTEMPT_VARIABLE, ""),
            snapshot={},  # filled in when the run starts
        )
        of_journal = state.check(run, snapshot, self.state_namespace, procedure.namespaces_at_risk(snapshot))
        found = (*procedure.checks(snapshot, reading), *of_journal)
        findings = graded(found, procedure)
        steps = _rehearsed(reading, procedure.steps(snapshot, "forward"), findings)
        tryout = procedure.try_out(snapshot, steps, reading) if steps else None
        findings += graded(tryout.findings, procedure) if tryout else ()
        work = Work(run, procedure, snapshot, reading, self.runs, tryout)
        return Proposal(self.cluster, outline, findings, steps, work)

    def resumed(self, run: Run, plan: Plan | None, given: Mapping[str, Value]) -> Proposal:
        if plan and plan.name != run.plan["name"]:
            raise _in_the_way(run, f"the plan {run.plan['name']}")
        for name, value in read_given(loader.from_stored(run.plan).all_parameters, given).items():
            if name not in TIMINGS and run.parameters.get(name) != value:
                raise _in_the_way(run, f"{name}={run.parameters[name]}" if name in run.parameters else f"no {name}")
        # A pod that was killed in a rollback is followed by one that finishes the rollback.
        return self.continued(run, run.direction if is_of_this_job(run) else "forward", given)

    def named(self, run_id: str | None) -> Run | None:
        """By default the unfinished one, or else the latest."""
        named = (run for run in reversed(self.runs) if run_id in (None, run.id))
        run = self.unfinished if run_id is None and self.unfinished else next(named, None)
        if run is None and run_id is not None:
            raise Refused(f"The journal has no run {run_id!r}.", "See its runs: llmaz-migrate status")
        return run

    def rolled_back(self, run_id: str | None, given: Mapping[str, Value]) -> Proposal:
        standing = [run for run in self.runs if run.state != "rolled back"]
        run = self.named(run_id)
        if run is None:
            return self.nothing_to_do("The journal has no run to roll back.")
        if run not in standing:
            earlier = f" To undo the run before it: llmaz-migrate rollback {standing[-1].id}" if standing else ""
            return self.nothing_to_do(f"Run {run.id} has been rolled back already.{earlier}")
        if run is not standing[-1]:
            raise Refused(
                f"Run {standing[-1].id} ({standing[-1].title}) came after run {run.id}.",
                f"Roll that back first: llmaz-migrate rollback {standing[-1].id}",
            )
        return self.continued(run, "backward", given)

    def continued(self, run: Run, direction: Direction, given: Mapping[str, Value]) -> Proposal:
        return self._permitted(partial(self._continued, run, direction, given))

    def _continued(self, run: Run, direction: Direction, given: Mapping[str, Value], reading: NotedReading) -> Proposal:
        plan = loader.from_stored(run.plan)
        timings = read_given(plan.all_parameters, {name: given[name] for name in given if name in TIMINGS})
        procedure = procedure_for(plan, replace(self.setting, run_id=run.id, parameters=run.parameters | timings))
        run = procedure.turned(run, direction, reading)
        snapshot = snapshot_of(run, procedure.snapshot_type)
        findings = graded(procedure.rechecks(snapshot, direction, reading), procedure)
        return Proposal(
            self.cluster,
            procedure.outline(snapshot, direction),
            findings,
            _rehearsed(reading, remaining(procedure.steps(snapshot, direction), run), findings),
            Work(run, procedure, snapshot, reading, self.runs),
        )


def _rehearsed(reading: NotedReading, steps: Sequence[Step], findings: Sequence[Finding]) -> tuple[StepPreview, ...]:
    """A step that cannot succeed refuses the run. Where a check does so too, its finding says more."""
    try:
        return Rehearsal(reading).play(steps)
    except StepFailed as failure:
        if errors(findings):
            return ()
        raise Refused(failure.cause, failure.remedy) from failure


def _in_the_way(run: Run, difference: str) -> Refused:
    return Refused(
        f"Run {run.id} ({run.title}) is unfinished, and it has {difference}.",
        "Finish it with `llmaz-migrate apply`, or undo it with `llmaz-migrate rollback`.",
    )
