"""The way into the tool."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

from llmaz_migrate.api.proposer import Proposer, graded, is_of_this_job, new_run_id, not_again, prepared
from llmaz_migrate.api.results import Outcome, Proposal, Report, RunSummary, Status
from llmaz_migrate.api.runner import OnFailure, Runner, ways_on
from llmaz_migrate.api.saved import SavedPlan
from llmaz_migrate.catalog import check_codes, loader
from llmaz_migrate.catalog.kinds import FOR_CHARTS, class_of
from llmaz_migrate.catalog.parameters import TIMINGS, Parameter, read_given, resolve
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine import lock, scratch
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.dry_run import Trial, dry_run
from llmaz_migrate.engine.journal import Journal, snapshot_of
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.errors import BadInput, MigrateError, Refused
from llmaz_migrate.handover.health import leaderless
from llmaz_migrate.kinds.procedure import AnyProcedure, ChartRequest, Health, Setting, every_kind, procedure_for
from llmaz_migrate.kube.config import IN_CLUSTER
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.events import Listener
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import LEASE
from llmaz_migrate.model.leases import has_lapsed, holder_of
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.observed import Scope, Span
from llmaz_migrate.model.run import Run, Value
from llmaz_migrate.model.words import in_utc
from llmaz_migrate.observe import evidence
from llmaz_migrate.observe.evidence import Evidence
from llmaz_migrate.observe.observer import Observer

_STATE_NAMESPACE = {"--state-namespace": Parameter(type="namespace", description="where the journal is kept")}


class Migrator:
    """One cluster, reached as kubectl would reach it. `timeout` bounds all that it does, in seconds from now."""

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        *,
        state_namespace: str = "llmaz-migrate",
        release: str | None = None,
        skip_checks: Iterable[str] = (),
        timeout: float | None = None,
        on_event: Listener = lambda _: None,
    ) -> None:
        read_given(_STATE_NAMESPACE, {"--state-namespace": state_namespace})
        self._state_namespace = state_namespace
        self._setting = Setting("", {}, check_codes.known(skip_checks), release, kubeconfig, context)
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._on_event = on_event
        self._stop = threading.Event()

    def plan(self, plan: Plan | SavedPlan | None = None, parameters: Mapping[str, Value] | None = None) -> Proposal:
        """What `apply` would do: finish the unfinished run, or else start `plan` (by default the catalog's)."""
        given = dict(parameters or {})
        if isinstance(plan, SavedPlan):
            if fixed := given.keys() - TIMINGS.keys():
                raise BadInput(
                    f"A saved plan has its own {', '.join(sorted(fixed))}.", "Leave that out, or plan again."
                )
            if plan.upgrade:
                return self._restored(plan, plan.upgrade, given)
            proposal = self.plan(loader.from_stored(plan.plan), plan.parameters | given)
            plan.require_current(proposal)
            return proposal
        procedure = self._prepared(plan, given) if plan or given.keys() - TIMINGS.keys() else None
        try:
            proposer = self._proposer()
        except Forbidden as refusal:
            raise self._proposer([]).without_journal(procedure or self._prepared(plan, given), refusal) from refusal
        if unfinished := proposer.unfinished:
            return proposer.resumed(unfinished, plan, given)
        proposal = proposer.new(procedure or self._prepared(plan, given))
        if proposal.refused and self._proposer().unfinished:  # a run began meanwhile, and the checks saw its work
            return self.plan(plan, given)
        return proposal

    def validate(self, plan: Plan | None = None, parameters: Mapping[str, Value] | None = None) -> None:
        """Raise BadInput for parameters that no cluster would accept. Sends no request."""
        self._prepared(plan, parameters or {})

    def plan_upgrade(
        self,
        chart: str,
        *,
        version: str | None = None,
        values_files: Sequence[str | os.PathLike[str]] = (),
        helm_flags: Sequence[str] = (),
        to_namespace: str | None = None,
        allow_restarts: bool = False,
        timings: Mapping[str, Value] | None = None,
        namespace: str | None = None,
        adopt: bool = False,
        pause_owner: bool = False,
        apply_objects: bool = False,
        git_file: str | os.PathLike[str] | None = None,
    ) -> Proposal:
        """What `upgrade` would do: finish the unfinished upgrade, or else start one to `chart`."""
        given = read_given(TIMINGS, timings or {}, " For a Helm value of `upgrade`, end with: -- --set KEY=VALUE")
        asked = ChartRequest(chart, version, values_files, helm_flags, to_namespace, allow_restarts, namespace, adopt)
        file = git_file and os.path.abspath(git_file)
        asked = replace(asked, pause_owner=pause_owner, apply_objects=apply_objects, git_file=file or None)
        procedure: AnyProcedure = class_of(FOR_CHARTS, "procedure").for_chart(self._setting, asked)
        proposer = self._proposer()
        procedure = procedure.within(replace(proposer.setting, run_id=new_run_id(), parameters=resolve(TIMINGS, given)))
        scratch.remove_leftovers(self._clusters.home)
        if run := proposer.unfinished:
            same = run.plan["name"] == procedure.plan.name
            return proposer.resumed(procedure.resuming(run) if same else run, procedure.plan, given)
        return proposer.new(procedure)

    def diff(self, proposal: Proposal) -> Diff:
        """What a new upgrade changes in images, values and manifests."""
        if not (work := proposal.work):
            return Diff((), (), ())
        if diff := work.is_new and work.procedure.diff(work.snapshot, work.reading):
            return diff
        raise Refused(f"Only an upgrade that has not begun has a diff: {proposal.outline.title}", "Leave out --diff.")

    def plan_rollback(self, run_id: str | None = None, timings: Mapping[str, Value] | None = None) -> Proposal:
        """What undoing a run would do: by default the unfinished one, or else the latest."""
        given = read_given(TIMINGS, timings or {})
        proposer = self._proposer()
        scratch.remove_leftovers(self._clusters.home)
        return proposer.rolled_back(run_id, given)

    def apply(self, proposal: Proposal, *, until: str | None = None, on_failure: OnFailure = "rollback") -> Outcome:
        """Carry out a Proposal of either direction."""
        if not proposal.work:
            return Outcome("nothing to do", proposal.outline.title)
        proposal.raise_if_refused()
        outcome = self._runner().carry_out(proposal.work, until, on_failure)
        if outcome.result == "rolled back" and is_of_this_job(proposal.work.run):
            raise not_again(proposal.work.run)
        return outcome

    def rollback(self, run_id: str | None = None) -> Outcome:
        return self.apply(self.plan_rollback(run_id))

    def dry_run(self, proposal: Proposal) -> list[Trial]:
        """Send the Proposal's writes as a server-side dry run."""
        proposal.raise_if_unfit_for_dry_run()
        if proposal.work and proposal.work.tryout:
            return list(proposal.work.tryout.trials)
        return list(dry_run(self._clusters, proposal.steps))

    def stop(self) -> None:
        """Ask a run in progress to stop at the next safe point. Safe in a signal handler or another thread."""
        self._stop.set()

    def verify(self, plan: Plan | None = None, parameters: Mapping[str, Value] | None = None) -> Health:
        """Probe what a plan is about, as it is now."""
        procedure = self._prepared(plan, parameters or {})
        reading = Reading(self._clusters)
        try:
            health = procedure.health(reading, probe=True)
        except Refused:  # with no lws here, the user means what was upgraded last
            if plan or parameters or not (runs := self._proposer().runs):
                raise
            procedure = self._prepared(loader.from_stored(runs[-1].plan), runs[-1].parameters)
            health = procedure.health(reading, probe=True)
        kinds = every_kind() if procedure.plan.name == loader.DEFAULT_PLAN else ()  # then it is about the products too
        unmet = [finding for kind in kinds for finding in kind.unmet(reading, self._setting.release)]
        agreed = self._agreement(reading)
        return Health(health.facts | agreed.facts, graded((*health.findings, *unmet, *agreed.findings), procedure))

    def status(self) -> Status:
        proposer = self._proposer()
        reading, unfinished = Reading(proposer.clusters), proposer.unfinished
        latest = unfinished or next(reversed(proposer.runs), None)
        procedure = (
            self._prepared(loader.from_stored(latest.plan), latest.parameters) if latest else self._prepared(None, {})
        )
        try:
            health = procedure.health(reading, probe=False)
        except Refused as absent:
            health = Health({"Found": absent.cause})
        if unfinished:
            health = replace(health, facts=health.facts | procedure.holds(reading, unfinished.id))
        if unfinished and "Leader" not in health.facts:
            with suppress(MigrateError):  # the runs are worth showing even if the journal was edited
                leases = procedure.watched(snapshot_of(unfinished, procedure.snapshot_type)).leases
                health = replace(health, facts=health.facts | leaderless(reading, leases))
        held = reading.get(LEASE.ref(lock.NAME, self._state_namespace))
        holder = "" if has_lapsed(reading, held) else holder_of(held)
        runs = tuple(map(_summary, proposer.runs))
        return Status(proposer.cluster, runs, holder, health, ways_on(unfinished) if unfinished else ())

    def report(self, run_id: str | None = None) -> Report:
        """What a run did and saw: by default the unfinished one, or else the latest."""
        proposer = self._proposer()
        if not (run := proposer.named(run_id)):
            raise Refused("The journal has no run to report on.", "Check the context and --state-namespace.")
        procedure, snapshot = _reopened(run)
        versions = procedure.outline(snapshot, "forward").versions
        if versions and run.state == "rolled back":
            versions = versions[0], f"{versions[0]} again, not {versions[1]}" if len({*versions}) > 1 else versions[0]
        return Report(run.title, proposer.cluster, run.state, run.started_at, evidence.of_run(run), run.id, versions)

    def observe(self, title: str, work: Callable[[], str], settle: float = 20) -> Report:
        """Watch the whole cluster while `work` runs, and `settle` seconds more. It returns its result in words."""
        cluster, interval = self._clusters.identity(), float(resolve(TIMINGS, {})["probe-interval"])
        with closing(Observer(self._clusters, Scope(None), interval)) as observer:
            observer.await_ready()
            began, result = time.time(), work()
            steps, whole = (Span(subject=title, began=began, ended=time.time(), detail="forward"),), False
            with suppress(KeyboardInterrupt):  # what was seen until then still counts
                observer.settle(settle)
                whole = True
            seen = observer.conclusion().model_copy(update={"steps": steps, "to_rest": whole})
        return Report(title, cluster, result, in_utc(began), Evidence((seen,)))

    def reading(self) -> Reading:
        """A view of the cluster that reads each thing once and writes nothing."""
        return Reading(self._clusters)

    def runs(self) -> tuple[RunSummary, ...]:
        return tuple(map(_summary, self._proposer().runs))

    def finished_runs(self) -> list[RunSummary]:
        return [_summary(run) for run in self._proposer().runs if run.finished]

    def forget(self, run_ids: Iterable[str]) -> None:
        """Remove finished runs from the journal. They can no longer be rolled back."""
        runner, wanted = self._runner(), set(run_ids)
        with runner.locked(float(resolve(TIMINGS, {})["lock-duration"])) as held:
            for run in runner.journal.runs():
                if run.id in wanted and run.finished:
                    held.ensure_held()
                    runner.journal.remove(run)

    @cached_property
    def _clusters(self) -> Clusters:
        clusters = Clusters(self._setting.kubeconfig, self._setting.context)
        clusters.limit(self._deadline)
        return clusters

    def _agreement(self, reading: Reading) -> Health:
        with suppress(Forbidden):  # the journal holds keys, so few may read it
            for run in (run for run in self._proposer().runs[-1:] if run.finished):
                procedure, snapshot = _reopened(run)
                return procedure.agreement(snapshot, run.direction, reading)
        return Health({})

    def _restored(self, saved: SavedPlan, stored: Obj, given: Mapping[str, Value]) -> Proposal:
        proposer, timings = self._proposer(), read_given(TIMINGS, saved.parameters | dict(given))
        plan = loader.from_stored(saved.plan)
        saved.require_cluster(proposer.cluster)
        if unfinished := proposer.unfinished:
            return proposer.resumed(unfinished, plan, timings)
        procedure = prepared(plan, timings, replace(proposer.setting, run_id=new_run_id()))
        proposal = proposer.new(procedure.restored(stored, Reading(proposer.clusters), saved.again))
        saved.require_current(proposal)
        return proposal

    def _prepared(self, plan: Plan | None, given: Mapping[str, Value]) -> AnyProcedure:
        setting = replace(self._setting, run_id=new_run_id())
        return prepared(plan or loader.load(loader.DEFAULT_PLAN), given, setting)

    def _proposer(self, runs: list[Run] | None = None) -> Proposer:
        clusters, namespace = self._clusters, self._state_namespace
        identity = clusters.identity()
        runs = Journal(clusters.home, namespace).runs() if runs is None else runs
        # By name, since Helm reads the kubeconfig anew, and its current context may change meanwhile.
        setting = replace(self._setting, context=None if identity.context == IN_CLUSTER else identity.context)
        return Proposer(clusters, identity, runs, setting, namespace)

    def _runner(self) -> Runner:
        clusters = self._clusters
        return Runner(clusters, Journal(clusters.home, self._state_namespace), self._on_event, self._stop)


def _reopened(run: Run) -> tuple[AnyProcedure, Frozen]:
    procedure = procedure_for(loader.from_stored(run.plan), Setting(run.id, run.parameters))
    return procedure, snapshot_of(run, procedure.snapshot_type)


def _summary(run: Run) -> RunSummary:
    return RunSummary(run.id, run.plan["name"], run.title, run.started_at, run.state, run.checkpoint)
