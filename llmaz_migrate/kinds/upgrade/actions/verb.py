"""What every verb has."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from llmaz_migrate.catalog.plan import Dotted
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.findings import Findings
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, is_terminating

Edit = Callable[[Obj], Obj]
Saved = tuple[Obj, ...]  # what its way back needs, as the journal keeps it


def _nested(fields: Obj) -> Obj:
    if dotted := next((key for key in fields if "." in key), None):
        outer, _, inner = dotted.partition(".")
        raise ValueError(f"{dotted} is no field. Nest it, as in {{{outer}: {{{inner.partition('.')[0]}: ...}}}}")
    return fields


Fields = Annotated[Obj, AfterValidator(_nested)]


class Objects(Frozen):
    """Objects of one kind. `${release}` and `${release-namespace}` stand for the release's."""

    api_version: str
    kind: str
    namespace: str = ""
    """Left out: the release's for `delete`, and otherwise every one."""
    name: str = ""
    labels: str = ""
    """A label selector."""
    each: Dotted | None = None
    """A list in the object. If given, `where`, `has` and a patch are about its items."""
    where: Fields = Field(default_factory=dict)
    """Fields that must have these values. `null` asks that one is absent."""
    has: Dotted | None = None
    """A field that must be set."""

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return " ".join(filter(None, [self.kind, self.name, self.labels and f"with the labels {self.labels}"])) + where

    @property
    def of_kind(self) -> Kind:
        return Kind(self.api_version, self.kind)

    def find(self, live: Live, edited: Edit = lambda obj: obj) -> Iterator[Obj]:
        if not live.serves(self.of_kind):
            return iter(())
        objects = self if live.namespaced(self.of_kind) else self.model_copy(update={"namespace": ""})
        if self.name and not self.labels and (objects.namespace or not live.namespaced(self.of_kind)):
            found: Iterable[Obj] = filter(None, [live.get(self.of_kind.ref(self.name, objects.namespace))])
        else:
            found = live.scan(self.of_kind, labels=self.labels)
        return filter(objects.covers, map(edited, found))

    def covers(self, obj: Obj) -> bool:
        """But for `labels`, which the API server judges."""
        ref = Ref.of(obj)
        named = self.name in ("", ref.name) and self.namespace in ("", ref.namespace)
        return named and not is_terminating(obj) and any(map(self.matches, self.parts(obj)))

    def parts(self, obj: Obj) -> list[Any]:
        items = dig(obj, *self.each.split(".")) if self.each else [obj]
        return items if isinstance(items, list) else []

    def matches(self, part: Any) -> bool:
        has = not self.has or dig(part, *self.has.split(".")) is not None
        return isinstance(part, dict) and has and _has(part, self.where)


def _has(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        inner = found if isinstance(found, dict) else {}
        return (bool(wanted) or inner is found) and all(_has(inner.get(key), each) for key, each in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and len(found) == len(wanted) and all(map(_has, found, wanted))
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)


class Verb(Frozen):
    def saved(self, live: Live, earlier: Edit) -> Saved:
        """`earlier` gives an object as the actions before this one will leave it."""
        return ()

    def findings(self, live: Live, why: str) -> Findings:
        return iter(())

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        return iter(())

    def undo(self, live: Live, saved: Saved) -> Actions:
        return iter(())
