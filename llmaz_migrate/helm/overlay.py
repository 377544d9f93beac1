"""What Flux or Argo CD does to a chart's objects before it applies them."""

import shutil
import subprocess
from collections.abc import Sequence

from pydantic import Field

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.manifest import Document, parse
from llmaz_migrate.helm.program import workdir
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import without_annotation
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, annotations_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.text.plain import dump_json

_INDEX = "llmaz-migrate.io/document"


class Overlay(Frozen):
    kustomizations: tuple[Obj, ...] = ()
    """A HelmRelease's post-renderers."""
    metadata: Obj = Field(default_factory=dict)
    """Labels and annotations for every object."""
    tracked_by: str = ""
    """The Application that Argo CD's tracking annotation names."""
    capabilities: tuple[str, ...] = ()
    """Helm's flags that describe the cluster. With them, the chart is rendered as an install, and with no `lookup`."""
    chart_version: str = ""
    """The version as which Flux renders the chart, if that is not the chart's own."""

    def on(self, documents: Sequence[Document], namespace: str) -> tuple[Document, ...]:
        present = [each for each in documents if each.obj]
        for kustomization in self.kustomizations:
            present = _kustomized(present, kustomization)
        return tuple(each.with_object(self._with_metadata(each, namespace)) for each in present)

    def _with_metadata(self, document: Document, namespace: str) -> Obj:
        obj, ref = merged(document.obj, {"metadata": self.metadata}), document.ref(namespace)
        if self.tracked_by and ref.kind.name != kinds.CRD.name:  # Argo CD does not annotate CRDs
            tracking = f"{self.tracked_by}:{ref.kind.group}/{ref.kind.name}:{ref.namespace}/{ref.name}"
            obj = merged(obj, {"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": tracking}}})
        return obj


def built(folder: str) -> str:
    """The output of the user's own kustomize, or of the one in kubectl."""
    command = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    if not shutil.which(command[0]):
        raise BadInput("This needs kustomize, and neither it nor kubectl is on the PATH.", "Install one of them.")
    done = subprocess.run(
        [*command, "--", folder], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        cause = redacted(done.stderr.strip().rpartition("rror: ")[2].partition("\n")[0])[:300]
        raise BadInput(f"kustomize failed: {cause}", "Correct the kustomization, or the owner's postRenderers.")
    return done.stdout


def _kustomized(documents: list[Document], kustomization: Obj) -> list[Document]:
    """Runs kustomize. Each document keeps its text where it can, with the comment that names its template."""
    numbered = (merged(each.obj, {"metadata": {"annotations": {_INDEX: str(at)}}}) for at, each in enumerate(documents))
    with workdir() as work:
        work.file("all.yaml", "".join(f"---\n{dump_json(obj)}\n" for obj in numbered))
        work.file("kustomization.yaml", dump_json(kustomization | {"resources": ["all.yaml"]}))
        objects = (each.whole() for each in parse(built(str(work.folder))))
        results = {int(annotations_of(obj)[_INDEX]): obj for obj in objects if obj}
    return [documents[at].with_object(without_annotation(obj, _INDEX)) for at, obj in sorted(results.items())]
