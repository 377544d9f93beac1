"""What a plan of the kind `move` finds, checks and does."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from packaging.version import Version

from llmaz_migrate.engine import permissions
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.gitops.owners import kustomize_patches
from llmaz_migrate.handover import health
from llmaz_migrate.handover.handover import rough_seconds
from llmaz_migrate.helm import records, releases
from llmaz_migrate.kinds.move import read_ahead
from llmaz_migrate.kinds.move.checks import certificate, installation, portability, since, target
from llmaz_migrate.kinds.move.checks.subject import Check, Subject
from llmaz_migrate.kinds.move.choices import Choices
from llmaz_migrate.kinds.move.plan import MovePlan, Operator
from llmaz_migrate.kinds.move.snapshot import Move, MoveSnapshot
from llmaz_migrate.kinds.move.steps.clean_up import clean_up
from llmaz_migrate.kinds.move.steps.hand_over import hand_over
from llmaz_migrate.kinds.move.steps.stage import protect, stage
from llmaz_migrate.kinds.move.steps.switch import drain, recreate_webhooks, switch_leases, verify
from llmaz_migrate.kinds.move.survey import Survey, side_of
from llmaz_migrate.kinds.procedure import (
    Footprint,
    Health,
    NextStep,
    Outline,
    PlanStatus,
    Procedure,
    RunOptions,
    Settled,
    advice,
    installed_by,
)
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Step
from llmaz_migrate.model.findings import Finding, Findings
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.leases import has_no_leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, labels_of, name_of
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.pods import images_of
from llmaz_migrate.model.run import Direction
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators import census, deployments, leases
from llmaz_migrate.operators.installation import Member
from llmaz_migrate.text.plain import dump

VERBS: dict[str, Callable[[Move, Live], Actions]] = {
    "protect": protect,
    "stage": stage,
    "recreate-webhooks": recreate_webhooks,
    "drain": drain,
    "switch-leases": switch_leases,
    "hand-over": hand_over,
    "verify": verify,
    "clean-up": clean_up,
}
_GROUPS: dict[str, tuple[Check, ...]] = {
    "version": (installation.version,),
    "installation": (installation.copies, installation.working, installation.autoscalers, installation.budgets),
    "certificate": (certificate.check,),
    "target": (target.names, target.namespaces, target.selectors, target.network_policies, target.mesh),
    "room": (target.admission, target.nodes),
    "helm": (installation.helm_release,),
    "gitops": (lambda subject: installation.owners(subject.move, subject.live),),
}


class MoveProcedure(Procedure[MovePlan, MoveSnapshot]):
    snapshot_type = MoveSnapshot
    once_is_enough = True

    def __init__(self, plan: MovePlan, run_options: RunOptions, is_upgraded: bool = False) -> None:
        super().__init__(plan, run_options)
        self.is_upgraded = is_upgraded

    def check_parameters(self) -> None:
        Choices.of(self.parameters)
        if "flag" in self.parameters:
            leases.flag_name(self.parameters)
            if "lease-namespace" not in self.parameters:
                raise BadInput(
                    "flag names the flag that sets the Lease's namespace, but no namespace is given.",
                    "Add --lease-namespace NAMESPACE.",
                )
        if self.parameters.get("from-namespace") == self.parameters["to-namespace"]:
            raise BadInput(
                f"--from-namespace and --to-namespace are both {self.parameters['to-namespace']}.",
                "Name the namespace that the operator should move to with --to-namespace.",
            )

    def status(self, live: Live, versions: Mapping[str, Version]) -> PlanStatus | None:
        """No upgrade asks an operator with a release of its own to move."""
        with suppress(Forbidden):  # few may read release Secrets
            for release in (each for each in releases.every(live) if each.chart == self.plan.operator.name):
                return PlanStatus(self.plan, "on request", f"{release.chart} has a release of its own: {release}.")
        return None

    def discover(self, live: Live) -> MoveSnapshot | Settled:
        target = self.parameters["to-namespace"]
        workloads = (Kind(each.api_version, each.kind) for each in self.plan.operator.workloads)
        read_ahead.cluster(live, [*portability.POINTER_KINDS, *workloads])
        copies = self._copies(live)
        elsewhere = [ref for ref in copies if ref.namespace != target]
        sources = [ref for ref in elsewhere if self.parameters.get("from-namespace") in (None, ref.namespace)]
        if not sources and len(copies) > len(elsewhere):
            self._require_lease_placed(live, next(ref for ref in copies if ref not in elsewhere))
            return Settled(f"{self._name} is already in {target}.")
        if not sources:
            raise Refused(
                f"{self._name} is not in {self.parameters['from-namespace']}. Found: {some(copies)}.",
                "Correct --from-namespace.",
            )
        survey = Survey(live, self._operator, self.parameters, self.run_options.run_id)
        snapshot = survey.snapshot(self._in_charge(live, sources))
        self.run_options.require_release(self._name, snapshot.release)
        return snapshot

    def checks(self, snapshot: MoveSnapshot, live: Live) -> Iterator[Finding]:
        subject = Subject(live, self.plan, self.parameters, self._move(snapshot, "forward"), tuple(self._copies(live)))
        light: list[Check] = [portability.check, portability.pointers]
        light += (partial(_each, _GROUPS.get(group, ())) for group in self.plan.checks if group != "helm")
        live.read_ahead(partial(_findings, check, subject) for check in light)
        if release := snapshot.release:
            live.read_ahead([lambda ahead: records.deployed_record(ahead, release.name, release.namespace)])
        yield from portability.check(subject)
        yield from portability.pointers(subject)
        yield from target.placement(subject.move, live)
        for group in self.plan.checks:
            yield from _each(_GROUPS.get(group, ()), subject)

    def rechecks(self, snapshot: MoveSnapshot, direction: Direction, live: Live) -> Iterator[Finding]:
        return since.check(self._move(snapshot, direction), live)

    def at_start(self, snapshot: MoveSnapshot, live: Live) -> MoveSnapshot:
        taken = tuple(census.take(live, workload) for workload in self.plan.operator.workloads)
        return snapshot.model_copy(update={"census": taken})

    def steps(self, snapshot: MoveSnapshot, direction: Direction) -> list[Step]:
        names: list[str] = list(self.plan.steps)
        if snapshot.strategy == "recreate":
            names.remove("drain")
            names.insert(names.index("stage"), "drain")
        move = self._move(snapshot, direction)
        return [Step(name, partial(VERBS[name], move), undo_on_failure=name != "clean-up") for name in names]

    def outline(self, snapshot: MoveSnapshot, direction: Direction) -> Outline:
        move, release = self._move(snapshot, direction), snapshot.release
        source, target = move.source, move.target
        facts = {
            "Operator": f"{target.deployment.name}, {counted(target.replicas, 'replica')}",
            "Images": ", ".join(images_of(target.controller)),
            **installed_by(release),
            "Strategy": snapshot.strategy,
        }
        if source.election:
            stays = source.election == target.election
            said = f"{source.election}, " + ("which stays" if stays else f"then {target.election}")
            facts["Lease"] = said.replace("Lease ", "")
        way = "from" if move.forward else "back from"
        values = self.parameters | {"from-namespace": source.namespace}
        next_steps = list(advice(self.plan.afterwards, values, release, snapshot.bundled_with))
        if (placed := snapshot.placement) and placed.flag:
            said = f"Put {placed.flag}={placed.namespace} into its values or manifests"
            next_steps.append(NextStep(f"{said}, or its next rollout has two leaders."))
        next_steps += _patches_for_git(snapshot) if not release else ()
        return Outline(
            title=f"Move {snapshot.operator} {way} {source.namespace} to {target.namespace}",
            facts=facts,
            found={
                member.ref: member.why + ("; copied, and stays" if member.stays else "") for member in source.members
            },
            left=snapshot.left,
            notices=tuple(_notices(move)),
            afterwards=tuple(next_steps) if move.forward else (),
            versions=(", ".join(images_of(source.controller)), facts["Images"]),
            seconds=rough_seconds(move.api_server_wait, 1)
            + min(move.fence_wait * move.forward, snapshot.lease_seconds * 4 / 3),
        )

    def footprint(self, snapshot: MoveSnapshot) -> Footprint:
        sides = snapshot.original, snapshot.moved
        groups = (Kind(each.api_version, each.kind).group for each in self.plan.operator.workloads)
        leases = (side.election for side in sides if side.election)
        watched = Scope(tuple(side.deployment for side in sides), tuple(leases), frozenset(groups))
        return Footprint.of(snapshot.release, watched, tuple(side.namespace for side in sides))

    def afterwards(self, snapshot: MoveSnapshot, direction: Direction, live: Live) -> Iterator[NextStep]:
        if direction == "forward" and (written := self.run_options.written_by_another(snapshot.release, live)):
            yield NextStep(
                f"{written} If it pointed the webhooks back at {snapshot.original.namespace}, requests were refused "
                "until this run pointed them here again. Because of that revision, a rollback needs:",
                "llmaz-migrate rollback --skip-check helm-changed",
            )

    def health(self, live: Live, *, probe: bool) -> Health:
        copies = self._copies(live)
        side = side_of(live, self._operator, self._in_charge(live, copies))
        if cluster := leases.lease_cluster(live, self.parameters):
            held = leases.held_by(live, side.deployment, cluster, self._operator.lease or "")
            side = side.model_copy(update={"lease": None, "common_lease": next(iter(held), None)})
        facts = {self._name: ", ".join(f"{ref.namespace}/{ref.name}" for ref in copies)}
        found = health.leases_named(live, side.election) if side.election else []
        for each in found:
            holder = health.describe_holder(live, each, copies)
            facts[f"Lease in {Ref.of(each).namespace}"] = f"{name_of(each)}, {holder}"
        if found and all(has_no_leader(live, each) for each in found):
            facts["Leader"] = f"No leader: {self._name} is not reconciling"
        return Health(facts, tuple(health.check(live, side, self.plan.operator.probe)) if probe else ())

    @property
    def _operator(self) -> Operator:
        return self.plan.operator.model_copy(update={"lease": self.parameters.get("lease", self.plan.operator.lease)})

    @property
    def _pattern(self) -> str:
        return str(self.parameters.get("deployment") or self.plan.operator.deployment)

    @property
    def _name(self) -> str:
        return self.plan.operator.name or self._pattern

    def _copies(self, live: Live) -> list[Ref]:
        copies = [Ref.of(each) for each in deployments.named(live, self._pattern)]
        if not self.plan.operator.deployment:  # a name such as controller-manager says nothing about its namesakes
            copies = deployments.like_the_one_in(live, copies, str(self.parameters.get("from-namespace")))
        if not copies:
            raise Refused(
                f"{self._name} is not installed in this cluster: no Deployment is named {self._pattern}.",
                "Check the context. If the Deployment has another name, add --set deployment=NAME.",
            )
        return copies

    def _require_lease_placed(self, live: Live, deployment: Ref) -> None:
        if wanted := self.parameters.get("lease-namespace"):
            held = leases.held_by(live, deployment, leases.lease_cluster(live, self.parameters))
            if held and all(each.namespace != wanted for each in held):
                raise Refused(
                    f"{self._name} is already in {deployment.namespace}, but it holds {some(held)}.",
                    "To move the Lease alone, use the plan move-lease.",
                )

    def _in_charge(self, live: Live, copies: list[Ref]) -> Obj:
        ref = deployments.active_copy(live, copies)
        if not (deployment := live.get(ref)):
            raise Refused(f"{ref} was deleted just now.", "See whether a run is under way: llmaz-migrate status")
        return deployment

    def _move(self, snapshot: MoveSnapshot, direction: Direction) -> Move:
        wait, checks_foreign_revisions = (
            float(self.parameters["api-server-wait"]),
            self.run_options.checks_foreign_revisions,
        )
        fence_wait = 0 if self.plan.operator.respects_fence else float(self.parameters["fence-wait"])
        minds_edits = "edited-since" not in self.run_options.skipped_checks
        return Move(
            snapshot,
            direction,
            self.run_options.run_id,
            wait,
            checks_foreign_revisions,
            fence_wait,
            self.is_upgraded,
            minds_edits,
        )


def _each(checks: tuple[Check, ...], subject: Subject) -> Findings:
    """A forbidden read is reported, and must not stop the other checks."""
    for check in checks:
        try:
            yield from check(subject)
        except Forbidden as refusal:
            yield permissions.unread(refusal.message)


def _findings(check: Check, subject: Subject, live: Live) -> list[Finding]:
    return list(check(replace(subject, live=live)))


def _patches_for_git(snapshot: MoveSnapshot) -> Iterator[NextStep]:
    """The narrower selectors and the pinned images, which the same manifests in the new namespace would undo."""

    def kept(member: Member) -> Obj:
        spec = member.body.get("spec", {})
        if member.ref.kind == kinds.SERVICE:
            return member.ref.kind.new(member.ref.name, spec={"selector": spec.get("selector")})
        containers = [{"name": each["name"], "image": each["image"]} for each in spec["template"]["spec"]["containers"]]
        pods = {"metadata": {"labels": labels_of(spec["template"])}, "spec": {"containers": containers}}
        return member.ref.kind.new(member.ref.name, spec={"template": pods})

    own = snapshot.original.of_kind(kinds.SERVICE, kinds.DEPLOYMENT)
    pairs = ((kept(each), kept(copy)) for each in own if (copy := snapshot.moved.counterpart(each.ref)))
    if patches := kustomize_patches(pairs):
        said = "Add these kustomize patches to the manifests. Without them, the next apply can make requests fail:"
        yield NextStep(f"{said}\n{dump({'patches': patches}).rstrip()}")


def _notices(move: Move) -> Iterator[str]:
    name = move.snapshot.operator
    pinned = [each for each in images_of(move.target.controller) if each not in images_of(move.source.controller)]
    if move.forward and any(Image.parse(each).digest for each in pinned):
        yield f"The new pods name their image by its digest, since a tag can move: {some(pinned)}."
    if move.snapshot.strategy == "recreate":
        if move.source.services:
            yield f"Requests that need the webhooks or Services of {name} WILL BE REFUSED until its new pods serve."
        yield "The new pods, and those of a rollback, need a fresh pull of the image."
    else:
        yield "No request is refused, and no workload is restarted."
    if move.snapshot.strategy == "trade":
        yield f"There is no room for a second copy, so for a while a single pod of {name} serves."
    if move.source.common_lease:
        yield f"Until its Lease expires, no pod of {name} leads. Changes made then are reconciled afterwards."
    elif move.snapshot.strategy == "recreate":
        yield f"Until the new pods run, no pod of {name} reconciles. Changes made then are reconciled afterwards."
    elif not move.source.lease:
        yield f"There is no election, so for a while old and new pods of {name} reconcile in parallel."
    else:
        yield f"For a few seconds no pod of {name} leads. Changes made then are reconciled afterwards."
