"""The upgrade of a release with an operator that a move plan describes. The move comes first, if one is needed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from llmaz_migrate.catalog.parameters import TIMINGS, resolve
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm import manifest
from llmaz_migrate.kinds.bundle import checks, product
from llmaz_migrate.kinds.bundle.operator import Operator
from llmaz_migrate.kinds.bundle.snapshot import BundleSnapshot, NestedMove
from llmaz_migrate.kinds.bundle.survey import Bundle, find
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.procedure import MoveProcedure
from llmaz_migrate.kinds.move.steps.hand_over import moved_documents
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
)
from llmaz_migrate.kinds.upgrade import health
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan
from llmaz_migrate.kinds.upgrade.procedure import ReleaseProcedure
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding, Findings
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.run import Direction, Parameters, Run

# The upgrade runs these checks itself, with its own remedies.
_NOT_THE_MOVES = (
    *("gitops-", "image-changed", "edited-since", "operator-replaced"),
    *("helm-changed", "helm-no-record", "helm-pending", "helm-failed", "helm-not-deployed"),
)


class BundleProcedure(ChartProcedure[ReleasePlan, BundleSnapshot]):
    snapshot_type = BundleSnapshot

    def __init__(self, plan: ReleasePlan, run_options: RunOptions, request: Request | None = None) -> None:
        super().__init__(plan, run_options)
        self.upgrade = ReleaseProcedure(plan, run_options, request)
        self._bundle: Bundle | None = None
        self._operator: Operator | None = None

    def status(self, live: Live, versions: Mapping[str, Version]) -> PlanStatus:
        plan, name = self.plan, self.plan.release.product
        if not product.deployments(live, plan)[0]:
            return PlanStatus(plan, "does not apply", f"{name} is not installed.")
        if name not in versions:
            return PlanStatus(plan, "unknown", f"No Deployment here shows a version of {name}.")
        if versions[name] >= plan.number:
            return PlanStatus(plan, "done")
        if plan.by_hand:
            return PlanStatus(plan, "to do", plan.by_hand.text)
        return PlanStatus(plan, "to do", command=plan.command, releases=tuple(product.releases_of(live, plan)))

    def discover(self, live: Live) -> BundleSnapshot | Settled:
        self._bundle = bundle = find(live, self.upgrade.helm, self.upgrade.request, self.run_options.release)
        if not bundle.has_work:
            return bundle.survey.settled
        bundle.survey.require_runnable()
        bundle.require_namespace()
        move = self.move_of(bundle.operator, live)
        return self.snapshot_of(replace(bundle.survey, hints=bundle.hints(move.snapshot if move else None)), move)

    def move_of(self, operator: Operator, live: Live) -> NestedMove | None:
        self._operator = operator
        if not (namespaces := operator.namespaces):
            return None
        mover = self._move_procedure(operator.plan, {"from-namespace": namespaces[0], "to-namespace": namespaces[1]})
        if isinstance(snapshot := mover.discover(live), Settled):
            raise Refused("The operator has just moved.", "See whether a run is in progress: llmaz-migrate status")
        return NestedMove(plan=operator.plan.model_dump(mode="json"), parameters=mover.parameters, snapshot=snapshot)

    def snapshot_of(self, survey: Survey, move: NestedMove | None) -> BundleSnapshot:
        self.upgrade.survey, upgrade = survey, survey.snapshot
        if move and (applied := upgrade.applied):  # a rollback applies the previous objects before it moves them back
            documents, namespace = map(manifest.document_of, applied.previous), upgrade.chart.namespace
            previous = tuple(each.obj for one in documents for each in moved_documents(one, move.snapshot, namespace))
            upgrade = upgrade.model_copy(update={"applied": applied.model_copy(update={"previous": previous})})
        return BundleSnapshot(upgrade=upgrade, move=move)

    def checks(self, snapshot: BundleSnapshot, live: Live) -> Findings:
        survey, general = self.upgrade.survey, self.upgrade.checks(snapshot.upgrade, live)
        assert survey and self._operator
        yield from checks.of_product(self._bundle, survey, snapshot) if self._bundle else ()
        if operator := snapshot.upgrade.operator:
            yield from checks.of_operator(self._operator, survey, operator)
        yield from map(checks.stricter, general) if self._bundle else general
        if move := snapshot.move:
            yield from _of_the_move(self._mover(snapshot, move).checks(move.snapshot, live))

    def dry_run(self, snapshot: BundleSnapshot, steps: Sequence[StepPreview], reading: Reading) -> DryRunResult:
        return self.upgrade.dry_run(snapshot.upgrade, steps, reading)

    def diff(self) -> Diff:
        return self.upgrade.diff()

    def saved(self) -> Obj:
        return self.upgrade.saved()

    def unrehearsed_permissions(self, snapshot: BundleSnapshot, live: Live) -> Iterator[Permission]:
        return self.upgrade.unrehearsed_permissions(snapshot.upgrade, live)

    def at_start(self, snapshot: BundleSnapshot, live: Live) -> BundleSnapshot:
        return snapshot.model_copy(update={"upgrade": self.upgrade.at_start(snapshot.upgrade, live)})

    def resuming(self, snapshot: BundleSnapshot, run: Run) -> BundleSnapshot:
        return snapshot.model_copy(update={"upgrade": self.upgrade.resuming(snapshot.upgrade, run)})

    def on_reversal(self, snapshot: BundleSnapshot, run: Run) -> BundleSnapshot:
        return snapshot.model_copy(update={"upgrade": self.upgrade.on_reversal(snapshot.upgrade, run)})

    def rechecks(self, snapshot: BundleSnapshot, direction: Direction, live: Live) -> Findings:
        upgrade, move = snapshot.upgrade, snapshot.move
        operators = product.deployments(live, self.plan)[1] if self.plan.operator and (move or upgrade.operator) else []
        yield from self.upgrade.rechecks(upgrade, direction, live, operators)
        if direction == "backward" and not upgrade.installs:
            yield from checks.not_synced_since(self.plan, snapshot, live)
        if move:
            yield from _of_the_move(self._mover(snapshot, move).rechecks(move.snapshot, direction, live))

    def steps(self, snapshot: BundleSnapshot, direction: Direction) -> list[Step]:
        moving = self._mover(snapshot, move).steps(move.snapshot, direction) if (move := snapshot.move) else []
        named = [replace(each, name=f"move-{each.name}") for each in moving]
        return self.upgrade.steps(snapshot.upgrade, direction, named)

    def outline(self, snapshot: BundleSnapshot, direction: Direction) -> Outline:
        if not (move := snapshot.move):
            return self.upgrade.outline(snapshot.upgrade, direction)
        own = self.upgrade.outline(snapshot.upgrade, direction, more_waits=1)
        of_move = self._mover(snapshot, move).outline(move.snapshot, direction)
        served = [f"No request to {move.snapshot.operator} is refused by this run."] * (not snapshot.upgrade.installs)
        no_leader = f"During the move, {move.snapshot.operator} has no leader for a few seconds."
        facts, notices = own.facts | {"Move": of_move.title}, tuple(dict.fromkeys((*served, *own.notices, no_leader)))
        return replace(own, facts=facts, found=of_move.found, left=of_move.left, notices=notices)

    def footprint(self, snapshot: BundleSnapshot) -> Footprint:
        of_move = self._mover(snapshot, move).footprint(move.snapshot).watched if (move := snapshot.move) else None
        return self.upgrade.footprint(snapshot.upgrade, of_move)

    def afterwards(
        self, snapshot: BundleSnapshot, direction: Direction, live: Live, restored: Iterable[Ref] = ()
    ) -> Iterator[NextStep]:
        operator, original = snapshot.upgrade.operator, snapshot.move and snapshot.move.snapshot.original
        members = [member.ref for member in original.members] if original else []
        yield from self.upgrade.afterwards(snapshot.upgrade, direction, live, (*restored, *members))
        if operator and operator.described and direction == "backward":
            for service in (original or operator.described).of_kind(kinds.SERVICE):
                before = dig(service.body, "spec", "selector")
                if dig(live.get(service.ref), "spec", "selector", default=before) != before:
                    yield NextStep(f"A narrower selector on {service.ref}, so that it selects only {operator.name}")

    def health(self, live: Live, *, probe: bool) -> Health:
        releases = filter(self.run_options.selection.has, product.releases_of(live, self.plan))
        of_releases = health.of_releases(live, releases, probe=False)
        of_operator = self._move_procedure(product.move_plan_of(self.plan), {}).health(live, probe=probe)
        unmet = checks.unmet_requirements(live, self.run_options.release) if probe else ()
        return Health(of_releases.facts | of_operator.facts, (*of_operator.findings, *unmet))

    def health_of_run(self, snapshot: BundleSnapshot, run: Run, live: Live) -> Health:
        return self.upgrade.health_of_run(snapshot.upgrade, run, live)

    def _mover(self, snapshot: BundleSnapshot, move: NestedMove) -> MoveProcedure:
        operator = snapshot.upgrade.operator
        return self._move_procedure(
            MovePlan.model_validate(move.plan), move.parameters, bool(operator and operator.is_held)
        )

    def _move_procedure(self, plan: MovePlan, given: Parameters, is_upgraded: bool = False) -> MoveProcedure:
        parameters = resolve(plan.all_parameters, given | {name: self.parameters[name] for name in TIMINGS})
        return MoveProcedure(plan, replace(self.run_options, parameters=parameters, release=None), is_upgraded)


def _of_the_move(findings: Iterable[Finding]) -> Findings:
    return (finding for finding in findings if not finding.code.startswith(_NOT_THE_MOVES))
