"""What the kinds of plan that edit a release's objects in place have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeVar

from llmaz_migrate.helm import checks
from llmaz_migrate.helm.records import ReleaseRef, release_of
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.procedure import P, Procedure
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.run import Direction
from llmaz_migrate.text import paths

Terms = dict[str, str | None]  # None: absent


class Entries(Frozen):
    """Labels, annotations or selector terms that a run adds to one object, with their previous values."""

    target: Ref
    path: tuple[str, ...]
    wanted: Terms
    live_before: Terms
    recorded_before: Terms

    @staticmethod
    def of(found: Obj, recorded: Obj | None, path: tuple[str, ...], wanted: dict[str, str]) -> "Entries":
        """`recorded` is the object in the release's manifest."""
        return Entries(
            target=Ref.of(found),
            path=path,
            wanted={**wanted},
            live_before={key: dig(found, *path, key) for key in wanted},
            recorded_before={key: dig(recorded, *path, key) for key in wanted},
        )

    def terms(self, direction: Direction) -> Terms:
        return self.wanted if direction == "forward" else self.live_before

    def patch(self, direction: Direction) -> Obj:
        return paths.with_value({}, self.path, self.terms(direction))

    def recorded(self, obj: Obj, direction: Direction) -> Obj:
        terms = self.wanted if direction == "forward" else self.recorded_before
        emptied = not merged(dig(obj, *self.path), terms)
        return merged(obj, paths.with_value({}, self.path, None if emptied else terms))


class EditSnapshot(Frozen):
    release: ReleaseRef | None


E = TypeVar("E", bound=EditSnapshot)


class EditProcedure(Procedure[P, E]):
    @abstractmethod
    def own_checks(self, snapshot: E, live: Live) -> Iterator[Finding]: ...

    def checks(self, snapshot: E, live: Live) -> Iterator[Finding]:
        yield from self.own_checks(snapshot, live)
        if snapshot.release:
            yield from checks.history(live, snapshot.release)

    def release_of(self, live: Live, obj: Obj) -> ReleaseRef | None:
        release = release_of(live, obj)
        self.run_options.require_release(str(Ref.of(obj)), release)
        return release

    def record(self, snapshot: E, entries: Iterable[Entries], direction: Direction, live: Live) -> Actions:
        edits = {each.target: partial(each.recorded, direction=direction) for each in entries}
        return record_edits.record(live, snapshot.release, edits, self.description(direction))

    def description(self, direction: Direction) -> str:
        """The description of the Helm revision."""
        what = self.plan.name if direction == "forward" else f"{self.plan.name} rolled back"
        return f"{what} ({signature(self.run_options.run_id)})"
