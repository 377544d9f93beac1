"""Where Helm keeps its records: in Secrets, or with HELM_DRIVER=configmap in ConfigMaps."""

import os
from collections.abc import Iterator

from llmaz_migrate.helm.release import Driver
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, labels_of

VARIABLE = "HELM_DRIVER"
_KINDS: dict[Driver, Kind] = {"secret": kinds.SECRET, "configmap": kinds.CONFIG_MAP}
_SPELLINGS: dict[str, Driver] = {
    "": "secret",
    "secret": "secret",
    "secrets": "secret",
    "configmap": "configmap",
    "configmaps": "configmap",
}


def driver_of(kind: Kind) -> Driver:
    return next(driver for driver, its_kind in _KINDS.items() if its_kind == kind)


def stubs(live: Live, name: str, namespace: str, driver: Driver | None = None) -> list[Obj]:
    """The metadata of all records in each storage that was searched. The search ends where `name` is found."""
    seen: list[Obj] = []
    for each in (driver,) if driver else _search_order(live, namespace):
        seen += live.find(_KINDS[each], namespace, labels="owner=helm", metadata_only=True)
        if any(labels_of(stub).get("name") == name for stub in seen):
            break
    return seen


def _search_order(live: Live, namespace: str) -> Iterator[Driver]:
    """Lazy, so that a release in Secrets costs one request, and takes no right to ConfigMaps."""
    listing = Permission("list", "", "configmaps", namespace)
    asked_for = _SPELLINGS.get(os.environ.get(VARIABLE, "")) == "configmap"
    if asked_for and live.allowed(listing):
        yield from ("configmap", "secret")
        return
    yield "secret"
    if asked_for or live.allowed(listing):  # a user who asked for them must hear of the refusal
        yield "configmap"


def unreadable() -> str:
    """Why a release may have records that cannot be found. Empty unless HELM_DRIVER says so."""
    if (driver := os.environ.get(VARIABLE, "")) in _SPELLINGS:
        return ""
    return f"{VARIABLE} is {driver[:20]!r}, and llmaz-migrate reads Helm's records only from Secrets and ConfigMaps."


def prefix(driver: Driver) -> str:
    """For a `helm` command that the user is to type, in a shell that may not have the variable."""
    return "" if driver == "secret" else f"{VARIABLE}={driver} "
