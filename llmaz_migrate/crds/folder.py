"""The CRDs in a chart's crds/ folders, which Helm never upgrades. None is ever deleted."""

import base64
import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from llmaz_migrate.crds.schemas import as_stored
from llmaz_migrate.crds.versions import Versions, has_webhook, stored_versions, without_schemas
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record, owner_of
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Actions, Change, Gate, Note, Verdict, amend, create, waiting
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.references import INJECTIONS

# Helm and this tool set these themselves; they do not come from the chart.
_NOT_THE_CHARTS = (*marks.KEEP, marks.RELEASE_NAME, marks.RELEASE_NAMESPACE, marks.MANAGED_BY, f"{marks.PREFIX}/")


def spec_digest(crd: Obj) -> str:
    return hashlib.sha256(json.dumps(crd["spec"], sort_keys=True).encode()).hexdigest()


def upgrade_crds(
    live: Live,
    documents: Sequence[Document],
    own: Collection[str],
    metadata: "Mapping[str, tuple[MetadataChange, ...]]",
) -> Actions:
    """Creates the missing CRDs. Updates an existing CRD only if it is among `own`."""
    for document in documents:
        if not (found := without_schemas(live, name_of(document.obj))):
            yield create(document.whole(), "the new chart adds it")
        elif name_of(found) in own and (found := live.get(Ref.of(found))):
            # In one patch, since the API server takes up to a second for any write of a large CRD.
            labelled = _metadata_patch({each: each.after for each in metadata.get(name_of(found), ())})
            yield from update_crd(found, document.whole(), "as the new chart has it", labelled)
    if documents:
        yield Established(tuple(name_of(document.obj) for document in documents))


@dataclass(frozen=True)
class Established(Gate):
    names: tuple[str, ...]

    @property
    def reason(self) -> str:
        return "the API server serves the chart's CRDs"

    def check(self, live: Live, waited: float) -> Verdict:
        crds = {name_of(crd): dig(crd, "status", "conditions", default=[]) for crd in live.find(kinds.CRD)}
        states = {name: {each["type"]: each["status"] for each in conditions} for name, conditions in crds.items()}
        absent = [name for name in self.names if dig(states, name, "Established") != "True"]
        return waiting(f"not yet {some(absent)}") if absent else DONE


def in_crds_folder(record: Record) -> Iterator[Document]:
    """The documents in the chart's crds/. A release record does not have those of subcharts."""
    files = (file for file in dig(record.release, "chart", "files", default=[]) if file["name"].startswith("crds/"))
    texts = (base64.b64decode(file["data"] or "").decode() for file in files if file["name"].endswith(("yaml", "yml")))
    return (each for text in texts for each in manifest.parse(text) if each.obj)


def restore_crds(live: Live, earlier: Callable[[str], Obj | None], digests: Mapping[str, str]) -> Actions:
    """Restores each CRD whose spec has changed since the run found it, from the copy that `earlier` returns."""
    for name, digest in digests.items():
        found = live.get(kinds.CRD.ref(name))
        if not found or spec_digest(found) == digest or not (wanted := earlier(name)):
            continue
        if set(Versions.of(wanted).names).issuperset(stored_versions(found)):
            yield from update_crd(found, wanted, "as it was before the upgrade")
        else:
            yield Note(f"{Ref.of(found)} stays upgraded: objects are stored in a version that the previous CRD lacks.")


def update_crd(found: Obj, wanted: Obj, why: str, more: Obj | None = None) -> Iterator[Change]:
    """Patches the CRD to `wanted`, except for the conversion `clientConfig`, which a file in crds/ cannot know."""
    names = wanted["spec"]["names"]
    spec = wanted["spec"] | {"names": names | {key: names.get(key) or None for key in ("shortNames", "categories")}}
    if "preserveUnknownFields" in spec:
        spec["preserveUnknownFields"] = spec["preserveUnknownFields"] or None
    converts = has_webhook(found) and len(found["spec"]["versions"]) > 1
    if converts and "conversion" not in spec and "f:strategy" in set_by_chart(found, "spec", "conversion"):
        spec["conversion"] = {"strategy": "None"}
    address = dig(found, "spec", "conversion", "webhook", "clientConfig")
    if address and dig(spec, "conversion", "webhook"):
        spec["conversion"] = merged(spec["conversion"], {"webhook": {"clientConfig": None}})
    elif address and "conversion" in spec:
        spec["conversion"] = spec["conversion"] | {"webhook": None}
    if _without_defaults(spec["versions"]) == _without_defaults(found["spec"]["versions"]):
        del spec["versions"]
    return amend(found, {"spec": spec} | (more or {}), why)


def set_by_chart(crd: Obj, *path: str) -> set[str]:
    """The keys of managedFields below `path` that Helm or a previous upgrade set."""
    entries = dig(crd, "metadata", "managedFields", default=[])
    ours = (each for each in entries if each["manager"] in ("helm", marks.FIELD_MANAGER))
    return {key for each in ours for key in dig(each, "fieldsV1", *(f"f:{name}" for name in path), default={})}


def _without_defaults(versions: list[Obj]) -> list[Obj]:
    """The API server leaves out what is false or empty, which a chart may state explicitly."""

    def trimmed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: trimmed(inner) for key, inner in value.items() if inner or key == "status"}
        return list(map(trimmed, value)) if isinstance(value, list) else value

    return [
        trimmed(each | {"schema": None}) | {"schema": as_stored(dig(each, "schema", "openAPIV3Schema"))}
        for each in versions
    ]


class MetadataChange(Frozen):
    """A change to one label or annotation. None means absent."""

    field: str
    key: str
    before: str | None
    after: str | None


def metadata_changes(found: Obj, wanted: Obj, recorded: Obj | None) -> Iterator[MetadataChange]:
    """`recorded` is the previous chart's file. A release record lacks a subchart's, so managedFields count too."""
    conversions = [dig(crd, "spec", "conversion", default={}) for crd in (found, wanted)]
    home, declared = (dig(each, "webhook", "clientConfig", "service", "namespace") for each in conversions)
    # The webhook's address stays, and so must the source of its CA.
    elsewhere = home and declared and home != declared
    for field in ("labels", "annotations"):
        now, new, old = (dig(crd, "metadata", field, default={}) for crd in (found, wanted, recorded))
        owned = (key[2:] for key in set_by_chart(found, "metadata", field) if key != ".")
        removed = [key for key in (*old, *owned) if not key.startswith(_NOT_THE_CHARTS)]
        removed += () if owner_of(found) else old
        for key, value in sorted((dict.fromkeys(removed) | {str(key): new[key] for key in new}).items()):
            after = None if value is None else str(value)
            if after != now.get(key) and not (elsewhere and key in INJECTIONS and key in now):
                yield MetadataChange(field=field, key=key, before=now.get(key), after=after)


def apply_metadata(found: Obj, changed: tuple[MetadataChange, ...]) -> Iterator[Change]:
    return amend(
        found, _metadata_patch({each: each.after for each in changed}), "the new chart's labels and annotations"
    )


def undo_metadata(found: Obj, changed: tuple[MetadataChange, ...]) -> Iterator[Change]:
    """Reverts the changes, except where somebody has set another value since."""
    ours = (each for each in changed if dig(found, "metadata", each.field, each.key) == each.after)
    return amend(
        found, _metadata_patch({each: each.before for each in ours}), "its labels and annotations as they were"
    )


def _metadata_patch(values: dict[MetadataChange, str | None]) -> Obj:
    patch: Obj = {}
    for each, value in values.items():
        patch.setdefault(each.field, {})[each.key] = value
    return {"metadata": patch}
