"""delete: objects that are in the way or left over. The way back makes them again."""

from typing import Self

from pydantic import model_validator

from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.kinds.upgrade.actions.verb import Edit, Objects, Saved, Verb
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, create, delete
from llmaz_migrate.model.bodies import declared, recreatable
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, is_terminating


class Delete(Objects, Verb):
    """Deletes the objects that match when the run is planned."""

    @model_validator(mode="after")
    def _can_be_undone(self) -> Self:
        if self.kind in kinds.HOLD_DATA:
            raise ValueError(f"a {self.kind} is never deleted, since no rollback could bring back what it holds")
        if not (self.name or self.labels):
            raise ValueError("it needs `name` or `labels`")
        return self

    def saved(self, live: Live, earlier: Edit) -> Saved:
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
