"""A chart may ask .Capabilities for a kind in its own crds/ folder, which is served by the time Helm runs."""

from collections.abc import Iterable
from dataclasses import replace

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.archive import Archive, ChartFiles
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.templates import Rendering, capability_flags, render
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj


def with_new_crds(live: Live, helm: Helm, archive: Archive, chart: Chart, revision: int) -> Rendering:
    """Renders as if the new CRDs were served.

    Helm takes API versions either from the cluster or from flags, so two renderings by flags show what the CRDs add.
    """
    rendering = render(helm, archive, chart, revision=revision)
    asked_for = [each for each in rendering.crds if _asks_for(archive.chart, each.obj["spec"]["group"])]
    if not (new := [kind for each in asked_for for kind in _kinds_in(each.whole()) if not live.serves(kind)]):
        return rendering
    version, served = live.server_version(), api_versions(live.served_kinds())
    try:
        before, after = (
            render(helm, archive, chart, revision=revision, capabilities=capability_flags(version, sorted(each)))
            for each in (served, served | api_versions(new))
        )
    except BadInput:  # it fails without `lookup`, which Helm 4 has only with the cluster's Capabilities
        return rendering
    was, now, real = ({each.ref(""): each for each in one.documents} for one in (before, after, rendering))
    documents = {ref: each for ref, each in real.items() if ref in now or ref not in was}
    documents |= {ref: each for ref, each in now.items() if each != was.get(ref)}
    return replace(rendering, documents=tuple(documents.values()))


def _asks_for(chart: ChartFiles, group: str) -> bool:
    templates = (text for path, text in chart.files.items() if path.startswith("templates/"))
    own = any(b"APIVersions" in text and group.encode() in text for text in templates)
    return own or any(_asks_for(each, group) for each in chart.subcharts.values())


def api_versions(served: Iterable[Kind]) -> set[str]:
    """The kinds in the form of .Capabilities.APIVersions."""
    return {each for kind in served for each in (kind.api_version, f"{kind.api_version}/{kind.name}")}


def _kinds_in(crd: Obj) -> list[Kind]:
    spec = crd["spec"]
    return [
        Kind(f"{spec['group']}/{each['name']}", spec["names"]["kind"]) for each in spec["versions"] if each["served"]
    ]
