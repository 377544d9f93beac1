"""Where Helm stores release records: in Secrets, or with HELM_DRIVER=configmap in ConfigMaps."""

import os
from collections.abc import Iterator
from typing import Literal

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import HELM_RELEASES
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, labels_of, name_of

Driver = Literal["secret", "configmap"]

VARIABLE = "HELM_DRIVER"
STORAGE_LABEL = "llmaz-migrate-home"  # on a temporary copy of a release record: the original's namespace
KINDS: dict[Driver, Kind] = {"secret": kinds.SECRET, "configmap": kinds.CONFIG_MAP}
_SPELLINGS: dict[str, Driver] = {
    "": "secret",
    "secret": "secret",
    "secrets": "secret",
    "configmap": "configmap",
    "configmaps": "configmap",
}


def driver_of(kind: Kind) -> Driver:
    return next(driver for driver, its_kind in KINDS.items() if its_kind == kind)


def driver_for_install() -> Driver:
    if cause := unreadable():
        raise BadInput(cause, f"Unset {VARIABLE}, or use Helm itself.")
    return _SPELLINGS[os.environ.get(VARIABLE, "")]


def stubs(live: Live, name: str, namespace: str, driver: Driver | None = None) -> list[Obj]:
    """The metadata of release records, including those that Flux stores outside the release's namespace."""
    seen = _stored_in(live, name, namespace, driver)
    own = [labels_of(stub) for stub in seen if labels_of(stub).get("name") == name]
    homes = {each["name"]: each[STORAGE_LABEL] for each in own if STORAGE_LABEL in each}
    if namespace and not own:
        homes = {release: home for release, home in _flux_storage_namespaces(live, namespace) if name in ("", release)}
    here = set(map(name_of, seen))
    for release, home in homes.items():
        there = _stored_in(live, release, home, driver)
        seen += (stub for stub in there if labels_of(stub).get("name") == release and name_of(stub) not in here)
    return seen


def _flux_storage_namespaces(live: Live, namespace: str) -> Iterator[tuple[str, str]]:
    """The name and storage namespace of each HelmRelease that targets `namespace` but is stored elsewhere."""
    kind = next(filter(live.serves, HELM_RELEASES), None)
    for found in (live.find_if_readable(kind) if kind else None) or ():
        spec, own = found.get("spec", {}), Ref.of(found)
        home = dig(found, "status", "storageNamespace") or spec.get("storageNamespace") or own.namespace
        target = spec.get("targetNamespace")
        if (target or own.namespace) == namespace != home and not spec.get("kubeConfig"):
            yield flux_release_name(found), home


def flux_release_name(owner: Obj) -> str:
    """The name of a HelmRelease's release. Flux shortens a long one, so the status takes precedence."""
    spec, named = owner["spec"], (each["name"] for each in dig(owner, "status", "history", default=[]))
    default = "-".join(filter(None, (spec.get("targetNamespace"), name_of(owner))))
    return str(next(named, spec.get("releaseName") or default))


def _stored_in(live: Live, name: str, namespace: str, driver: Driver | None) -> list[Obj]:
    """The metadata of all records, driver by driver, up to the driver that has the release `name`."""
    seen: list[Obj] = []
    for each in (driver,) if driver else _search_order(live, namespace):
        seen += live.find(KINDS[each], namespace, labels="owner=helm", metadata_only=True)
        if any(labels_of(stub).get("name") == name for stub in seen):
            break
    return seen


def _search_order(live: Live, namespace: str) -> Iterator[Driver]:
    """Lazy, so that a release in Secrets costs one request, and needs no permission on ConfigMaps."""
    listing = Permission("list", "", "configmaps", namespace)
    asked_for = _SPELLINGS.get(os.environ.get(VARIABLE, "")) == "configmap"
    if asked_for and live.allowed(listing):
        yield from ("configmap", "secret")
        return
    yield "secret"
    if asked_for or live.allowed(listing):  # a user who set HELM_DRIVER must see the Forbidden error
        yield "configmap"


def unreadable() -> str:
    """Why a release may have records that cannot be found. Empty unless HELM_DRIVER says so."""
    if (driver := os.environ.get(VARIABLE, "")) in _SPELLINGS:
        return ""
    return f"{VARIABLE} is {driver[:20]!r}, and llmaz-migrate reads releases only from Secrets and ConfigMaps."


def prefix(driver: Driver) -> str:
    """The HELM_DRIVER assignment to print before a `helm` command, since the user's shell may not have it."""
    return "" if driver == "secret" else f"{VARIABLE}={driver} "
