"""What a plan of the kind `separate` finds, checks and does."""

from collections.abc import Iterator
from functools import cached_property, partial

from llmaz_migrate.catalog import loader
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.handover import health
from llmaz_migrate.handover.gates.endpoints import Routed
from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.in_place import EditProcedure, EditSnapshot, Entries, Terms
from llmaz_migrate.kinds.move.plan import MovePlan, Operator
from llmaz_migrate.kinds.move.survey import side_of
from llmaz_migrate.kinds.procedure import Footprint, Health, Outline, Settled, advice, installed_by
from llmaz_migrate.kinds.separate.plan import SeparatePlan
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Elapsed, Step, amend, delete
from llmaz_migrate.model.findings import Finding, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of, name_of
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, live_pods, other_pods, selects_any, template_of
from llmaz_migrate.model.run import Direction
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import replica_sets_of
from llmaz_migrate.operators import deployments
from llmaz_migrate.operators.installation import Side

_SELECTOR = ("spec", "selector")

_TEMPLATE_LABELS = ("spec", "template", "metadata", "labels")


class SeparateSnapshot(EditSnapshot):
    operator: str
    pods: Entries
    """The labels of the Deployment's pod template."""
    paused: bool
    services: tuple[Entries, ...]
    strangers: tuple[str, ...]


class SeparateProcedure(EditProcedure[SeparatePlan, SeparateSnapshot]):
    snapshot_type = SeparateSnapshot

    def check_parameters(self) -> None:
        if not self._operator.pod_labels:
            raise BadInput(f"The plan {self.plan.operator_plan} has no operator.pod_labels.", "Add a label there.")

    def discover(self, live: Live) -> SeparateSnapshot | Settled:
        deployment, side = self._located(live)
        name = self._operator.name or name_of(deployment)
        if not (shared := _shared(live, side)):
            return Settled(f"The Services of {name} in {side.namespace} select only its own pods.")
        release, own = self.release_of(live, deployment), labels_of(template_of(deployment))
        labels = {key: own.get(key, value) for key, value in self._operator.pod_labels.items()}

        def entries(obj: Obj, path: tuple[str, ...]) -> Entries:
            recorded = record_edits.recorded_document(live, release, Ref.of(obj))
            return Entries.of(obj, recorded.obj if recorded else None, path, labels)

        return SeparateSnapshot(
            release=release,
            operator=name,
            pods=entries(deployment, _TEMPLATE_LABELS),
            paused=bool(deployment["spec"].get("paused")),
            services=tuple(entries(service, _SELECTOR) for service, _ in shared),
            strangers=tuple(sorted({name_of(pod) for _, pods in shared for pod in pods})),
        )

    def own_checks(self, snapshot: SeparateSnapshot, live: Live) -> Iterator[Finding]:
        deployment, side = self._located(live)
        labels, shared = snapshot.pods.wanted, _shared(live, side)
        if alike := {name_of(pod) for _, pods in shared for pod in pods if labels.items() <= labels_of(pod).items()}:
            yield error(
                "label-shared",
                f"{some(sorted(alike))} would still be selected, having {_terms(snapshot)} too.",
                f"Remove that label from those pods, or choose other pod_labels in {self.plan.operator_plan}.",
            )
        running = [each for each in replica_sets_of(live, side.deployment) if each["spec"]["replicas"]]
        if len(running) != 1 or not _has_template(running[0], deployment):
            yield error(
                "rollout-unfinished",
                f"{side.deployment} has no replicas, or is rolling out.",
                f"Wait for it: kubectl --namespace {side.namespace} rollout status deployment/{side.deployment.name}",
            )
        change = f"add {_terms(snapshot)} to the pod template of {side.deployment.name} and to its Services' selectors"
        yield from check_owners(live, [deployment, *(service for service, _ in shared)], change)

    def steps(self, snapshot: SeparateSnapshot, direction: Direction) -> list[Step]:
        pods = snapshot.pods
        # Endpoints follow pods and Services by separate watches, and a selector must never lack its label.
        settled = Elapsed(float(self.parameters["api-server-wait"]), "the endpoint controllers have seen that")

        def label(live: Live) -> Actions:
            if direction == "backward":
                yield settled
            yield from _relabel(live, pods.target, pods.terms(direction), snapshot.paused)
            if direction == "forward" and pods.wanted != pods.live_before:
                yield settled

        def verify(live: Live) -> Actions:
            names = tuple(service.target.name for service in snapshot.services)
            if live.get(pods.target):
                yield Routed(pods.target, names, exclusively=direction == "forward")

        record = partial(self.record, snapshot, (pods, *snapshot.services), direction)
        repair = [Step("label", label), Step("select", partial(_select, snapshot.services, direction))]
        return [
            *(repair if direction == "forward" else reversed(repair)),
            # Undoing the repair would bring the refusals back.
            Step("record", record, undo_on_failure=False),
            Step("verify", verify, undo_on_failure=False),
        ]

    def outline(self, snapshot: SeparateSnapshot, direction: Direction) -> Outline:
        forward, name = direction == "forward", snapshot.operator
        facts = {
            "Services": some(service.target.name for service in snapshot.services),
            "Also select": some(snapshot.strangers),
            "Label": _terms(snapshot),
        }
        fate = "Requests are no longer refused for reaching" if forward else "Requests WILL BE REFUSED again at"
        return Outline(
            title=f"{'Narrow' if forward else 'Widen'} the Services of {name} in {snapshot.pods.target.namespace}",
            facts=facts | installed_by(snapshot.release),
            found={snapshot.pods.target: "the operator"}
            | {service.target: "it selects other pods too" for service in snapshot.services},
            notices=(f"{fate} a pod that is not {name}.", "No pod is restarted, and the leader stays the leader."),
            afterwards=tuple(advice(self.plan.afterwards, self.parameters, snapshot.release)) if forward else (),
        )

    def footprint(self, snapshot: SeparateSnapshot) -> Footprint:
        return Footprint.of(snapshot.release, Scope((snapshot.pods.target,)))

    def health(self, live: Live, *, probe: bool) -> Health:
        _, side = self._located(live)
        strangers = {name_of(service): some(map(name_of, pods)) for service, pods in _shared(live, side)}
        facts = {}
        for name in (member.ref.name for member in side.of_kind(kinds.SERVICE) if not member.stays):
            said = f"also selects {strangers[name]}" if name in strangers else "selects only its own pods"
            facts[f"Service {side.namespace}/{name}"] = said
        return Health(facts, tuple(health.separation(live, side)) if probe else ())

    @cached_property
    def _operator(self) -> Operator:
        if not isinstance(move := loader.load(self.plan.operator_plan), MovePlan):
            raise BadInput(f"{self.plan.name}: operator_plan must name a plan of the kind move.", "Correct the plan.")
        return move.operator

    def _located(self, live: Live) -> tuple[Obj, Side]:
        pattern = str(self.parameters.get("deployment") or self._operator.deployment)
        copies = [Ref.of(each) for each in deployments.named(live, pattern)]
        if not (deployment := live.get(deployments.active_copy(live, copies)) if copies else None):
            raise Refused(
                f"No Deployment in this cluster is named {pattern}.",
                "Check the context. If the Deployment has another name, add --set deployment=NAME.",
            )
        return deployment, side_of(live, self._operator, deployment)


def _shared(live: Live, side: Side) -> list[tuple[Obj, list[Obj]]]:
    """The operator's own Services that select other pods, each with those pods."""
    others = other_pods(live, side.deployment)
    services = (live.get(member.ref) for member in side.of_kind(kinds.SERVICE) if not member.stays)
    selected = ((each, [pod for pod in others if selects_any(each, [pod])]) for each in services if each)
    return [(service, strangers) for service, strangers in selected if strangers]


def _relabel(live: Live, deployment: Ref, labels: Terms, paused: bool) -> Actions:
    """Changes the labels of its pods without replacing any. `paused` is the Deployment's `spec.paused` afterwards.

    A Deployment starts a rollout when no ReplicaSet has its pod template. So it is paused, and both get the same edit.
    """
    if not (found := live.get(deployment)):
        return
    template = {"template": {"metadata": {"labels": labels}}}
    wanted = merged(found, {"spec": template})
    if wanted != found or found["spec"].get("paused"):
        yield from amend(found, {"spec": {"paused": True}}, "no rollout while its template is edited")
        yield Observed(deployment)
        for replica_set in replica_sets_of(live, deployment):
            if replica_set["spec"]["replicas"]:
                yield from amend(replica_set, {"spec": template}, "it stays the Deployment's current ReplicaSet")
                yield Observed(Ref.of(replica_set))
            elif _has_template(replica_set, wanted):
                yield delete(replica_set, "it is empty, and the Deployment would roll back to it")
        if found := live.get(deployment):
            yield from amend(found, {"spec": template | {"paused": paused or None}}, "new pods get the same labels")
    for pod in live_pods(live, deployment):
        yield from amend(pod, {"metadata": {"labels": labels}}, "in place, with no restart")


def _has_template(replica_set: Obj, deployment: Obj) -> bool:
    unhashed = merged(template_of(replica_set), {"metadata": {"labels": {TEMPLATE_HASH: None}}})
    return bool(unhashed == template_of(deployment))


def _select(services: tuple[Entries, ...], direction: Direction, live: Live) -> Actions:
    why = "select only the labelled pods" if direction == "forward" else "select as it did"
    for service in services:
        if found := live.get(service.target):
            yield from amend(found, service.patch(direction), why)


def _terms(snapshot: SeparateSnapshot) -> str:
    return ",".join(f"{key}={value}" for key, value in snapshot.pods.wanted.items())
