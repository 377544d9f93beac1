"""Whether the release that the user named is the one in the cluster."""

from llmaz_migrate.errors import Refused
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, labels_of
from llmaz_migrate.model.words import some, suggest


class NoSuchRelease(Refused):
    """--release names none of the cluster's."""


def require_release(live: Live, name: str) -> None:
    """Many commands would otherwise ignore a mistyped name, or answer as if nothing were installed."""
    deployments = live.find_if_readable(kinds.DEPLOYMENT, metadata_only=True)
    if deployments is None:  # the command says itself what it may not read
        return
    found = {owner for each in deployments if (owner := owner_of(each))}
    # A chart that a GitOps tool renders leaves only this label.
    instances = {labels_of(each).get("app.kubernetes.io/instance") for each in deployments}
    if name in instances or name in dict(found):
        return
    crds = live.find_if_readable(kinds.CRD, metadata_only=True) or []
    records = live.find_if_readable(kinds.SECRET, labels="owner=helm,name", metadata_only=True) or []
    found |= {owner for each in crds if (owner := owner_of(each))}
    found |= {(labels_of(each)["name"], Ref.of(each).namespace) for each in records}
    if name in dict(found):
        return
    listed = some((f"{release} in {namespace}" for release, namespace in sorted(found)), 20)
    raise NoSuchRelease(
        f"There is no Helm release {name!r}.{suggest(name, dict(found))} "
        + (f"Found: {listed}." if found else "What runs here belongs to no Helm release."),
        "Correct --release, or leave it out.",
    )
