"""Permissions as a ServiceAccount with its roles and bindings."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.operators.lease_rbac import account_subject


def objects(account: Ref, permissions: Collection[Permission]) -> Iterator[Obj]:
    yield kinds.SERVICE_ACCOUNT.new(account.name, account.namespace, automountServiceAccountToken=False)
    distinct = [each for each in permissions if not _implied(each, permissions)]
    for namespace in sorted({each.namespace for each in distinct}):
        role, binding = (
            (kinds.ROLE, kinds.ROLE_BINDING) if namespace else (kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING)
        )
        yield role.new(account.name, namespace, rules=_rules([one for one in distinct if one.namespace == namespace]))
        reference = {"apiGroup": role.group, "kind": role.name, "name": account.name}
        yield binding.new(account.name, namespace, roleRef=reference, subjects=[account_subject(account)])


def _implied(rule: Permission, permissions: Collection[Permission]) -> bool:
    wider = {
        replace(rule, name=name, namespace=namespace) for name in ("", rule.name) for namespace in ("", rule.namespace)
    }
    return any(one in permissions for one in wider - {rule})


def _rules(permissions: list[Permission]) -> list[Obj]:
    """One rule for each resource and set of verbs."""
    verbs: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in sorted(permissions):
        verbs[each.group, each.resource, each.name].append(each.verb)
    rules: dict[tuple[object, ...], Obj] = {}
    for (group, resource, name), allowed in sorted(verbs.items()):
        is_url = resource.startswith("/")
        what = {"nonResourceURLs": [resource]} if is_url else {"apiGroups": [group], "resources": [resource]}
        rule = rules.setdefault((group, resource, bool(name), *allowed), what | {"verbs": allowed})
        if name:
            rule.setdefault("resourceNames", []).append(name)
    return list(rules.values())
