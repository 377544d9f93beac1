"""Migrating the storage version of a CRD. No CRD or object is deleted, so each keeps its UID."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from llmaz_migrate.crds.folder import update_crd
from llmaz_migrate.crds.versions import (
    Versions,
    has_webhook,
    interim_storage,
    kind_in,
    stored_versions,
    without_schemas,
)
from llmaz_migrate.errors import StepFailed
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Actions, Change, Gate, Sweep, amend
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, name_of
from llmaz_migrate.model.patches import merged

# On a CRD, "GENERATION,POSITION": how far the storage migration has come since its spec last changed.
_PROGRESS = f"{marks.PREFIX}/rewritten"
_NO_CONVERSION = {"strategy": "None"}


def needs_migration(found: Obj, wanted: Obj) -> bool:
    """Whether the storage version must be migrated before the CRD can be updated to `wanted`."""
    now, after = Versions.of(found), Versions.of(wanted)
    last_to_convert = has_webhook(found) and not has_webhook(wanted) and interim_storage(found, wanted) == after.storage
    return bool(now.dropped_by(after)) or (last_to_convert and stored_versions(found) != [after.storage])


def make_way(live: Live, wanted: Iterable[Obj], settled: Gate, withheld: Mapping[str, bool] = {}) -> Actions:
    """Serves the versions of both CRDs, so that both controllers work, and migrates objects out of removed versions.

    The CRDs named in `withheld` do not yet serve the versions that only the new pods can convert. For each it says
    whether the CRD is going to have a conversion webhook.
    """
    lasting = {}
    for crd in wanted:
        if found := live.get(Ref.of(crd)):
            if needs_migration(found, crd):
                lasting[name_of(crd)] = Versions.of(crd).names
            # With no version in common, no webhook converts. So the old one first migrates all objects to one version.
            if not Versions.of(found).shares(Versions.of(crd)) and _is_mixed(found):
                yield from rewrite(live, {name_of(found): Versions.of(found).names}, settled)
            if found := live.get(Ref.of(crd)):
                is_withheld = name_of(crd) in withheld
                bridge = _bridge(
                    found,
                    crd,
                    _unused_conversion(found, crd, withheld[name_of(crd)]) if is_withheld else None,
                    is_withheld,
                )
                yield from update_crd(found, bridge, "have both the old and the new versions")
    yield from rewrite(live, lasting, settled)


def start_converting(found: Obj, wanted: Obj) -> Iterator[Change]:
    """Serves the versions that need the new conversion webhook. Call late: only the new pods implement it."""
    if _needs_conversion(wanted):
        bridge = _bridge(found, wanted, (found if has_webhook(found) else wanted)["spec"]["conversion"])
        yield from update_crd(found, bridge, "serve the new versions, with their conversion webhook")


def serve_only(found: Obj, served: Collection[str], converts: bool) -> Iterator[Change]:
    """`converts` is False for a controller with no conversion webhook. One that is never called stays for now."""
    versions = [each | {"served": each["name"] in served or each["storage"]} for each in found["spec"]["versions"]]
    is_called = has_webhook(found) and sum(each["served"] for each in versions) > 1
    spec = {"versions": versions} | (
        {"conversion": {**_NO_CONVERSION, "webhook": None}} if is_called > converts else {}
    )
    return amend(found, {"spec": spec}, "serve the versions that the pods can convert")


def _unused_conversion(found: Obj, wanted: Obj, converts: bool) -> Obj | None:
    """The new conversion, if none is in use yet. The new pods may wait to inject a webhook's `caBundle`."""
    now = Versions.of(found)
    is_unused = len(now.served) == 1 and not _is_mixed(found) and interim_storage(found, wanted) == now.storage
    return (
        dig(wanted, "spec", "conversion", default=_NO_CONVERSION)
        if is_unused and converts != has_webhook(found)
        else None
    )


def rewrite(live: Live, lasting: Mapping[str, Collection[str]], settled: Gate) -> Actions:
    """Migrates every object to its CRD's storage version. `lasting` has, for each CRD, the versions that stay."""
    if any(_is_mixed(crd) for name in lasting if (crd := without_schemas(live, name))):
        yield settled  # an API server that has not seen the switch would still store the old version
    for name, versions in lasting.items():
        if not ((crd := without_schemas(live, name)) and (kind := kind_in(crd))):
            continue
        yield _sweep(crd, kind, versions)
        if _is_mixed(crd) and (now := without_schemas(live, name)):
            if Versions.of(now).storage != (storage := Versions.of(crd).storage):
                raise StepFailed(f"Somebody changed the storage version of {Ref.of(crd)} meanwhile.")
            trims = amend(now, {"status": {"storedVersions": [storage]}}, f"every object is stored in {storage}")
            yield from (replace(each, subresource="status") for each in trims)
        if now := without_schemas(live, name):
            yield from amend(now, {"metadata": {"annotations": {_PROGRESS: None}}}, "the storage migration is complete")


def _bridge(found: Obj, wanted: Obj, conversion: Obj | None = None, withheld: bool = False) -> Obj:
    now, after = Versions.of(found), Versions.of(wanted)
    interim = interim_storage(found, wanted)
    carried = interim not in now.names  # only the apiVersion changes
    conversion = conversion or (_NO_CONVERSION if carried else found["spec"].get("conversion", _NO_CONVERSION))
    # With no conversion, an update through a version that renames a field would erase it.
    held_back = _needs_conversion(wanted) and conversion["strategy"] != "Webhook"
    old, new = ({each["name"]: each for each in crd["spec"]["versions"]} for crd in (found, wanted))
    versions = []
    for name, each in (new | {name: old[name] for name in now.dropped_by(after)}).items():
        unconverted = carried and has_webhook(found) and name != now.storage
        is_due = name in after.served and not (held_back or (withheld and conversion["strategy"] == "Webhook"))
        served = name == interim or is_due or (name in now.served and not unconverted)
        as_it_is = held_back and name != interim and name in now.served
        versions.append((old[name] if as_it_is else each) | {"served": served, "storage": name == interim})
    return wanted | {"spec": wanted["spec"] | {"versions": versions, "conversion": conversion}}


def _needs_conversion(crd: Obj) -> bool:
    versions = Versions.of(crd)
    return has_webhook(crd) and len({versions.storage, *versions.served}) > 1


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
        why = f"repair the managedFields of each {kind.name} that name a removed version"
        return Sweep(why, kind, patch_for, (*needs,))
    others = tuple(Kind(f"{kind.group}/{each}", kind.name) for each in Versions.of(crd).served if each != version)
    why = f"migrate every {kind.name} to the storage version {Versions.of(crd).storage}"
    return Sweep(why, kind, patch_for, (*needs,), position if noted_at == str(generation) else "", note, others)


def _repaired(entries: list[Obj], kind: Kind, lasting: Collection[str]) -> list[Obj]:
    """An entry for a removed version fails every server-side apply. Its field manager keeps its fields."""
    repaired: dict[tuple[Any, ...], Obj] = {}
    for entry in entries:
        if entry.get("apiVersion", "").rpartition("/")[2] not in lasting:
            entry = entry | {"apiVersion": kind.api_version}
        key = tuple(entry.get(part) for part in ("manager", "operation", "subresource", "apiVersion"))
        repaired[key] = merged(repaired[key], entry) if key in repaired else entry
    return list(repaired.values())
