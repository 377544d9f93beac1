"""RBAC lets nobody grant permissions that they lack, unless they may `escalate` or `bind` the role."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.rbac import BINDING_KINDS, role_of


@dataclass(frozen=True, slots=True)
class Grant:
    """A write that grants the permissions of `role` in `namespace`, or in all namespaces."""

    verb: str
    role: Ref
    namespace: str

    @property
    def permission(self) -> Permission:
        resource = "roles" if self.role.kind == kinds.ROLE else "clusterroles"
        name = self.role.name if self.verb == "bind" else ""  # the request that creates a role has no name
        return Permission(self.verb, kinds.ROLE.group, resource, self.namespace, name)

    def rights(self, role: Obj) -> Iterator[Permission]:
        """The permissions of the role. A user who has them all does not need `permission`."""
        for rule in role.get("rules") or []:
            parts = (rule["verbs"], rule.get("apiGroups") or [], rule.get("resources") or [])
            for verb, group, resource, name in product(*parts, rule.get("resourceNames") or [""]):
                yield Permission(verb, group, resource, self.namespace, name)
            yield from (Permission(verb, "", url) for verb in rule["verbs"] for url in rule.get("nonResourceURLs", []))


def grants(change: Change, before: Live) -> Iterator[Grant]:
    target = change.target
    if change.after is None:
        return
    if target.kind in (kinds.ROLE, kinds.CLUSTER_ROLE):
        yield Grant("escalate", target, target.namespace)
    elif target.kind in BINDING_KINDS:
        binding = change.after if change.verb == "create" else before.get(target)
        if binding:  # otherwise the run creates the binding, and that Change names the role
            yield Grant("bind", role_of(binding), target.namespace)
