"""An operator as it is installed in one namespace."""

from collections.abc import Iterator

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, name_of
from llmaz_migrate.model.pods import service_account
from llmaz_migrate.operators import references


class Probe(Frozen):
    """A dry-run object that one of the operator's webhooks is known to deny."""

    path: str
    """The webhook's path on its Service."""
    object: Obj
    """A namespaced object, without its namespace."""
    denied_with: str
    """Text that the denial contains."""


class Member(Frozen):
    """One namespaced object that belongs to the operator."""

    body: Obj
    why: str
    stays: bool = False
    """Others may use it too, so it is never deleted."""
    issued: bool = False
    """A Secret that cert-manager fills. Its data is neither written nor compared."""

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
    """The Lease that both sides contend for, if they share one."""
    grant: tuple[Obj, ...] = ()
    """The RBAC objects that this tool creates beside a Lease in another namespace, and removes with this side."""
    certificate: Ref | None
    made_by: str = ""
    """The ID of the run in the members' annotation. Empty for the side that was found."""
    remove_namespace: bool = False
    """Whether the namespace is deleted with the members, if nothing else is in it."""
    keeps_bindings: tuple[Ref, ...] = ()
    """Bindings in which this side's ServiceAccount is never removed."""

    @property
    def namespace(self) -> str:
        return name_of(self.namespace_body)

    @property
    def election(self) -> Ref | None:
        return self.lease or self.common_lease

    def of_kind(self, *wanted: Kind) -> list[Member]:
        return [member for member in self.members if member.ref.kind in wanted]

    def member(self, ref: Ref | None) -> Member | None:
        return next((member for member in self.members if member.ref == ref), None)

    def counterpart(self, ref: Ref) -> Member | None:
        """This side's member for one of the other side."""
        return self.member(ref.kind.ref(ref.name, self.namespace))

    def owns(self, found: Obj) -> bool:
        """False for an object with a member's name that somebody else has created."""
        return not self.made_by or annotations_of(found).get(marks.CREATED_BY_RUN) == self.made_by

    def webhook_configs(self, live: Live) -> Iterator[Obj]:
        return references.webhook_configs(live, self.namespace, self.services)

    def webhooks(self, live: Live) -> list[references.WebhookEndpoint]:
        return references.find_webhooks(live, self.namespace, self.services)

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
        return service_account(self.controller)

    @property
    def services(self) -> tuple[str, ...]:
        return tuple(member.ref.name for member in self.of_kind(kinds.SERVICE))
