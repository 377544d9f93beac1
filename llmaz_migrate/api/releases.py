"""Whether the release that the user named exists."""

from contextlib import suppress

from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, labels_of
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.model.words import some, suggest


class NoSuchRelease(Refused):
    """--release names none of the cluster's."""


def require_release(migrator: Migrator, selection: Selection) -> None:
    """Many commands would otherwise ignore a mistyped name, or answer as if nothing were installed."""
    live, name = migrator.reading(), selection.release
    deployments = live.find_if_readable(kinds.DEPLOYMENT, metadata_only=True) if name else None
    if not name or deployments is None:  # the command itself reports what it may not read
        return
    found = {owner for each in deployments if (owner := owner_of(each))}
    # A chart that a GitOps tool renders leaves only this label.
    instances = {labels_of(each).get("app.kubernetes.io/instance") for each in deployments if not owner_of(each)}
    if name in instances or any(map(selection.has, found)):
        return
    crds = live.find_if_readable(kinds.CRD, metadata_only=True) or []
    found |= {owner for each in crds if (owner := owner_of(each))}
    for kind in (kinds.SECRET, kinds.CONFIG_MAP):
        records = live.find_if_readable(kind, labels="owner=helm,name", metadata_only=True) or []
        found |= {(labels_of(each)["name"], Ref.of(each).namespace) for each in records}
    with suppress(Forbidden):  # a release that is gone, or that Helm never knew, still has its runs
        if any(map(selection.has, found)) or migrator.runs():
            return
    listed = some((f"{release} in {namespace}" for release, namespace in sorted(found)), 20)
    elsewhere = name in dict(found)
    raise NoSuchRelease(
        f"There is no Helm release {name!r}"
        + (f" in {selection.namespace}. " if elsewhere else f".{suggest(name, dict(found))} ")
        + (f"Found: {listed}." if found else "What runs here belongs to no Helm release."),
        f"Correct {'-n' if elsewhere else '--release'}, or leave it out.",
    )
