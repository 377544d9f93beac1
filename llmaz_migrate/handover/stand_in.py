"""A copy of a controller that serves and leads while Helm replaces the original.

It shares the original's Secret and Lease, so there is one CA and one leader. It has its own ServiceAccount and RBAC,
since Helm may delete the original's.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from llmaz_migrate.handover.gates.objects import lasting
from llmaz_migrate.handover.handover import PodSet
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, create, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, is_terminating, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.rbac import bindings, role_of
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.lease_rbac import account_subject

LABEL = f"{marks.PREFIX}/stand-in"
# Cloud identities depend on a ServiceAccount's annotations. These prefixes would get the copy adopted or pruned.
_OWNERS = ("meta.helm.sh/", "argocd.argoproj.io/", marks.PREFIX, marks.LAST_APPLIED)


@dataclass(frozen=True, slots=True)
class StandIn:
    objects: tuple[Obj, ...]  # its ServiceAccount first, its Deployment last

    @property
    def deployment(self) -> Ref:
        return Ref.of(self.objects[-1])

    @property
    def selector(self) -> Selector:
        return {LABEL: labels_of(self.objects[-1])[LABEL]}

    def exists(self, live: Live) -> bool:
        """By its ServiceAccount, which is created before anything else changes, and removed last."""
        return bool(live.get(Ref.of(self.objects[0])))

    def create_rbac(self, live: Live) -> Iterator[Change]:
        for body in self.objects[:-1]:
            if not live.get(Ref.of(body)):
                yield create(body, "for the stand-in, since Helm may change or delete the original")

    def start(self, live: Live) -> Actions:
        if (yield from lasting(live, self.deployment)):
            yield from PodSet(self.deployment).start(live, self.objects[-1]["spec"]["replicas"])
        else:
            yield create(self.objects[-1], "serves and leads while Helm runs")

    def delete_deployment(self, live: Live) -> Iterator[Change]:
        return _removed(live, self.objects[-1:])

    def delete_rbac(self, live: Live) -> Iterator[Change]:
        return _removed(live, self.objects[:-1])


def _removed(live: Live, objects: tuple[Obj, ...]) -> Iterator[Change]:
    for body in reversed(objects):
        if (found := live.get(Ref.of(body))) and not is_terminating(found):
            yield delete(found, "the stand-in is done")


def objects_for(
    live: Live, found: Side, before_helm: Side, suffix: str, config_maps: Sequence[Obj] = ()
) -> Iterator[Obj]:
    """The stand-in's objects. `found` is the controller now, and `before_helm` the same just before Helm runs.

    `suffix` distinguishes stand-ins. Helm will change `config_maps`, so the stand-in gets copies: its version may not
    read the new ones.
    """
    # Services select by it alone, and another release in the namespace may have a stand-in at the same time.
    label = {LABEL: f"of-{hashlib.sha256(before_helm.deployment.name.encode()).hexdigest()[:12]}{suffix}"}

    def renamed(obj: Obj, *fields: str) -> Obj:
        ref, metadata = Ref.of(obj), {"labels": label | {marks.MANAGED_BY: marks.FIELD_MANAGER}}
        kept = {field: obj[field] for field in fields if obj.get(field) is not None}
        return ref.kind.new(f"{ref.name}-stand-in{suffix}", ref.namespace, metadata=metadata, **kept)

    member = before_helm.member(before_helm.account)
    original = member.body if member else kinds.SERVICE_ACCOUNT.new(before_helm.account.name, before_helm.namespace)
    account = renamed(original, "imagePullSecrets", "automountServiceAccountToken")
    annotations = {key: value for key, value in annotations_of(original).items() if not key.startswith(_OWNERS)}
    yield merged(account, {"metadata": {"annotations": annotations or None}})

    own = [member.body for member in before_helm.of_kind(kinds.ROLE_BINDING)]
    for binding in (*own, *(each for each in bindings(live, found.account) if not found.member(Ref.of(each)))):
        named, ref = binding["roleRef"], role_of(binding)
        role = member.body if (member := before_helm.member(ref)) else live.get(ref)
        if role and owner_of(role):
            yield (copy := renamed(role, "rules"))
            named = named | {"name": name_of(copy)}
        yield renamed(binding) | {"roleRef": named, "subjects": [account_subject(Ref.of(account))]}

    pods = {"metadata": {"labels": label}, "spec": {"serviceAccountName": name_of(account), "serviceAccount": None}}
    spec = {"selector": {"matchLabels": label}, "template": pods, "paused": None}
    copies = {name_of(each): renamed(each, "data", "binaryData") for each in config_maps}
    yield from copies.values()
    yield _with_config_maps(merged(renamed(before_helm.controller, "spec"), {"spec": spec}), copies)


def _with_config_maps(value: Any, copies: Mapping[str, Obj], field: str = "") -> Any:
    if isinstance(value, list):
        return [_with_config_maps(item, copies) for item in value]
    if not isinstance(value, dict):
        return value
    if field.startswith("configMap") and value.get("name") in copies:
        return value | {"name": name_of(copies[value["name"]])}
    return {key: _with_config_maps(inner, copies, key) for key, inner in value.items()}
