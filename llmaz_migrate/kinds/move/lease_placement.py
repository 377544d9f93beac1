"""Where the Lease of a moving operator goes, if it does not follow the pods."""

from dataclasses import dataclass

from llmaz_migrate.kinds.move.snapshot import Placement
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import ChecksFailed, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.operators import leases
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.lease_rbac import account_subject, grant, lacking


@dataclass(frozen=True)
class Placing:
    live: Live
    old: Ref
    new: Ref
    holders: leases.Holders
    placement: Placement

    def of_original(self, side: Side) -> Side:
        made_earlier = leases.earlier_grant(self.live, self.old) if self.old != self.new else ()
        outside = tuple(body for body in made_earlier if not side.member(Ref.of(body, self.old.cluster)))
        return self._contending(side, self.old).model_copy(update={"grant": outside})

    def of_moved(self, side: Side, original: Side) -> Side:
        side, bodies = self._contending(side, self.new), self._grant(side, original)
        if self.new.cluster or self.new.namespace != side.namespace:
            return side.model_copy(update={"grant": bodies})
        # The run may yet have to create this namespace, so these are created and deleted with its other members.
        rbac = (Member(body=body, why=f"it may hold the Lease {self.new.name}") for body in bodies)
        return side.model_copy(update={"members": (*rbac, *side.members)})

    def _contending(self, side: Side, lease: Ref) -> Side:
        common = self.old == self.new
        return side.model_copy(update={"lease": None if common else lease, "common_lease": lease if common else None})

    def _grant(self, side: Side, original: Side) -> tuple[Obj, ...]:
        """The new ServiceAccount gets the old one's permissions in other namespaces, but none in the old namespace."""
        before = after = self.holders.subjects
        if not self.new.cluster and before == (account_subject(original.account),):
            after = (account_subject(side.account),)
        needed = lacking(self.live, self.new, after if self.new.namespace == original.namespace else before)
        return grant(self.new, after, self.holders.bindings, side.made_by) if needed else ()


def placing_for(live: Live, deployment: Obj, parameters: Parameters, lease_name: str) -> Placing | None:
    """None where the Lease follows the pods, or stays in a third namespace of their cluster."""
    home, cluster = Ref.of(deployment).namespace, leases.lease_cluster(live, parameters)
    wanted = str(parameters.get("lease-namespace", ""))
    if not (wanted or cluster):
        return None
    old = leases.the_lease(live, Ref.of(deployment), cluster, lease_name)
    if old.namespace == home and not cluster and wanted == parameters["to-namespace"]:
        return None
    if old.namespace == home and not wanted:
        cause = f"{old} is in a namespace named like the operator's own, so the copy would contend for another one."
        remedy = f"Choose a namespace of that cluster with --lease-namespace. To leave the Lease, name {home}."
        raise ChecksFailed([error("management-namespace", cause, remedy)])
    new, holders = kinds.LEASE.ref(old.name, wanted or old.namespace, cluster), leases.holders_of(live, deployment, old)
    placement = Placement(
        flag=leases.flag_of(deployment, parameters) if new != old or old.namespace == home else None,
        namespace=new.namespace,
        subjects=holders.subjects,
        cluster_uid=leases.cluster_uid(live, cluster) if cluster else "",
    )
    return Placing(live, old, new, holders, placement)
