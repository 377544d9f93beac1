"""Taking stored objects from one version of a CRD to another. No CRD or object is deleted, so each keeps its UID."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from llmaz_migrate.crds.folder import conform
from llmaz_migrate.crds.versions import Versions, has_webhook, kind_in, outline_of, stored_versions
from llmaz_migrate.errors import StepFailed
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Actions, Change, Gate, Sweep, amend
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, name_of
from llmaz_migrate.model.patches import merged

# On a CRD, "GENERATION,POSITION": how far its objects have been written again since its spec last changed.
_PROGRESS = f"{marks.PREFIX}/rewritten"


def make_way(live: Live, wanted: Iterable[Obj], settled: Gate) -> Actions:
    """Serve the versions of both CRDs, so that both controllers work, and store nothing in one that goes."""
    dropping = {}
    for crd in wanted:
        if found := live.get(Ref.of(crd)):
            if Versions.of(found).dropped_by(Versions.of(crd)):
                dropping[name_of(crd)] = Versions.of(crd).names
            yield from _gather(live, found, crd, settled)
            if found := live.get(Ref.of(crd)):
                yield from conform(found, _bridge(found, crd), "serve the old and the new versions side by side")
    yield from rewrite(live, dropping, settled)


def rewrite(live: Live, lasting: Mapping[str, Collection[str]], settled: Gate) -> Actions:
    """Store every object in its CRD's storage version. `lasting` has, for each CRD, the versions that will stay."""
    if any(_is_mixed(crd) for name in lasting if (crd := outline_of(live, name))):
        yield settled  # an API server that has not seen the switch would write the old version again
    for name, versions in lasting.items():
        if not ((crd := outline_of(live, name)) and (kind := kind_in(crd))):
            continue
        yield _sweep(crd, kind, versions)
        if _is_mixed(crd) and (now := outline_of(live, name)):
            if Versions.of(now).storage != (storage := Versions.of(crd).storage):
                raise StepFailed(f"Somebody changed the storage version of {Ref.of(crd)} meanwhile.")
            trims = amend(now, {"status": {"storedVersions": [storage]}}, f"every object is stored in {storage}")
            yield from (replace(each, subresource="status") for each in trims)
        if now := outline_of(live, name):
            yield from amend(now, {"metadata": {"annotations": {_PROGRESS: None}}}, "its objects are done")


def _gather(live: Live, found: Obj, wanted: Obj, settled: Gate) -> Actions:
    """With no version in common, no webhook converts. So the old one first brings all objects to one version."""
    if not {*Versions.of(found).names} & {*Versions.of(wanted).names} and _is_mixed(found):
        yield from rewrite(live, {name_of(found): Versions.of(found).names}, settled)


def _bridge(found: Obj, wanted: Obj) -> Obj:
    now, later = Versions.of(found), Versions.of(wanted)
    holder, going = now.holder(later), now.dropped_by(later)
    carried = holder not in now.names  # only the apiVersion changes
    versions = [dict(each) for each in (*wanted["spec"]["versions"], *found["spec"]["versions"])]
    versions = [each for at, each in enumerate(versions) if at < len(later.names) or each["name"] in going]
    for each in versions:
        name = each["name"]
        unconverted = carried and has_webhook(found) and name != now.storage
        each["served"] = name in (holder, *later.served) or (name in now.served and not unconverted)
        each["storage"] = name == holder
    converts = wanted if has_webhook(wanted) and not going else found
    conversion = {"strategy": "None"} if carried else converts["spec"].get("conversion", {"strategy": "None"})
    return wanted | {"spec": wanted["spec"] | {"versions": versions, "conversion": conversion}}


def _is_mixed(crd: Obj) -> bool:
    return stored_versions(crd) != [Versions.of(crd).storage]


def _sweep(crd: Obj, kind: Kind, lasting: Collection[str]) -> Sweep:
    generation, plural = dig(crd, "metadata", "generation"), crd["spec"]["names"]["plural"]
    version = kind.api_version.rpartition("/")[2]
    listed = next(each for each in crd["spec"]["versions"] if each["name"] == version)
    # Through the status, no webhook can add a default to the spec, which could restart a workload.
    subresource = "status" if dig(listed, "subresources", "status") is not None else ""

    def patch_for(obj: Obj) -> Change | None:
        entries = dig(obj, "metadata", "managedFields", default=[])
        if (repaired := _repaired(entries, kind, lasting)) != entries:
            return next(amend(obj, {"metadata": {"managedFields": repaired}}, ""))
        return Change(Ref.of(obj), {}, {}, "", subresource=subresource) if _is_mixed(crd) else None

    def note(position: str) -> Change:
        return Change(Ref.of(crd), {}, {"metadata": {"annotations": {_PROGRESS: f"{generation},{position}"}}}, "")

    noted_at, _, position = annotations_of(crd).get(_PROGRESS, "").partition(",")
    needs = [Permission(verb, kind.group, plural) for verb in ("get", "list", "patch")]
    needs += [Permission("patch", kind.group, f"{plural}/{subresource}")] if subresource else []
    if not _is_mixed(crd):
        return Sweep(
            f"repair the managedFields of each {kind.name} that name a lost version", kind, patch_for, (*needs,)
        )
    others = tuple(Kind(f"{kind.group}/{each}", kind.name) for each in Versions.of(crd).served if each != version)
    why = f"store every {kind.name} in {Versions.of(crd).storage}"
    return Sweep(why, kind, patch_for, (*needs,), position if noted_at == str(generation) else "", note, others)


def _repaired(entries: list[Obj], kind: Kind, lasting: Collection[str]) -> list[Obj]:
    """An entry for a version that is gone fails every server-side apply. Its manager keeps its fields."""
    repaired: dict[tuple[Any, ...], Obj] = {}
    for entry in entries:
        if entry.get("apiVersion", "").rpartition("/")[2] not in lasting:
            entry = entry | {"apiVersion": kind.api_version}
        key = tuple(entry.get(part) for part in ("manager", "operation", "subresource", "apiVersion"))
        repaired[key] = merged(repaired[key], entry) if key in repaired else entry
    return list(repaired.values())
