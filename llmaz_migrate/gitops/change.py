"""What must change in an owner's spec so that its next sync changes nothing, and editing the user's copy of it."""

import json
import os
import pathlib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import Field

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.actions import Actions, Note, Task
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import APPLICATION, APPLICATION_SET, HELM_RELEASES
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged, patch_between
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.text import paths, reader
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.text.plain import keyed_as_in, load_plain, load_values
from llmaz_migrate.text.splice import splice
from llmaz_migrate.text.writer import write_atomically
from llmaz_migrate.values import parameters

HELM_RELEASE = HELM_RELEASES[0].name
_RESPECT = "RespectIgnoreDifferences=true"


class GitChange(Frozen):
    owner: Ref
    product: str
    version: str
    version_in: tuple[Ref, tuple[str | int, ...]] | None
    """The object and the field that pin the chart. None where a commit does."""
    version_before: str
    values: Obj
    """As a merge patch."""
    private: tuple[tuple[str, ...], ...] = ()
    """The values that come from a Secret or may be secret, and so are never written inline."""
    generator: str = ""
    """The ApplicationSet that generates the owner."""
    renames: dict[str, str] = Field(default_factory=dict)
    patches: tuple[Obj, ...] = ()
    """Kustomize patches for the run's edits of the chart's objects."""
    shown: str = ""
    """As a diff, with secrets masked."""
    file: str = ""
    """The user's copy of the owner, to be edited."""
    digest: str = ""
    """The new `ref.digest`, for an OCIRepository that pins another one."""
    takes_any_digest: bool = False
    """The run did not know the chart's digest, and no pod template depends on it."""
    operation: Obj | None = None
    """The sync in which Argo CD runs the chart's hooks."""

    def applied_to(self, obj: Obj, effective: Obj | None = None) -> Obj:
        """Changes the owner, its ApplicationSet or its chart source, idempotently. `effective` has valuesFrom too."""
        if obj["kind"] == APPLICATION_SET.name:
            changed = self.applied_to(APPLICATION.new(self.owner.name, spec=dig(obj, "spec", "template", "spec")))
            return paths.with_value(obj, ("spec", "template", "spec"), changed["spec"])
        if obj["kind"] == APPLICATION.name:
            return obj | {"spec": self._for_argo(obj["spec"])}
        if self.version_in and self.version_in[0].kind.name == obj["kind"]:
            obj = paths.with_value(obj, self.version_in[1], self.version)
            obj = paths.with_value(obj, ("spec", "ref", "digest"), self.digest) if self.digest else obj
        return obj | {"spec": self._for_flux(obj["spec"], effective)} if obj["kind"] == HELM_RELEASE else obj

    def _for_flux(self, spec: Obj, effective: Obj | None) -> Obj:
        if (values := self._values(spec.get("values") or {}, effective)) != (spec.get("values") or {}):
            spec = spec | {"values": values}
        renderers = spec.get("postRenderers") or []
        have = [_meaning(each) for one in renderers for each in dig(one, "kustomize", "patches", default=[])]
        if missing := [each for each in self.patches if _meaning(each) not in have]:
            spec = spec | {"postRenderers": [*renderers, {"kustomize": {"patches": missing}}]}
        return spec

    def _for_argo(self, spec: Obj) -> Obj:
        """An Application cannot patch a chart, so it is told to leave those fields alone."""
        if not (at := source_in(spec, self.product)):
            return spec
        if self.version_in:
            spec = paths.with_value(spec, (*at, "targetRevision"), self.version)
        helm = dict(dig(paths.at(spec, at), "helm", default={}))
        if given := helm.get("parameters"):
            public = (path for path in paths.leaves(self.values) if path not in self.private)
            wanted = {paths.joined(path): paths.at(self.values, path) for path in public}
            renamed = (each | {"name": self.renames.get(each["name"], each["name"])} for each in given)
            helm["parameters"] = [
                each | {"value": _typed(wanted[each["name"]])} if wanted.get(each["name"]) is not None else each
                for each in renamed
            ]
        text = helm.get("values") if not helm.get("valuesObject") else None
        inline = (load_values(text) if text else helm.get("valuesObject")) or {}
        if (values := self._values(inline, merged(inline, parameters.as_values(helm.get("parameters"))))) != inline:
            helm |= {"values": splice(text, keyed_as_in(text, values))} if text else {"valuesObject": values}
        spec = paths.with_value(spec, (*at, "helm"), helm) if helm else spec
        ignored, options = spec.get("ignoreDifferences") or [], dig(spec, "syncPolicy", "syncOptions", default=[])
        if missing := [each for each in map(_ignoring, self.patches) if each not in ignored]:
            spec = spec | {"ignoreDifferences": [*ignored, *missing]}
        if self.patches and _RESPECT not in options:
            spec = paths.with_value(spec, ("syncPolicy", "syncOptions"), [*options, _RESPECT])
        return spec

    def _values(self, inline: Obj, effective: Obj | None) -> Obj:
        for path in paths.leaves(self.values):
            value = paths.at(self.values, path)
            if value is None:
                inline = inline if paths.at(inline, path) is ABSENT else paths.without(inline, path)
            elif path not in self.private and paths.at(effective or inline, path) != value:
                inline = merged(inline, paths.with_value({}, path, value))
        return inline

    def by_hand(self) -> Iterator[str]:
        """The changes that `shown` cannot express."""
        if not self.version_in:
            yield f"Update the source of {self.owner} to {self.product} {self.version}."
        for path in self.private:
            yield f"Set {paths.joined(path)} where the owner's secret values are kept. It is not in the change above."


def source_in(spec: Obj, product: str) -> Path | None:
    places: list[Path] = [("sources", at) for at in range(len(spec.get("sources") or []))] or [("source",)]
    sources = {place: found for place in places if isinstance(found := paths.at(spec, place), dict)}

    def name(source: Obj) -> str:
        return str(source.get("chart") or (source.get("path") or "").strip(".") or source.get("repoURL", ""))

    named = [place for place, each in sources.items() if name(each).rstrip("/").rpartition("/")[2] == product]
    charts = [place for place, each in sources.items() if each.get("chart") or "helm" in each]
    return next(iter(named or (charts if len(charts) == 1 else [])), None)


def _typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _meaning(patch: Obj) -> Any:
    with suppress(yaml.YAMLError):
        return load_plain(patch.get("patch") or "")
    return None


def _ignoring(patch: Obj) -> Obj:
    body = _meaning(patch)
    ref, fields = Ref.of(body), merged(body, {"apiVersion": None, "kind": None, "metadata": {"name": None}})
    own = (path for path in paths.leaves(fields) if paths.at(fields, path) != {})
    pointers = ["".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in path) for path in own]
    entry: Obj = {"group": ref.kind.group} if ref.kind.group else {}
    entry |= {"kind": ref.kind.name, "name": ref.name}
    # A pinned image is not among them: the Application could then never change it.
    return entry | {"jsonPointers": [each for each in pointers if not each.lower().endswith("containers")]}


def edited_file(change: GitChange) -> bytes:
    """The edited file, with its comments. Raises BadInput unless it has the owner once, in an editable form."""
    file = reader.read_file(change.file)
    text, documents = file.text, reader.parse_all(file.text, change.file)
    wanted = {change.owner, *(change.version_in[:1] if change.version_in else ())}
    own = [(span, obj) for span, obj in documents if any(_is(ref, obj, change.generator) for ref in wanted)]
    for ref in sorted(wanted):
        if (number := sum(_is(ref, obj, change.generator) for _, obj in own)) != 1:
            remedy = f"Give --git-file the file that has {some(sorted(wanted))}, or leave it out."
            raise BadInput(f"{change.file} holds {ref} {counted(number, 'time')}.", remedy)
    for span, obj in reversed(own):
        try:
            changed = change.applied_to(obj)
        except yaml.YAMLError:  # values that are a template
            raise _filled_in(change) from None
        replaced = (paths.at(obj, path) for path in paths.leaves(patch_between(obj, changed)))
        if "sops" in obj or any(re.search(r"\{\{|\$\{", each) for each in replaced if isinstance(each, str)):
            raise _filled_in(change)
        text = text[: span.start] + splice(text[span], changed) + text[span.stop :]
    return file.encoded(text)


def edit_file(change: GitChange, live: Live) -> Actions:
    yield _Editing(change) if os.path.isfile(change.file) else Note(f"{change.file} is not here, so it is not edited.")


@dataclass(frozen=True)
class _Editing(Task):
    change: GitChange = field(repr=False)

    @property
    def why(self) -> str:
        return f"make the change for Git in {self.change.file}"

    def run(self, pulse: Callable[[], None]) -> None:
        write_atomically(pathlib.Path(self.change.file), edited_file(self.change))


def _filled_in(change: GitChange) -> BadInput:
    return BadInput(
        f"In {change.file}, what must change is encrypted, or filled in from elsewhere.",
        "Leave out --git-file, and make the change that the run prints.",
    )


def _is(ref: Ref, obj: Any, generator: str) -> bool:
    """A kustomization may add the namespace. An ApplicationSet's template does not contain the name."""
    if dig(obj, "kind") == APPLICATION_SET.name:
        is_generator = ref.kind == APPLICATION and dig(obj, "metadata", "name") == generator
        return is_generator and bool(dig(obj, "spec", "template", "spec"))
    named = (dig(obj, "kind"), dig(obj, "metadata", "name")) == (ref.kind.name, ref.name)
    return named and isinstance(obj.get("spec"), dict) and dig(obj, "metadata", "namespace") in (None, ref.namespace)
