"""The Snapshot of a move: an operator as it was found, and as it will be."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from llmaz_migrate.model import kinds
from llmaz_migrate.model.flags import Flag
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Kind, Obj, Ref, name_of
from llmaz_migrate.model.pods import account_of, template_of
from llmaz_migrate.model.run import Direction

Strategy = Literal["surge", "trade", "recreate"]
Driver = Literal["secret", "configmap"]
Answers = dict[str, Literal["rewrite", "keep"]]


class Probe(Frozen):
    """A dry-run object that one of the operator's webhooks is known to deny."""

    path: str
    """The webhook's path on its Service."""
    object: Obj
    """A namespaced object, without its namespace."""
    denied_with: str
    """Text that the denial contains."""


class Workload(Frozen):
    """Objects that the operator's users own, and that must stay as they are."""

    api_version: str
    kind: str
    labels: str = ""
    """A label selector."""


class Census(Frozen):
    """Enough about a kind of workload to tell what changed, in constant space."""

    workload: Workload
    count: int
    digest: str
    newest: str


class Member(Frozen):
    """One namespaced object that belongs to the operator."""

    body: Obj
    why: str
    stays: bool = False
    """Others may use it too, so it is never deleted."""
    issued: bool = False
    """A Secret that cert-manager fills. Its data is not ours to write or to compare."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.body)


class Side(Frozen):
    """The operator in one namespace."""

    namespace_body: Obj
    members: tuple[Member, ...]
    lease: Ref | None
    """The Lease that only this side contends for."""
    common_lease: Ref | None = None
    """Or the one that both sides contend for."""
    grant: tuple[Obj, ...] = ()
    """The RBAC objects that this tool makes beside a Lease in another namespace, and removes with this side."""
    certificate: Ref | None
    made_by: str = ""
    """The run whose mark the members carry. Empty for the side that was found."""
    remove_namespace: bool = False
    """Whether the namespace goes with the members, if nothing else is in it."""
    keeps_bindings: tuple[Ref, ...] = ()
    """Bindings in which this side's account is never removed."""

    @property
    def namespace(self) -> str:
        return name_of(self.namespace_body)

    @property
    def election(self) -> Ref | None:
        return self.lease or self.common_lease

    def of_kind(self, kind: Kind) -> list[Member]:
        return [member for member in self.members if member.ref.kind == kind]

    def member(self, ref: Ref | None) -> Member | None:
        return next((member for member in self.members if member.ref == ref), None)

    def counterpart(self, ref: Ref) -> Member | None:
        """This side's member for one of the other side."""
        return self.member(ref.kind.ref(ref.name, self.namespace))

    @property
    def controller(self) -> Obj:
        return self.of_kind(kinds.DEPLOYMENT)[0].body

    @property
    def deployment(self) -> Ref:
        return Ref.of(self.controller)

    @property
    def replicas(self) -> int:
        return int(self.controller["spec"]["replicas"])

    @property
    def account(self) -> Ref:
        return kinds.SERVICE_ACCOUNT.ref(account_of(template_of(self.controller)["spec"]), self.namespace)

    @property
    def services(self) -> tuple[str, ...]:
        return tuple(member.ref.name for member in self.of_kind(kinds.SERVICE))


class ReleaseMark(Frozen):
    """The Helm release that owns the operator, and its deployed revision when the run began."""

    name: str
    namespace: str
    revision: int
    driver: Driver = "secret"
    """Where its records are. Kept, since the shell that resumes may have another HELM_DRIVER."""


class Placement(Frozen):
    """Where the user wants the copy's Lease."""

    namespace: str
    flag: Flag | None
    """What the copy is told so with. None where it contends there anyway."""
    subjects: tuple[Obj, ...]
    """Who holds the old Lease. Empty where its rights are the same in every namespace."""
    cluster_uid: str
    """Of the other cluster, if the Lease is in one."""


class MoveSnapshot(Frozen):
    operator: str
    original: Side
    moved: Side
    strategy: Strategy
    lease_seconds: int
    """How long a leader may go on acting after it lost its Lease."""
    pod_labels: dict[str, str]
    """What the copy's pods and Services got, so that those select only these."""
    answers: Answers = Field(default_factory=dict)
    """What the user decided for each setting that names the old namespace."""
    placement: Placement | None = None
    protected: tuple[Ref, ...]
    release: ReleaseMark | None
    probe: Probe | None
    census: tuple[Census, ...] = ()
    left: tuple[str, ...] = ()
    """What was seen and is not moved, each with its reason."""
    bundled_with: dict[str, str] = Field(default_factory=dict)
    """The product that came with the operator, with its chart's word for its version, or an empty text."""


@dataclass(frozen=True, slots=True)
class Move:
    """A Snapshot with a direction. Rollback is the same move with the sides swapped."""

    snapshot: MoveSnapshot
    direction: Direction
    run_id: str
    api_server_wait: float
    minds_helm: bool = True  # False: go on although Helm has run meanwhile

    @property
    def forward(self) -> bool:
        return self.direction == "forward"

    @property
    def source(self) -> Side:
        return self.snapshot.original if self.forward else self.snapshot.moved

    @property
    def target(self) -> Side:
        return self.snapshot.moved if self.forward else self.snapshot.original
