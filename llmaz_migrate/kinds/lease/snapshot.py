"""The Snapshot of a Lease move: one Deployment, whose pods contend first for one Lease and then for another."""

from dataclasses import dataclass
from typing import Literal

from llmaz_migrate.handover.handover import Handover, PodSet
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.handover.rollout import held
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import Direction, Parameters
from llmaz_migrate.operators.flags import Flag


class LeaseSetting(Frozen):
    """A Lease, and what makes pods contend for it."""

    lease: Ref
    value: str | None
    """The flag's value. None if the flag is absent."""
    grant: tuple[Obj, ...] = ()
    """The RBAC objects that this tool creates for it, and removes with it."""


class LeaseSnapshot(Frozen):
    deployment: Ref
    flag: Flag
    original: LeaseSetting
    moved: LeaseSetting
    subjects: tuple[Obj, ...]
    """The RBAC subjects that hold the Lease. Empty if their permissions are cluster-wide."""
    lease_cluster_uid: str
    """The UID of the other cluster, if the Lease is in one."""
    lease_seconds: int
    strategy: Literal["surge", "recreate"]
    rollout: Obj
    services: tuple[str, ...]
    """The Services through which the API server calls the pods."""
    release: ReleaseRef | None

    @property
    def held_rollout(self) -> Obj:
        return self.rollout | (held() if self.strategy == "surge" else {"strategy": {"type": "Recreate"}})


@dataclass(frozen=True, slots=True)
class LeaseMove:
    """A Snapshot with a direction. Rollback is the same move with the two settings swapped."""

    snapshot: LeaseSnapshot
    direction: Direction
    run_id: str
    parameters: Parameters
    checks_foreign_revisions: bool = True  # False: continue although Helm has run meanwhile

    @property
    def deployment(self) -> Ref:
        return self.snapshot.deployment

    @property
    def handover(self) -> Handover:
        services, wait = self.snapshot.services, float(self.parameters["api-server-wait"])
        old = PodSet(
            self.deployment, services, (self.source.lease,), only=lambda pod: not self.is_for_target(pod["spec"])
        )
        new = PodSet(self.deployment, services, (self.target.lease,), only=lambda pod: self.is_for_target(pod["spec"]))
        return Handover(old, new, self.snapshot.lease_seconds, wait)

    @property
    def webhooks(self) -> WebhookConfigs:
        return WebhookConfigs(self.deployment.namespace, self.snapshot.services)

    @property
    def source(self) -> LeaseSetting:
        return self.snapshot.original if self.direction == "forward" else self.snapshot.moved

    @property
    def target(self) -> LeaseSetting:
        return self.snapshot.moved if self.direction == "forward" else self.snapshot.original

    def is_for_target(self, pod_spec: Obj) -> bool:
        return self.snapshot.flag.value(pod_spec) == self.target.value
