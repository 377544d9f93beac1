"""One held controller in one direction: which of its pods are old, and which are new."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from llmaz_migrate.handover import hold, lease_policy, selectors, stand_in
from llmaz_migrate.handover.handover import Handover, PodSet
from llmaz_migrate.handover.hold import Side
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.handover.retained import Retained
from llmaz_migrate.handover.routing import Routing
from llmaz_migrate.handover.scaling import Scaling
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade, ControllerVersion
from llmaz_migrate.kinds.upgrade.hand_over.conversions import Conversions
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import (
    Change,
    update,
)
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, hash_of, template_of
from llmaz_migrate.model.workloads import current_replica_set, deployment_name, replica_sets_of


@dataclass(frozen=True)
class Sides:
    """A rollback is the same with the charts swapped. All is read from the cluster, so any phase may follow a kill."""

    controller: ControllerUpgrade
    forward: bool
    run_id: str
    wait: float
    conversions: Conversions

    @property
    def source(self) -> ControllerVersion:
        return self.controller.before if self.forward else self.controller.after

    @property
    def target(self) -> ControllerVersion:
        return self.controller.after if self.forward else self.controller.before

    @property
    def configs(self) -> WebhookConfigs:
        return WebhookConfigs(self.namespace, self.controller.services, self.controller.suffix)

    def is_under_way(self, live: Live) -> bool:
        services = selectors.services(live, self.namespace, self.controller.services)
        is_held = any(self.note(live.get(each)) for each in self.deployments) or any(map(is_pinned, services))
        return is_held or stand_in.exists(live, self.controller.stand_in)

    def must_install_again(self, live: Live) -> bool:
        """Whether a reversal has disabled this version's webhooks, and was interrupted before its installer ran."""
        note = self.note(live.get(self.target.deployment))
        return bool(note.get("reverted") and note["version"] == self.version)

    def final_selectors(self, live: Live) -> dict[str, Selector]:
        """The Services' selectors after the run, narrowed by those of `pod_labels` that the pods have."""
        found = live.get(self.target.deployment)
        labels = labels_of(template_of(found)) if found else self.controller.pod_labels
        narrowing = {key: labels[key] for key in self.controller.pod_labels if key in labels}
        return {name: selector | narrowing for name, selector in self.target.selectors.items()}

    def serving(self, live: Live) -> Obj | None:
        """The ReplicaSet that leads: the one that a hold has noted, unless it has stopped since."""
        noted = {self.note(live.get(each)).get("serving") for each in self.deployments}
        copies = {each.name for each in self.controller.stand_in[-1:]}

        def rank(replica_set: Obj) -> tuple[bool, bool, int]:
            ready = dig(replica_set, "status", "readyReplicas", default=0)
            return bool(ready), hash_of(replica_set) in noted or deployment_name(replica_set) in copies, ready

        return max(self.active(live), key=rank, default=None)

    def active(self, live: Live) -> list[Obj]:
        return [each for each in replica_sets_of(live, *self.deployments) if each["spec"]["replicas"]]

    def annotate_paths(self, live: Live) -> Iterator[Change]:
        if self.controller.paths_unannotated and stand_in.exists(live, self.controller.stand_in):
            for config in self.configs.find(live):
                yield from update(config, stand_in.with_state(config, self.configs), "note the paths' trailing slash")

    def has_served(self, live: Live, new: Obj) -> bool:
        """A rollback must not wait on a fault of the pods that have served all along."""
        noted = self.note(live.get(self.target.deployment)).get("serving")
        return bool(self.source.replicas) and hash_of(new) == noted

    def remove_policy(self, live: Live) -> Iterator[Change]:
        if self.controller.elects:
            yield from lease_policy.remove(live, self.name)

    def new_replica_set(self, live: Live) -> Obj | None:
        is_due = self.target.replicas and self.is_under_way(live)
        return current_replica_set(live, self.target.deployment) if is_due else None

    def handover_to(self, to: Obj, services: tuple[str, ...] | None = None) -> Handover:
        """From any other ReplicaSet to this one."""
        deployment, wanted = deployment_of(to), hash_of(to)
        services = tuple(self.target.selectors) if services is None else services
        new = PodSet(deployment, services, self.controller.leases, only=lambda pod: hash_of(pod) == wanted)
        old = replace(new, others=self.deployments, only=lambda pod: hash_of(pod) != wanted)
        return Handover(old, new, self.controller.lease_seconds, self.wait)

    def routing(self, handover: Handover, to: Obj, side: Side) -> Routing:
        return Routing(handover, hash_of(to), self.configs, side, self.conversions, self.retained)

    def scaling(self, deployment: Ref) -> Scaling:
        return Scaling(PodSet(deployment, self.controller.services, self.controller.leases), self.configs, self.wait)

    def note(self, obj: Obj | None) -> Obj:
        return hold.note_of(obj, self.controller.suffix)

    def noted(self, obj: Obj, **more: object) -> Obj:
        return hold.with_note(obj, self.controller.suffix, note | more) if (note := self.note(obj)) else obj

    @property
    def deployments(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys((self.target.deployment, self.source.deployment, *self.controller.stand_in[-1:])))

    @property
    def retained(self) -> Retained:
        return Retained(self.name, self.namespace, self.version)

    @property
    def name(self) -> str:
        return self.controller.name_in(self.run_id)

    @property
    def namespace(self) -> str:
        return self.target.deployment.namespace

    @property
    def version(self) -> str:
        return "new" if self.forward else "previous"


def is_pinned(service: Obj) -> bool:
    return not selectors.selector_of(service).keys().isdisjoint((TEMPLATE_HASH, stand_in.LABEL))


def deployment_of(replica_set: Obj) -> Ref:
    return kinds.DEPLOYMENT.ref(deployment_name(replica_set), Ref.of(replica_set).namespace)
