"""What all verbs share, and the verbs `delete`, `config_map` and `require`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import Field, model_validator

from llmaz_migrate.catalog.plan import Dotted, VersionRange
from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.kinds.upgrade.actions import patterns
from llmaz_migrate.kinds.upgrade.actions.patterns import Pattern, Where
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, amend, create, delete
from llmaz_migrate.model.bodies import declared, recreatable
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.images import parse_version
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, is_terminating
from llmaz_migrate.model.words import some

Edit = Callable[[Obj], Obj]
Saved = tuple[Obj, ...]  # what the journal keeps for a rollback


@dataclass(frozen=True)
class Situation:
    """All that an action's condition can depend on."""

    live: Live
    release: str
    namespace: str
    installed: Version
    target: Version
    values: Obj  # the user's, without the chart's defaults


def sourced(text: str, source: str) -> str:
    return f"{text}\nSource: {source}".strip() if source else text


class Query(Frozen):
    """Objects to look for. `${release}` and `${release-namespace}` stand for the release's."""

    api_version: str | Annotated[tuple[str, ...], Field(min_length=1)]
    """Of several, the first that the cluster serves."""
    kind: str | Annotated[tuple[str, ...], Field(min_length=1)]
    namespace: str = ""
    """Left out: the release's for `delete`, and otherwise every one."""
    name: str = ""
    labels: str = ""
    """A label selector."""
    each: Dotted | None = None
    """A list in the object. If given, `where`, `has` and a patch are about its items."""
    where: Where = Field(default_factory=dict)
    """A pattern: fields that must have these values. `null` asks that one is absent."""
    has: Dotted | None = None
    """A field that must be set."""

    def __str__(self) -> str:
        kind = " or ".join(_as_tuple(self.kind))
        where = f" in {self.namespace}" if self.namespace else ""
        return " ".join(filter(None, [kind, self.name, self.labels and f"with the labels {self.labels}"])) + where

    @property
    def kinds(self) -> list[list[Kind]]:
        """Each kind in each of its API versions."""
        return [[Kind(version, name) for version in _as_tuple(self.api_version)] for name in _as_tuple(self.kind)]

    def served(self, live: Live) -> Iterator["Objects"]:
        """The same query for each of its kinds that the cluster serves."""
        for versions in self.kinds:
            if kind := next(filter(live.serves, versions), None):
                yield Objects.model_validate(dict(self) | {"api_version": kind.api_version, "kind": kind.name})

    def matching(self, live: Live) -> Iterator[Obj]:
        return (obj for each in self.served(live) for obj in each.find(live))


def _as_tuple(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given


class Objects(Query):
    """A query for one kind in one API version."""

    api_version: str
    kind: str

    @property
    def of_kind(self) -> Kind:
        return Kind(self.api_version, self.kind)

    def find(self, live: Live, edited: Edit = lambda obj: obj) -> Iterator[Obj]:
        if not live.serves(self.of_kind):
            return iter(())
        objects = self._in_scope(live)
        if self.name and not self.labels and (objects.namespace or not live.namespaced(self.of_kind)):
            found: Iterable[Obj] = filter(None, [live.get(self.of_kind.ref(self.name, objects.namespace))])
        else:
            found = live.scan(self.of_kind, labels=self.labels)
        return filter(objects.covers, map(edited, found))

    def find_if_readable(self, live: Live) -> list[Obj] | None:
        """None if the kind cannot be listed. A run needs no permission for this."""
        fields = f"metadata.name={self.name}" if self.name else ""
        found = live.find_if_readable(self.of_kind, labels=self.labels, fields=fields)
        return None if found is None else list(filter(self._in_scope(live).covers, found))

    def _in_scope(self, live: Live) -> Self:
        return self if live.namespaced(self.of_kind) else self.model_copy(update={"namespace": ""})

    def covers(self, obj: Obj) -> bool:
        """Ignores `labels`, which the API server evaluates."""
        ref = Ref.of(obj)
        named = self.name in ("", ref.name) and self.namespace in ("", ref.namespace)
        return named and not is_terminating(obj) and any(map(self.matches, self.parts(obj)))

    def parts(self, obj: Obj) -> list[Any]:
        items = dig(obj, *self.each.split(".")) if self.each else [obj]
        return items if isinstance(items, list) else []

    def matches(self, part: Any) -> bool:
        has = not self.has or dig(part, *self.has.split(".")) is not None
        return isinstance(part, dict) and has and patterns.matches(part, self.where)


class Verb(Frozen):
    def saved(self, live: Live, preceding: Edit) -> Saved:
        """`preceding` applies the patches of the preceding actions to an object."""
        return ()

    def findings(self, situation: Situation, why: str) -> Findings:
        return iter(())

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        return iter(())

    def undo(self, live: Live, saved: Saved) -> Actions:
        return iter(())


class Delete(Objects, Verb):
    """Deletes the objects that match when the run is planned. A rollback recreates them."""

    @model_validator(mode="after")
    def _can_be_undone(self) -> Self:
        if self.kind in kinds.HOLD_DATA:
            raise ValueError(f"a {self.kind} is never deleted, since a rollback could not restore its data")
        if not (self.name or self.labels):
            raise ValueError("it needs `name` or `labels`")
        return self

    def saved(self, live: Live, preceding: Edit) -> Saved:
        return tuple(map(declared, self.find(live)))

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        refs = list(map(Ref.of, saved))
        for found in filter(None, map(live.get, refs)):
            if not is_terminating(found):
                yield delete(found, why)
        yield from map(Gone, refs)

    def undo(self, live: Live, saved: Saved) -> Actions:
        for body in saved:
            if (found := live.get(Ref.of(body))) and is_terminating(found):
                yield Gone(Ref.of(body))
            if not live.get(Ref.of(body)):
                yield create(recreatable(body), "as it was before the plan deleted it")


class ConfigMapKey(Verb):
    """Sets one key in a ConfigMap. A rollback restores it, unless somebody has changed it since."""

    name: str
    namespace: str = "${release-namespace}"
    key: str
    value: str

    @property
    def ref(self) -> Ref:
        return kinds.CONFIG_MAP.ref(self.name, self.namespace)

    def saved(self, live: Live, preceding: Edit) -> Saved:
        return ({"value": dig(found, "data", self.key)},) if (found := live.get(self.ref)) else ()

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        if found := live.get(self.ref):
            yield from amend(found, {"data": {self.key: self.value}}, why)
        else:
            yield create(self._body, why)

    def undo(self, live: Live, saved: Saved) -> Actions:
        if not (found := live.get(self.ref)) or dig(found, "data", self.key) != self.value:
            return
        if not saved and declared(found) == self._body:
            yield delete(found, "the plan created it")
        else:
            yield from amend(found, {"data": {self.key: saved[0]["value"] if saved else None}}, "as it was")

    @property
    def _body(self) -> Obj:
        return kinds.CONFIG_MAP.new(self.name, self.namespace, data={self.key: self.value})


class Require(Verb):
    """Refuses the upgrade unless every given condition holds."""

    kubernetes: VersionRange | None = None
    """The cluster's version, such as `>=1.31`."""
    exists: Query | None = None
    """At least one such object."""
    absent: Query | None = None
    """No such object."""
    values: Pattern = Field(default_factory=dict)
    """A pattern that the user's values must match."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.kubernetes or self.exists or self.absent or self.values):
            raise ValueError("it needs `kubernetes`, `exists`, `absent` or `values`")
        return self

    def findings(self, situation: Situation, why: str) -> Findings:
        live = situation.live
        version = parse_version(live.server_version()) if self.kubernetes else None
        if self.kubernetes and not (version and SpecifierSet(self.kubernetes).contains(version)):
            yield error("required", f"The upgrade needs Kubernetes {self.kubernetes}, and this is {version}.", why)
        if self.exists and not any(self.exists.matching(live)):
            yield error("required", f"The upgrade needs a {self.exists}, and none matches the plan's condition.", why)
        if self.absent and (found := list(map(Ref.of, self.absent.matching(live)))):
            yield error("required", f"These must change before the upgrade: {some(found, 50)}.", why)
        if not patterns.matches(situation.values, self.values):
            yield error("required", "The release's values must change for this upgrade.", why)
