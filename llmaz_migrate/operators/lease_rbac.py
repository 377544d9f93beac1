"""Which RBAC subjects may hold a Lease, and the Role and RoleBinding that let them hold another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, create, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig
from llmaz_migrate.model.rbac import allows, names_account, role_of


@dataclass(frozen=True, slots=True)
class BoundRole:
    """A binding with the rules of its role."""

    binding: Obj
    rules: list[Obj]

    @property
    def subjects(self) -> list[Obj]:
        """The subjects, each ServiceAccount with its namespace, which a RoleBinding may leave out."""
        own = {"namespace": self.binding["metadata"].get("namespace")}
        subjects = self.binding.get("subjects") or []
        return [own | subject if subject["kind"] == "ServiceAccount" else subject for subject in subjects]

    def allows(self, verb: str, group: str, resource: str, name: str = "") -> bool:
        return any(allows(rule, verb, group, resource, name) for rule in self.rules)

    def covers(self, account: Ref) -> bool:
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account.namespace}")
        return any(
            names_account(subject, self.binding, account) or (subject["kind"] == "Group" and subject["name"] in groups)
            for subject in self.subjects
        )


def bindings_for(live: Live, lease: Ref, *, cluster_wide: bool = False) -> Iterator[BoundRole]:
    """The RoleBindings in its namespace that let somebody renew it, or else the ClusterRoleBindings that do."""
    kind, namespace = (kinds.CLUSTER_ROLE_BINDING, "") if cluster_wide else (kinds.ROLE_BINDING, lease.namespace)
    roles = {Ref.of(role): role for role in live.find(kinds.CLUSTER_ROLE, cluster=lease.cluster)}
    roles |= {Ref.of(role): role for role in live.find(kinds.ROLE, lease.namespace, cluster=lease.cluster)}
    for binding in live.find(kind, namespace, cluster=lease.cluster):
        right = BoundRole(binding, dig(roles.get(role_of(binding)), "rules", default=[]))
        if right.subjects and right.allows("update", lease.kind.group, "leases", lease.name):
            yield right


def lacking(live: Live, lease: Ref, subjects: tuple[Obj, ...]) -> list[Obj]:
    """The subjects that no RoleBinding allows to renew `lease`."""
    rights = list(bindings_for(live, lease))

    def is_allowed(subject: Obj) -> bool:
        account = kinds.SERVICE_ACCOUNT.ref(subject["name"], subject.get("namespace", ""))
        is_account = subject["kind"] == "ServiceAccount"
        return any(right.covers(account) if is_account else subject in right.subjects for right in rights)

    return [subject for subject in subjects if not is_allowed(subject)]


def account_subject(account: Ref) -> Obj:
    return {"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}


def described(subject: Obj) -> str:
    return f"{subject['kind']} " + "/".join(filter(None, (subject.get("namespace"), subject["name"])))


def grant_name(lease: Ref) -> str:
    return f"llmaz-migrate-{lease.name}"


def grant(lease: Ref, subjects: tuple[Obj, ...], like: list[BoundRole], run_id: str) -> tuple[Obj, Obj]:
    """A Role and its binding for this one Lease. It allows no optional verb that any of `like` lacks."""
    name, metadata = grant_name(lease), {"annotations": {marks.CREATED_BY_RUN: run_id}}
    rules = []
    for group, resource, only, verbs in (
        (lease.kind.group, "leases", lease.name, ("get", "update", "patch")),
        (lease.kind.group, "leases", "", ("create",)),  # RBAC cannot limit a create by name
        ("", "events", "", ("create", "patch")),  # leader election records Events in the Lease's namespace
    ):
        needed = ("get", "update") if only else ()
        kept = [v for v in verbs if v in needed or all(right.allows(v, group, resource, only) for right in like)]
        if kept:
            limit = {"resourceNames": [only]} if only else {}
            rules.append({"apiGroups": [group], "resources": [resource], **limit, "verbs": kept})
    role_ref = {"apiGroup": kinds.ROLE.group, "kind": kinds.ROLE.name, "name": name}
    return (
        kinds.ROLE.new(name, lease.namespace, metadata=metadata, rules=rules),
        kinds.ROLE_BINDING.new(name, lease.namespace, metadata=metadata, roleRef=role_ref, subjects=list(subjects)),
    )


def create_grant(live: Live, bodies: Sequence[Obj], lease: Ref) -> Iterator[Change]:
    for body in bodies:
        if not live.get(Ref.of(body, lease.cluster)):
            yield create(body, f"the operator may hold the Lease {lease.name} here", lease.cluster)


def delete_grant(live: Live, bodies: Sequence[Obj], lease: Ref) -> Iterator[Change]:
    for body in reversed(bodies):
        found = live.get(Ref.of(body, lease.cluster))
        if found and annotations_of(found).get(marks.CREATED_BY_RUN) == annotations_of(body)[marks.CREATED_BY_RUN]:
            yield delete(found, "the Lease is no longer here", lease.cluster)
