"""One entry under a plan's `before` or `after`."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from typing import Self

from pydantic import Field, model_validator

from llmaz_migrate.kinds.upgrade.actions.conditions import Affected, Cases, Condition
from llmaz_migrate.kinds.upgrade.actions.patch import Patch
from llmaz_migrate.kinds.upgrade.actions.verbs import (
    ConfigMapKey,
    Delete,
    Edit,
    Query,
    Require,
    Saved,
    Situation,
    Verb,
    sourced,
)
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged


class PlanAction(Frozen):
    """One verb, with its reason."""

    why: str = ""
    """Shown beside each write. For `require`, what the user must do."""
    delete: Delete | None = None
    patch: Patch | None = None
    config_map: ConfigMapKey | None = None
    require: Require | None = None
    tell: str | None = None
    """Text for a person: a warning before the run, or a next step after it."""
    when: Condition | None = None
    """The action is left out unless this holds."""
    source: str = ""
    """The URL of upstream's note."""
    cases: Cases | None = Field(default=None, exclude=True)  # from the journal, and from a saved plan's digest

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        if sum(map(bool, (self.delete, self.patch, self.config_map, self.require, self.tell))) != 1:
            raise ValueError("it needs exactly one of delete, patch, config_map, require and tell")
        if not (self.why or self.tell):
            raise ValueError("it needs `why`")
        return self

    def __str__(self) -> str:
        """The action as a release note words it."""
        condition, source = f"{self.when}: " if self.when else "", f" ({self.source})" if self.source else ""
        return condition + self._in_words + source

    @property
    def _in_words(self) -> str:
        if self.delete or self.patch:
            return f"{'Delete' if self.delete else 'Edit'} each {self.delete or self.patch}: {self.why}"
        if self.config_map:
            return f"Set {self.config_map.key} in the ConfigMap {self.config_map.name}: {self.why}"
        needs = f"It needs Kubernetes {self.require.kubernetes}." if self.require and self.require.kubernetes else ""
        return f"{self.tell or needs} {self.why}".strip()

    @property
    def verb(self) -> Verb:
        return self.delete or self.patch or self.config_map or self.require or Verb()

    @property
    def writes(self) -> bool:
        return not (self.tell or self.require)

    @property
    def queries(self) -> Iterator[Query]:
        of_require = (self.require.absent, self.require.exists) if self.require else ()
        of_when = (*self.when.objects, self.when.given) if self.when else ()
        return filter(None, (self.delete, self.patch, *of_require, *of_when))

    def affected(self, situation: Situation) -> Affected | None:
        """None if the action is to be left out. Only `tell` can do without the permission to list objects."""
        return self.when.affected(situation, must_read=not self.tell) if self.when else Affected()

    def findings(self, situation: Situation) -> Findings:
        """For an action under `before`."""
        if self.tell:
            remedy = self.why or "Do this yourself before the upgrade."
            yield warning("action-required", self.tell, sourced(remedy, self.source))
        yield from self.verb.findings(situation, sourced(self.why, self.source))

    def placed(self, release: str, namespace: str) -> "PlanAction":
        fields = self.model_dump(mode="json")
        if self.delete and not self.delete.namespace:
            fields["delete"]["namespace"] = namespace
        # Both are DNS names, so they need no escaping. Any other `$` is the plan's own text.
        text = json.dumps(fields).replace("${release}", release).replace("${release-namespace}", namespace)
        return PlanAction.model_validate(json.loads(text))


class Prepared(Frozen):
    """An action with what the journal keeps to undo it."""

    action: PlanAction
    saved: Saved

    def sparing(self, refs: Collection[Ref]) -> "Prepared":
        kept = tuple(body for body in self.saved if not (self.action.delete and Ref.of(body) in refs))
        return self.model_copy(update={"saved": kept})


def due(actions: Iterable[PlanAction], situation: Situation) -> Iterator[PlanAction]:
    """The actions whose conditions hold. A `tell` or a `require` names the objects that its condition matched."""
    for action in (each.placed(situation.release, situation.namespace) for each in actions):
        if affected := action.affected(situation):
            tell = action.tell and affected.added_to(action.tell)
            why = affected.added_to(action.why) if action.require else action.why
            yield action.model_copy(update={"when": None, "tell": tell, "why": why})


def prepared(actions: Iterable[PlanAction], live: Live, preceding: Sequence[Prepared] = ()) -> tuple[Prepared, ...]:
    ready: list[Prepared] = []
    for action in actions:
        ready.append(Prepared(action=action, saved=action.verb.saved(live, patching((*preceding, *ready)))))
    return tuple(ready)


def patching(actions: Iterable[Prepared]) -> Edit:
    """A function that applies the actions' patches to an object."""
    by_uid: dict[str, list[Obj]] = {}
    for entry in (entry for each in actions if each.action.patch for entry in each.saved):
        by_uid.setdefault(entry["object"]["metadata"]["uid"], []).append(entry["patch"])
    return lambda obj: dict(reduce(merged, by_uid.get(obj["metadata"].get("uid"), ()), obj))


def unpatching(actions: Sequence[Prepared]) -> Edit:
    """A function that undoes the actions' patches in an object."""
    by_uid: dict[str, list[tuple[Patch, Obj]]] = {}
    for each in reversed(actions):
        if patch := each.action.patch:
            for entry in each.saved:
                by_uid.setdefault(entry["object"]["metadata"]["uid"], []).append((patch, entry))

    def undone(obj: Obj) -> Obj:
        for patch, entry in by_uid.get(obj["metadata"].get("uid"), ()):
            obj = patch.undone(obj, entry) or obj
        return obj

    return undone


def deleted_by(actions: Iterable[Prepared]) -> set[Ref]:
    return {Ref.of(body) for each in actions if each.action.delete for body in each.saved}


def apply(actions: Sequence[Prepared], live: Live) -> Actions:
    for each in actions:
        yield from each.action.verb.apply(live, each.saved, each.action.why)


def undo(actions: Sequence[Prepared], live: Live) -> Actions:
    for each in reversed(actions):
        yield from each.action.verb.undo(live, each.saved)
