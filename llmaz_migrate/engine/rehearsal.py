"""Steps played against a copy of what was read, to show what they would do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.model.actions import Action, Actions, Change, Parallel, Retried, Step
from llmaz_migrate.model.live import Filters, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, labels_of
from llmaz_migrate.model.patches import merged


@dataclass(frozen=True, slots=True)
class StepPreview:
    name: str
    actions: tuple[Action, ...]
    summary: str = ""

    @property
    def changes(self) -> list[Change]:
        return [action for action in self.actions if isinstance(action, Change)]


class Rehearsal(ClusterLive):
    """A Reading with the Changes played so far applied to it. Gates are assumed to pass."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.clusters)
        self._reading = reading
        self._changes: dict[Ref, list[Change]] = {}

    def play(self, steps: Sequence[Step]) -> tuple[StepPreview, ...]:
        return tuple(StepPreview(step.name, tuple(self._played(step.actions(self))), step.summary) for step in steps)

    def _played(self, actions: Actions) -> Iterator[Action]:
        for action in actions:
            if isinstance(action, Parallel):
                yield from (each for branch in action.branches for each in self._played(branch))
            elif isinstance(action, Retried):
                yield from self._played(action.actions())
            else:
                yield self._take(action)

    def replay(self, previews: Iterable[StepPreview]) -> None:
        for change in (change for preview in previews for change in preview.changes):
            self._take(change)

    def _take(self, action: Action) -> Action:
        if isinstance(action, Change):
            self._changes.setdefault(action.target, []).append(action)
        return action

    def _changed(self, ref: Ref, obj: Obj | None) -> Obj | None:
        for change in self._changes.get(ref, []):
            obj = merged(obj, change.after or {}) if change.verb == "patch" else change.after
        return obj

    def get(self, ref: Ref) -> Obj | None:
        return self._changed(ref, self._reading.get(ref))

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        read = self._reading.find(kind, namespace, cluster=cluster, **filters)
        found: dict[Ref, Obj | None] = {Ref.of(obj, cluster): obj for obj in read}
        for ref, changes in self._changes.items():
            in_scope = (ref.kind, ref.cluster) == (kind, cluster) and namespace in ("", ref.namespace)
            made = changes[0].after if changes[0].verb == "create" else None
            if in_scope and made and _selected(ref, made, filters.get("labels", ""), filters.get("fields", "")):
                found.setdefault(ref, None)
        return [obj for ref, before in found.items() if (obj := self._changed(ref, before))]

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> Iterable[Obj]:
        return filter(None, (self._changed(Ref.of(obj), obj) for obj in self._reading.scan(kind, **filters)))

    def count(self, kind: Kind) -> int:
        return self._reading.count(kind)

    def allowed(self, permission: Permission) -> bool:
        return self._reading.allowed(permission)

    def bookmark(self, kind: Kind, namespace: str) -> str:
        return ""  # only gates use one

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        found, unreadable = super().contents(namespace)
        return [obj for obj in found if self._changed(Ref.of(obj), obj)], unreadable


def _selected(ref: Ref, obj: Obj, labels: str, fields: str) -> bool:
    """Understands the selectors that steps use: `key`, `key=value` and `metadata.name=value`."""
    have = labels_of(obj)
    terms = (term.partition("=") for term in labels.split(",") if term)
    labelled = all(have.get(key) == value if equals else key in have for key, equals, value in terms)
    return labelled and fields in ("", f"metadata.name={ref.name}")
