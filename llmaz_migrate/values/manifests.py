"""Where the files of Flux, Argo CD, Kustomize and Helmfile keep a Helm release's values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT, Path

_ARGO_SPECS = {"Application": ("spec",), "ApplicationSet": ("spec", "template", "spec")}
# The folder of a repository's only chart, or a name that a template fills in.
_TELLS_NOTHING = re.compile(r"|\.|charts?|helm|.*[{$].*")


@dataclass(frozen=True, slots=True)
class DeclaredRelease:
    """One Helm release. Paths start at its document's root."""

    title: str
    names: tuple[str, ...]  # of the object and of the release
    chart: str | None  # None if the file does not name it
    hints: tuple[str, ...]  # other names that may reveal the chart
    mapping: Path
    text: Path | None = None  # values as a string of YAML
    parameters: tuple[Path, ...] = ()  # lists of {name, value}
    elsewhere: dict[str, list[str]] = field(default_factory=dict)  # by field, the values that are not in the file
    version: str = ""

    def is_of(self, product: str) -> bool:
        if self.chart:
            return self.chart == product
        return any(product in re.split(r"[^a-z0-9]", name.lower()) for name in (*self.names, *self.hints))


def is_object(document: Any) -> bool:
    keys = document.keys() if isinstance(document, dict) else set()
    return ({"apiVersion", "kind"} <= keys and bool(keys & {"metadata", "items"})) or any(_listed(document, ()))


def releases_in(document: Any, file: list[Any], at: Path = ()) -> Iterator[DeclaredRelease]:
    """`file` holds all the documents, since a HelmRelease may name its chart through another."""
    obj = paths.at(document, at)
    group, kind = _text(obj, "apiVersion").partition("/")[0], _text(obj, "kind")
    if kind.endswith("List"):
        for index in range(len(_list(obj, "items"))):
            yield from releases_in(document, file, (*at, "items", index))
    elif (group, kind) == ("helm.toolkit.fluxcd.io", "HelmRelease"):
        yield _of_flux(obj, file, at)
    elif group == "argoproj.io" and (spec := _ARGO_SPECS.get(kind)):
        sources = [("sources", index) for index in range(len(_list(obj, *spec, "sources")))]
        for source in (("source",), *sources):
            if _text(obj, *spec, *source, "chart") or isinstance(paths.at(obj, (*spec, *source, "helm")), dict):
                yield _of_argo(obj, (*spec, *source), at)
    elif not group.count(".") and (field := {"ConfigMap": "data", "Secret": "stringData"}.get(kind)):
        for key in (path[-1] for path in paths.leaves(obj) if path[:-1] == (field,)):
            if re.fullmatch(r".*values.*\.ya?ml", str(key)):  # as for Flux's valuesFrom
                name, text = _text(obj, "metadata", "name"), (*at, field, key)
                yield DeclaredRelease(_title(obj), (name,), None, (str(key),), mapping=(*text, ""), text=text)
    else:
        yield from _listed(obj, at)


def _listed(obj: Any, at: Path) -> Iterator[DeclaredRelease]:
    """A kustomization's charts, and a helmfile's releases."""
    for index, each in enumerate(_list(obj, "helmCharts")):
        name, files = _text(each, "name"), [_text(each, "valuesFile"), *_list(each, "additionalValuesFiles")]
        names, inline = (_text(each, "releaseName") or name,), (*at, "helmCharts", index, "valuesInline")
        elsewhere, version = {"files": [str(file) for file in files if file]}, _text(each, "version")
        yield DeclaredRelease(f"helmCharts {name}", names, name, (), inline, elsewhere=elsewhere, version=version)
    for index, each in enumerate(_list(obj, "releases")):
        name, chart, layers = _text(each, "name"), _text(each, "chart"), _list(each, "values")
        elsewhere = {"files": [layer for layer in layers if isinstance(layer, str)]}
        for layer in ([n for n, one in enumerate(layers) if isinstance(one, dict)] or [len(layers)]) if chart else ():
            inline, version = (*at, "releases", index, "values", layer), _text(each, "version")
            yield DeclaredRelease(
                f"release {name}", (name,), _chart_name(chart), (), inline, None, (), elsewhere, version
            )


def _of_flux(obj: Any, file: list[Any], at: Path) -> DeclaredRelease:
    chart, reference = paths.at(obj, ("spec", "chart", "spec")), paths.at(obj, ("spec", "chartRef"))
    if isinstance(reference, dict):
        wanted = (_text(reference, "kind"), _text(reference, "name"))
        named = (other for other in file if (_text(other, "kind"), _text(other, "metadata", "name")) == wanted)
        chart = paths.at(next(named, None), ("spec",))
    return DeclaredRelease(
        title=_title(obj),
        names=(_text(obj, "metadata", "name"), _text(obj, "spec", "releaseName")),
        chart=_chart_name(_text(chart, "chart") or _text(chart, "url")),
        hints=(_text(reference, "name"), _text(chart, "sourceRef", "name")),
        mapping=(*at, "spec", "values"),
        elsewhere={
            "valuesFrom": [f"{_text(one, 'kind')} {_text(one, 'name')}" for one in _list(obj, "spec", "valuesFrom")],
            "valuesFiles": [str(name) for name in _list(chart, "valuesFiles")],
        },
        version=_text(chart, "version") or _text(chart, "ref", "tag"),
    )


def _of_argo(obj: Any, where: Path, at: Path) -> DeclaredRelease:
    source, helm = paths.at(obj, where), (*at, *where, "helm")
    repository = _text(source, "repoURL")
    in_registry = repository.startswith("oci://") and _chart_name(repository)
    generators = _list(obj, "spec", "generators")
    return DeclaredRelease(
        title=_title(obj),
        names=(_text(obj, "metadata", "name"), _text(source, "helm", "releaseName")),
        chart=_chart_name(_text(source, "chart") or _text(source, "path")) or in_registry or None,
        hints=(repository.rstrip("/").rpartition("/")[2], _text(source, "path")),
        mapping=(*helm, "valuesObject"),
        text=(*helm, "values"),
        parameters=((*helm, "parameters"), (*helm, "fileParameters")),
        elsewhere={
            "valueFiles": [str(name) for name in _list(source, "helm", "valueFiles")],
            "the ApplicationSet": [
                *(["templatePatch"] if _text(obj, "spec", "templatePatch") else []),
                *(["generators"] if any("helm" in path for one in generators for path in paths.leaves(one)) else []),
            ],
        },
        version=_text(source, "targetRevision"),
    )


def _title(obj: Any) -> str:
    name = "/".join(filter(None, (_text(obj, "metadata", "namespace"), _text(obj, "metadata", "name"))))
    return f"{_text(obj, 'kind')} {name}"


def _chart_name(reference: str) -> str | None:
    """From a name, a folder, an archive or a URL."""
    name = re.sub(r"-v?\d+\.\d+\.\d+.*", "", reference.rstrip("/").rpartition("/")[2])
    return None if _TELLS_NOTHING.fullmatch(name) or re.fullmatch(r"v?[\d.]+", name) else name


def _text(value: Any, *path: str | int) -> str:
    found = paths.at(value, path)
    return "" if found is ABSENT or isinstance(found, dict | list | None) else str(found)


def _list(value: Any, *path: str | int) -> list[Any]:
    return found if isinstance(found := paths.at(value, path), list) else []
