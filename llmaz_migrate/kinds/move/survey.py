"""From a plan and a Deployment to the Snapshot of its move."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from llmaz_migrate.errors import Refused
from llmaz_migrate.helm import records
from llmaz_migrate.helm.records import ReleaseRef, release_of
from llmaz_migrate.kinds.move import read_ahead
from llmaz_migrate.kinds.move.choices import Choices
from llmaz_migrate.kinds.move.plan import Operator
from llmaz_migrate.kinds.move.relocation import Relocation
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot, Placement, Strategy
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.findings import ChecksFailed, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import live_pods, neighbours_of, selects_any, template_of
from llmaz_migrate.model.rbac import bindings, binds
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import certificates, copies, leases, room
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.lease_rbac import account_subject, grant, lacking
from llmaz_migrate.operators.leases import duration_of, lease_of
from llmaz_migrate.operators.members import ROOT_CA_CONFIG_MAP, Members
from llmaz_migrate.operators.product import bundled_with
from llmaz_migrate.operators.references import host_in

_OWN_LABEL = f"{marks.PREFIX}/operator"
_LONGEST_LABEL = 63
_ACCOUNT = "kubernetes.io/service-account"
_TOKEN = f"{_ACCOUNT}-token"


def side_of(live: Live, operator: Operator, deployment: Obj, also: tuple[tuple[Kind, str], ...] = ()) -> Side:
    ref = Ref.of(deployment)
    finder = Members(live, deployment, also)
    members = finder.all()
    lease = lease_of(live, ref, operator.lease or "")
    beside = lease is not None and lease.namespace == ref.namespace
    return Side(
        namespace_body=declared(live.get(kinds.NAMESPACE.ref(ref.namespace)) or kinds.NAMESPACE.new(ref.namespace)),
        members=tuple(members),
        lease=lease if beside else None,
        common_lease=None if beside else lease,
        certificate=certificates.serving_secret(members, finder.called_hosts),
        keeps_bindings=tuple(map(Ref.of, bindings(live, finder.account))) if finder.account_is_shared else (),
    )


@dataclass(frozen=True)
class Placing:
    """Where the Lease goes, if it does not follow the pods."""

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


@dataclass(frozen=True)
class Survey:
    live: Live
    operator: Operator
    parameters: Parameters
    run_id: str

    def snapshot(self, deployment: Obj) -> MoveSnapshot:
        read_ahead.namespaces(self.live, deployment, self._namespace)
        original = side_of(self.live, self.operator, deployment, self._choices.also)
        read_ahead.members(self.live, original, self._namespace)
        if placing := placing_for(self.live, deployment, self.parameters, self.operator.lease or ""):
            original = placing.of_original(original)
        release = release_of(self.live, deployment)
        relocation = self._relocation(original, placing)
        moved = self._moved(relocation, release)
        called_by = [Ref.of(config) for config in original.webhook_configs(self.live)]
        crds = [*map(kinds.CRD.ref, self.operator.crds), *(ref for ref in called_by if ref.kind == kinds.CRD)]
        lease = self.live.get(original.election) if original.election else None
        return MoveSnapshot(
            operator=self.operator.name or name_of(deployment),
            original=original.model_copy(update={"remove_namespace": bool(self.parameters.get("delete-namespace"))}),
            moved=placing.of_moved(moved, original) if placing else moved,
            strategy=self._strategy(original),
            lease_seconds=duration_of(lease, deployment),
            pod_labels=relocation.pod_labels,
            answers=relocation.answers,
            placement=relocation.placement,
            protected=(*dict.fromkeys(crds), kinds.NAMESPACE.ref(original.namespace)),
            release=release,
            probe=self.operator.probe,
            left=tuple(_leftovers(self.live, original, release)),
            bundled_with=bundled_with(self.live, deployment),
        )

    @property
    def _namespace(self) -> str:
        return str(self.parameters["to-namespace"])

    @property
    def _choices(self) -> Choices:
        return Choices.of(self.parameters)

    def _relocation(self, original: Side, placing: Placing | None) -> Relocation:
        # A label that the Deployment's selector fixes cannot be given another value.
        fixed = dig(original.controller, "spec", "selector", "matchLabels", default={})
        labels = {key: fixed.get(key, value) for key, value in self.operator.pod_labels.items()}
        placement = placing.placement if placing else None
        relocation = Relocation(original, self._namespace, labels, self._choices.answers, placement)
        neighbours = neighbours_of(self.live, kinds.DEPLOYMENT.ref(original.deployment.name, self._namespace))
        if any(selects_any(relocation.of(member.body), neighbours) for member in original.members):
            own = {_OWN_LABEL: original.deployment.name[:_LONGEST_LABEL].rstrip("-.")}
            return replace(relocation, pod_labels=labels | own)
        return relocation

    def _strategy(self, original: Side) -> Strategy:
        # With no election only one copy may run, and with no webhook nothing is refused meanwhile.
        alone = not (original.election or original.webhooks(self.live))
        if alone or self.parameters.get("strategy") == "recreate":
            return "recreate"
        deployment = merged(original.controller, {"metadata": {"namespace": self._namespace}})
        spare, replicas = room.spare_on_nodes(self.live, deployment), deployment["spec"]["replicas"]
        return "trade" if spare is not None and spare < replicas and replicas > 1 else "surge"

    def _moved(self, relocation: Relocation, release: ReleaseRef | None) -> Side:
        original = relocation.old
        copies = (self._copy(member, relocation) for member in original.members)
        account = kinds.SERVICE_ACCOUNT.ref(original.account.name, self._namespace)
        already_bound = [binding for binding in bindings(self.live, original.account) if binds(binding, account)]
        return Side(
            namespace_body=self._namespace_body(release),
            members=tuple(copy for copy in copies if not self._is_granted(copy.body, original.account, account)),
            lease=original.lease and kinds.LEASE.ref(original.lease.name, self._namespace),
            common_lease=original.common_lease,
            certificate=original.certificate and kinds.SECRET.ref(original.certificate.name, self._namespace),
            made_by=self.run_id,
            remove_namespace=self.live.get(kinds.NAMESPACE.ref(self._namespace)) is None,
            keeps_bindings=tuple(map(Ref.of, already_bound)),
        )

    def _namespace_body(self, release: ReleaseRef | None) -> Obj:
        """The metadata that the target Namespace needs, whether it exists or not."""
        body = kinds.NAMESPACE.new(self._namespace)
        found = self.live.get(Ref.of(body))
        adopted = release and self.operator.chart_renders_namespace and release.namespace != self._namespace
        if release and adopted and not (found and records.owner_of(found)):
            body = merged(body, records.ownership_metadata(release.name, release.namespace))
            body = merged(body, marks.KEEP_PATCH)
        return body

    def _is_granted(self, copy: Obj, old: Ref, new: Ref) -> bool:
        """Whether the target has this Role already, or this binding for either ServiceAccount, which is then shared."""
        found = self.live.get(Ref.of(copy))
        if found and copy["kind"] == kinds.ROLE.name:
            return found.get("rules") == copy.get("rules")
        if found and copy["kind"] == kinds.ROLE_BINDING.name:
            return found["roleRef"] == copy["roleRef"] and (binds(found, old) or binds(found, new))
        return False

    def _copy(self, member: Member, relocation: Relocation) -> Member:
        original = relocation.old
        body = copies.as_new(relocation.of(member.body), self.run_id)
        if member.ref.kind == kinds.SECRET:
            body = self._secret(member, body, original)
        elif member.ref == original.deployment:
            body = copies.pinned_to_digests(body, live_pods(self.live, original.deployment))  # a deep copy
            if image := self.parameters.get("image"):
                copies.main_container(template_of(body)["spec"], self.operator.container)["image"] = str(image)
        return member.model_copy(update={"body": body, "stays": self.live.get(Ref.of(body)) is not None})

    def _secret(self, member: Member, body: Obj, original: Side) -> Obj:
        old, new = original.namespace, self._namespace
        names = certificates.dns_names(body)
        renamed = any(host_in(name, old, new) not in names for name in names)
        if member.issued:
            return certificates.unissued(body) if renamed else body
        if body.get("type") == _TOKEN:  # the token controller fills it for the new ServiceAccount
            return merged(body, {"data": None, "metadata": {"annotations": {f"{_ACCOUNT}.uid": None}}})
        if member.ref == original.certificate and (supplied := self._choices.certificate):
            if not (found := self.live.get(supplied)):
                raise Refused(f"{supplied} does not exist.", "Correct --set certificate-secret.")
            return certificates.replaced(body, found)
        return certificates.reissued(body, old, new, self.live.now()) if renamed else body


def _leftovers(live: Live, side: Side, release: ReleaseRef | None) -> Iterator[str]:
    """What is near the operator and is not moved, each with its reason."""
    namespace = side.namespace
    for companion in Members(live, side.controller).companions:
        if companion.obstacle:
            yield f"{Ref.of(companion.obj)}: {companion.obstacle}"
    for ingress in live.find(kinds.INGRESS, namespace):
        if _backends(ingress) & set(side.services):
            yield f"{Ref.of(ingress)}: it routes to the old Service; create one for the new Service"
    if side.common_lease:
        yield f"{side.common_lease}: it stays where it is, and old and new pods contend for it"
    if side.lease and (side.lease.cluster or side.lease.namespace != namespace) and not side.grant:
        yield f"The RBAC beside {side.lease}: it may grant more, and a rollback needs it"
    if release and release.namespace == namespace:
        yield f"The Helm release {release.name}: it stays in {namespace}, and records where the operator is"
    for kind in (kinds.DEPLOYMENT, kinds.CONFIG_MAP, kinds.SECRET):
        stubs = (stub for stub in live.find(kind, namespace, metadata_only=True) if not _is_bookkeeping(stub))
        if names := [name_of(stub) for stub in stubs if not side.member(Ref.of(stub))]:
            hint = f". If it reads one through the API, add --set also={kind.name.lower()}/NAME"
            them = "it" if len(names) == 1 else "them"
            said = f"{kind.name} {some(names)} in {namespace}: the operator does not refer to {them}"
            yield said if kind == kinds.DEPLOYMENT else said + hint


def _is_bookkeeping(stub: Obj) -> bool:
    return (Ref.of(stub).kind, name_of(stub)) == ROOT_CA_CONFIG_MAP or labels_of(stub).get("owner") == "helm"


def _backends(ingress: Obj) -> set[str]:
    rules = dig(ingress, "spec", "rules", default=[])
    backends = [path["backend"] for rule in rules for path in dig(rule, "http", "paths", default=[])]
    return {dig(backend, "service", "name") for backend in (*backends, dig(ingress, "spec", "defaultBackend"))}
