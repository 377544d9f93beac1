"""The verb `patch`. A rollback restores the fields, unless somebody has changed them since."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from llmaz_migrate.crds.versions import kind_in
from llmaz_migrate.kinds.upgrade.actions.patterns import Fields
from llmaz_migrate.kinds.upgrade.actions.verbs import Edit, Objects, Saved, Situation, Verb
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Note, update
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged, patch_between
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.values.plans import Rename
from llmaz_migrate.values.renames import Renaming


class Patch(Objects, Verb):
    """Edits each object that matches. With `rename`, only one that has an old name."""

    rename: tuple[Rename, ...] = ()
    set: Fields = Field(default_factory=dict)
    """A JSON merge patch: `null` removes a field."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.rename or self.set):
            raise ValueError("it needs `rename` or `set`")
        if "stringData" in (*self.set, *(each.new.partition(".")[0] for each in self.rename)):
            raise ValueError("stringData cannot be read back, and so not undone. Use data")
        written = [paths.split(each.new) for each in self.rename]
        for old in (paths.split(each.old) for each in self.rename):
            if any(new[: len(old)] == old for new in written) or paths.at(self.set, old) not in (ABSENT, None):
                raise ValueError(f"it writes {paths.joined(old)} and renames it, so a resumed run would do that twice")
        return self

    def edited(self, obj: Obj) -> Obj:
        return self._with(obj, list(map(self._edited_part, self.parts(obj))))

    def saved(self, live: Live, preceding: Edit) -> Saved:
        changes = ((obj, change) for obj in self.find(live, preceding) for change in update(obj, self.edited(obj), ""))
        return tuple(
            {"object": _stub(obj), "patch": each.after, "undo": patch_between(self.edited(obj), obj)}
            for obj, each in changes
        )

    def findings(self, situation: Situation, why: str) -> Findings:
        """Objects that cannot be read in the plan's API version cannot be saved for a rollback."""
        live = situation.live
        for crd in () if live.serves(self.of_kind) else live.find(kinds.CRD):
            kind = kind_in(crd)
            if kind and (kind.group, kind.name) == (self.of_kind.group, self.kind) and live.count(kind):
                yield error(
                    "no-way-back",
                    f"A plan patches each {self.kind} in {self.api_version}, which the cluster does not serve yet. "
                    "A rollback could not undo that patch.",
                    "Name a version in the plan that is served now. Or save the objects, and add "
                    "--skip-check no-way-back.",
                )

    def undone(self, found: Obj, entry: Obj) -> Obj | None:
        return self._replayed(found, entry["patch"], entry["undo"])

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        # The new CRD may have pruned a field that is to be renamed. Its value is in the saved patch.
        for entry, found in _found(live, saved):
            if wanted := self._replayed(found, entry["undo"], entry["patch"]):
                yield from update(found, wanted, why)
            elif self.rename and not self.covers(found):
                yield Note(f"{Ref.of(found)} was edited during the upgrade, so it is not patched. Check it: {why}")
        for found in self.find(live):
            yield from update(found, self.edited(found), why)

    def undo(self, live: Live, saved: Saved) -> Actions:
        for entry, found in _found(live, saved):
            if wanted := self.undone(found, entry):
                yield from update(found, wanted, "as it was before the plan patched it")
            else:
                yield Note(f"{Ref.of(found)} was edited after the plan patched it, so it is left as it is.")

    def _replayed(self, found: Obj, start: Obj, end: Obj) -> Obj | None:
        """`found` with the change from one patch to another. None if somebody has changed those fields."""
        sides = [self.parts(each) for each in (found, merged(found, start), merged(found, end))]
        if len({len(side) for side in sides}) > 1:
            return None
        parts = []
        for now, was, then in zip(*sides, strict=True):
            if was != then and not (_agree(now, was) or _agree(now, then)):
                return None
            parts.append(now if was == then else merged(now, patch_between(was, then)))
        return self._with(found, parts)

    def _with(self, obj: Obj, parts: list[Any]) -> Obj:
        return paths.with_value(obj, paths.split(self.each), parts) if self.each else dict(parts[0])

    def _edited_part(self, part: Any) -> Any:
        due = [each for each in self.rename if paths.at(part, paths.split(each.old)) is not ABSENT]
        if not self.matches(part) or (self.rename and not due):
            return part
        for each in due:
            part = Renaming(paths.split(each.old), paths.split(each.new)).of_values(part)
        return merged(part, self.set)


def _agree(one: Any, other: Any) -> bool:
    """A field that only one side has is no edit, since a CRD prunes some fields and defaults others."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_agree(one[key], other[key]) for key in one.keys() & other.keys())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_agree, one, other))
    return bool(one == other)


def _stub(obj: Obj) -> Obj:
    ref = Ref.of(obj)
    return ref.kind.new(ref.name, ref.namespace, metadata={"uid": obj["metadata"]["uid"]})


def _found(live: Live, saved: Saved) -> Iterator[tuple[Obj, Obj]]:
    for entry in saved:
        found = live.get(Ref.of(entry["object"]))
        if found and found["metadata"]["uid"] == entry["object"]["metadata"]["uid"]:
            yield entry, found
