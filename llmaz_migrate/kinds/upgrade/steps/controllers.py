"""A controller's two hand-overs around Helm's run: to its stand-in, and from there to the chart's own pods."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from llmaz_migrate.handover import probes, selectors
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.handover.handover import Handover, PodSet
from llmaz_migrate.handover.reconnect import STAND_IN_PODS, WebhookConfigs
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.handover.stand_in import StandIn
from llmaz_migrate.kinds.upgrade.controllers import ControllerUpgrade, ControllerVersion
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.actions import Actions, Change, Gate, Note, Parallel, update
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, images_of, is_ready, live_pods, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.leases import elections
from llmaz_migrate.operators.references import find_webhooks
from llmaz_migrate.release.adjustments import Adjustments, PinnedController, StandInRoute

_OWN_PODS = "chart"  # their name in the reconnect annotation


@dataclass(frozen=True)
class ControllerHandover:
    """A ControllerUpgrade with a direction. A rollback is the same with the charts swapped."""

    controller: ControllerUpgrade
    forward: bool
    api_server_wait: float = 0

    @property
    def source(self) -> ControllerVersion:
        return self.controller.before if self.forward else self.controller.after

    @property
    def target(self) -> ControllerVersion:
        return self.controller.after if self.forward else self.controller.before

    @property
    def stand_in(self) -> StandIn:
        return StandIn(self.controller.stand_in)

    @property
    def configs(self) -> WebhookConfigs:
        services = tuple(self.controller.before.selectors)
        return WebhookConfigs(self.target.deployment.namespace, services, self.controller.suffix)

    @property
    def is_left_to_wrapper(self) -> bool:
        """Whether a wrapper's rollback takes over from the stand-in, so that the restored Deployment needs no pods."""
        return self.controller.wrapper_hands_over and not self.forward

    def is_under_way(self, live: Live) -> bool:
        return bool(self.controller.stand_in) and self.stand_in.exists(live)

    def final_selectors(self, live: Live) -> dict[str, Selector]:
        """The Services' selectors after the run, narrowed by those of `pod_labels` that the pods have."""
        found = live.get(self.target.deployment)
        labels = labels_of(template_of(found)) if found else self.controller.pod_labels
        narrowing = {key: labels[key] for key in self.controller.pod_labels if key in labels}
        return {name: selector | narrowing for name, selector in self.target.selectors.items()}

    def annotated(self, config: Obj, otherwise: str = "") -> Obj:
        return (
            self.configs.with_inferred_state(config, STAND_IN_PODS, otherwise)
            if self.controller.paths_unannotated
            else config
        )

    def verify(self, live: Live) -> Actions:
        deployment, configs = self.target.deployment, self.configs
        yield Running(deployment)
        alone = self.forward and bool(self.controller.pod_labels)
        yield from probes.serving(deployment, find_webhooks(live, configs.namespace, configs.services), alone=alone)
        yield from probes.admitting(live, self.controller.before_helm, self.controller.probe)
        if not (others := self._other_leases(live)):
            yield from self._handover(to_stand_in=False).elect(live)
        elif self.controller.stand_in:
            yield Note(
                f"{deployment} holds {some(others)}, and not {some(self.controller.leases)}. If this version "
                "renamed its Lease, both it and the stand-in were leaders from Helm's run until the step take-over."
            )

    def pin(self, live: Live) -> Iterator[Change]:
        """Pins the Services to the ready pods before any stand-in starts, since they may select another's pods too."""
        yield from self.stand_in.create_rbac(live)
        serving = (_ready_pods(live, each.deployment) for each in (self.source, self.target))
        if not live.get(self.stand_in.deployment) and (selector := next(filter(None, serving), None)):
            for service in selectors.services(live, self.configs.namespace, self.configs.services):
                yield from selectors.select(service, selector, "only the pods that serve now, not those about to start")

    def route(self, live: Live, *, to_stand_in: bool) -> Actions:
        handover, configs = self._handover(to_stand_in), self.configs
        new, paths = handover.new.deployment, self.controller.paths if to_stand_in else ()
        if to_stand_in:
            yield from self.stand_in.start(live)
        else:
            yield from handover.new.start(live, self.target.replicas)
        yield Running(new)
        webhooks = find_webhooks(live, configs.namespace, configs.services)
        yield from probes.answering(new, [webhook for webhook in webhooks if webhook.path in paths or not paths])
        yield from handover.check_permissions()
        for config in configs.find(live):
            annotated = self.annotated(config, "" if to_stand_in else _OWN_PODS)
            yield from update(config, annotated, "record whether a previous run added a trailing slash to its paths")
        if selector := self.stand_in.selector if to_stand_in else _ready_pods(live, new):
            yield from handover.route(live, lambda _: selector, configs, STAND_IN_PODS if to_stand_in else _OWN_PODS)
        yield from probes.admitting(live, self.controller.before_helm, self.controller.probe)

    def lead(self, live: Live, *, to_stand_in: bool) -> Actions:
        handover = self._handover(to_stand_in)
        yield from handover.stop_old(live)
        if to_stand_in or not self._other_leases(live):
            yield from handover.elect(live)

    def retire(self, live: Live) -> Actions:
        yield from self.stand_in.delete_deployment(live)
        final = self.final_selectors(live)
        for service in selectors.services(live, self.configs.namespace, tuple(final)):
            why = "select the controller's pods by their labels again"
            yield from selectors.select(service, final[Ref.of(service).name], why)
        yield from self.configs.restore(live)

    def _handover(self, to_stand_in: bool) -> Handover:
        old = new = self._pods(self.target.deployment)
        if to_stand_in:
            old = replace(self._pods(self.source.deployment), renamed=(self.target.deployment,))
            new = self._pods(self.stand_in.deployment)
        elif self.controller.stand_in:
            old = self._pods(self.stand_in.deployment)
        return Handover(old, new, self.controller.lease_seconds, self.api_server_wait)

    def _other_leases(self, live: Live) -> list[Ref]:
        """The Leases that the chart's pods hold, if they hold none of the known ones."""
        deployment, known = self.target.deployment, self.controller.leases
        held = list(map(Ref.of, elections(live, deployment))) if known else []
        return [] if {*held} & {*known} else held

    def _pods(self, deployment: Ref) -> PodSet:
        return PodSet(deployment, self.configs.services, self.controller.all_leases)


def adjustments(snapshot: UpgradeSnapshot, forward: bool, *, to_stand_ins: bool) -> Adjustments:
    """The manifest edits for one direction. With `to_stand_ins`, the Services select the stand-ins."""
    handovers, pinned = [ControllerHandover(each, forward) for each in snapshot.controllers], None
    with_stand_in = (each for each in handovers if to_stand_ins and each.controller.stand_in)
    for each in (each for each in handovers if each.controller.is_described):
        pinned = PinnedController(
            deployment=each.target.deployment,
            replicas=0 if each.is_left_to_wrapper else each.target.replicas,
            pod_labels=each.controller.pod_labels,
            running_images=tuple(images_of(each.controller.before_helm.controller)),
        )
    of_direction = {
        "controller": pinned,
        "stand_in_routes": tuple(
            StandInRoute(configs=each.configs, selector=each.stand_in.selector) for each in with_stand_in
        ),
        "left_out": snapshot.adjustments.left_out if forward else (),
        "passwords": snapshot.chart.pins if forward else snapshot.live_passwords,
    }
    return snapshot.adjustments.model_copy(update=of_direction)


def hand_over(
    handovers: Sequence[ControllerHandover], live: Live, *, to_stand_in: bool, gates: Iterable[Gate] = ()
) -> Actions:
    """Hands over in parallel. No leader stops until every controller's new pods serve and `gates` pass."""
    for each in handovers if to_stand_in else ():
        yield from each.pin(live)
    yield Parallel(tuple(each.route(live, to_stand_in=to_stand_in) for each in handovers))
    yield from gates
    yield Parallel(tuple(each.lead(live, to_stand_in=to_stand_in) for each in handovers))


def _ready_pods(live: Live, deployment: Ref) -> Selector:
    hashes = [labels_of(pod)[TEMPLATE_HASH] for pod in live_pods(live, deployment) if is_ready(pod)]
    return {TEMPLATE_HASH: max(hashes, key=hashes.count)} if hashes else {}
