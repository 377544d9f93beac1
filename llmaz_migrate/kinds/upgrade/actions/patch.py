"""patch: objects edited by a rule. The way back restores the fields, unless somebody has changed them since."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from llmaz_migrate.kinds.upgrade.actions.verb import Objects, Rename, Saved, Verb
from llmaz_migrate.kinds.upgrade.values.renames import Renaming
from llmaz_migrate.model.actions import Actions, Note, amend, update
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged, patch_between, touched
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT


class Patch(Objects, Verb):
    """Edits each object that matches. With `rename`, only one that has an old name."""

    rename: tuple[Rename, ...] = ()
    set: Obj = Field(default_factory=dict)
    """A JSON merge patch: `null` removes a field."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.rename or self.set):
            raise ValueError("it needs `rename` or `set`")
        return self

    def edited(self, obj: Obj) -> Obj:
        parts = list(map(self._edited_part, self.parts(obj)))
        return paths.with_value(obj, paths.split(self.each), parts) if self.each else parts[0]

    def saved(self, live: Live) -> Saved:
        changes = ((obj, change) for obj in self.find(live) for change in update(obj, self.edited(obj), ""))
        return tuple(
            {"object": _stub(obj), "patch": each.after, "undo": patch_between(self.edited(obj), obj)}
            for obj, each in changes
        )

    def findings(self, live: Live, why: str) -> Findings:
        if not live.serves(self.of_kind):
            yield warning(
                "no-way-back",
                f"A plan patches each {self.kind} in {self.api_version}, which the cluster does not serve yet. "
                "A rollback cannot undo that patch.",
                "If the cluster has such objects, name a version that both charts serve in the plan.",
            )

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        # The new CRD may have pruned a field that is to be renamed. Its value is in the saved patch.
        for entry, found in _found(live, saved):
            if found["metadata"].get("generation", -1) == entry["object"]["metadata"].get("generation"):
                yield from amend(found, entry["patch"], why)
        for found in self.find(live):
            yield from update(found, self.edited(found), why)

    def undo(self, live: Live, saved: Saved) -> Actions:
        for entry, found in _found(live, saved):
            if (restored := merged(found, entry["undo"])) == found:
                continue
            # The earlier CRD may have pruned what the patch wrote, so less than that is no edit.
            now = touched(found, entry["undo"])
            if says_no_more(now, entry["patch"]) or says_no_more(entry["patch"], now):
                yield from update(found, restored, "as it was before the plan patched it")
            else:
                yield Note(f"{Ref.of(found)} was edited after the plan patched it, so it is left as it is.")

    def _edited_part(self, part: Any) -> Any:
        due = [each for each in self.rename if paths.at(part, paths.split(each.old)) is not ABSENT]
        if not self.matches(part) or (self.rename and not due):
            return part
        for each in due:
            part = Renaming(paths.split(each.old), paths.split(each.new)).of_values(part)
        return merged(part, self.set)


def _stub(obj: Obj) -> Obj:
    ref, kept = Ref.of(obj), {key: obj["metadata"].get(key) for key in ("uid", "generation")}
    return ref.kind.new(ref.name, ref.namespace, metadata=kept)


def _found(live: Live, saved: Saved) -> Iterator[tuple[Obj, Obj]]:
    for entry in saved:
        found = live.get(Ref.of(entry["object"]))
        if found and found["metadata"]["uid"] == entry["object"]["metadata"]["uid"]:
            yield entry, found
