"""Helm 4 applies on the server, and stops at a field that another manager owns. So we give ours up."""

from collections.abc import Iterator
from typing import Any

from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.release import Driver
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Change, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import parts
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.patches import merged

# Left with no owner, so that it outlives a chart that does not render it.
_KEEP = {"metadata": {"annotations": dict.fromkeys(marks.KEEP)}}


def settle_owners(live: Live, name: str, namespace: str, driver: Driver | None = None) -> Iterator[Change]:
    """Call after the last write to the release's objects. Does nothing for a release that Helm 3 made."""
    record = records.deployed_record(live, name, namespace, driver)
    if not (record and record.server_side):
        return
    for document in manifest.parse(record.manifest):
        kind = document.ref("").kind if document.obj else None
        if kind and live.serves(kind) and (found := live.get(document.ref(namespace if live.namespaced(kind) else ""))):
            yield from _yield_to_helm(found, document.obj)


def _yield_to_helm(found: Obj, recorded: Obj) -> Iterator[Change]:
    """Helm gets those of our fields that its record names. The rest, like a Secret's data, get no owner."""
    entries = dig(found, "metadata", "managedFields", default=[])
    ours = [entry for entry in entries if entry["manager"] == marks.FIELD_MANAGER]
    if not ours:
        return
    blank = {"manager": "helm", "operation": "Apply", "apiVersion": found["apiVersion"], "fieldsType": "FieldsV1"}
    helms = next((entry for entry in entries if (entry["manager"], entry["operation"]) == ("helm", "Apply")), blank)
    others = [entry for entry in entries if entry not in (*ours, helms)]
    for entry in ours:
        helms = merged(helms, {"fieldsV1": _named_in(merged(recorded, _KEEP), entry["fieldsV1"])})
    yield from amend(found, {"metadata": {"managedFields": [helms, *others]}}, "Helm owns the fields that it records")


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
