"""Keeping what a controller's old pods need, for as long as they run, where the other chart drops or narrows it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from llmaz_migrate.helm.keep import is_kept
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, amend, create, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import matches
from llmaz_migrate.model.rbac import BINDING_KINDS, allows, bindings, binds, role_of
from llmaz_migrate.operators.lease_rbac import account_subject

LABEL = f"{marks.PREFIX}/retained"
_VERSION = f"{marks.PREFIX}/dropped-by"  # the version that lacks the object. An object of ours has no such label
NAMESPACED = (kinds.DEPLOYMENT, kinds.POD, kinds.SERVICE, kinds.SECRET, kinds.CONFIG_MAP, kinds.SERVICE_ACCOUNT)
ELSEWHERE = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, *BINDING_KINDS, kinds.ROLE, kinds.CLUSTER_ROLE)

Installed = Callable[[Obj], Obj | None]  # a live object as the installer will leave it. None if it deletes it


@dataclass(frozen=True)
class Retained:
    name: str  # of the hand-over
    namespace: str
    version: str  # the one that is being installed

    @property
    def labels(self) -> dict[str, str]:
        """Of an object that the run creates, and `release` deletes."""
        return {LABEL: self.name, marks.MANAGED_BY: marks.FIELD_MANAGER}

    def is_dropped(self, obj: Obj) -> bool:
        return labels_of(obj).items() >= {LABEL: self.name, _VERSION: self.version}.items()

    def keep(self, objects: Iterable[Obj], installed: Installed) -> Iterator[Change]:
        for obj in objects:
            if Ref.of(obj).kind in (*NAMESPACED, *ELSEWHERE) and not is_kept(obj) and not installed(obj):
                metadata = {"labels": {LABEL: self.name, _VERSION: self.version}, "annotations": marks.KEEP}
                yield from amend(obj, {"metadata": metadata}, "the old pods need it, and the chart drops it")

    def copy_permissions(self, live: Live, account: Ref, installed: Installed) -> Iterator[Change]:
        for binding in list(bindings(live, account)):
            if LABEL in labels_of(binding) or not (role := live.get(role_of(binding))):
                continue
            is_narrowed = not all(_covers(installed(each), each) for each in (role, *_aggregated(live, role)))
            later = installed(binding)
            if is_narrowed or not (later and binds(later, account) and later["roleRef"]["name"] == name_of(role)):
                named, subjects = binding["roleRef"], [account_subject(account)]
                if is_narrowed:
                    yield from self._copy(live, role, rules=role.get("rules") or [])
                    named = named | {"name": self._copy_name(role)}
                yield from self._copy(live, binding, roleRef=named, subjects=subjects)

    def release(self, live: Live) -> Iterator[Change]:
        """Call once the old pods have terminated."""
        for kind in (*NAMESPACED, *ELSEWHERE):
            namespace = self.namespace * (kind in NAMESPACED)
            for obj in list(live.find(kind, namespace, labels=f"{LABEL}={self.name}", metadata_only=True)):
                if labels_of(obj).get(_VERSION, self.version) != self.version:
                    metadata = {"labels": {LABEL: None, _VERSION: None}, "annotations": dict.fromkeys(marks.KEEP)}
                    yield from amend(obj, {"metadata": metadata}, "the release has it again")
                elif not is_terminating(obj):
                    yield delete(obj, "the old pods have terminated")

    def _copy(self, live: Live, original: Obj, **fields: object) -> Iterator[Change]:
        ref, name = Ref.of(original), self._copy_name(original)
        if not live.get(ref.kind.ref(name, ref.namespace)):
            copy = ref.kind.new(name, ref.namespace, metadata={"labels": self.labels}, **fields)
            yield create(copy, "the old pods keep the permissions that the chart removes")

    def _copy_name(self, original: Obj) -> str:
        return f"{name_of(original)}-{self.name}-{self.version}"


def _aggregated(live: Live, role: Obj) -> list[Obj]:
    chosen = dig(role, "aggregationRule", "clusterRoleSelectors", default=[])
    every = live.find(kinds.CLUSTER_ROLE) if chosen else ()
    return [each for each in every if any(matches(selector, labels_of(each)) for selector in chosen)]


def _covers(wanted: Obj | None, role: Obj) -> bool:
    """Whether the role `wanted` allows all that `role` does. An aggregated role's rules are not the chart's."""
    if not wanted or wanted.get("aggregationRule"):
        return bool(wanted)
    rules = wanted.get("rules") or []
    for rule in (each for each in role.get("rules") or [] if each not in rules):
        parts = (rule["verbs"], rule.get("apiGroups") or [""], rule.get("resources") or [""])
        asked = product(*parts, rule.get("resourceNames") or [""])
        if not all(any(allows(each, *request) for each in rules) for request in asked):
            return False
    return True
