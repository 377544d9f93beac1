"""Labels, annotations or selector terms that a run adds to one object, with their previous values."""

from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.run import Direction

Terms = dict[str, str | None]  # None: absent


class Entries(Frozen):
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
        return _nested(self.path, self.terms(direction))

    def recorded(self, obj: Obj, direction: Direction) -> Obj:
        terms = self.wanted if direction == "forward" else self.recorded_before
        emptied = not merged(dig(obj, *self.path), terms)
        result: Obj = merged(obj, _nested(self.path, None if emptied else terms))
        return result


def _nested(path: tuple[str, ...], value: object) -> Obj:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}
