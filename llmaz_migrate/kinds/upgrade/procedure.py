"""What a plan of the kind `release` finds, checks and does."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from packaging.version import Version

from llmaz_migrate.catalog.parameters import TIMINGS, resolve
from llmaz_migrate.catalog.plan import filled
from llmaz_migrate.crds.folder import upgrade_crds
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.handover.stand_in import StandIn
from llmaz_migrate.helm import manifest, post_renderer, records, storage
from llmaz_migrate.helm.archive import Archive, fetched_again
from llmaz_migrate.helm.keep import keep
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.templates import render
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.procedure import MoveProcedure
from llmaz_migrate.kinds.procedure import Health, NextStep, Outline, Procedure, Setting, Settled, Standing, Tryout
from llmaz_migrate.kinds.upgrade import installed, inventory, saved
from llmaz_migrate.kinds.upgrade.attempts import Attempts
from llmaz_migrate.kinds.upgrade.checks import chart as upgrade_checks
from llmaz_migrate.kinds.upgrade.checks import requirements, since
from llmaz_migrate.kinds.upgrade.checks.acceptance import HELM_STEP, Acceptance
from llmaz_migrate.kinds.upgrade.differences import Differences
from llmaz_migrate.kinds.upgrade.installed import move_plan_of
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan
from llmaz_migrate.kinds.upgrade.replacement import Replacement
from llmaz_migrate.kinds.upgrade.request import Request, asked_again, requested
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove, ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.steps.upgrade import Upgrade
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model.actions import Actions, Step
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.run import Direction, Parameters, Run
from llmaz_migrate.operators import census

# The upgrade makes these itself, with the change that is right for it.
_NOT_THE_MOVES = ("gitops-", "helm-changed", "helm-no-record", "image-changed", "edited-since", "operator-replaced")
_UNGUARDED_SYNC = (
    "That sync is an ordinary one: requests can be refused while it replaces pods or widens a Service. Afterwards:"
)


class ReleaseProcedure(Procedure[ReleasePlan, ReleaseSnapshot]):
    snapshot_type = ReleaseSnapshot

    def __init__(self, plan: ReleasePlan, setting: Setting, request: Request | None = None) -> None:
        """Only a new run needs a request. After that, the Snapshot has it all."""
        super().__init__(plan, setting)
        self._request = request
        self._surveyed: UpgradeSurvey | None = None
        self._accepted: Acceptance | None = None
        self._archive = request.archive if request else None
        self._crds: tuple[Document, ...] | None = None
        self._as_saved = "", ""

    @classmethod
    def for_chart(cls, setting: Setting, *asked: Any) -> Callable[[Setting], "ReleaseProcedure"]:
        """Takes the arguments of `requested`, and reads no cluster."""
        request = requested(setting, *asked)
        return lambda later: cls(request.plan, later, request)

    @classmethod
    def versions(cls, live: Live, release: str | None) -> dict[str, Version]:
        return installed.versions(live, release)

    @classmethod
    def unmet(cls, live: Live, release: str | None) -> Iterator[Finding]:
        return requirements.of_installed(live, release)

    def standing(self, live: Live, versions: Mapping[str, Version]) -> Standing:
        plan, release = self.plan, self.plan.release
        if not installed.deployments(live, plan)[0]:
            return Standing(plan, "does not apply", f"{release.product} is not installed.")
        if release.product not in versions:
            return Standing(plan, "unknown", f"No Deployment here tells a version of {release.product}.")
        if versions[release.product] >= plan.number:
            return Standing(plan, "done")
        if plan.by_hand:
            return Standing(plan, "to do", plan.by_hand.text)
        return Standing(plan, "to do", command=self._command)

    def resuming(self, run: Run) -> Run:
        return asked_again(run, self._request) if self._request else run

    def saved(self, live: Live) -> Obj:
        return saved.of(self.survey(live))

    def restored(self, stored: Obj, live: Live, again: str) -> "ReleaseProcedure":
        request, name, outside = saved.reopened(stored, live, self.setting, again)
        procedure = ReleaseProcedure(request.plan, replace(self.setting, release=self.setting.release or name), request)
        procedure._as_saved = outside, again
        return procedure

    def discover(self, live: Live) -> ReleaseSnapshot | Settled:
        survey = self.survey(live)
        if not survey.has_work:
            return Settled(f"{self.plan.release.product} is at v{self.plan.number} already.")
        outside, again = self._as_saved
        if outside and saved.outside(survey) != outside:
            cause = "The saved plan is stale: the post-renderer or a file of --set-file gives another result."
            raise Refused(cause, again)
        if by_hand := next((plan.by_hand for plan in reversed(survey.path) if plan.by_hand), None):
            names: Parameters = {"release": survey.name, "release-namespace": survey.namespace}
            raise Refused(by_hand.text, shlex.join(filled(word, names) for word in by_hand.command))
        self._crds = survey.rendering.crds
        return survey.snapshot(partial(self._new_move, live, survey.move_plan))

    def checks(self, snapshot: ReleaseSnapshot, live: Live) -> Iterator[Finding]:
        yield from upgrade_checks.check(self.survey(live), snapshot)
        if move := snapshot.move:
            found = self._mover(snapshot, move).checks(move.snapshot, live)
            yield from (finding for finding in found if not finding.code.startswith(_NOT_THE_MOVES))

    def try_out(self, snapshot: ReleaseSnapshot, steps: Sequence[StepPreview], reading: Reading) -> Tryout:
        survey = self.survey(reading)
        self._accepted = accepted = Acceptance(survey, snapshot, steps, reading)
        history = records.history(reading, survey.name, survey.namespace, survey.helm.driver) if survey.release else []
        examined = (
            *survey.installed.refs,
            *(trial.change.target for trial in accepted.trials),
            *(revision.ref for revision in history[-1:]),
            *(each.ref for each in snapshot.restarts),
        )
        return Tryout(tuple(accepted.trials), tuple(accepted.findings()), examined)

    def diff(self, snapshot: ReleaseSnapshot, live: Live) -> Diff:
        survey = self.survey(live)
        record = self._accepted and self._accepted.record
        values = record.release.get("config") if isinstance(record, records.Record) else None
        return Differences(survey, snapshot, values or survey.values.combined(survey.settings)).all()

    def rechecks(self, snapshot: ReleaseSnapshot, direction: Direction, live: Live) -> Iterator[Finding]:
        release, forward, run_id = snapshot.release, direction == "forward", self.setting.run_id
        if release and Attempts(live, release, run_id).helm_must_run(forward):
            self._helm.major()
            if forward:
                self._fetched(snapshot)
                post_renderer.require_present(self._helm, snapshot.chart)
            yield from since.restarts(snapshot, forward, live)
        if release and not forward:
            yield from upgrade_checks.not_handed_over(snapshot)
            yield from since.pruned_by_rollback(snapshot, Attempts(live, release, run_id), live)
        yield from since.check(self.plan, snapshot, forward, live, run_id)
        if move := snapshot.move:
            found = self._mover(snapshot, move).rechecks(move.snapshot, direction, live)
            yield from (finding for finding in found if not finding.code.startswith(_NOT_THE_MOVES))

    def at_start(self, snapshot: ReleaseSnapshot, live: Live) -> ReleaseSnapshot:
        workloads = move_plan_of(self.plan).operator.workloads
        counts = tuple(census.take(live, workload) for workload in workloads)
        found = snapshot.inventory and inventory.taken(live, snapshot.inventory)
        return snapshot.model_copy(update={"census": counts, "inventory": found})

    def left_behind(self, snapshot: ReleaseSnapshot, live: Live) -> Iterator[str]:
        release = snapshot.release
        record = release and records.deployed_record(live, release.name, release.namespace, release.driver)
        restored = [each.ref("") for each in manifest.parse(record.manifest if record else "") if each.obj]
        restored += [member.ref for member in snapshot.move.snapshot.original.members] if snapshot.move else []
        return inventory.left(live, snapshot, restored)

    def steps(self, snapshot: ReleaseSnapshot, direction: Direction) -> list[Step]:
        forward, move = direction == "forward", snapshot.move
        protect = Step("protect", partial(keep, refs=snapshot.protected))
        moving = self._mover(snapshot, move).steps(move.snapshot, direction) if move else []
        moving = [replace(step, name=f"move-{step.name}") for step in moving]
        crds = Step("crds", partial(self._upgrade_crds, snapshot))
        if not snapshot.release:
            return [protect, *moving, *([crds] if forward else [])]
        parts = Replacement.all_of(snapshot, forward, float(self.parameters["api-server-wait"]))
        minds_helm = "helm-changed" not in self.setting.skipped_checks
        helm, archive = replace(self._helm, driver=snapshot.release.driver), partial(self._fetched, snapshot)
        upgrade = Upgrade(snapshot, snapshot.release, parts, forward, self.setting.run_id, helm, archive, minds_helm)
        moving = [replace(step, actions=partial(upgrade.before_helm, step.actions)) for step in moving]
        around_helm = [
            Step("stand-in", upgrade.start_stand_in),
            Step(HELM_STEP, upgrade.run_helm),
            Step("take-over", upgrade.take_over),
        ]
        verify = Step("verify", upgrade.verify)
        if forward:
            return [protect, *moving, crds, *around_helm, verify]
        return [protect, *around_helm, Step("crds", upgrade.restore_crds), *(moving or [verify])]

    def outline(self, snapshot: ReleaseSnapshot, direction: Direction) -> Outline:
        product, release, forward = self.plan.release.product, snapshot.release, direction == "forward"
        versions = [f"v{version}" for version in snapshot.path]
        first, last = versions[0], versions[-1]
        facts = {"Path": " -> ".join(versions if forward else reversed(versions))}
        facts["Release"] = f"{release.name} in {release.namespace}" if release else "none, so Helm is not run"
        if forward:
            facts["Chart"] = f"{snapshot.chart.shown}, version {snapshot.chart.version}"
        if forward and snapshot.settings:
            facts["Sets"] = f"{', '.join(snapshot.settings)} (unless your values say otherwise)"
        moved = (
            self._mover(snapshot, snapshot.move).outline(snapshot.move.snapshot, direction) if snapshot.move else None
        )
        if moved:
            facts["Move"] = moved.title
        if covered := [each.operator for each in snapshot.successions if each.stand_in]:
            facts["Hands over"] = ", ".join(covered)
        if waits := _api_server_waits(snapshot):
            seconds = waits * float(self.parameters["api-server-wait"])
            facts["Fixed waits"] = f"{seconds:g} s ({waits} x api-server-wait)"
        if first == last:
            title = f"{'Change' if forward else 'Restore'} the values of {product} {last}"
        elif not forward:
            title = f"Take {product} back from {last} to {first}"
        else:
            title = f"Upgrade {product} from {first} to {last}" if release else f"Prepare {product} {first} for {last}"
        afterwards = [*self.advice(release, {})]
        if not release and (cause := storage.unreadable()):
            afterwards.append(NextStep(f"{cause} Run `helm upgrade` yourself: {upgrade_checks.git_change(snapshot)}."))
        elif not release:
            afterwards.append(NextStep(f"In Git, {upgrade_checks.git_change(snapshot)}. Then resume its owner."))
            afterwards.append(NextStep(_UNGUARDED_SYNC, "llmaz-migrate verify"))
        return Outline(
            title=title,
            facts=facts,
            found=moved.found if moved else {},
            left=moved.left if moved else (),
            notices=tuple(_notices(snapshot, forward)),
            afterwards=tuple(afterwards) if forward else (),
        )

    def health(self, live: Live, *, probe: bool) -> Health:
        health = self._move_procedure(move_plan_of(self.plan), {}).health(live, probe=probe)
        unmet = self.unmet(live, self.setting.release) if probe else ()
        return replace(health, findings=(*health.findings, *unmet))

    @property
    def _command(self) -> str:
        return f"llmaz-migrate upgrade {self.plan.release.chart} --version {self.plan.release.chart_version}"

    @cached_property
    def _helm(self) -> Helm:
        return Helm(self.setting.kubeconfig, self.setting.context)

    def survey(self, live: Live) -> UpgradeSurvey:
        if not self._request:
            raise BadInput(f"The plan {self.plan.name} needs a chart.", f"Run: {self._command}")
        if not (self._surveyed and self._surveyed.live is live):
            self._surveyed = UpgradeSurvey(live, self._helm, self._request, self.setting.release)
        return self._surveyed

    def _new_move(self, live: Live, plan: MovePlan, source: str, target: str) -> NestedMove:
        mover = self._move_procedure(plan, {"from-namespace": source, "to-namespace": target})
        if isinstance(snapshot := mover.discover(live), Settled):
            raise Refused("The operator has moved just now.", "See whether a run is under way: llmaz-migrate status")
        return NestedMove(plan=plan.model_dump(mode="json"), parameters=mover.parameters, snapshot=snapshot)

    def _mover(self, snapshot: ReleaseSnapshot, move: NestedMove) -> MoveProcedure:
        mover = self._move_procedure(MovePlan.model_validate(move.plan), move.parameters)
        if move.to_stand_in and snapshot.succession:
            mover.stand_in = StandIn(snapshot.succession.stand_in)
        return mover

    def _move_procedure(self, plan: MovePlan, given: Parameters) -> MoveProcedure:
        parameters = resolve(plan.all_parameters, given | {name: self.parameters[name] for name in TIMINGS})
        return MoveProcedure(plan, replace(self.setting, parameters=parameters, release=None))

    def _upgrade_crds(self, snapshot: ReleaseSnapshot, live: Live) -> Actions:
        if self._crds is None:
            self._crds = render(self._helm, self._fetched(snapshot), snapshot.chart).crds
        return upgrade_crds(live, self._crds, snapshot.crds)

    def _fetched(self, snapshot: ReleaseSnapshot) -> Archive:
        self._archive = self._archive or fetched_again(self._helm, snapshot.chart)
        return self._archive


def _api_server_waits(snapshot: ReleaseSnapshot) -> int:
    """One for a move, and two for each round of hand-overs behind a Service."""
    called = [each for each in Replacement.all_of(snapshot, True) if each.succession.stand_in and each.callers.services]
    rounds = bool(called) + any(not each.moves_to_stand_in for each in called)
    return bool(snapshot.move) + 2 * rounds


def _notices(snapshot: ReleaseSnapshot, forward: bool) -> Iterator[str]:
    names = [each.operator for each in snapshot.successions if not each.new_paths]
    if names := names or ([snapshot.move.snapshot.operator] if snapshot.move else []):
        during = "" if snapshot.release else " by this run"
        # Going back, the models are those of today, and a check lists them.
        spared = not (snapshot.restarts if forward else snapshot.restart_causes)
        restarts = ", and no model is restarted" if spared else ""
        yield f"No request to {' or '.join(names)} is refused{during}{restarts}."
    if snapshot.move or any(each.stand_in for each in snapshot.successions):
        yield "At each hand-over, the controller has no leader for a few seconds. Changes are acted on afterwards."
    if forward:
        yield from map(since.fate, snapshot.restarts)
