"""One entry under a plan's `before` or `after`."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import model_validator

from llmaz_migrate.catalog.plan import filled
from llmaz_migrate.kinds.upgrade.actions.config_map import ConfigMapKey
from llmaz_migrate.kinds.upgrade.actions.delete import Delete
from llmaz_migrate.kinds.upgrade.actions.patch import Patch
from llmaz_migrate.kinds.upgrade.actions.require import Require
from llmaz_migrate.kinds.upgrade.actions.verb import Saved, Verb
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.run import Parameters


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

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        if sum(map(bool, (self.delete, self.patch, self.config_map, self.require, self.tell))) != 1:
            raise ValueError("it needs exactly one of delete, patch, config_map, require and tell")
        if not (self.why or self.tell):
            raise ValueError("it needs `why`")
        return self

    def __str__(self) -> str:
        """As a note tells it to a person."""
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

    def prepared(self, live: Live, release: str, namespace: str) -> "Prepared":
        fields = self.model_dump(mode="json")
        if self.delete and not self.delete.namespace:
            fields["delete"]["namespace"] = namespace
        action = PlanAction.model_validate(_filled(fields, {"release": release, "release-namespace": namespace}))
        return Prepared(action=action, saved=action.verb.saved(live))


class Prepared(Frozen):
    """An action as a run keeps it."""

    action: PlanAction
    saved: Saved


def apply(actions: Sequence[Prepared], live: Live) -> Actions:
    for each in actions:
        yield from each.action.verb.apply(live, each.saved, each.action.why)


def undo(actions: Sequence[Prepared], live: Live) -> Actions:
    for each in reversed(actions):
        yield from each.action.verb.undo(live, each.saved)


def _filled(value: Any, names: Parameters) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(item, names) for item in value]
    return filled(value, names) if isinstance(value, str) else value
