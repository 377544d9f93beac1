"""What a chart renders."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags, hooks, manifest, pins, post_renderer, storage
from llmaz_migrate.helm.chart import Archive, Chart, ChartFiles
from llmaz_migrate.helm.flags import Command
from llmaz_migrate.helm.hooks import Hook
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm, HelmFailed, Workdir, workdir
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, dig, name_of
from llmaz_migrate.model.redaction import HIDDEN, is_sensitive
from llmaz_migrate.text.plain import dump_json

_KUBERNETES = "1.34.0"  # some builds of Helm assume 1.20, which charts refuse
# Helm renders the deepest template first, and all charts share one .Release.
_FIRST_TEMPLATE = f"templates/{'0/' * 40}revision.yaml"
_IN_CRDS_FOLDER = re.compile(r"[^/]+((?:/charts/[^/]+)*)/crds/")
_USUAL_FORM = r"KEY=VALUE, with \, for a comma in the value"
_FORMS = {"--set-json": "KEY=JSON", "--set-literal": "KEY=VALUE", "--set-file": "KEY=PATH, of a file that can be read"}


@dataclass(frozen=True, slots=True)
class Rendering:
    documents: tuple[Document, ...]
    hooks: tuple[Hook, ...]
    crds: tuple[Document, ...]  # from crds/ folders, which Helm installs once and never upgrades
    subcharts: dict[str, str]  # by the name of a CRD: the folder of the subchart that brings it, or ""

    def as_applied(self) -> "Rendering":
        """The rendering as Argo CD or kubectl applies it: a CRD from crds/ is an object like any other."""
        return Rendering((*self.crds, *self.documents), self.hooks, (), {})


def render(
    helm: Helm,
    archive: Archive,
    chart: Chart,
    *,
    revision: int = 1,
    as_install: bool = False,
    capabilities: Sequence[str] = (),
) -> Rendering:
    """Renders with the user's post-renderer and the GitOps owner's overlay, but without our own edits.

    `capabilities` come from `capability_flags`, and take the place of the cluster's.
    """
    if archive.objects:
        rendering = Rendering(tuple(map(manifest.document_of, archive.objects)), (), (), {})
    elif chart.overlay and chart.overlay.capabilities:
        rendering = _by_helm(helm, archive, chart, [*chart.overlay.capabilities])
    else:
        mode = [*([] if as_install else ["--is-upgrade"]), *_capabilities(helm, capabilities)]
        rendering = _by_helm(helm, _for_revision(archive, revision), chart, mode)
    documents = chart.overlay.on(rendering.documents, chart.namespace) if chart.overlay else rendering.documents
    return replace(rendering, documents=tuple(pins.pinned(documents, chart.pins, chart.namespace)))


def render_with_new_crds(live: Live, helm: Helm, archive: Archive, chart: Chart, revision: int) -> Rendering:
    """Renders as if the new CRDs were served, as they are when Helm runs: a chart may ask .Capabilities for them.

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
    group, name = crd["spec"]["group"], crd["spec"]["names"]["kind"]
    return [Kind(f"{group}/{each['name']}", name) for each in crd["spec"]["versions"] if each["served"]]


def _by_helm(helm: Helm, archive: Archive, chart: Chart, mode: list[str]) -> Rendering:
    with _as_bad_input(chart), workdir() as work:
        words = [*mode, *arguments(work, archive, chart, "template")]
        crds = [] if flags.is_on(chart.flags, "--skip-crds") else ["--include-crds"]
        plain = _split_output(_template(helm, work, [*crds, *words]))
        if not flags.post_renderer(chart.flags):
            return plain
        # Helm 3 would send crds/ through it too, and it may drop the comments that tell them from the rest.
        own, variables = post_renderer.installed(helm, work, chart, None)
        edited = _split_output(_template(helm, work, [*own, *words], variables))
        return Rendering(edited.documents, edited.hooks, plain.crds, plain.subcharts)


def render_offline(helm: Helm, archive: Archive, chart: Chart) -> Rendering:
    """Renders with no cluster."""
    with _as_bad_input(chart), workdir() as work:
        own = ["--skip-tests", "--include-crds", f"--kube-version={_KUBERNETES}"]
        return _split_output(helm.run(work, "template", *own, *arguments(work, archive, chart, "template")))


def render_installed(helm: Helm, record: Record) -> tuple[Document, ...]:
    """What the installed chart renders with no post-renderer. A record has no subcharts, so theirs are missing."""
    release, chart = record.release, record.release.get("chart") or {}
    if not chart.get("templates"):
        return ()
    with workdir() as work:
        for file in (*(chart.get("templates") or []), *(chart.get("files") or [])):
            if not re.match(r"/|crds/|charts/|requirements\.|(.*/)?\.\./", file["name"]):
                work.file(f"chart/{file['name']}", base64.b64decode(file["data"] or ""))
        work.file(f"chart/{_FIRST_TEMPLATE}", _setting_revision(release.get("version") or 1))
        about = work.file("chart/Chart.yaml", dump_json(dig(chart, "metadata", default={}) | {"dependencies": []}))
        work.file("chart/values.yaml", dump_json(chart.get("values") or {}))
        values = work.file("values.json", dump_json(release.get("config") or {}))
        words = [f"--namespace={release['namespace']}", f"--values={values}", "--", release["name"], str(about.parent)]
        try:
            return _split_output(_template(helm, work, ["--is-upgrade", *_capabilities(helm), *words])).documents
        except (HelmFailed, yaml.YAMLError):  # as when it calls a subchart's helper
            return ()


def arguments(work: Workdir, archive: Archive, chart: Chart, command: Command) -> list[str]:
    """The end of a command line. Values go in private files, since anybody can read a command line."""
    files = [work.file(f"values-{number}.yaml", text) for number, text in enumerate(chart.values)]
    own = [f"--namespace={chart.namespace}", *(f"--values={path}" for path in files)]
    if chart.overlay and chart.overlay.chart_version:
        archive = archive.with_version(chart.overlay.chart_version)
    packed = work.file("chart.tgz", archive.content)
    return [*own, *flags.for_command(chart.flags, command), "--", chart.release, str(packed)]


def capability_flags(kubernetes: str, api_versions: Iterable[str]) -> tuple[str, ...]:
    return f"--kube-version={kubernetes}", *(f"--api-versions={each}" for each in api_versions)


def _capabilities(helm: Helm, given: Sequence[str] = ()) -> list[str]:
    if not given:
        return ["--dry-run=server", *(["--validate"] if helm.major() == 3 else [])]
    # Helm 3 has `lookup` with these too. Helm 4 would take the cluster's in their place.
    return [*given, *(["--dry-run=server"] if helm.major() == 3 else [])]


def _template(helm: Helm, work: Workdir, words: list[str], variables: dict[str, str] | None = None) -> str:
    """With the memory driver, Helm still asks the cluster for `lookup` and Capabilities, but for no object.

    Otherwise it would fail on a kind that the upgrade brings, and on an object that is to be adopted.
    """
    in_memory = {storage.VARIABLE: "memory", "HELM_MEMORY_DRIVER_DATA": str(work.file("releases.yaml", "[]"))}
    environment = in_memory | (variables or {})
    return helm.run(work, "template", "--skip-tests", *words, pulse=lambda: None, **environment)


def _setting_revision(revision: int) -> bytes:
    """`helm template` has no flag for .Release.Revision, so one more template sets it."""
    return b'{{- $_ := set .Release "Revision" %d -}}' % revision


@lru_cache(maxsize=2)
def _for_revision(archive: Archive, revision: int) -> Archive:
    if revision == 1:
        return archive
    return Archive.of(archive.chart.files | {_FIRST_TEMPLATE: _setting_revision(revision)})


def _split_output(output: str) -> Rendering:
    templated, found, crds = list[Document](), list[Hook](), list[Document]()
    subcharts, source = dict[str, str](), ""
    for document in manifest.parse(output):
        source = document.source or source
        if folder := _IN_CRDS_FOLDER.match(source):
            if document.obj.get("kind") == kinds.CRD.name:
                crds.append(document)
                subcharts[name_of(document.obj)] = folder[1]
        elif hook := hooks.hook_in(document):
            found.append(hook)
        elif document.obj:
            templated.append(document)
    return Rendering(tuple(templated), tuple(found), tuple(crds), subcharts)


@contextmanager
def _as_bad_input(chart: Chart) -> Iterator[None]:
    try:
        yield
    except (HelmFailed, yaml.YAMLError) as failure:
        cause = str(failure) if isinstance(failure, HelmFailed) else "its output is not YAML"
        cause, hint = _without_values(cause, chart.flags), flags.schema_hint(cause, chart.flags)
        post_rendered = flags.post_renderer(chart.flags)
        culprits = "the chart, the values or the post-renderer" if post_rendered else "the chart or the values"
        raise BadInput(
            f"The chart {chart.shown} cannot be rendered: {cause}", f"Correct {culprits}, and run this again.{hint}"
        ) from None


def _without_values(message: str, given: Iterable[flags.Flag]) -> str:
    """Helm's error without secrets. Helm quotes a flag that it cannot parse, and a value that a schema rejects."""
    if unparsed := re.search(r"failed parsing (--set[a-z-]*)", message):
        return f"Helm cannot read a {unparsed[1]}. It takes {_FORMS.get(unparsed[1], _USUAL_FORM)}."
    for key, value in flags.values_set(given):
        if is_sensitive(key) and isinstance(value, str) and len(value) > 3:
            message = message.replace(value, HIDDEN)
    return message
