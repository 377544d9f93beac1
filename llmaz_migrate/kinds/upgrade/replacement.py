"""A controller's two hand-overs around Helm's run: to its stand-in, and from there to the chart's own pods."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from llmaz_migrate.handover import probes, selectors, stand_in
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.handover.handover import Handover
from llmaz_migrate.handover.pod_set import PodSet
from llmaz_migrate.handover.redial import Callers
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.handover.stand_in import StandIn
from llmaz_migrate.kinds.upgrade.snapshot import Installation, ReleaseSnapshot, Succession
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, SideBySide, update
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, is_ready, live_pods, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.leases import elections
from llmaz_migrate.operators.references import hooks

_OWN_PODS = "chart"  # what a redial calls them


@dataclass(frozen=True)
class Replacement:
    """A Succession with a direction. Rollback is the same with the charts swapped."""

    succession: Succession
    forward: bool
    api_server_wait: float
    moves_to_stand_in: bool

    @staticmethod
    def all_of(snapshot: ReleaseSnapshot, forward: bool, api_server_wait: float = 0) -> list["Replacement"]:
        direct = bool(snapshot.move and snapshot.move.to_stand_in)
        return [
            Replacement(each, forward, api_server_wait, direct and each is snapshot.succession)
            for each in snapshot.successions
        ]

    @property
    def source(self) -> Installation:
        return self.succession.before if self.forward else self.succession.after

    @property
    def target(self) -> Installation:
        return self.succession.after if self.forward else self.succession.before

    @property
    def stand_in(self) -> StandIn:
        return StandIn(self.succession.stand_in)

    @property
    def callers(self) -> Callers:
        return Callers(
            self.target.deployment.namespace, tuple(self.succession.before.selectors), self.succession.suffix
        )

    @property
    def is_left_to_move(self) -> bool:
        """Whether the move back takes over from the stand-in, so that the restored Deployment needs no pods."""
        return self.moves_to_stand_in and not self.forward

    def is_under_way(self, live: Live) -> bool:
        return bool(self.succession.stand_in) and self.stand_in.exists(live)

    def lasting_selectors(self, live: Live) -> dict[str, Selector]:
        """Narrowed by the labels that the pods have: all of them, once Helm has run."""
        found = live.get(self.target.deployment)
        labels = labels_of(template_of(found)) if found else self.succession.pod_labels
        narrowing = {key: labels[key] for key in self.succession.pod_labels if key in labels}
        return {name: selector | narrowing for name, selector in self.target.selectors.items()}

    def marked(self, caller: Obj, otherwise: str = "") -> Obj:
        return caller if self.succession.marks_callers else self.callers.adopted(caller, stand_in.PODS, otherwise)

    def verify(self, live: Live) -> Actions:
        deployment, callers = self.target.deployment, self.callers
        yield Running(deployment)
        alone = self.forward and bool(self.succession.pod_labels)
        yield from probes.serving(deployment, hooks(live, callers.namespace, callers.services), alone=alone)
        yield from probes.admitting(live, self.succession.resting, self.succession.probe)
        if not (others := self._other_leases(live)):
            yield from self._handover(to_stand_in=False).elect(live)
        elif self.succession.stand_in:
            yield Note(
                f"{deployment} holds {some(others)}, and not {some(self.succession.leases)}. If this version elects "
                "under another name, it led beside the stand-in from Helm's run until take-over."
            )

    def pin(self, live: Live) -> Iterator[Change]:
        """Before any stand-in starts, since a Service may select a neighbour's pods too."""
        yield from self.stand_in.give_rights(live)
        serving = (_ready_pods(live, each.deployment) for each in (self.source, self.target))
        if not live.get(self.stand_in.deployment) and (selector := next(filter(None, serving), None)):
            for service in self._services(live):
                yield from selectors.select(service, selector, "only the pods that serve now, not those about to start")

    def route(self, live: Live, *, to_stand_in: bool) -> Actions:
        handover, callers = self._handover(to_stand_in), self.callers
        new, paths = handover.new.deployment, self.succession.paths if to_stand_in else ()
        if to_stand_in:
            yield from self.stand_in.start(live)
        else:
            yield from handover.new.start(live, self.target.replicas)
        yield Running(new)
        called = hooks(live, callers.namespace, callers.services)
        yield from probes.answering(new, [hook for hook in called if hook.path in paths or not paths])
        yield from handover.check_rights()
        for caller in callers.find(live):
            marked = self.marked(caller, "" if to_stand_in else _OWN_PODS)
            yield from update(caller, marked, "note whether an earlier run added a final / to its paths")
        if selector := self.stand_in.selector if to_stand_in else _ready_pods(live, new):
            yield from handover.route(live, lambda _: selector, callers, stand_in.PODS if to_stand_in else _OWN_PODS)
        yield from probes.admitting(live, self.succession.resting, self.succession.probe)

    def lead(self, live: Live, *, to_stand_in: bool) -> Actions:
        handover = self._handover(to_stand_in)
        yield from handover.stop_old(live)
        if to_stand_in or not self._other_leases(live):
            yield from handover.elect(live)

    def retire(self, live: Live) -> Actions:
        yield from self.stand_in.remove_pods(live)
        lasting = self.lasting_selectors(live)
        for service in selectors.services(live, self.callers.namespace, tuple(lasting)):
            why = "select the controller's pods by their labels again"
            yield from selectors.select(service, lasting[Ref.of(service).name], why)
        yield from self.callers.restore(live)

    def _handover(self, to_stand_in: bool) -> Handover:
        old = new = self._pods(self.target.deployment)
        if to_stand_in:
            old = replace(self._pods(self.source.deployment), renamed=(self.target.deployment,))
            new = self._pods(self.stand_in.deployment)
        elif self.succession.stand_in:
            old = self._pods(self.stand_in.deployment)
        return Handover(old, new, self.succession.lease_seconds, self.api_server_wait)

    def _other_leases(self, live: Live) -> list[Ref]:
        """Those that the chart's pods hold, if they hold none of the known ones."""
        deployment, known = self.target.deployment, self.succession.leases
        held = list(map(Ref.of, elections(live, deployment))) if known else []
        return [] if {*held} & {*known} else held

    def _pods(self, deployment: Ref) -> PodSet:
        election = self.succession.resting.election
        return PodSet(deployment, self.callers.services, (election,) if election else self.succession.leases)

    def _services(self, live: Live) -> list[Obj]:
        return selectors.services(live, self.callers.namespace, self.callers.services)


def hand_over(
    replacements: Sequence[Replacement], live: Live, *, to_stand_in: bool, guard: Iterable[Gate] = ()
) -> Actions:
    """Side by side. No leader stops until every controller's new pods serve, and `guard` has passed."""
    for each in replacements if to_stand_in else ():
        yield from each.pin(live)
    yield SideBySide(tuple(each.route(live, to_stand_in=to_stand_in) for each in replacements))
    yield from guard
    yield SideBySide(tuple(each.lead(live, to_stand_in=to_stand_in) for each in replacements))


def _ready_pods(live: Live, deployment: Ref) -> Selector:
    hashes = [labels_of(pod)[TEMPLATE_HASH] for pod in live_pods(live, deployment) if is_ready(pod)]
    return {TEMPLATE_HASH: max(hashes, key=hashes.count)} if hashes else {}
