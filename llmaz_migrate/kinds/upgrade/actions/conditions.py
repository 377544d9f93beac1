"""An action's condition, and the cases that test it."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import BeforeValidator, Field, model_validator

from llmaz_migrate.catalog.plan import VersionRange
from llmaz_migrate.kinds.upgrade.actions import patterns
from llmaz_migrate.kinds.upgrade.actions.patterns import Pattern
from llmaz_migrate.kinds.upgrade.actions.verbs import Query, Situation
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.product import VersionText


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


@dataclass(frozen=True, slots=True)
class Affected:
    """What a condition that holds has matched."""

    objects: tuple[Obj, ...] = ()
    unread: tuple[str, ...] = ()  # the kinds that could not be listed

    def added_to(self, text: str) -> str:
        refs = dict.fromkeys(map(Ref.of, self.objects))
        named = f"\nAffected: {some(refs, 50)}." if refs else ""
        unknown = f"\nCould not list {some(self.unread)}, so check whether this applies." if self.unread else ""
        return text + named + unknown


class Condition(Frozen):
    """Every part that is given must hold. It is evaluated once, before the first write."""

    objects: Annotated[
        tuple[Query, ...], BeforeValidator(_as_list, json_schema_input_type=Query | tuple[Query, ...])
    ] = ()
    """At least one object matches one of these. `tell` and `require` name each that does."""
    given: Query | None = None
    """Such an object exists too. It is not named."""
    values: Pattern = Field(default_factory=dict)
    """A pattern for the user's values, without the chart's defaults."""
    installed: VersionRange = ""
    """The version that the upgrade starts from."""
    target: VersionRange = ""
    """The version that it leads to."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.objects or self.given or self.values or self.installed or self.target):
            raise ValueError("it needs `objects`, `given`, `values`, `installed` or `target`")
        # An unknown operator would be taken for a field, and the condition would never hold.
        patterns.validated([each.where for each in (*self.objects, self.given) if each])
        return self

    def __str__(self) -> str:
        objects = " or ".join(map(str, self.objects))
        parts = [
            objects and f"a matching {objects}",
            self.given and f"a matching {self.given}",
            self.values and "certain values",
            self.installed and f"an upgrade from {self.installed}",
            self.target and f"an upgrade to {self.target}",
        ]
        return f"Only with {' and '.join(map(str, filter(None, parts)))}"

    def affected(self, situation: Situation, *, must_read: bool) -> Affected | None:
        """None if the condition does not hold. Without `must_read`, a kind that cannot be listed may match."""
        in_range = _within(situation.installed, self.installed) and _within(situation.target, self.target)
        if not (in_range and patterns.matches(situation.values, self.values)):
            return None
        other = _matching((self.given,), situation, must_read) if self.given else Affected()
        named = _matching(self.objects, situation, must_read) if self.objects and other else Affected()
        return Affected(named.objects, (*named.unread, *other.unread)) if named and other else None


def _within(version: Version, wanted: str) -> bool:
    return SpecifierSet(wanted).contains(version)


def _matching(queries: tuple[Query, ...], situation: Situation, must_read: bool) -> Affected | None:
    objects, unread, live = list[Obj](), [], situation.live
    for one in (one for query in queries for one in query.served(live)):
        found = one.find(live) if must_read else one.find_if_readable(live)
        if found is None:
            unread.append(one.kind)
        objects += found or ()
    return Affected(tuple(objects), tuple(dict.fromkeys(unread))) if objects or unread else None


class Case(Frozen):
    """A cluster with the release `release` in the namespace `namespace`."""

    object: Annotated[tuple[Obj, ...], BeforeValidator(_as_list, json_schema_input_type=Obj | tuple[Obj, ...])] = ()
    """One or several. The API version, kind, name and namespace default to those of the action's first query."""
    values: Obj = Field(default_factory=dict)
    kubernetes: str = "1.99.0"
    installed: VersionText | None = None
    """Left out: the condition's `installed` is ignored. So it is with `target`."""
    target: VersionText | None = None


class Cases(Frozen):
    """Examples that `validate` runs."""

    fires: tuple[Case, ...] = ()
    """In each, the action tells, refuses or writes."""
    passes: tuple[Case, ...] = ()
    """In each, it does nothing."""
