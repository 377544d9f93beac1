"""Scaling a controller with no refused request: the Services stay on chosen pods while others start or terminate."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from llmaz_migrate.handover import selectors
from llmaz_migrate.handover.gates.pods import PodsTerminated
from llmaz_migrate.handover.handover import PodSet
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Actions, Elapsed, Gate, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, labels_of, name_of
from llmaz_migrate.model.pods import is_ready, live_pods
from llmaz_migrate.model.workloads import replicas_of

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"  # a ReplicaSet deletes its cheapest pods first
_CHOSEN = {"metadata": {"labels": {marks.PINNED: "true"}, "annotations": {_DELETION_COST: "1000000"}}}
_NOT_CHOSEN = {"metadata": {"labels": {marks.PINNED: None}, "annotations": {_DELETION_COST: None}}}


@dataclass(frozen=True)
class Scaling:
    side: PodSet  # with the Services whose selectors may be changed
    configs: WebhookConfigs
    wait: float

    def down_to_leader(self, live: Live) -> Actions:
        side = self.side
        if replicas_of(live, side.deployment) > 1:
            leaders = (side.leader(live, live.get(lease)) for lease in side.leases)
            ready = filter(is_ready, live_pods(live, side.deployment))
            if keeper := next(filter(None, leaders), None) or next(ready, None):
                yield from self._pin(live, [name_of(keeper)])
                yield from [Elapsed(self.wait, "the Services have had time to route to one pod")] * self._is_called
                leaving = [pod for pod in side.pods(live) if name_of(pod) != name_of(keeper)]
                yield from self.configs.reconnect(live, keeper["metadata"]["uid"], leaving, self.wait)
                if any(self.configs.find(live)):
                    yield Elapsed(self.wait, "every API server has had time to reconnect to that pod")
            yield from self._scale(live, 1, "make room for the new pods")
        yield PodsTerminated.of(live, side.deployment, leaving=1)
        yield from self.configs.restore(live)

    def up_to(self, live: Live, replicas: int, room: Iterable[Gate], serving: Actions) -> Actions:
        """`room` must pass before the pods start, and `serving` before the Services select them."""
        growing = replicas_of(live, self.side.deployment) < replicas
        if growing:
            # A new pod may be Ready before it serves, so the Services stay on the pods that were probed.
            if self.side.services:
                yield from self._pin(live, [name_of(pod) for pod in live_pods(live, self.side.deployment)])
            yield from room
            yield from self._scale(live, replicas, "the old pods have terminated")
        if growing or self.pinned_pods(live):
            yield from serving
        yield from self.unpin(live)

    def unpin(self, live: Live) -> Actions:
        for service in self._services(live):
            if marks.PINNED in dig(service, "spec", "selector", default={}):
                yield from amend(service, {"spec": {"selector": {marks.PINNED: None}}}, "select all of its pods again")
        if self.pinned_pods(live):
            yield from [Elapsed(self.wait, "the selector has reached the endpoint controllers")] * self._is_called
            yield from _unlabel(self.pinned_pods(live))

    def pinned_pods(self, live: Live) -> list[Obj]:
        return [pod for pod in live_pods(live, self.side.deployment) if marks.PINNED in labels_of(pod)]

    def _pin(self, live: Live, pods: Collection[str]) -> Actions:
        for pod in live_pods(live, self.side.deployment):
            if name_of(pod) in pods:
                yield from amend(pod, _CHOSEN, "this pod keeps serving")
        # Endpoints follow pods and Services by separate watches: a selector must not outrun the label.
        yield from [Elapsed(self.wait, "the label has reached the endpoint controllers")] * self._is_called
        for service in self._services(live):
            yield from amend(service, {"spec": {"selector": {marks.PINNED: "true"}}}, "select only the labelled pods")
        yield from _unlabel(pod for pod in self.pinned_pods(live) if name_of(pod) not in pods)

    def _scale(self, live: Live, replicas: int, why: str) -> Actions:
        if found := live.get(self.side.deployment):
            yield from amend(found, {"spec": {"replicas": replicas}}, why)

    def _services(self, live: Live) -> list[Obj]:
        return selectors.services(live, self.side.namespace, self.side.services)

    @property
    def _is_called(self) -> bool:
        return bool(self.side.services)


def _unlabel(pods: Iterable[Obj]) -> Actions:
    for pod in pods:
        yield from amend(pod, _NOT_CHOSEN, "the label is no longer needed")
