"""Users' edits of a release's objects, before or since its upgrade, that a rollback must not lose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.pins import PEM
from llmaz_migrate.kinds.upgrade.snapshot import Edited, UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Note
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
from llmaz_migrate.release.manifest import Manifest, existing
from llmaz_migrate.release.user_edits import Field, edited_fields, field_path, fields_of, has

_SECRET_PARTS = ("data", "stringData")


@dataclass(frozen=True)
class Edits:
    snapshot: UpgradeSnapshot
    history: RunHistory

    def kept_in(self, previous: Sequence[Document]) -> list[Document]:
        """The previous documents, with the edits that the upgrade undid and newer ones of fields that it left alone."""
        documents = Manifest(self.history.live, previous, self.history.release.namespace).refs
        since = (Edited(body=found, fields=tuple(kept)) for found, kept, _ in self.by_object.values())
        edited: dict[int, Obj] = {}
        for each in (*self.snapshot.edited, *since):
            if document := documents.get(Ref.of(each.body)):
                for field in each.fields:
                    edited[id(document)] = _with_field(edited.get(id(document), document.obj), each.body, field)
        return [each.with_object(edited.get(id(each), each.obj)) for each in previous]

    def notes(self) -> Iterator[Note]:
        for ref, (_, kept, _) in self.by_object.items():
            if kept:
                yield Note(f"{ref} keeps what was set since the upgrade: {some(map(field_path, kept))}")

    @cached_property
    def by_object(self) -> dict[Ref, tuple[Obj, list[Field], list[Field]]]:
        """The live object, the edited fields that a rollback keeps, and those that it undoes."""
        live, previous, upgraded = self.history.live, self._previous, self._upgraded
        # A recreated object is restored from the snapshot, so its edits cannot be kept.
        ours = {each.ref for each in self.snapshot.recreated}
        refs, result = [ref for ref in previous.refs if ref.kind != kinds.CRD and upgraded.same(ref)], {}
        for ref, found in existing(live, refs).items():
            before, after = map(fields_of, (previous.obj(ref), upgraded.obj(ref)))
            edited = [field for field in _edited(found, before, after) if is_set({**after, **before}.get(field))]
            kept = [field for field in edited if before.get(field) == after.get(field) and ref not in ours]
            if edited:
                result[ref] = found, kept, [field for field in edited if field not in kept]
        return result

    @cached_property
    def without_placeholders(self) -> Adjustments:
        """Hides from Helm the fields that both versions leave empty and somebody has filled in."""
        filled = placeholders.find(self._upgraded, self._previous)
        return Adjustments(release_namespace=self.history.release.namespace, placeholders=tuple(filled))

    @cached_property
    def spared(self) -> list[Ref]:
        """The objects that only the new version has, and whose deletion would lose data."""
        live, upgraded = self.history.live, self._upgraded
        new = (ref for ref in upgraded.refs if not self._previous.successor(ref))
        plans = (ObjectPlan(live, ref, upgraded.obj(ref), None, None) for ref in new)
        return [each.ref for each in plans if each.found and any(deletions.lost_with(live, each, True))]

    @cached_property
    def _previous(self) -> Manifest:
        return self.history.manifest(self.history.previous())

    @cached_property
    def _upgraded(self) -> Manifest:
        """The upgraded manifest. Empty under a wrapper, whose own steps keep users' edits."""
        return self.history.manifest(None if self.snapshot.wrapping else self.history.last_upgrade())


def made_before(recorded: Manifest) -> Iterator[Edited]:
    for ref in (ref for ref in recorded.refs if ref.kind != kinds.CRD):
        if (found := recorded.cluster.get(ref)) and edited_fields(found):
            values = fields_of(recorded.obj(ref))
            if fields := tuple(field for field in _edited(found, values) if is_set(values.get(field))):
                yield Edited(body=declared(found), fields=fields)


def check(snapshot: UpgradeSnapshot, history: RunHistory) -> Findings:
    if history.state != ReleaseState.UPGRADED:
        return
    undone = {ref: fields for ref, (_, _, fields) in Edits(snapshot, history).by_object.items() if fields}
    for body in snapshot.hooks.replaced:
        if (found := history.live.get(Ref.of(body))) and (fields := _edited(found, fields_of(body))):
            undone[Ref.of(body)] = fields
    for ref, fields in undone.items():
        cause = f"The rollback undoes an edit of {ref}, made since the upgrade: {some(map(field_path, fields))}."
        if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP):
            yield error("edited-since", cause, "Save it, then add --skip-check edited-since.")
        else:
            yield warning("setting-lost", cause, "If the previous version needs it too, repeat it afterwards.")


def _edited(found: Obj, *sides: dict[Field, Any]) -> list[Field]:
    """The fields edited to a value that none of `sides` has. A certificate must be restored with its caBundle."""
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
