"""The entry point of the Python API."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from llmaz_migrate.api.advice import Advice, journal_flags
from llmaz_migrate.api.history import History, reopened, stored_runs
from llmaz_migrate.api.proposer import Proposer, is_of_this_job, new_run_id, not_again, prepared
from llmaz_migrate.api.results import Outcome, Proposal, Report, RunSummary, Status
from llmaz_migrate.api.runner import OnFailure, Runner
from llmaz_migrate.api.saved import SavedPlan
from llmaz_migrate.catalog import check_codes, loader
from llmaz_migrate.catalog.parameters import TIMINGS, Parameter, read_given, resolve, seconds
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine import scratch, state
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.dry_run import Trial, dry_run
from llmaz_migrate.engine.journal import DEFAULT_NAMESPACE, Journal
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds import bundling
from llmaz_migrate.kinds.procedure import AnyProcedure, Health, RunOptions
from llmaz_migrate.kube.config import IN_CLUSTER
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.events import Event, Listener
from llmaz_migrate.model.findings import Finding, warning
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.observed import Scope, Span
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.run import Parameters, Run, Value
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.model.words import in_utc, some
from llmaz_migrate.observe import evidence
from llmaz_migrate.observe.evidence import Evidence
from llmaz_migrate.observe.observer import Observer

if TYPE_CHECKING:
    from llmaz_migrate.api.health import Examination
    from llmaz_migrate.kinds.revisions import Request

_NAMESPACES = {
    "--state-namespace": Parameter(type="namespace", description="where the journal is kept"),
    "--namespace": Parameter(type="namespace", description="where the release is"),
    "--to-namespace": Parameter(type="namespace", description="where the operator goes"),
}


class Migrator:
    """One cluster, reached as kubectl would reach it. `timeout` bounds all that it does, in seconds from now."""

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        *,
        state_namespace: str = DEFAULT_NAMESPACE,
        release: str | None = None,
        namespace: str | None = None,
        skip_checks: Iterable[str] = (),
        timeout: float | None = None,
        on_event: Listener = lambda _: None,
    ) -> None:
        _require_namespaces({"--state-namespace": state_namespace, "--namespace": namespace or None})
        self._state_namespace = state_namespace
        self._journal_flags = journal_flags(kubeconfig, context, state_namespace)
        self._run_options = RunOptions("", {}, check_codes.known(skip_checks), release, kubeconfig, context, namespace)
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._on_event = on_event
        self._stop = threading.Event()

    def plan(self, plan: Plan | SavedPlan | None = None, parameters: Mapping[str, Value] | None = None) -> Proposal:
        """What `apply` would do: finish the unfinished run, or else start `plan`.

        With no plan and no parameter, that is the move of lws, and only where llmaz bundles lws.
        """
        given = dict(parameters or {})
        if isinstance(plan, SavedPlan):
            if fixed := given.keys() - TIMINGS.keys():
                raise BadInput(f"A saved plan has its own {some(sorted(fixed), 20)}.", "Leave that out, or plan again.")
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
        if rest := proposer.finishing(procedure if plan else None, given):
            return rest
        if not procedure and (why := self._nothing_by_default(proposer)):
            return proposer.nothing_to_do(why)
        proposal = proposer.new(procedure or self._prepared(plan, given))
        known = {run.id for run in proposer.unfinished}
        if proposal.refused and any(run.id not in known for run in self._proposer().unfinished):
            return self.plan(plan, given)  # a run began meanwhile, and the checks may have seen its work
        if proposal.work and not Selection(None, self._run_options.namespace).covers(proposal.work.subject):
            raise Refused(
                f"This is not about {proposer.selection}: {proposal.outline.title}.",
                "Correct -n, or leave it out. To choose where an operator goes, give --to-namespace.",
            )
        return proposal

    def plan_resume(self, run_id: str, parameters: Mapping[str, Value] | None = None) -> Proposal:
        """What `apply RUN` would do: the rest of that run, or nothing if it has finished."""
        proposer = self._proposer()
        run = proposer.history.named(run_id, proposer.selection)
        assert run
        return proposer.resumed(run, parameters or {})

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
        timings: Mapping[str, Value] | None = None,
        as_helm: bool = False,
        **options: str | os.PathLike[str] | bool | None,
    ) -> Proposal:
        """What `upgrade` would do: finish the unfinished upgrade, or else start one to `chart`.

        `options` are the command's own, such as `namespace`, `allow_restarts` and `adopt`. `as_helm` is for the rules
        of llmaz-helm: Helm's own for values, a downgrade is allowed, and there is always a new revision.
        """
        from llmaz_migrate.kinds import charts

        given = read_given(TIMINGS, timings or {}, " For a Helm value of `upgrade`, end with: -- --set KEY=VALUE")
        asked, helm = self._options(options), Helm(self._run_options.kubeconfig, self._run_options.context)
        request = charts.requested(helm, chart, version, asked, values_files, helm_flags, as_helm)
        return self._upgrade_to(request, _with_timeout(given, request.chart.flags) if as_helm else given)

    def plan_revision(
        self,
        revision: int | None = None,
        *,
        helm_flags: Sequence[str] = (),
        timings: Mapping[str, Value] | None = None,
        **options: str | os.PathLike[str] | bool | None,
    ) -> Proposal:
        """What `llmaz-helm rollback` would do: undo the run that began at `revision`, or else upgrade to its manifest.

        The default is the revision before the last upgrade.
        """
        from llmaz_migrate.kinds.revisions import Rollback

        checked = flags.validated(helm_flags, "rollback")
        if passed_on := flags.for_requested_rollback(checked):  # or Helm would fail in the middle of the run
            Helm(self._run_options.kubeconfig, self._run_options.context).require_flags("rollback", passed_on)
        given, proposer = _with_timeout(read_given(TIMINGS, timings or {}), checked), self._proposer()
        rollback = Rollback(self.reading(), proposer.run_options, revision or None, checked, self._options(options))
        if runs := [(run, reopened(run)[1]) for run in proposer.runs]:
            if rollback.is_done_by(*runs[-1]):
                return proposer.nothing_to_do(f"Run {runs[-1][0].id} failed, and has been rolled back already.")
            if undone := rollback.undoing(runs):
                history = History([undone if run.id == undone.id else run for run in proposer.history.runs])
                proposal = replace(proposer, history=history).rolled_back(undone.id, given)
                work = proposal.work and replace(proposal.work, journal_seen=proposer.history.runs)
                return replace(proposal, work=work)
        return self._upgrade_to(rollback.request(runs[-1:]), given)

    def apply_unattended(
        self, propose: Callable[[], Proposal], on_proposal: Callable[[Proposal], None] = lambda _: None
    ) -> Outcome:
        """Apply what `propose` returns, once no other run is in the way. `on_proposal` is called before each `apply`.

        It waits for a run that is in progress. An unfinished run that `propose` does not resume is rolled back first.
        """
        from llmaz_migrate.api.unattended import Unattended

        runner = self._runner(self._on_event)
        return Unattended(self, self._proposer, runner, self._run_options.selection, on_proposal).apply(propose)

    def diff(self, proposal: Proposal) -> Diff:
        """What a new upgrade changes in images, values and manifests."""
        if not (work := proposal.work):
            return Diff((), (), ())
        if diff := work.diff:
            return diff
        raise Refused(f"Only an upgrade that has not begun has a diff: {proposal.outline.title}", "Leave out --diff.")

    def plan_rollback(self, run_id: str | None = None, timings: Mapping[str, Value] | None = None) -> Proposal:
        """What undoing a run would do: by default the selected releases' unfinished one, or else their latest."""
        given = read_given(TIMINGS, timings or {})
        proposer = self._proposer()
        self._remove_leftovers()
        return proposer.rolled_back(run_id, given)

    def apply(self, proposal: Proposal, *, until: str | None = None, on_failure: OnFailure = "rollback") -> Outcome:
        """Execute a Proposal of either direction."""
        if proposal.install:
            if until:
                raise BadInput("An install has only one step, so it cannot pause.", "Leave out --until.")
            return self._runner(self._on_event).install(proposal.install, proposal.outline.title)
        if not proposal.work:
            return Outcome("nothing to do", proposal.outline.title)
        proposal.raise_if_refused()
        advice = Advice(proposal.work.run, proposal.release, self._journal_flags)

        def on_event(event: Event) -> None:
            self._on_event(replace(event, text=advice.text(event.text)))

        with advice.in_failures():
            outcome = self._runner(on_event).carry_out(proposal.work, until, on_failure)
        if outcome.result == "rolled back" and is_of_this_job(proposal.work.run):
            raise not_again(proposal.work.run)
        return replace(outcome, afterwards=advice.steps(outcome.afterwards))

    def rollback(self, run_id: str | None = None) -> Outcome:
        return self.apply(self.plan_rollback(run_id))

    def dry_run(self, proposal: Proposal) -> list[Trial]:
        """Send the Proposal's writes as a server-side dry run."""
        proposal.raise_if_unfit_for_dry_run()
        if not (work := proposal.work):
            return []
        run = work.run.with_snapshot(work.snapshot)
        own = state.trials(self._clusters, Journal(self._clusters.home, self._state_namespace), run)
        return [*(work.dry_run_result.trials if work.dry_run_result else dry_run(self._clusters, proposal.steps)), *own]

    def stop(self) -> None:
        """Ask a run in progress to stop at the next safe point. Safe in a signal handler or another thread."""
        self._stop.set()

    def verify(self, plan: Plan | None = None, parameters: Mapping[str, Value] | None = None) -> Health:
        """Probe each selected release, or what a plan is about, as it is now."""
        procedure = self._prepared(plan, parameters or {}) if plan or parameters else None
        unread: list[Finding] = []
        try:
            proposer = self._proposer()
        except Forbidden as refusal:  # the journal holds keys, so few may read it
            proposer, cause = self._proposer([]), f"Whether a run is unfinished is not known: {refusal.message}"
            unread.append(warning("unchecked", cause, "Run this as a user who may read that."))
        health = self._examination(proposer).verified(procedure)
        return replace(health, findings=(*health.findings, *unread))

    def status(self) -> Status:
        proposer = self._proposer()
        runs, health = _summaries(proposer), self._examination(proposer).facts()
        next_commands = (way for run in proposer.unfinished for way in proposer.advice(run).next_commands)
        ids = {run.id for run in runs}
        holders = (one.identity for one in proposer.holders if one.run in ids or not (one.run and proposer.selection))
        return Status(proposer.cluster, runs, "; ".join(holders), health, tuple(next_commands))

    def report(self, run_id: str | None = None) -> Report:
        """What a run did and saw: by default the selected releases' unfinished one, or else their latest."""
        proposer = self._proposer()
        if not (run := proposer.history.named(run_id, proposer.selection)):
            of = f" of {proposer.selection}" if proposer.selection else ""
            raise Refused(f"The journal has no run{of} to report on.", "Check the context and --state-namespace.")
        procedure, snapshot = reopened(run)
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
        return _summaries(self._proposer())

    def finished_runs(self) -> list[RunSummary]:
        return [run for run in self.runs() if run.state in ("applied", "rolled back")]

    def forget(self, run_ids: Iterable[str]) -> None:
        """Remove finished runs from the journal. They can no longer be rolled back."""
        runner, wanted, history = self._runner(self._on_event), set(run_ids), self._proposer().history
        claims = {claim for run in history.runs if run.id in wanted for claim in history.subject(run).claims}
        with runner.locked(float(resolve(TIMINGS, {})["lock-duration"]), claims) as held:
            for run in runner.journal.runs():
                if run.id in wanted and run.finished:
                    held.ensure_held()
                    runner.journal.remove(run)

    @cached_property
    def _clusters(self) -> Clusters:
        clusters = Clusters(self._run_options.kubeconfig, self._run_options.context)
        clusters.limit(self._deadline)
        return clusters

    def _remove_leftovers(self) -> None:
        scratch.remove_leftovers(self._clusters.home)

    def _examination(self, proposer: Proposer) -> "Examination":
        from llmaz_migrate.api.health import Examination  # it imports the whole upgrade

        return Examination(proposer, self.reading())

    def _options(self, given: Mapping[str, Any]) -> UpgradeOptions:
        options = UpgradeOptions(**given)
        _require_namespaces({"--to-namespace": options.to_namespace, "--namespace": options.namespace or None})
        file = os.path.abspath(options.git_file) if options.git_file else None
        return replace(options, namespace=options.namespace or self._run_options.namespace, git_file=file)

    def _upgrade_to(self, request: "Request", given: Parameters) -> Proposal:
        from llmaz_migrate.kinds import charts, installing

        may_install = flags.is_on(request.chart.flags, "--install")
        planned = None if may_install else charts.with_plans(request)  # bad input is reported with no cluster
        proposer = self._proposer()
        proposer = replace(proposer, run_options=replace(proposer.run_options, namespace=request.options.namespace))
        run_options = replace(proposer.run_options, run_id=new_run_id(), parameters=resolve(TIMINGS, given))
        if may_install and (install := installing.if_absent(reading := self.reading(), request, run_options)):
            return proposer.installing(install, reading)
        procedure = charts.procedure(planned or charts.with_plans(request), run_options)
        self._remove_leftovers()
        return proposer.finishing(procedure, given) or proposer.new(procedure)

    def _nothing_by_default(self, proposer: Proposer) -> str:
        """Why a command with no plan has nothing to do. Empty if it should move the operator."""
        plan, reading = loader.load(loader.DEFAULT_PLAN), self.reading()
        with suppress(Forbidden):  # the move then lists all that may not be read
            if not bundling.is_bundled(reading, plan, proposer.selection):
                of = f" of {proposer.selection}" if proposer.selection else ""
                offer = f" To move lws, name its plan: llmaz-migrate apply {plan.name}"
                return f"No run{of} is unfinished." + offer * bool(bundling.operators(reading, plan))
        return ""

    def _restored(self, saved: SavedPlan, stored: Obj, given: Mapping[str, Value]) -> Proposal:
        from llmaz_migrate.kinds import charts

        proposer, timings = self._proposer(), read_given(TIMINGS, saved.parameters | dict(given))
        plan = loader.from_stored(saved.plan)
        saved.require_cluster(proposer.cluster)
        release = saved.release
        if proposer.selection.release not in (None, release.release):
            raise Refused(f"The plan was saved for {release}.", "Correct --release, or leave it out.")
        namespace = release.namespace or self._run_options.namespace
        run_options = replace(proposer.run_options, release=release.release, namespace=namespace)
        proposer = replace(proposer, run_options=run_options)
        procedure = prepared(plan, timings, replace(run_options, run_id=new_run_id()))
        if rest := proposer.finishing(procedure, timings):
            return rest
        proposer.require_none_unfinished(procedure)
        proposal = proposer.new(charts.reopened(stored, Reading(proposer.clusters), procedure.run_options, saved.again))
        saved.require_current(proposal)
        return proposal

    def _prepared(self, plan: Plan | None, given: Mapping[str, Value]) -> AnyProcedure:
        run_options = replace(self._run_options, run_id=new_run_id())
        return prepared(plan or loader.load(loader.DEFAULT_PLAN), given, run_options)

    def _proposer(self, runs: list[Run] | None = None) -> Proposer:
        clusters, namespace = self._clusters, self._state_namespace
        identity = clusters.identity()
        runs = stored_runs(Journal(clusters.home, namespace)) if runs is None else runs
        # By name, since Helm reads the kubeconfig again, and its current context may change meanwhile.
        run_options = replace(self._run_options, context=None if identity.context == IN_CLUSTER else identity.context)
        return Proposer(clusters, identity, History(runs), run_options, namespace, self._journal_flags)

    def _runner(self, listener: Listener) -> Runner:
        clusters = self._clusters
        return Runner(clusters, Journal(clusters.home, self._state_namespace), listener, self._stop)


def _require_namespaces(given: Mapping[str, str | None]) -> None:
    read_given(_NAMESPACES, {flag: value for flag, value in given.items() if value is not None})


def _with_timeout(timings: Parameters, helm_flags: Sequence[flags.Flag]) -> Parameters:
    """The run's own waits get as long as --timeout gives Helm's."""
    with suppress(ValueError):  # none was given, or Helm will report it
        if (timeout := seconds(flags.value_of(helm_flags, "--timeout"))) > float(resolve(TIMINGS, {})["gate-timeout"]):
            return {"gate-timeout": timeout} | timings
    return timings


def _summaries(proposer: Proposer) -> tuple[RunSummary, ...]:
    def summary(run: Run) -> RunSummary:
        of = Selection.of(proposer.history.subject(run))
        own = run.id, run.plan["name"], run.title, run.started_at, run.state, run.checkpoint
        return RunSummary(*own, of.release, of.namespace, proposer.holder_of(run))

    return tuple(map(summary, proposer.runs))
