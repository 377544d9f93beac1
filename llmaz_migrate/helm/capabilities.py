"""A chart may ask .Capabilities for a kind of its own crds/ folder. By the time Helm runs, that is served."""

from dataclasses import replace

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.archive import Archive, ChartFiles
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.templates import Rendering, render
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj


def with_new_crds(live: Live, helm: Helm, archive: Archive, chart: Chart, revision: int) -> Rendering:
    """Helm takes API versions either from the cluster or from flags. So two renderings by flags show what they add."""
    rendering = render(helm, archive, chart, revision=revision)
    asked_for = [each for each in rendering.crds if _asks_for(archive.chart, each.obj["spec"]["group"])]
    served = {version for crd in live.find(kinds.CRD) for version in _api_versions(crd)} if asked_for else set()
    if not (new := {version for each in asked_for for version in _api_versions(each.whole())} - served):
        return rendering
    try:
        before, after = (
            render(helm, archive, chart, revision=revision, capabilities=(live.server_version(), sorted(each)))
            for each in (served, served | new)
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


def _api_versions(crd: Obj) -> set[str]:
    spec = crd["spec"]
    served = [f"{spec['group']}/{each['name']}" for each in spec["versions"] if each.get("served")]
    return {*served, *(f"{each}/{spec['names']['kind']}" for each in served)}
