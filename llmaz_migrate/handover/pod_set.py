"""One side of a hand-over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from llmaz_migrate.model.actions import Change, amend
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.pods import pods_of, template_of
from llmaz_migrate.model.workloads import replica_sets_of


@dataclass(frozen=True)
class PodSet:
    """A Deployment's pods, the Services that route to them, and the Leases that they contend for."""

    deployment: Ref
    services: tuple[str, ...] = ()
    leases: tuple[Ref, ...] = ()
    renamed: tuple[Ref, ...] = ()
    """The same controller under another name, which a chart may have left running too."""
    only: Callable[[Obj], bool] | None = None
    """Where both sides are one Deployment: whether a pod's spec is this side's."""

    @property
    def namespace(self) -> str:
        return self.deployment.namespace

    @property
    def deployments(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys((self.deployment, *self.renamed)))

    def pods(self, live: Live) -> list[Obj]:
        """Its pods that may still run, terminating ones included."""
        return [pod for each in self.deployments for pod in pods_of(live, each) if self._has(pod)]

    def replica_sets(self, live: Live) -> list[Obj]:
        """Its ReplicaSets that are not scaled to 0."""
        owned = replica_sets_of(live, self.deployment)
        return [each for each in owned if each["spec"]["replicas"] and self._has(template_of(each))]

    def exists(self, live: Live) -> bool:
        found = list(filter(None, map(live.get, self.deployments)))
        return any(self._has(template_of(each)) for each in found) or bool(found and self.replica_sets(live))

    def leads(self, live: Live) -> bool:
        return any(leader(live, self.deployment, lease) for lease in self.leases)

    def start(self, live: Live, replicas: int) -> Iterator[Change]:
        """Scales the Deployment up only from 0, so that an autoscaler's choice stands."""
        if (found := live.get(self.deployment)) and not found["spec"]["replicas"]:
            yield from amend(found, {"spec": {"replicas": replicas}}, "start its pods")

    def stop(self, live: Live, why: str) -> Iterator[Change]:
        for found in self.replica_sets(live) if self.only else filter(None, map(live.get, self.deployments)):
            yield from amend(found, {"spec": {"replicas": 0}}, why)

    def _has(self, pod: Obj) -> bool:
        return not self.only or self.only(pod["spec"])
