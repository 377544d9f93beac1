"""The CRDs in a chart's crds/ folders, which Helm never upgrades. None is ever deleted."""

import base64
import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from llmaz_migrate.crds.gates import Established
from llmaz_migrate.crds.schemas import as_stored
from llmaz_migrate.crds.versions import Versions, has_webhook, stored_versions, without_schemas
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Note, amend, create
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged


def spec_digest(crd: Obj) -> str:
    return hashlib.sha256(json.dumps(crd["spec"], sort_keys=True).encode()).hexdigest()


def upgrade_crds(live: Live, documents: Sequence[Document], own: Collection[str]) -> Actions:
    """Creates the missing CRDs. Updates an existing CRD only if it is among `own`."""
    for document in documents:
        if not (found := without_schemas(live, name_of(document.obj))):
            yield create(document.whole(), "the new chart adds it")
        elif name_of(found) in own and (found := live.get(Ref.of(found))):
            yield from update_crd(found, document.whole(), "as the new chart has it")
    if documents:
        yield Established(tuple(name_of(document.obj) for document in documents))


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


def update_crd(found: Obj, wanted: Obj, why: str) -> Iterator[Change]:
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
    return amend(found, {"spec": spec}, why)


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
