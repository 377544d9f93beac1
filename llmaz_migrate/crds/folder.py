"""The CRDs in a chart's crds/ folders, which Helm never upgrades. None is ever deleted."""

import base64
import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from llmaz_migrate.crds.gates import Established
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model.actions import Actions, Change, Note, amend, create
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged


def spec_digest(crd: Obj) -> str:
    return hashlib.sha256(json.dumps(crd["spec"], sort_keys=True).encode()).hexdigest()


def upgrade_crds(live: Live, documents: Sequence[Document], own: Collection[str]) -> Actions:
    """One that exists is changed only if it is among `own`."""
    for document in documents:
        if not (found := live.get(document.ref(""))):
            yield create(document.whole(), "the new chart brings it")
        elif name_of(found) in own:
            yield from conform(found, document, "as the new chart has it")
    if documents:
        yield Established(tuple(name_of(document.obj) for document in documents))


def in_crds_folder(record: Record) -> Iterator[Document]:
    """The chart's own. A record has no subchart's."""
    files = (file for file in dig(record.release, "chart", "files", default=[]) if file["name"].startswith("crds/"))
    texts = (base64.b64decode(file["data"] or "").decode() for file in files if file["name"].endswith(("yaml", "yml")))
    return (each for text in texts for each in manifest.parse(text) if each.obj)


def restore_crds(live: Live, earlier: Record, digests: Mapping[str, str]) -> Actions:
    """Those that are no longer as the run found them go back to what the earlier chart has."""
    for document in in_crds_folder(earlier):
        found = live.get(document.ref("")) if name_of(document.obj) in digests else None
        if not found or spec_digest(found) == digests[name_of(found)]:
            continue
        versions = {version["name"] for version in document.whole()["spec"]["versions"]}
        if versions.issuperset(dig(found, "status", "storedVersions", default=[])):
            yield from conform(found, document, "as the earlier chart has it")
        else:
            yield Note(f"{Ref.of(found)} stays upgraded: objects are stored in a version that the earlier one lacks.")


def conform(found: Obj, document: Document, why: str) -> Iterator[Change]:
    """A file in crds/ is no template, so it cannot know where the conversion webhook is."""
    spec = document.whole()["spec"]
    address = dig(found, "spec", "conversion", "webhook", "clientConfig")
    if address and dig(spec, "conversion", "webhook"):
        spec = merged(spec, {"conversion": {"webhook": {"clientConfig": None}}})
    elif address and "conversion" in spec:
        spec = spec | {"conversion": spec["conversion"] | {"webhook": None}}
    return amend(found, {"spec": spec}, why)
