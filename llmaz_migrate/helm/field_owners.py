"""Transfers our fields to other field managers, whose server-side apply would otherwise conflict with them."""

from collections.abc import Iterator
from typing import Any

from llmaz_migrate.helm import manifest, records
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Change, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged, parts

# This annotation gets no field manager, so that it outlives a chart that does not render it.
_KEEP = {"metadata": {"annotations": dict.fromkeys(marks.KEEP)}}


def transfer_fields_to_helm(live: Live, release: records.ReleaseRef, *, switching: bool = False) -> Iterator[Change]:
    """Transfers our fields to Helm 4, after the last write to the release's objects. Does nothing for Helm 3.

    `switching` is for a release that Helm is about to apply server-side for the first time.
    """
    history = records.history(live, release)
    if not ((base := records.current_revision(history)) and (switching or records.read(live, base)[1].server_side)):
        return
    declared: dict[Ref, Obj] = {}
    for revision in history[history.index(base) :]:  # an interrupted revision may have left objects too
        for document in manifest.parse(records.read(live, revision)[1].manifest):
            if document.obj and live.serves(kind := document.ref("").kind):
                declared.setdefault(document.ref(release.namespace if live.namespaced(kind) else ""), document.obj)
    for ref, obj in declared.items():
        if found := live.get(ref):
            yield from transfer_fields("helm", found, obj)


def transfer_fields(manager: str, found: Obj, declared: Obj, *, exactly: bool = False) -> Iterator[Change]:
    """Transfers to `manager` those of our fields that it declares. The rest, like a Secret's data, get no manager.

    With `exactly`, `manager` also loses the fields that it does not declare, so that its next apply leaves them.
    """
    entries = dig(found, "metadata", "managedFields", default=[])
    ours = [entry for entry in entries if entry["manager"] == marks.FIELD_MANAGER]
    its = _entry_of(manager, found)
    if not (ours or (exactly and its in entries)):
        return
    others = [entry for entry in entries if entry not in (*ours, its)]
    if exactly:
        its = its | {"fieldsV1": _named_in(declared, its.get("fieldsV1", {}))}
    for entry in ours:
        its = merged(its, {"fieldsV1": _named_in(merged(declared, _KEEP), entry["fieldsV1"])})
    if ours or its not in entries:
        yield from amend(found, {"metadata": {"managedFields": [its, *others]}}, f"{manager} owns what it declares")


def assign(manager: str, found: Obj, fields: Obj) -> Iterator[Change]:
    """Makes `manager` the only field manager of these fields, so that its next apply removes them."""

    def named(value: Any) -> Obj:
        return {f"f:{key}": named(inner) for key, inner in value.items()} if isinstance(value, dict) else {}

    def without(owned: Obj, taken: Obj) -> Obj:
        rest = {key: without(inner, taken[key]) if key in taken else inner for key, inner in owned.items()}
        return {key: inner for key, inner in rest.items() if key not in taken or inner.keys() - {"."}}

    entries, its, taken = dig(found, "metadata", "managedFields", default=[]), _entry_of(manager, found), named(fields)
    others = [each | {"fieldsV1": without(each.get("fieldsV1", {}), taken)} for each in entries if each != its]
    after = [merged(its, {"fieldsV1": taken}), *(each for each in others if each["fieldsV1"])]
    if any(each not in entries for each in after) or len(after) != len(entries):
        why = f"so that {manager} removes the fields that no longer apply"
        yield from amend(found, {"metadata": {"managedFields": after}}, why)


def _entry_of(manager: str, found: Obj) -> Obj:
    entries = dig(found, "metadata", "managedFields", default=[])
    blank = {"manager": manager, "operation": "Apply", "apiVersion": found["apiVersion"], "fieldsType": "FieldsV1"}
    return next((entry for entry in entries if (entry["manager"], entry["operation"]) == (manager, "Apply")), blank)


def copy_field_managers(found: Obj, like: Obj) -> Iterator[Change]:
    """Gives `found` the server-side apply managers of `like`, and removes our field manager."""
    entries, theirs = (dig(each, "metadata", "managedFields", default=[]) for each in (found, like))
    appliers = [entry for entry in theirs if entry["operation"] == "Apply"]
    if appliers and any(entry["manager"] == marks.FIELD_MANAGER for entry in entries):
        names = {marks.FIELD_MANAGER, *(entry["manager"] for entry in appliers)}
        others = [entry for entry in entries if entry["manager"] not in names]
        why = "so that the next server-side apply has no conflict"
        yield from amend(found, {"metadata": {"managedFields": [*appliers, *others]}}, why)


def _named_in(value: Any, fields: Obj) -> Obj:
    named: Obj = {}
    for key, inner in fields.items():
        prefix, _, selector = key.partition(":")
        for part in parts(value, prefix, selector):
            below = _named_in(part, inner)
            if prefix == "k":
                named[key] = {".": {}, **below}
            elif below or not inner:
                named[key] = below
    return named
