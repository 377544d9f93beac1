"""From a plan and a Deployment to the Snapshot of its move."""

from dataclasses import dataclass, replace

from llmaz_migrate.errors import Refused
from llmaz_migrate.helm import records
from llmaz_migrate.helm.records import release_of
from llmaz_migrate.helm.release import ReleaseRef
from llmaz_migrate.kinds.move import leftovers, read_ahead
from llmaz_migrate.kinds.move.choices import Choices
from llmaz_migrate.kinds.move.lease_placement import Placing, placing_for
from llmaz_migrate.kinds.move.plan import Operator
from llmaz_migrate.kinds.move.relocation import Relocation
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot, Strategy
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import live_pods, template_of
from llmaz_migrate.model.rbac import bindings, binds
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.operators import certificates, copies, room
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.leases import duration_of, lease_of
from llmaz_migrate.operators.members import Members
from llmaz_migrate.operators.neighbours import neighbours_of, selects_any
from llmaz_migrate.operators.product import bundled_with
from llmaz_migrate.operators.references import find_webhooks, host_in, webhook_configs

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
        called_by = [Ref.of(config) for config in webhook_configs(self.live, original.namespace, original.services)]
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
            left=tuple(leftovers.left(self.live, original, release)),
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
        alone = not (original.election or find_webhooks(self.live, original.namespace, original.services))
        if alone or self.parameters.get("strategy") == "recreate":
            return "recreate"
        deployment = original.controller
        spare, replicas = room.spare_replicas(self.live, deployment), deployment["spec"]["replicas"]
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
            emptied: Obj = merged(body, {"data": None, "metadata": {"annotations": {f"{_ACCOUNT}.uid": None}}})
            return emptied
        if member.ref == original.certificate and (supplied := self._choices.certificate):
            if not (found := self.live.get(supplied)):
                raise Refused(f"{supplied} does not exist.", "Correct --set certificate-secret.")
            return certificates.replaced(body, found)
        return certificates.reissued(body, old, new, self.live.now()) if renamed else body
