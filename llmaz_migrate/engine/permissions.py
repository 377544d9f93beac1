"""Whether this identity may do all that a run and its rollback will ask."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.findings import ChecksFailed, Finding, error
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.rbac import BINDING_KINDS, allows, role_of

_AT_ONCE = 8
_ASK = "Ask a cluster administrator for these, or use another --context."


def is_admin(live: Live, clusters: Iterable[str]) -> bool:
    return all(live.allowed(Permission("*", "*", "*", cluster=cluster)) for cluster in clusters)


def lacking(live: Live, wanted: Collection[Permission]) -> set[Permission]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = pool.map(live.allowed, map(_as_requested, wanted))
        return {permission for permission, allowed in zip(wanted, answers, strict=True) if not allowed}


def held_by_rbac(live: Reading, namespace: str, wanted: Iterable[Permission]) -> bool:
    """Whether RBAC rules grant all of `wanted`. Permissions from a cloud's IAM cannot be granted to others."""
    rules = live.own_rules(namespace)

    def covers(rule: Obj, each: Permission) -> bool:
        if each.resource.startswith("/") or "nonResourceURLs" in rule:
            urls = dig(rule, "nonResourceURLs", default=[])
            return bool({each.verb, "*"} & {*rule["verbs"]}) and any(fnmatchcase(each.resource, url) for url in urls)
        return allows(rule, each.verb, each.group, each.resource, each.name)

    return all(any(covers(rule, each) for rule in rules) for each in wanted)


@dataclass(frozen=True, slots=True)
class Grant:
    """A write that grants the permissions of `role` in `namespace`, or in all namespaces.

    RBAC lets nobody grant permissions that they lack, unless they may `escalate` or `bind` the role.
    """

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
            yield from (
                Permission(verb, "", url) for verb in rule["verbs"] for url in dig(rule, "nonResourceURLs", default=[])
            )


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


def _as_requested(permission: Permission) -> Permission:
    """A request for a Namespace counts as made inside it, so a RoleBinding there can allow it."""
    return replace(permission, namespace=permission.name) if permission.resource == "namespaces" else permission


def report(missing: Collection[Permission]) -> Finding:
    verbs = defaultdict(list)
    for permission in sorted(missing):
        verbs[replace(permission, verb="")].append(permission.verb)
    lines = [
        f"{', '.join(verbs[what])}{what}" + (f" (context {what.cluster})" if what.cluster else "")
        for what in sorted(verbs, key=lambda what: (what.cluster, what.namespace, what))
    ]
    granting = any(permission.verb in ("bind", "escalate") for permission in missing)
    return error(
        "missing-permission",
        "\n  ".join(["The run or its rollback needs permissions that you lack:", *lines]),
        _ASK + (" Instead of bind or escalate, all permissions of that role will do." if granting else ""),
    )


def unread(refusal: str) -> Finding:
    return error("forbidden-read", f"A check could not read the cluster: {refusal}", _ASK)


class ReadForbidden(ChecksFailed):
    """A read in discovery was forbidden. There is no plan to show, so no --skip-check can help."""

    def __init__(self, refusal: str, missing: Collection[Permission]) -> None:
        finding = report(missing) if missing else unread(refusal)
        super().__init__([finding])
        self.cause = f"{self.cause}\n{finding.cause}"
        self.remedy = f"{finding.remedy}\nThe list may grow once the rest of the installation can be read."
