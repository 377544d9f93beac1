"""Rewrites any file that `values` is given: a chart's values, a parent chart's, or Flux's and Argo CD's objects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.model.words import some
from llmaz_migrate.text import lookalikes, paths, reader
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.text.plain import load_plain
from llmaz_migrate.text.splice import splice
from llmaz_migrate.values import cautions, manifests, parameters, templates
from llmaz_migrate.values.manifests import DeclaredRelease
from llmaz_migrate.values.plans import ValuesPlan, in_chart
from llmaz_migrate.values.rewrite import read_by_chart, renamings, rewritten, warnings_for

_MOST_PLACES = 20  # in one document, which is read again after each edit


@dataclass(slots=True)
class FileRewriter:
    source: str
    plans: Sequence[ValuesPlan]
    passed: Sequence[ValuesPlan]
    every: Sequence[ValuesPlan]  # also those past the target, since they list the product's keys and charts
    under: Path | None = None  # where the product's values are, if the user says so
    release: str | None = None  # the only one to rewrite, whatever its chart
    warnings: list[str] = field(default_factory=list)
    harmless: set[Path] = field(default_factory=set)  # where the diff may show a value

    def rewritten(self, text: str) -> str:
        if "\r" in text and "\n" not in text:  # the editor finds lines by their line feeds
            return self.rewritten(text.replace("\r", "\n")).replace("\n", "\r")
        documents = reader.parse_all(text, self.source)
        if any(manifests.is_object(document) for _, document in documents):
            return self._objects(text, documents)
        values = documents[0][1] if documents else None
        places = self._places([values], is_product=True)
        if self.under and not places:
            raise BadInput(
                f"{self.source} has no keys under {paths.joined(self.under)}.",
                "Give --under the subchart's name or alias, as this file has it.",
            )
        self._note_others([values], places, "")
        for place in places:
            rewrite = rewritten(text, self.plans, self.source, under=place, passed=self.passed)
            text = rewrite.text
            self.warnings += rewrite.warnings
            self._show((), place)
        return text

    @property
    def _plans(self) -> list[ValuesPlan]:
        return [*self.passed, *self.plans]

    @property
    def _product(self) -> str:
        return self.every[-1].release.product

    def _objects(self, text: str, documents: list[tuple[slice, Any]]) -> str:
        self.warnings += lookalikes.warnings(text, self.source)
        file = [document for _, document in documents]
        parts, position, seen, found = [], 0, [], False
        for span, document in documents:
            edited = text[span]
            for declared in manifests.releases_in(document, file):
                seen.append(declared.title + (f" (the chart {declared.chart})" if declared.chart else ""))
                if places := self._chosen(declared, document):
                    found = True
                    edited = self._release(edited, document, declared, places, text.count("\n", 0, span.start))
            parts += [text[position : span.start], edited]
            position = span.stop
        if not found:
            has = f"It has {some(seen)}." if seen else "It has no HelmRelease, Application or ApplicationSet."
            cause = f"{self.source} has no release {self.release or f'of {self._product}'}"
            if self.release or self.under:
                where = f" with keys under {paths.joined(self.under)}" if self.under else ""
                raise BadInput(f"{cause}{where}. {has}", "Correct --release or --under, or leave it out.")
            self.warnings.append(f"{cause}. {has}")
        return "".join([*parts, text[position:]])

    def _chosen(self, declared: DeclaredRelease, document: Any) -> list[Path]:
        """The paths of the product's values in the release's. Empty for another chart's release, or one not chosen."""
        if self.release and self.release not in declared.names:
            return []
        layers, is_product = _layers(declared, document), bool(self.release) or declared.is_of(self._product)
        places = self._places(layers, is_product)
        # Any chart may have a `prometheus.enable`, which is no reason to name its release.
        if places or not declared.chart or any(_has_distinctive_keys(one, self.every) for one in layers):
            choice = "" if is_product or places else f" --release {declared.names[0]}"
            self._note_others(layers, places, f"{declared.title}: ", choice)
        return places

    def _places(self, layers: list[Any], is_product: bool) -> list[Path]:
        if self.under:
            return [self.under] if any(isinstance(paths.at(one, self.under), dict) for one in layers) else []
        found = [] if self.under == () else [_subchart_places(one, self.every, by_alias=is_product) for one in layers]
        places = list(dict.fromkeys(place for each in found for place in each))
        if len(places) > _MOST_PLACES:
            raise BadInput(f"{self.source} seems to hold {self._product} {len(places)} times.", "Choose one: --under")
        return places or ([()] if is_product else [])

    def _note_others(self, layers: list[Any], places: list[Path], title: str, choice: str = "") -> None:
        if self.under is None and self._plans:
            others = (note for one in layers for note in _unrenamed(one, places, self._plans))
            self.warnings += (title + note + choice for note in islice(others, _MOST_PLACES))

    def _release(
        self, text: str, document: Any, declared: DeclaredRelease, places: list[Path], lines_above: int
    ) -> str:
        if "sops" in document:
            self.warnings.append(f"{declared.title} is encrypted by SOPS, and was left alone. Decrypt it first.")
            return text
        before, notes = text, list(self._elsewhere(declared))
        for place in places:
            # As `passed`, the plans give no notice of new subcharts. That needs all of the release's values.
            padded = "\n" * lines_above + text  # so that warnings count lines as the file does
            rewrite = rewritten(padded, [], self.source, under=declared.mapping + place, passed=self._plans)
            text = rewrite.text[lines_above:]
            notes += (warning for warning in rewrite.warnings if warning not in self.warnings)
            self._show(declared.mapping, place)
            if declared.text:
                text = self._string(text, declared.text, place, notes)
            for path in declared.parameters:
                text = self._parameters(text, path, place, notes)
            layers = _layers(declared, document)
            notices = [list(cautions.about_new_subcharts(one, self.plans, place)) for one in layers]
            notes += (notice for notice in notices[0] if all(notice in others for others in notices))
        pinned = in_chart(declared.version, self.every) if places == [()] else None
        if text != before and pinned and pinned.number < (target := self._plans[-1]).number:
            version = target.release.chart_version or target.release.version
            notes.append(f"Its chart {declared.version} does not read the new names. Set {version} in the same commit.")
        self.warnings += (f"{declared.title}: {warning}" for warning in notes)
        return text

    def _string(self, text: str, path: Path, place: Path, notes: list[str]) -> str:
        document = load_plain(text)
        if (given := paths.at(document, path)) in (ABSENT, None):
            return text
        if not isinstance(given, str):
            notes.append(f"{paths.joined(path)} is not a string, and was left alone. Put its keys under valuesObject.")
            return text
        inner, expressions = templates.set_aside(given)
        try:
            rewrite = rewritten(inner, [], paths.joined(path), under=place, passed=self._plans)
        except BadInput as fault:
            notes.append(f"{fault.cause} That string was left alone: correct it, or rename its keys by hand.")
            return text
        notes += (templates.put_back(warning, expressions) for warning in rewrite.warnings)
        self._show(path, place)
        return splice(text, paths.with_value(document, path, templates.put_back(rewrite.text, expressions)))

    def _parameters(self, text: str, path: Path, place: Path, notes: list[str]) -> str:
        document = load_plain(text)
        if not isinstance(given := paths.at(document, path), list):
            return text
        notes += warnings_for(parameters.as_values(given), self._plans, place)
        self.harmless |= {(*path, index, "name") for index in range(len(given))}
        wanted = parameters.renamed(given, renamings(self._plans, place))
        return splice(text, paths.with_value(document, path, wanted))

    def _elsewhere(self, declared: DeclaredRelease) -> Iterator[str]:
        for where, names in declared.elsewhere.items():
            if names:
                listed = some(map(without_credentials, names), 20)
                yield f"Values from {where} were not rewritten: {listed}. Do those too."

    def _show(self, above: Path, place: Path) -> None:
        self.harmless |= {above + path for one in renamings(self._plans, place) for path in (one.old, one.new)}


def _layers(declared: DeclaredRelease, document: Any) -> list[Any]:
    """The release's values, from each field that gives some."""
    layers = [paths.at(document, declared.mapping)]
    layers += (parameters.as_values(paths.at(document, path)) for path in declared.parameters)
    if declared.text and isinstance(given := paths.at(document, declared.text), str):
        with suppress(BadInput):  # it is named when the string is rewritten
            layers += (values for _, values in reader.parse_all(templates.set_aside(given)[0], "values"))
    return layers


def _subchart_places(values: Any, plans: Sequence[ValuesPlan], *, by_alias: bool = True) -> list[Path]:
    """The paths at which the product is a subchart, recognized by its name or, with `by_alias`, by its keys."""
    product, own = plans[-1].release.product, read_by_chart(plans)
    distinctive = {key for plan in plans for key in plan.values.distinctive}
    is_plain = isinstance(values, dict) and bool(values.keys() & distinctive)
    found = []
    for path, inner in _mappings(values, (), own):
        named, matches = path[-1] == product, bool(inner.keys() & distinctive)
        if (named and matches) or (not is_plain and (inner.keys() & own if named else by_alias and matches)):
            found.append(path)
    return found


def _has_distinctive_keys(values: Any, plans: Sequence[ValuesPlan]) -> bool:
    return bool(_subchart_places({"": values}, plans))


def _unrenamed(values: Any, taken: Sequence[Path], plans: Sequence[ValuesPlan]) -> Iterator[str]:
    """Warnings about old names that are not renamed, since they seem to be another chart's."""
    olds, product = [renaming.old for renaming in renamings(plans)], plans[-1].release.product
    for path, inner in (((), values), *_mappings(values, (), read_by_chart(plans))):
        if path not in taken and (old := next((old for old in olds if paths.at(inner, old) is not ABSENT), None)):
            flag = f"--under {paths.joined(path) or '.'}"
            yield f"{paths.joined(path + old)} is left as another chart's. If it is {product}'s, add {flag}"


def _mappings(values: Any, above: Path, own: set[str]) -> Iterator[tuple[Path, dict[Any, Any]]]:
    """The mappings that could be a subchart's values. Keys that start with x- or a dot only hold anchors."""
    for key, inner in values.items() if isinstance(values, dict) else ():
        if isinstance(inner, dict) and key not in own and not str(key).startswith(("x-", ".")):
            yield (*above, key), inner
            yield from _mappings(inner, (*above, key), own)
