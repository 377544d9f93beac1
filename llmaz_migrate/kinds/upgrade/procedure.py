"""The procedure for a plan of the kind `release`. Optional arguments are for a procedure that wraps this one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from packaging.version import Version

from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags, manifest, notes, post_renderer, records, releases
from llmaz_migrate.helm.chart import Archive, fetched_again
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.templates import Rendering, render
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.procedure import (
    ChartProcedure,
    DryRunResult,
    Footprint,
    Health,
    NextStep,
    Outline,
    PlanStatus,
    RunOptions,
    Settled,
    advice,
)
from llmaz_migrate.kinds.upgrade import claims, edits, health, inventory, owners, permissions, saved, webhooks
from llmaz_migrate.kinds.upgrade.actions import action
from llmaz_migrate.kinds.upgrade.checks import crds, plans, since, workloads
from llmaz_migrate.kinds.upgrade.checks.acceptance import Acceptance
from llmaz_migrate.kinds.upgrade.checks.all import CHECKS
from llmaz_migrate.kinds.upgrade.guard import policy
from llmaz_migrate.kinds.upgrade.guard import steps as guard_steps
from llmaz_migrate.kinds.upgrade.outline import outline
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, number_of
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.step_table import Steps
from llmaz_migrate.kinds.upgrade.steps import by_apply, by_helm
from llmaz_migrate.kinds.upgrade.steps.by_helm import ByHelm
from llmaz_migrate.kinds.upgrade.steps.installer import Installer
from llmaz_migrate.kinds.upgrade.survey import Survey, of_chart
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Findings
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.run import Direction, Run
from llmaz_migrate.model.subject import Subject
from llmaz_migrate.operators import census
from llmaz_migrate.release.differences import DiffBuilder
from llmaz_migrate.release.history import RunHistory


class ReleaseProcedure(ChartProcedure[ReleasePlan, UpgradeSnapshot]):
    snapshot_type = UpgradeSnapshot

    def __init__(self, plan: ReleasePlan, run_options: RunOptions, request: Request | None = None) -> None:
        """Only a new run needs a request. A resumed one has its snapshot."""
        super().__init__(plan, run_options)
        self.helm = Helm(run_options.kubeconfig, run_options.context)
        self.survey: Survey | None = None  # of the last discovery
        self._request = request
        self._values: Obj | None = None  # as Helm's dry run has merged them
        self._archive = request.archive if request else None
        self._rendering: Rendering | None = None

    @property
    def request(self) -> Request:
        if not self._request:
            raise BadInput(f"The plan {self.plan.name} needs a chart.", f"Run: {self.plan.command}")
        return self._request

    def status(self, live: Live, versions: Mapping[str, Version]) -> PlanStatus:
        plan, product = self.plan, self.plan.release.product
        if not (found := [each for each in releases.every(live) if each.chart == product]):
            return PlanStatus(plan, "does not apply", f"No release has the chart {product}.")
        behind = [each for each in found if number_of(each.chart_version, each.app_version, [plan]) < plan.number]
        if not (due := tuple((each.name, each.namespace) for each in behind)):
            return PlanStatus(plan, "done")
        is_harmful = bool(plan.skip) or any(each.fixed_in for each in plan.restarts)
        return PlanStatus(plan, "to do", "", plan.command, due, advised_against=is_harmful)

    def discover(self, live: Live) -> UpgradeSnapshot | Settled:
        self.survey = survey = of_chart(live, self.helm, self.request, self.run_options.release)
        if not survey.has_work:
            return survey.settled
        survey.require_runnable()
        known, ends = plans.known(survey), (survey.version, self.plan.number)
        unreviewed = known.unreviewed(*ends) if survey.versions[1:] else ""
        return survey.snapshot.model_copy(update={"unreviewed": unreviewed, "irreversible": known.irreversible(*ends)})

    def checks(self, snapshot: UpgradeSnapshot, live: Live) -> Findings:
        return (finding for check in CHECKS for finding in check(self._surveyed))

    def dry_run(self, snapshot: UpgradeSnapshot, steps: Sequence[StepPreview], reading: Reading) -> DryRunResult:
        survey, history = self._surveyed, self._history(snapshot, reading)
        accepted = Acceptance(survey, steps, reading)
        unfit = tuple(crds.fit(survey, reading))  # while the dry runs are in progress
        written, latest = (each.change.target for each in accepted.trials), history.all()[-1:] if history else []
        restarted = (each.ref for each in snapshot.restarts)
        examined = (*survey.diff.old.refs, *written, *(each.ref for each in latest), *restarted)
        findings = (*accepted.findings(), *unfit)
        self._values = accepted.record.release.get("config") if isinstance(accepted.record, records.Record) else None
        return DryRunResult(tuple(accepted.trials), findings, examined, accepted.notes)

    def diff(self) -> Diff:
        desired, survey = self._surveyed.desired, self._surveyed
        return DiffBuilder(desired, survey.diff, survey.crds.own, self._values or desired.values.combined).all()

    def saved(self) -> Obj:
        return saved.of(self.request, self._surveyed.desired)

    def unrehearsed_permissions(self, snapshot: UpgradeSnapshot, live: Live) -> Iterator[Permission]:
        return permissions.unrehearsed(live, snapshot, self.survey)

    def at_start(self, snapshot: UpgradeSnapshot, live: Live) -> UpgradeSnapshot:
        found = {
            "census": tuple(census.take(live, workload) for workload in self._surveyed.hints.workloads),
            "inventory": inventory.taken(live, snapshot.inventory),
            "guard": snapshot.guard and guard_steps.at_start(live, snapshot.guard),
            "failing_webhooks": tuple(webhooks.failing(live, snapshot.services)) if snapshot.services else (),
        }
        return snapshot.model_copy(update=found)

    def resuming(self, snapshot: UpgradeSnapshot, run: Run) -> UpgradeSnapshot:
        if not self._request:
            return snapshot
        return self._request.resuming(snapshot, run, self.run_options.release, self.remedy_for(snapshot, run))

    def on_reversal(self, snapshot: UpgradeSnapshot, run: Run) -> UpgradeSnapshot:
        if not snapshot.applied:
            return snapshot
        names = [step.name for step in self.steps(snapshot, run.direction)]
        return snapshot.model_copy(update={"applied": by_apply.on_reversal(snapshot.applied, names, run)})

    def irreversible(self, snapshot: UpgradeSnapshot, run: Run) -> str:
        if not (snapshot.irreversible and snapshot.installs and run.direction == "forward"):
            return ""
        names = [step.name for step in self.steps(snapshot, "forward")]
        install = names.index(by_apply.STEP if snapshot.applied else by_helm.STEP)
        return snapshot.irreversible if run.checkpoint in names[install - 1 :] else ""

    def rechecks(
        self, snapshot: UpgradeSnapshot, direction: Direction, live: Live, managed: Iterable[Obj] = ()
    ) -> Findings:
        forward = direction == "forward"
        installer, history = self._installer(snapshot, forward), self._history(snapshot, live)
        must_run = installer and installer.must_run(live)
        if must_run or snapshot.applied:
            self._require_tools(snapshot, forward)
            yield from since.restarts(snapshot, forward, live)
        if installer and not forward:
            is_requested = isinstance(live, Reading)  # not an automatic rollback
            yield from since.past_return(snapshot, self.plan.number, installer.state(live), history)
            yield from workloads.not_handed_over(snapshot)
            yield from crds.before_rollback(snapshot, history, live)
            yield from edits.check(snapshot, history) if history and is_requested else ()
            yield from claims.written_to(live, snapshot.rollouts.new_pods, is_requested) if must_run else ()
        yield from since.check(snapshot, forward, live, history, managed)

    def steps(self, snapshot: UpgradeSnapshot, direction: Direction, of_wrapper: Sequence[Step] = ()) -> list[Step]:
        forward, run_options = direction == "forward", replace(self.run_options, parameters=self.parameters)
        installer, rendering = self._installer(snapshot, forward), partial(self._rendered, snapshot)
        return Steps(snapshot, forward, run_options, installer, rendering).in_order(of_wrapper)

    def outline(self, snapshot: UpgradeSnapshot, direction: Direction, more_waits: int = 0) -> Outline:
        own = outline(snapshot, self.plan.release.product, direction == "forward", self.parameters, more_waits)
        of_plans = advice((*snapshot.afterwards, *self.plan.afterwards), self.parameters, snapshot.release)
        return replace(own, afterwards=(*of_plans, *own.afterwards)) if direction == "forward" else own

    def footprint(self, snapshot: UpgradeSnapshot, of_wrapper: Scope | None = None) -> Footprint:
        more, controllers = of_wrapper or Scope(), snapshot.controllers
        deployments = (
            *(more.deployments or ()),
            *(each.before.deployment for each in controllers),
            *(ref for each in controllers for ref in each.stand_in[-1:]),
            *snapshot.awaited,
            *(ref for ref in snapshot.rollouts.backward if ref.kind == kinds.DEPLOYMENT),
            *(snapshot.guard.controllers if snapshot.guard else ()),
        )
        leases = (*more.leases, *(lease for each in controllers for lease in each.leases))
        name, namespace = snapshot.chart.release, snapshot.chart.namespace
        # `upgrade --release` takes an Application's name too.
        applications = (each.name for each in snapshot.owners.refs if each.kind == APPLICATION and snapshot.applied)
        names = tuple((each, namespace) for each in dict.fromkeys((name, *applications)))
        written = map(kinds.CRD.ref, (*snapshot.crds.digests, *(each.name for each in snapshot.crds.versions)))
        return Footprint(
            Subject(names, frozenset(deployments), frozenset(map(str, written))),
            Scope(tuple(dict.fromkeys(deployments)), leases, more.groups.union(snapshot.crds.groups)),
        )

    def afterwards(
        self, snapshot: UpgradeSnapshot, direction: Direction, live: Live, restored: Iterable[Ref] = ()
    ) -> Iterator[NextStep]:
        record = record_edits.deployed_record(live, snapshot.release)
        if direction == "forward":
            if record and not flags.is_on(snapshot.chart.flags, "--hide-notes") and (text := notes.shown(record)):
                yield NextStep(f"The chart's notes:\n{text}")
            return
        restored = [
            *restored,
            *(each.ref("") for each in manifest.parse(record.manifest if record else "") if each.obj),
            *map(Ref.of, (*(snapshot.applied.previous if snapshot.applied else ()), *snapshot.hooks.replaced)),
            *action.deleted_by(snapshot.actions),
            *(each.ref for each in snapshot.adopted),
        ]
        yield from map(NextStep, (*inventory.left(live, snapshot, restored), *owners.left(snapshot, live)))

    def health(self, live: Live, *, probe: bool) -> Health:
        return health.of_product(live, self.plan.release.product, self.run_options.selection, probe=probe)

    def health_of_run(self, snapshot: UpgradeSnapshot, run: Run, live: Live) -> Health:
        if run.finished:
            return owners.agreement(snapshot, run.direction == "forward", live)
        return Health(policy.status_facts(live, run.id))

    @property
    def _surveyed(self) -> Survey:
        assert self.survey, "only a new run has one"
        return self.survey

    def _history(self, snapshot: UpgradeSnapshot, live: Live) -> RunHistory | None:
        return RunHistory(live, snapshot.release, self.run_options.run_id) if snapshot.release else None

    def _installer(self, snapshot: UpgradeSnapshot, forward: bool) -> Installer | None:
        rendering, archive = partial(self._rendered, snapshot), partial(self._fetched, snapshot)
        if snapshot.applied:
            return by_apply.ByApply(snapshot, snapshot.applied, forward, rendering)
        if not (release := snapshot.release):
            return None
        helm, run_options = replace(self.helm, driver=release.driver), self.run_options
        return ByHelm(
            snapshot,
            release,
            forward,
            run_options.run_id,
            helm,
            archive,
            rendering,
            run_options.checks_foreign_revisions,
        )

    def _require_tools(self, snapshot: UpgradeSnapshot, forward: bool) -> None:
        """So that a run on another machine is refused before its first write."""
        if snapshot.release:
            self.helm.major()
        if forward:
            self._fetched(snapshot)
        if forward and snapshot.release:
            post_renderer.require_present(self.helm, snapshot.chart)

    def _rendered(self, snapshot: UpgradeSnapshot) -> Rendering:
        if self.survey:
            return self.survey.desired.rendering
        if not self._rendering:
            revision = snapshot.release.revision + 1 if snapshot.release else 1
            rendering = render(self.helm, self._fetched(snapshot), snapshot.chart, revision=revision)
            self._rendering = rendering.as_applied() if snapshot.applied else rendering
        return self._rendering

    def _fetched(self, snapshot: UpgradeSnapshot) -> Archive:
        self._archive = self._archive or fetched_again(self.helm, snapshot.chart)
        if snapshot.applied and snapshot.applied.digest != self._archive.digest:
            raise BadInput(
                f"{snapshot.chart.shown} has changed since this run began.",
                "Restore it, or undo the run: llmaz-migrate rollback",
            )
        return self._archive
