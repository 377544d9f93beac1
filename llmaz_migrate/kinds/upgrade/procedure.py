"""What a plan of the kind `release` finds, checks and does."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from packaging.version import Version

from llmaz_migrate.catalog.parameters import TIMINGS, resolve
from llmaz_migrate.catalog.plan import filled
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.handover.stand_in import StandIn
from llmaz_migrate.helm import manifest, notes, pins, post_renderer, records, releases
from llmaz_migrate.helm.archive import Archive, fetched_again
from llmaz_migrate.helm.keep import unkeep
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.templates import Rendering, render
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.procedure import MoveProcedure
from llmaz_migrate.kinds.procedure import (
    ChartRequest,
    Health,
    NextStep,
    Outline,
    Procedure,
    Setting,
    Settled,
    Standing,
    Tryout,
)
from llmaz_migrate.kinds.upgrade import (
    claims,
    controllers,
    edits,
    installed,
    inventory,
    protection,
    release_health,
    rights,
    saved,
    webhooks,
)
from llmaz_migrate.kinds.upgrade.actions import action
from llmaz_migrate.kinds.upgrade.applied import installer as by_apply
from llmaz_migrate.kinds.upgrade.applied.survey import surveyed
from llmaz_migrate.kinds.upgrade.attempts import Attempts
from llmaz_migrate.kinds.upgrade.checks import chart as upgrade_checks
from llmaz_migrate.kinds.upgrade.checks import crds as crd_checks
from llmaz_migrate.kinds.upgrade.checks import requirements, since
from llmaz_migrate.kinds.upgrade.checks.acceptance import HELM_STEP, Acceptance
from llmaz_migrate.kinds.upgrade.differences import Differences
from llmaz_migrate.kinds.upgrade.guard import owners as guarded_owners
from llmaz_migrate.kinds.upgrade.guard import policy
from llmaz_migrate.kinds.upgrade.guard.steps import GuardSteps
from llmaz_migrate.kinds.upgrade.installed import move_plan_of
from llmaz_migrate.kinds.upgrade.losses import Losses
from llmaz_migrate.kinds.upgrade.operator_survey import OperatorSurvey
from llmaz_migrate.kinds.upgrade.outline import outline
from llmaz_migrate.kinds.upgrade.owner import drafting, git_file
from llmaz_migrate.kinds.upgrade.owner import steps as of_owners
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, number_of
from llmaz_migrate.kinds.upgrade.replacement import Replacement
from llmaz_migrate.kinds.upgrade.request import Request, asked_again, requested
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove, ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.steps.by_helm import ByHelm
from llmaz_migrate.kinds.upgrade.steps.crds import CrdSteps
from llmaz_migrate.kinds.upgrade.steps.upgrade import Installer, Upgrade
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Step, hiding
from llmaz_migrate.model.addons import APPLICATION
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.run import Direction, Parameters, Run
from llmaz_migrate.model.subject import ReleaseName, Selection, Subject
from llmaz_migrate.operators import census

# The upgrade makes these itself, with the change that is right for it.
_NOT_THE_MOVES = (
    *("gitops-", "image-changed", "edited-since", "operator-replaced"),
    *("helm-changed", "helm-no-record", "helm-pending", "helm-failed", "helm-not-deployed"),
)

Surveyor = Callable[[Live, Helm, Request, str | None], UpgradeSurvey]


class ReleaseProcedure(Procedure[ReleasePlan, ReleaseSnapshot]):
    snapshot_type = ReleaseSnapshot

    def __init__(
        self, plan: ReleasePlan, setting: Setting, request: Request | None = None, surveyor: Surveyor | None = None
    ) -> None:
        """Only a new run needs a request. After that, the Snapshot has it all."""
        super().__init__(plan, setting)
        self._request = request
        self._surveyor = surveyor or surveyed
        self._surveyed: UpgradeSurvey | None = None
        self._accepted: Acceptance | None = None
        self._archive = request.archive if request else None
        self._rendering: Rendering | None = None

    @classmethod
    def for_chart(cls, setting: Setting, asked: ChartRequest) -> "ReleaseProcedure":
        """Reads no cluster."""
        request = requested(setting, asked)
        return cls(request.plan, setting, request)

    @classmethod
    def versions(cls, live: Live, release: str | None) -> dict[str, Version]:
        return installed.versions(live, release)

    @classmethod
    def unmet(cls, live: Live, release: str | None) -> Iterator[Finding]:
        return requirements.of_installed(live, release)

    @classmethod
    def health_of_releases(
        cls, live: Reading, selection: Selection, known: Mapping[ReleaseName, frozenset[Ref]], *, probe: bool
    ) -> Health:
        return release_health.of_selected(live, selection, known, probe=probe)

    def subject(self, snapshot: ReleaseSnapshot) -> Subject:
        crds = (kinds.CRD.ref(name) for name in (*snapshot.crds, *(each.name for each in snapshot.versions)))
        release = snapshot.chart.release, snapshot.chart.namespace
        # `upgrade --release` takes an Application's name too.
        applications = ((each.name, release[1]) for each in snapshot.owners if each.kind == APPLICATION)
        names = tuple(dict.fromkeys((release, *(applications if snapshot.applied else ()))))
        return Subject(names, frozenset(self.watched(snapshot).deployments or ()), frozenset(map(str, crds)))

    def holds(self, live: Live, run_id: str) -> dict[str, str]:
        return policy.standing(live, run_id)

    def within(self, setting: Setting) -> "ReleaseProcedure":
        return ReleaseProcedure(self.plan, setting, self._request)

    def standing(self, live: Live, versions: Mapping[str, Version]) -> Standing:
        plan, release = self.plan, self.plan.release
        owners = installed.releases_of(live, plan)
        if not plan.operator:
            found = (each for each in releases.every(live) if (each.name, each.namespace) in owners)
            behind = [each for each in found if number_of(each.chart_version, each.app_version, [plan]) < plan.number]
            if not behind:
                return (
                    Standing(plan, "done")
                    if owners
                    else Standing(plan, "does not apply", f"No release has the chart {release.product}.")
                )
            harmful = bool(plan.skip) or any(each.fixed_in for each in plan.restarts)
            due = tuple((each.name, each.namespace) for each in behind)
            return Standing(plan, "to do", "", plan.command, due, advised_against=harmful)
        if not installed.deployments(live, plan)[0]:
            return Standing(plan, "does not apply", f"{release.product} is not installed.")
        if release.product not in versions:
            return Standing(plan, "unknown", f"No Deployment here tells a version of {release.product}.")
        if versions[release.product] >= plan.number:
            return Standing(plan, "done")
        if plan.by_hand:
            return Standing(plan, "to do", plan.by_hand.text)
        return Standing(plan, "to do", command=plan.command, releases=tuple(owners))

    def resuming(self, run: Run) -> Run:
        return asked_again(run, self._request, self.setting.release) if self._request else run

    def saved(self, live: Live) -> Obj:
        return saved.of(self.survey(live))

    def restored(self, stored: Obj, live: Live, again: str) -> "ReleaseProcedure":
        request, name = saved.reopened(stored, live, self.setting, again)
        return ReleaseProcedure(request.plan, replace(self.setting, release=self.setting.release or name), request)

    def discover(self, live: Live) -> ReleaseSnapshot | Settled:
        survey = self.survey(live)
        if not (survey.has_work or survey.unfinished):
            return Settled(f"{self.plan.release.product} is at v{survey.versions[-1]} already.")
        saved.require_same(survey)
        if by_hand := next((plan.by_hand for plan in reversed(survey.path) if plan.by_hand), None):
            names: Parameters = {"release": survey.name, "release-namespace": survey.namespace}
            raise Refused(by_hand.text, shlex.join(filled(word, names) for word in by_hand.command))
        self._rendering = survey.rendering
        snapshot = survey.snapshot(partial(self._new_move, live))
        return drafting.with_change(survey, snapshot.model_copy(update={"deletes": Losses(survey, snapshot).deletes}))

    def turned(self, run: Run, direction: Direction, live: Live) -> Run:
        snapshot = snapshot_of(run, ReleaseSnapshot)
        if run.state == "applied" and "controllers" not in run.snapshot:  # as 0.1.0 wrote it
            found = [each.model_dump(mode="json") for each in controllers.found_late(live, snapshot, run.id)]
            run = run.model_copy(update={"snapshot": run.snapshot | {"controllers": found}})
        if snapshot.applied and direction != run.direction:
            names = [step.name for step in self.steps(snapshot, run.direction)]
            applied = by_apply.turned(snapshot.applied, names, run.checkpoint, run.direction == "forward")
            run = run.model_copy(update={"snapshot": run.snapshot | {"applied": applied.model_dump(mode="json")}})
        return run.towards(direction)

    def agreement(self, snapshot: ReleaseSnapshot, direction: Direction, live: Live) -> Health:
        return of_owners.agreement(snapshot, direction == "forward", live)

    def others_need(self, snapshot: ReleaseSnapshot, live: Live) -> Iterator[Permission]:
        return rights.unrehearsed(live, snapshot, self.survey(live) if self._request else None)

    def checks(self, snapshot: ReleaseSnapshot, live: Live) -> Iterator[Finding]:
        yield from upgrade_checks.check(self.survey(live), snapshot)
        if move := snapshot.move:
            found = self._mover(snapshot, move).checks(move.snapshot, live)
            yield from (finding for finding in found if not finding.code.startswith(_NOT_THE_MOVES))

    def try_out(self, snapshot: ReleaseSnapshot, steps: Sequence[StepPreview], reading: Reading) -> Tryout:
        survey = self._surveyed or self.survey(reading)
        self._accepted = accepted = Acceptance(survey, snapshot, steps, reading)
        history = records.history(reading, survey.name, survey.namespace, survey.helm.driver) if survey.release else []
        examined = (
            *survey.installed.refs,
            *(trial.change.target for trial in accepted.trials),
            *(revision.ref for revision in history[-1:]),
            *(each.ref for each in snapshot.restarts),
        )
        return Tryout(
            tuple(accepted.trials), (*accepted.findings(), *crd_checks.fit(survey, snapshot, reading)), examined
        )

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
        if snapshot.applied:
            if forward:
                self._fetched(snapshot)
            yield from since.restarts(snapshot, forward, live)
        if snapshot.installs and not forward:
            yield from upgrade_checks.not_handed_over(snapshot)
            yield from since.misfits(snapshot, Attempts(live, release, run_id) if release else None, live)
        is_asked_for = isinstance(live, Reading)  # and not the answer to a failure
        if release and not forward and is_asked_for:
            yield from edits.check(snapshot, Attempts(live, release, run_id))
        if not forward and (installer := self._installer(snapshot, forward)) and installer.must_run(live):
            yield from claims.written_to(live, snapshot.new_pods, is_asked_for)
        yield from since.check(self.plan, snapshot, forward, live, run_id)
        if move := snapshot.move:
            found = self._mover(snapshot, move).rechecks(move.snapshot, direction, live)
            yield from (finding for finding in found if not finding.code.startswith(_NOT_THE_MOVES))

    def at_start(self, snapshot: ReleaseSnapshot, live: Live) -> ReleaseSnapshot:
        survey = self._surveyed
        workloads = survey.move_plan.operator.workloads if isinstance(survey, OperatorSurvey) else ()
        counts = tuple(census.take(live, workload) for workload in workloads)
        found = snapshot.inventory and inventory.taken(live, snapshot.inventory)
        guard = snapshot.guard and guarded_owners.noted(live, snapshot.guard)
        failing = tuple(webhooks.failing(live, snapshot.services)) if snapshot.services else ()
        noted = {"census": counts, "inventory": found, "guard": guard, "failing_before": failing}
        return snapshot.model_copy(update=noted)

    def watched(self, snapshot: ReleaseSnapshot) -> Scope:
        own = snapshot.successions
        moved = self._mover(snapshot, snapshot.move).watched(snapshot.move.snapshot) if snapshot.move else Scope()
        deployments = (
            *(moved.deployments or ()),
            *(each.before.deployment for each in own),
            *(StandIn(each.stand_in).deployment for each in own if each.stand_in),
            *snapshot.awaited,
            *(ref for ref in snapshot.deployments_before if ref.kind == kinds.DEPLOYMENT),
            *(snapshot.guard.controllers if snapshot.guard else ()),
        )
        leases = (*moved.leases, *(lease for each in own for lease in (*each.leases, each.resting.election) if lease))
        return Scope(tuple(dict.fromkeys(deployments)), leases, moved.groups.union(snapshot.groups))

    def remarks(self, snapshot: ReleaseSnapshot, live: Live) -> Iterator[NextStep]:
        if (record := record_edits.deployed_record(live, snapshot.release)) and (said := notes.shown(record)):
            yield NextStep(f"The chart's notes:\n{said}")

    def left_behind(self, snapshot: ReleaseSnapshot, live: Live) -> Iterator[str]:
        release = snapshot.release
        record = record_edits.deployed_record(live, release)
        restored = [each.ref("") for each in manifest.parse(record.manifest if record else "") if each.obj]
        restored += map(Ref.of, snapshot.applied.earlier) if snapshot.applied else ()
        restored += action.doomed((*snapshot.before, *snapshot.after))
        restored += [*(each.ref for each in snapshot.adopted), *map(Ref.of, snapshot.replaced_by_hooks)]
        restored += [member.ref for member in snapshot.move.snapshot.original.members] if snapshot.move else []
        yield from inventory.left(live, snapshot, restored)
        yield from of_owners.left(snapshot, live)

    def steps(self, snapshot: ReleaseSnapshot, direction: Direction) -> list[Step]:
        pausing = [Step("pause", partial(of_owners.pause, snapshot))] if snapshot.owners else []
        git = snapshot.git if direction == "forward" else None
        editing = [Step("git-file", partial(git_file.edit, git), undo_on_failure=False)] if git and git.file else []
        secrets = pins.secrets_in(snapshot.chart.pins)
        return [*pausing, *(hiding(step, secrets) for step in self._in_cluster(snapshot, direction)), *editing]

    def _in_cluster(self, snapshot: ReleaseSnapshot, direction: Direction) -> list[Step]:
        forward, move = direction == "forward", snapshot.move
        protect = Step("protect", partial(protection.protect, snapshot, self.setting.run_id, forward))
        moving = self._mover(snapshot, move).steps(move.snapshot, direction) if move else []
        moving = [replace(step, name=f"move-{step.name}") for step in moving]
        wait, run_id = float(self.parameters["api-server-wait"]), self.setting.run_id
        still_fit = partial(crd_checks.StillFit, snapshot, self.setting.skipped_checks)
        of_crds = CrdSteps(snapshot, forward, run_id, partial(self._rendered, snapshot), wait, still_fit)
        crds, run_or_undo = Step("crds", of_crds.apply), action.apply if forward else action.undo
        make_way = [Step("make-way", of_crds.make_way)] if snapshot.versions else []
        store = [Step("storage", of_crds.store, undo_on_failure=False)] if snapshot.versions else []
        if not (installer := self._installer(snapshot, forward)):
            return [protect, *moving, *([*make_way, crds] if forward else [])]
        answering = [webhooks.WebhooksAnswer(snapshot.services, snapshot.failing_before)] * bool(snapshot.services)
        replacements, patience = Replacement.all_of(snapshot, forward, wait), float(self.parameters["gate-timeout"])
        upgrade = Upgrade(snapshot, replacements, forward, installer, patience, answering)
        moving = [replace(step, actions=partial(upgrade.before_helm, step.actions)) for step in moving]
        put_up, take_down = self._guard_steps(snapshot, installer, forward, wait)
        around_helm = [
            Step("stand-in", upgrade.start_stand_in),
            *put_up,
            Step(HELM_STEP if snapshot.release else by_apply.STEP, partial(of_crds.install, installer)),
            Step("take-over", upgrade.take_over),
        ]
        # Only the earlier CRD has a place for what a patch took away, so every patch is undone last.
        late = () if forward else tuple(each for each in snapshot.after if each.action.patch)
        first = [each for each in (*snapshot.before, *late) if each.action.writes]
        last = [each for each in snapshot.after if each.action.writes and each not in late]
        acting = partial(run_or_undo, first)
        before = [Step("before", partial(upgrade.before_helm, acting) if forward else acting)] if first else []
        after, verify = [Step("after", partial(run_or_undo, last))] if last else [], Step("verify", upgrade.verify)
        if forward:
            # Last, since a claim cannot shrink again.
            growing = [each for each in snapshot.grown if not each.obstacle]
            store += [Step("claims", partial(claims.grow, growing), undo_on_failure=False)] * bool(growing)
            return [protect, *before, *moving, *make_way, crds, *around_helm, verify, *take_down, *after, *store]
        marked = protection.needless_after_rollback(snapshot)
        take_down += [Step("unprotect", partial(unkeep, refs=marked))] * bool(marked)
        return [protect, *after, *make_way, *around_helm, crds, *(moving or [verify]), *store, *before, *take_down]

    def outline(self, snapshot: ReleaseSnapshot, direction: Direction) -> Outline:
        move = snapshot.move
        moved = self._mover(snapshot, move).outline(move.snapshot, direction) if move else None
        advice = self.advice(snapshot.release, {}, more=snapshot.afterwards)
        return outline(
            snapshot, self.plan.release.product, direction == "forward", moved, list(advice), self.parameters
        )

    def health(self, live: Live, *, probe: bool) -> Health:
        of_release = release_health.of(live, self.plan, self.setting.selection, probe=probe and not self.plan.operator)
        if not self.plan.operator:
            return of_release
        health = self._move_procedure(move_plan_of(self.plan), {}).health(live, probe=probe)
        unmet = self.unmet(live, self.setting.release) if probe else ()
        return Health(of_release.facts | health.facts, (*health.findings, *unmet))

    @cached_property
    def _helm(self) -> Helm:
        return Helm(self.setting.kubeconfig, self.setting.context)

    def survey(self, live: Live) -> UpgradeSurvey:
        if not self._request:
            raise BadInput(f"The plan {self.plan.name} needs a chart.", f"Run: {self.plan.command}")
        if not (self._surveyed and self._surveyed.live is live):
            self._surveyed = self._surveyor(live, self._helm, self._request, self.setting.release)
        return self._surveyed

    def _installer(self, snapshot: ReleaseSnapshot, forward: bool) -> Installer | None:
        rendering = partial(self._rendered, snapshot)
        if snapshot.applied:
            return by_apply.ByApply(snapshot, snapshot.applied, forward, rendering)
        if not (release := snapshot.release):
            return None
        helm, minds_helm = replace(self._helm, driver=release.driver), self.setting.minds_helm
        archive = partial(self._fetched, snapshot)
        return ByHelm(snapshot, release, forward, self.setting.run_id, helm, archive, rendering, minds_helm)

    def _guard_steps(
        self, snapshot: ReleaseSnapshot, installer: Installer, forward: bool, wait: float
    ) -> tuple[list[Step], list[Step]]:
        """The one that puts the guard up, and the one that takes it down."""
        if not snapshot.guard:
            return [], []
        settled = (
            Elapsed(wait, "every API server has had time to see the guard") if snapshot.guard_must_settle else None
        )
        seconds = float(self.parameters["restart-trial"])
        steps = GuardSteps(snapshot.guard, installer, self.setting.run_id, snapshot.allow_restarts, seconds, settled)
        if forward:
            return [Step("guard", steps.put_up)], [Step("trial", steps.trial)]
        return [], [Step("guard", steps.take_down)]

    def _new_move(self, live: Live, plan: MovePlan, source: str, target: str) -> NestedMove:
        mover = self._move_procedure(plan, {"from-namespace": source, "to-namespace": target})
        if isinstance(snapshot := mover.discover(live), Settled):
            raise Refused("The operator has moved just now.", "See whether a run is under way: llmaz-migrate status")
        return NestedMove(plan=plan.model_dump(mode="json"), parameters=mover.parameters, snapshot=snapshot)

    def _mover(self, snapshot: ReleaseSnapshot, move: NestedMove) -> MoveProcedure:
        stand_in = StandIn(snapshot.succession.stand_in) if move.to_stand_in and snapshot.succession else None
        return self._move_procedure(MovePlan.model_validate(move.plan), move.parameters, stand_in)

    def _move_procedure(self, plan: MovePlan, given: Parameters, stand_in: StandIn | None = None) -> MoveProcedure:
        parameters = resolve(plan.all_parameters, given | {name: self.parameters[name] for name in TIMINGS})
        return MoveProcedure(plan, replace(self.setting, parameters=parameters, release=None), stand_in)

    def _rendered(self, snapshot: ReleaseSnapshot) -> Rendering:
        if not self._rendering:
            revision = snapshot.release.revision + 1 if snapshot.release else 1
            rendering = render(self._helm, self._fetched(snapshot), snapshot.chart, revision=revision)
            self._rendering = rendering.as_applied() if snapshot.applied else rendering
        return self._rendering

    def _fetched(self, snapshot: ReleaseSnapshot) -> Archive:
        self._archive = self._archive or fetched_again(self._helm, snapshot.chart)
        if snapshot.applied and snapshot.applied.digest != self._archive.digest:
            raise BadInput(
                f"{snapshot.chart.shown} has changed since this run began.",
                "Put it back as it was, or undo the run: llmaz-migrate rollback",
            )
        return self._archive
