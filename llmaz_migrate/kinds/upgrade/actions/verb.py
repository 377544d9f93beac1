"""What every verb has."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from llmaz_migrate.catalog.plan import Dotted
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.findings import Findings
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, is_terminating

Saved = tuple[Obj, ...]  # what its way back needs, as the journal keeps it


class Rename(Frozen):
    old: Dotted
    new: Dotted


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
    where: Obj = Field(default_factory=dict)
    """Fields that must have these values. `null` asks that one is absent."""
    has: Dotted | None = None
    """A field that must be set."""

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return " ".join(filter(None, [self.kind, self.name, self.labels and f"with the labels {self.labels}"])) + where

    @property
    def of_kind(self) -> Kind:
        return Kind(self.api_version, self.kind)

    def find(self, live: Live) -> Iterator[Obj]:
        if not live.serves(self.of_kind):
            return iter(())
        objects = self if live.namespaced(self.of_kind) else self.model_copy(update={"namespace": ""})
        if self.name and (objects.namespace or not live.namespaced(self.of_kind)):
            return filter(objects.covers, filter(None, [live.get(self.of_kind.ref(self.name, objects.namespace))]))
        return filter(objects.covers, live.scan(self.of_kind, labels=self.labels))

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
        return isinstance(part, dict) and has and says_no_more(self.where, part)


class Verb(Frozen):
    def saved(self, live: Live) -> Saved:
        return ()

    def findings(self, live: Live, why: str) -> Findings:
        return iter(())

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        return iter(())

    def undo(self, live: Live, saved: Saved) -> Actions:
        return iter(())
