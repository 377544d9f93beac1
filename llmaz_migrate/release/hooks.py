"""The objects that a chart's upgrade hooks need, and that Helm would create too late or only in an install."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from llmaz_migrate.helm.hooks import Hook, pod_template
from llmaz_migrate.helm.records import ownership_metadata
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import account_of
from llmaz_migrate.model.rbac import BINDING_KINDS, binds, role_of
from llmaz_migrate.operators.members import ROOT_CA_CONFIG_MAP, read_by
from llmaz_migrate.release.manifest import in_namespace


@dataclass(frozen=True, slots=True)
class Need:
    hook: Ref
    ref: Ref
    body: Obj | None  # None: the chart does not render it
    early: bool  # the hook runs before the release's objects are applied


class HookSnapshot(Frozen):
    """What the journal keeps of `UpgradeHooks`."""

    prerequisites: tuple[Obj, ...] = ()
    """What the hooks need, and Helm would create before them only in an install."""
    runners: tuple[Ref, ...] = ()
    replaced: tuple[Obj, ...] = ()
    """The live objects that Helm recreates as hooks, for a rollback to restore."""


@dataclass(frozen=True)
class UpgradeHooks:
    live: Live
    rendering: Rendering
    as_install: Callable[[], Rendering]
    release: str
    namespace: str

    @cached_property
    def objects(self) -> list[Obj]:
        """The objects of all upgrade hooks."""
        return [in_namespace(self.live, each.obj, self.namespace) for each in self.rendering.hooks if each.on_upgrade]

    @cached_property
    def runners(self) -> list[tuple[Ref, Hook]]:
        """The upgrade hooks that are Jobs or Pods."""
        found = (hook for hook in self.rendering.hooks if hook.on_upgrade and pod_template(hook.obj))
        return [(self.ref(hook), hook) for hook in found]

    @cached_property
    def existing(self) -> list[Obj]:
        """The live objects that upgrade hooks replace, except Jobs and Pods, which only run again."""
        return [found for obj in self.objects if not pod_template(obj) and (found := self.live.get(Ref.of(obj)))]

    @property
    def recreated(self) -> set[Ref]:
        """The upgrade hooks whose live object Helm deletes first."""
        return {self.ref(each) for each in self.rendering.hooks if each.on_upgrade and each.is_deleted_before_creation}

    def for_journal(self) -> HookSnapshot:
        return HookSnapshot(
            prerequisites=tuple(need.body for need in self.needs if need.body),
            runners=tuple(ref for ref, _ in self.runners),
            replaced=tuple(declared(each) for each in self.existing if each["kind"] not in kinds.HOLD_DATA),
        )

    @cached_property
    def needs(self) -> list[Need]:
        """The missing objects, in an order in which they can be created."""
        needs = self._needs(self.rendering)
        if any(need.body is None for need in needs):  # a template may ask for .Release.IsInstall
            needs = self._needs(self.as_install())
        return needs

    def ref(self, hook: Hook) -> Ref:
        return Ref.of(in_namespace(self.live, hook.obj, self.namespace))

    def _needs(self, source: Rendering) -> list[Need]:
        regular = self._by_ref(each.obj for each in self.rendering.documents)
        on_install = (hook.obj for hook in source.hooks if hook.on_install and not pod_template(hook.obj))
        offered = self._by_ref([*(each.obj for each in source.documents), *on_install])
        # Helm adopts an object that has its ownership metadata.
        offered |= {ref: merged(obj, ownership_metadata(self.release, self.namespace)) for ref, obj in regular.items()}
        found: dict[Ref, Need] = {}
        for runner, hook in self.runners:
            early = "pre-upgrade" in hook.events
            in_time = (each for each in self.rendering.hooks if each.on_upgrade)
            created = self._by_ref(each.obj for each in in_time if "pre-upgrade" in each.events or not early)
            created |= {} if early else regular
            for ref, required in _used_by(runner, dig(pod_template(hook.obj), "spec", default={}), offered | created):
                if ref not in created and (required or ref in offered) and not self.live.get(ref):
                    found.setdefault(ref, Need(runner, ref, offered.get(ref), early))
        return list(found.values())

    def _by_ref(self, objects: Iterable[Obj]) -> dict[Ref, Obj]:
        placed = (in_namespace(self.live, obj, self.namespace) for obj in objects)
        return {Ref.of(obj): obj for obj in placed}


def _used_by(runner: Ref, pod: Obj, chart: dict[Ref, Obj]) -> Iterator[tuple[Ref, bool]]:
    """The objects that a hook's pod uses, each with whether the pod cannot start without it."""
    namespace = runner.namespace
    account = kinds.SERVICE_ACCOUNT.ref(account_of(pod), namespace)
    yield kinds.NAMESPACE.ref(namespace), False
    yield account, account.name != "default"
    for binding in (obj for ref, obj in chart.items() if ref.kind in BINDING_KINDS and binds(obj, account)):
        yield from ((role_of(binding), False), (Ref.of(binding), False))
    pull_secrets = (each for owner in (pod, chart.get(account, {})) for each in owner.get("imagePullSecrets") or [])
    yield from ((kinds.SECRET.ref(each.get("name"), namespace), False) for each in pull_secrets)
    required = set(read_by(_without_optional(pod))) - {ROOT_CA_CONFIG_MAP}
    yield from ((kind.ref(name, namespace), (kind, name) in required) for kind, name in read_by(pod))
    if priority := pod.get("priorityClassName"):
        yield kinds.PRIORITY_CLASS.ref(priority), False


def _without_optional(value: Any) -> Any:
    if isinstance(value, dict):
        return {} if value.get("optional") else {key: _without_optional(inner) for key, inner in value.items()}
    return list(map(_without_optional, value)) if isinstance(value, list) else value
