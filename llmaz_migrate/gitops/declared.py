"""What a GitOps owner declares for a chart: its values, its overlay and its inventory."""

import base64
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import yaml

from llmaz_migrate.errors import Refused
from llmaz_migrate.gitops.change import HELM_RELEASE, source_in
from llmaz_migrate.gitops.owners import INSTANCE_LABELS, TRACKING_ID
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import Path
from llmaz_migrate.text.plain import load_values
from llmaz_migrate.values import parameters

_COMMA, _ESCAPED = re.compile(r"(?<!\\),"), r"\\,"
_BUILDS = ("decryption", "postBuild", "patches", "images", "components", "targetNamespace", "namePrefix", "nameSuffix")


class _From(NamedTuple):
    values: Obj
    secret: bool
    placed: bool  # by a targetPath


@dataclass(frozen=True)
class Declared:
    """`owner` is a HelmRelease, an Application or a Flux Kustomization."""

    live: Live
    owner: Obj
    product: str

    @property
    def ref(self) -> Ref:
        return Ref.of(self.owner)

    @cached_property
    def source(self) -> Path | None:
        """The path of the source in an Application's spec that renders this chart."""
        return source_in(self.owner["spec"], self.product) if self.ref.kind == APPLICATION else None

    @property
    def helm(self) -> Obj:
        return dict(dig(paths.at(self.owner["spec"], self.source), "helm", default={})) if self.source else {}

    @cached_property
    def chart_source(self) -> Obj | None:
        """A HelmRelease's OCIRepository or HelmChart."""
        namespace, _, name = dig(self.owner, "status", "helmChart", default="").rpartition("/")
        named = self.owner["spec"].get("chartRef") or {"kind": "HelmChart", "name": name, "namespace": namespace}
        if not named["name"] or named["kind"] not in ("OCIRepository", "HelmChart"):
            return None
        versions = (Kind(f"source.toolkit.fluxcd.io/{each}", named["kind"]) for each in ("v1", "v1beta2"))
        kind = next(filter(self.live.serves, versions), None)
        return self.live.get(kind.ref(named["name"], named.get("namespace") or self.ref.namespace)) if kind else None

    @property
    def oci_repository(self) -> Obj | None:
        return self.chart_source if dig(self.owner, "spec", "chartRef", "kind") == "OCIRepository" else None

    @property
    def chart_spec(self) -> Obj:
        """The spec of a HelmRelease's HelmChart, as Git declares it."""
        if dig(self.owner, "spec", "chartRef", "kind") == "HelmChart":
            return dict(dig(self.chart_source, "spec", default={}))
        return dict(dig(self.owner, "spec", "chart", "spec", default={}))

    @property
    def is_from_helm_repository(self) -> bool:
        """Flux ignores a HelmChart's version for a GitRepository or a Bucket."""
        return bool(dig(self.chart_spec, "sourceRef", "kind") == "HelmRepository")

    def values(self, files: Mapping[str, bytes]) -> Obj | None:
        """None if it renders no chart. `files` are the chart's. An Application's parameters come on top, as `flags`."""
        texts = (files[name].decode(errors="replace") for name in self._files if name in files)
        below = [_mapping(text, f"a file that {self.ref} names") for text in texts]
        if self.ref.kind.name == HELM_RELEASE:
            # A value with a targetPath takes precedence over the inline values.
            whole, placed = ([each.values for each in self._from if each.placed == last] for last in (False, True))
            return reduce(_layered, (*below, *whole, self.owner["spec"].get("values") or {}, *placed))
        if not self.source:
            return None
        inline = self.helm.get("valuesObject") or _mapping(self.helm.get("values") or "", f"{self.ref}: helm.values")
        return reduce(_layered, (*below, inline))

    def unread(self, files: Mapping[str, bytes]) -> list[str]:
        """The values files that are in Git and not in the chart."""
        return [name for name in self._files if name not in files]

    def unfollowed(self, given: Collection[str]) -> Iterator[str]:
        """The owner's settings that only its own controller can apply. `given` are the keys that the user sets."""
        spec, helm = self.owner["spec"], self.helm
        if self.ref.kind.name == "Kustomization":
            yield from (key for key in _BUILDS if spec.get(key))
        sources = spec.get("sources") or [spec.get("source") or {}]
        yield from {key for each in sources for key in ("kustomize", "plugin") if each.get(key) and not self.source}
        yield from ["helm.skipCrds"] * bool(helm.get("skipCrds"))
        yield from ["helm.namespace"] * (helm.get("namespace") not in (None, "", dig(spec, "destination", "namespace")))
        expanded = (each for each in helm.get("parameters") or [] if re.search(r"\$[\w{$]", str(each.get("value"))))
        named = (each["name"] for each in (*expanded, *(helm.get("fileParameters") or [])))
        yield from (f"the parameter {name}" for name in named if name not in given)

    @property
    def _files(self) -> list[str]:
        of_flux = self.chart_spec.get("valuesFiles") or []
        return [*(self.helm.get("valueFiles") or []), *(name for name in of_flux if name != "values.yaml")]

    @property
    def flags(self) -> tuple[tuple[str, str], ...]:
        return tuple(map(_as_flag, self.helm.get("parameters") or []))

    @property
    def private(self) -> dict[Path, object]:
        """The values that come from Secrets."""
        trees = (each.values for each in self._from if each.secret)
        return {path: paths.at(tree, path) for tree in trees for path in paths.leaves(tree)}

    def overlay(self, example: Obj | None) -> Overlay:
        """`example` is a live object of its own, which shows how Argo CD tracks."""
        ref, spec = self.ref, self.owner["spec"]
        if ref.kind != APPLICATION:
            origin = {"labels": {f"{ref.kind.group}/name": ref.name, f"{ref.kind.group}/namespace": ref.namespace}}
            given = tuple(each["kustomize"] for each in spec.get("postRenderers") or [] if each.get("kustomize"))
            return Overlay(kustomizations=given, metadata=merged(spec.get("commonMetadata"), origin))
        tracked_by = annotations_of(example or {}).get(TRACKING_ID, "").partition(":")[0]
        names = ref.name, f"{ref.namespace}_{ref.name}"
        labels = {key: name for key in INSTANCE_LABELS if (name := labels_of(example or {}).get(key)) in names}
        return Overlay(tracked_by=tracked_by) if tracked_by else Overlay(metadata={"labels": labels})

    @property
    def inventory(self) -> Iterator[Ref]:
        """The objects that the owner has applied. A HelmRelease has none: its release record lists them."""
        for each in dig(self.owner, "status", "resources", default=[]):
            if not each.get("hook"):
                kind = Kind("/".join(filter(None, (each.get("group"), each.get("version")))), each["kind"])
                yield kind.ref(each["name"], each.get("namespace", ""))
        for each in dig(self.owner, "status", "inventory", "entries", default=[]):
            namespace, _, rest = each["id"].partition("_")
            name, group, kind_name = rest.rsplit("_", 2)
            yield Kind("/".join(filter(None, (group, each["v"]))), kind_name).ref(name.replace("__", ":"), namespace)

    @cached_property
    def _from(self) -> list[_From]:
        """A HelmRelease's valuesFrom."""
        found = []
        for each in self.owner["spec"].get("valuesFrom") or []:
            ref = Kind("v1", each["kind"]).ref(each["name"], self.ref.namespace)
            key = each.get("valuesKey") or "values.yaml"
            text = dig(self.live.get(ref), "data", key)
            if text is None and not each.get("optional"):
                raise Refused(f"{self.ref} takes values from {key} in {ref}, which does not exist.", "Create it.")
            if text is not None:
                text = base64.b64decode(text).decode(errors="replace") if ref.kind == kinds.SECRET else text
                target = each.get("targetPath")
                values = _at_path(target, text) if target else _mapping(text, f"{key} in {ref}")
                found.append(_From(values, ref.kind == kinds.SECRET, bool(target)))
        return found


def version_in(declared: Declared) -> tuple[Ref, Path] | None:
    spec, ref = declared.owner["spec"], declared.ref
    if at := declared.source:
        source = paths.at(spec, at)
        packaged = source.get("chart") or str(source.get("repoURL")).startswith("oci://")
        return (ref, ("spec", *at, "targetRevision")) if packaged else None
    if repository := declared.oci_repository:
        return Ref.of(repository), ("spec", "ref", "semver" if dig(repository, "spec", "ref", "semver") else "tag")
    if not declared.is_from_helm_repository:
        return None
    if "chartRef" in spec and declared.chart_source:
        return Ref.of(declared.chart_source), ("spec", "version")
    return ref, ("spec", "chart", "spec", "version")


def _as_flag(parameter: Obj) -> tuple[str, str]:
    """Argo CD escapes commas, except in a list."""
    value = str(parameter.get("value", ""))
    escaped = value if value.startswith("{") else _COMMA.sub(_ESCAPED, value)
    return "--set-string" if parameter.get("forceString") else "--set", f"{parameter['name']}={escaped}"


def _layered(below: Obj, above: Obj) -> Obj:
    """As Helm's values merge: a null stays, since it drops a default of the chart."""
    both = {key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)}
    return below | {key: _layered(below[key], value) if key in both else value for key, value in above.items()}


def _at_path(target: str, text: str) -> Obj:
    if "[" in target or "\\" in target:
        raise Refused(f"The targetPath {target!r} in valuesFrom is not a plain path.", "Give it in a values file.")
    if text.startswith("{"):
        raise Refused(f"The value for the targetPath {target!r} is a list.", "Give it in a values file.")
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return parameters.as_values([{"name": target, "value": text[1:-1] if quoted else text, "forceString": quoted}])


def _mapping(text: str, source: str) -> Obj:
    try:
        values = load_values(text) or {}
    except yaml.YAMLError:
        values = None
    if not isinstance(values, dict):
        raise Refused(f"The values of {source} are not a YAML mapping.", "Correct them.")
    return values
