"""The Snapshot of a move: an operator as it was found, and as it will be."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from llmaz_migrate.handover.handover import Handover, PodSet
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import Direction
from llmaz_migrate.operators.census import Census
from llmaz_migrate.operators.flags import Flag
from llmaz_migrate.operators.installation import Probe, Side

Strategy = Literal["surge", "trade", "recreate"]
Answers = dict[str, Literal["rewrite", "keep"]]


class Placement(Frozen):
    """Where the user wants the copy's Lease."""

    namespace: str
    flag: Flag | None
    """The flag that sets the copy's Lease namespace. None if the copy contends there anyway."""
    subjects: tuple[Obj, ...]
    """The RBAC subjects that hold the old Lease. Empty if their permissions are cluster-wide."""
    cluster_uid: str
    """The UID of the other cluster, if the Lease is in one."""


class MoveSnapshot(Frozen):
    operator: str
    original: Side
    moved: Side
    strategy: Strategy
    lease_seconds: int
    """The lease duration: how long a leader may keep reconciling after it has lost its Lease."""
    pod_labels: dict[str, str]
    """The labels added to the new pods and to their Services' selectors."""
    answers: Answers = Field(default_factory=dict)
    """What the user decided for each setting that names the old namespace."""
    placement: Placement | None = None
    protected: tuple[Ref, ...]
    release: ReleaseRef | None
    probe: Probe | None
    census: tuple[Census, ...] = ()
    left: tuple[str, ...] = ()
    """What was seen and is not moved, each with its reason."""
    bundled_with: dict[str, str] = Field(default_factory=dict)
    """The product that bundles the operator, with its version from the chart's label, or an empty string."""

    @property
    def hand_over_prefix(self) -> str:
        """The prefix of the description of a Helm revision that a move appends."""
        return f"{self.operator} is in "


@dataclass(frozen=True, slots=True)
class Move:
    """A Snapshot with a direction. Rollback is the same move with the sides swapped."""

    snapshot: MoveSnapshot
    direction: Direction
    run_id: str
    api_server_wait: float
    checks_foreign_revisions: bool = True  # False: continue although Helm has run meanwhile
    fence_wait: float = 0  # 0: the operator is known to respect a fence
    is_upgraded: bool = False  # it is part of an upgrade that replaces the moved pods
    minds_edits: bool = True  # False: delete the source's objects although users have edited them

    @property
    def forward(self) -> bool:
        return self.direction == "forward"

    @property
    def source(self) -> Side:
        return self.snapshot.original if self.forward else self.snapshot.moved

    @property
    def target(self) -> Side:
        return self.snapshot.moved if self.forward else self.snapshot.original

    @property
    def handover(self) -> Handover:
        old, new = (self.pods(side) for side in (self.source, self.target))
        if not (self.source.lease and self.target.lease):  # an election that both sides share needs no help
            old = replace(old, leases=())
        return Handover(old, new, self.snapshot.lease_seconds, self.api_server_wait)

    def pods(self, side: Side) -> PodSet:
        return PodSet(side.deployment, side.services, (side.election,) if side.election else ())
