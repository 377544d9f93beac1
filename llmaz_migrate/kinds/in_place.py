"""What the kinds of plan that edit a release's objects in place have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeVar

from llmaz_migrate.helm import checks
from llmaz_migrate.helm.records import release_of
from llmaz_migrate.helm.release import ReleaseRef
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.procedure import P, Procedure
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.entries import Entries
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import Direction


class EditSnapshot(Frozen):
    release: ReleaseRef | None


E = TypeVar("E", bound=EditSnapshot)


class EditProcedure(Procedure[P, E]):
    @abstractmethod
    def own_checks(self, snapshot: E, live: Live) -> Iterator[Finding]: ...

    def checks(self, snapshot: E, live: Live) -> Iterator[Finding]:
        yield from self.own_checks(snapshot, live)
        if snapshot.release:
            yield from checks.history(live, snapshot.release.name, snapshot.release.namespace)

    def release_of(self, live: Live, obj: Obj) -> ReleaseRef | None:
        release = release_of(live, obj)
        self.run_options.require_release(str(Ref.of(obj)), release)
        return release

    def record(self, snapshot: E, entries: Iterable[Entries], direction: Direction, live: Live) -> Actions:
        edits = {each.target: partial(each.recorded, direction=direction) for each in entries}
        return record_edits.record(live, snapshot.release, edits, self.description(direction))

    def description(self, direction: Direction) -> str:
        """The description of the Helm revision."""
        return (
            f"{self.plan.name}{'' if direction == 'forward' else ' rolled back'} ({signature(self.run_options.run_id)})"
        )
