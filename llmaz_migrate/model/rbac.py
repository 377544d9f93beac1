"""Role bindings, and the ServiceAccounts that they name."""

from collections.abc import Iterator

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref

BINDING_KINDS = (kinds.CLUSTER_ROLE_BINDING, kinds.ROLE_BINDING)


def names_account(subject: Obj, binding: Obj, account: Ref) -> bool:
    if subject.get("kind") == "User":
        return bool(subject.get("name") == f"system:serviceaccount:{account.namespace}:{account.name}")
    namespace = subject.get("namespace") or binding["metadata"].get("namespace")
    return (subject.get("kind"), namespace, subject.get("name")) == ("ServiceAccount", account.namespace, account.name)


def role_of(binding: Obj) -> Ref:
    named = binding["roleRef"]
    if named["kind"] == kinds.ROLE.name:
        return kinds.ROLE.ref(named["name"], Ref.of(binding).namespace)
    return kinds.CLUSTER_ROLE.ref(named["name"])


def binds(binding: Obj, account: Ref) -> bool:
    return any(names_account(subject, binding, account) for subject in binding.get("subjects") or [])


def bindings(live: Live, account: Ref) -> Iterator[Obj]:
    for kind in BINDING_KINDS:
        yield from (binding for binding in live.find(kind) if binds(binding, account))


def subject_for(account: Ref, like: Obj) -> Obj:
    if like["kind"] == "User":
        return {**like, "name": f"system:serviceaccount:{account.namespace}:{account.name}"}
    return {**like, "namespace": account.namespace, "name": account.name}


def with_service_account(binding: Obj, old: Ref, new: Ref) -> Obj:
    """The binding with the subject `new` right after `old`, so that a move and its rollback keep the order."""
    if binds(binding, new):
        return binding
    subjects = []
    for subject in binding.get("subjects") or []:
        subjects += [subject, subject_for(new, subject)] if names_account(subject, binding, old) else [subject]
    return {**binding, "subjects": subjects}


def without_service_account(binding: Obj, account: Ref) -> Obj:
    subjects = binding.get("subjects") or []
    return {**binding, "subjects": [subject for subject in subjects if not names_account(subject, binding, account)]}


def allows(rule: Obj, verb: str, group: str, resource: str, name: str = "") -> bool:
    asked = {"verbs": verb, "apiGroups": group, "resources": resource}
    named = not rule.get("resourceNames") or name in rule["resourceNames"]
    return named and all({word, "*"} & set(rule.get(field) or []) for field, word in asked.items())
