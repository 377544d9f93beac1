"""What users have changed in a release's objects, before its upgrade or since, and a rollback must not lose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import Any

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.pins import PEM
from llmaz_migrate.kinds.upgrade.snapshot import Edited, UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import by_key, merged
from llmaz_migrate.model.words import some
from llmaz_migrate.release import deletions, placeholders
from llmaz_migrate.release.adjustments import Adjustments
from llmaz_migrate.release.diff import ObjectPlan
from llmaz_migrate.release.drift import is_set
from llmaz_migrate.release.history import ReleaseState, RunHistory
from llmaz_migrate.release.manifest import Manifest, get_if_served
from llmaz_migrate.release.user_edits import Field, edited_fields, fields_of, has, spelled

_SECRET_PARTS = ("data", "stringData")


@dataclass(frozen=True)
class Edits:
    snapshot: UpgradeSnapshot
    history: RunHistory

    def kept_in(self, earlier: Sequence[Document]) -> list[Document]:
        """With the edits that the upgrade undid, and each made since in a field that it did not change."""
        documents = Manifest(self.history.live, earlier, self.history.release.namespace).refs
        since = (Edited(body=found, fields=tuple(kept)) for found, kept, _ in self.by_object.values())
        edited: dict[int, Obj] = {}
        for each in (*self.snapshot.edited, *since):
            if document := documents.get(Ref.of(each.body)):
                for field in each.fields:
                    edited[id(document)] = _with_field(edited.get(id(document), document.obj), each.body, field)
        return [each.with_object(edited.get(id(each), each.obj)) for each in earlier]

    @cached_property
    def by_object(self) -> dict[Ref, tuple[Obj, list[Field], list[Field]]]:
        """The live object, the edited fields that a rollback keeps, and those that it undoes."""
        live, earlier, later = self.history.live, self._earlier, self._later
        # A hand-over, and making an object anew, go by what the run found.
        ours = {each.ref for each in self.snapshot.recreated} | {e.before.deployment for e in self.snapshot.controllers}
        refs = [ref for ref in earlier.refs if ref.kind != kinds.CRD and later.same(ref) and live.serves(ref.kind)]
        live.read_ahead(methodcaller("get", ref) for ref in refs)
        result = {}
        for ref, found in ((ref, found) for ref in refs if (found := live.get(ref))):
            before, after = map(fields_of, (earlier.obj(ref), later.obj(ref)))
            edited = [field for field in _edited(found, before, after) if is_set({**after, **before}.get(field))]
            kept = [field for field in edited if before.get(field) == after.get(field) and ref not in ours]
            if edited:
                result[ref] = found, kept, [field for field in edited if field not in kept]
        return result

    @cached_property
    def without_placeholders(self) -> Adjustments:
        """What both versions leave empty, and somebody has filled in, is left out of what Helm compares."""
        filled = placeholders.find(self._later, self._earlier)
        return Adjustments(release_namespace=self.history.release.namespace, placeholders=tuple(filled))

    @cached_property
    def spared(self) -> list[Ref]:
        """The objects that only the upgrade has, and with which data would go."""
        live, later = self.history.live, self._later
        new = (ref for ref in later.refs if not self._earlier.successor(ref) and live.serves(ref.kind))
        plans = (ObjectPlan(live, ref, later.obj(ref), None, None) for ref in new)
        return [each.ref for each in plans if each.found and any(deletions.lost_with(live, each, True))]

    @cached_property
    def _earlier(self) -> Manifest:
        return self.history.manifest(self.history.previous())

    @cached_property
    def _later(self) -> Manifest:
        """Nothing where a move has a part in it, which sees to edits itself."""
        return self.history.manifest(None if self.snapshot.wrapping else self.history.last_upgrade())


def made_before(recorded: Manifest) -> Iterator[Edited]:
    for ref in (ref for ref in recorded.refs if ref.kind != kinds.CRD):
        if (found := get_if_served(recorded.cluster, ref)) and edited_fields(found):
            said = fields_of(recorded.obj(ref))
            if fields := tuple(field for field in _edited(found, said) if is_set(said.get(field))):
                yield Edited(body=declared(found), fields=fields)


def check(snapshot: UpgradeSnapshot, history: RunHistory) -> Findings:
    if history.state != ReleaseState.UPGRADED:
        return
    undone = {ref: fields for ref, (_, _, fields) in Edits(snapshot, history).by_object.items() if fields}
    for body in (each for each in snapshot.hooks.replaced if history.live.serves(Ref.of(each).kind)):
        if (found := history.live.get(Ref.of(body))) and (fields := _edited(found, fields_of(body))):
            undone[Ref.of(body)] = fields
    for ref, fields in undone.items():
        cause = f"Going back undoes an edit of {ref}, made since the upgrade: {some(map(spelled, fields))}."
        if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP):
            yield error("edited-since", cause, "Save it, then add --skip-check edited-since.")
        else:
            yield warning("setting-lost", cause, "If the earlier version needs it too, make it again afterwards.")


def named(edits: Edits) -> Iterator[str]:
    for ref, (_, kept, _) in edits.by_object.items():
        if kept:
            yield f"{ref} keeps what was set since the upgrade: {some(map(spelled, kept))}"


def _edited(found: Obj, *sides: dict[Field, Any]) -> list[Field]:
    """To what none of `sides` has. A certificate must go back together with its caBundle."""
    now = fields_of(found)
    fields = (field for field in sorted(edited_fields(found) & now.keys()) if not PEM.search(str(now[field])))
    return [field for field in fields if not any(has(now[field], side.get(field)) for side in sides)]


def _with_field(obj: Obj, found: Obj, field: Field) -> Obj:
    if obj["kind"] == kinds.SECRET.name and field[0] == "data":
        blank = {part: {key: None for key in obj.get(part) or () if str(key) == field[1]} for part in _SECRET_PARTS}
        bare = merged(obj, {part: keys for part, keys in blank.items() if keys})
        return dict(merged(bare, {"data": {field[1]: found["data"][field[1]]}}))
    return dict(_copied(obj, found, field, ""))


def _copied(into: Any, source: Any, field: Field, above: str) -> Any:
    if not field:
        return source
    key, rest = field[0], field[1:]
    if not isinstance(into, list):
        return {own: _copied(each, source[key], rest, key) if str(own) == key else each for own, each in into.items()}
    items, found = by_key(above, into) or {}, by_key(above, source) or {}
    return [_copied(item, found[name], rest, "") if name == key[1:-1] else item for name, item in items.items()]
