"""Where Flux and Argo CD get each release's chart."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from llmaz_migrate.gitops.declared import Declared
from llmaz_migrate.helm.flags import Flag
from llmaz_migrate.helm.storage import flux_release_name
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.kinds import APPLICATION, HELM_RELEASES
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, name_of
from llmaz_migrate.model.subject import ReleaseName

_REPOSITORIES = tuple(Kind(f"source.toolkit.fluxcd.io/{each}", "HelmRepository") for each in ("v1", "v1beta2"))
_THIS_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")


@dataclass(frozen=True)
class Published:
    """A chart in a repository or a registry, as `helm upgrade` would name it."""

    reference: str = field(repr=False)
    flags: tuple[Flag, ...] = field(repr=False)
    synced_version: str = ""
    """Only for an Application, which leaves no release record."""
    synced_at: str = ""

    @property
    def chart(self) -> str:
        return self.reference.rpartition("/")[2]


def by_release(live: Live) -> dict[ReleaseName, Published]:
    """Leaves out a chart that comes from Git or a bucket, and an owner that may not be read."""
    found: dict[ReleaseName, Published] = {}
    for app in _every(live, APPLICATION):
        found.update(_of_application(app))
    for owner in _every(live, *HELM_RELEASES):
        with suppress(Forbidden):
            if "spec" in owner and not owner["spec"].get("kubeConfig") and (chart := _of_flux(live, owner)):
                found[flux_release_name(owner), owner["spec"].get("targetNamespace") or Ref.of(owner).namespace] = chart
    return found


def _every(live: Live, *versions: Kind) -> list[Obj]:
    kind = next(filter(live.serves, versions), None)
    return (live.find_if_readable(kind) if kind else None) or []


def _of_flux(live: Live, owner: Obj) -> Published | None:
    declared = Declared(live, owner, "")
    if "chartRef" in owner["spec"] and (source := declared.oci_repository):
        return _at(source["spec"]["url"], "", bool(source["spec"].get("insecure")))
    kind = next(filter(live.serves, _REPOSITORIES), None)
    if not (kind and declared.is_from_helm_repository):
        return None
    named, holder = declared.chart_spec["sourceRef"], declared.chart_source if "chartRef" in owner["spec"] else owner
    if not (source := live.get(kind.ref(named["name"], named.get("namespace") or Ref.of(holder or owner).namespace))):
        return None
    return _at(source["spec"]["url"], declared.chart_spec["chart"], bool(source["spec"].get("insecure")))


def _of_application(app: Obj) -> Iterator[tuple[ReleaseName, Published]]:
    destination = dig(app, "spec", "destination", default={})
    if (destination.get("server") or destination.get("name")) not in _THIS_CLUSTER:
        return
    # The status's `sync` has the version that Git asks for, which is installed only if the Application is Synced.
    history, sync = dig(app, "status", "history", default=[]), dig(app, "status", "sync", default={})
    last = history[-1] if history else {}
    synced = sync if sync.get("status") == "Synced" else last
    revisions = synced.get("revisions") or [synced.get("revision", "")]
    for source, revision in zip(app["spec"].get("sources") or [app["spec"].get("source")], revisions, strict=False):
        url, chart = dig(source, "repoURL", default=""), dig(source, "chart", default="")
        if revision and (chart or url.startswith("oci://")):
            place = _at(url if "://" in url else f"oci://{url}", chart, plain_http=False)
            version = source["targetRevision"] if revision.startswith("sha256:") else revision
            name = dig(source, "helm", "releaseName") or name_of(app)
            published = Published(place.reference, place.flags, version, last.get("deployedAt", ""))
            yield (name, destination.get("namespace") or "default"), published


def _at(url: str, chart: str, plain_http: bool) -> Published:
    if url.startswith("oci://"):
        return Published(f"{url.rstrip('/')}/{chart}".rstrip("/"), (("--plain-http",),) if plain_http else ())
    return Published(chart, (("--repo", url),))
