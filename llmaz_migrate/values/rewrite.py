"""Applies the renames of several releases to values, with warnings for the user."""

from dataclasses import dataclass, field, replace

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import lookalikes, reader
from llmaz_migrate.text.nodes import MAX_FILE_VALUES
from llmaz_migrate.text.paths import ABSENT, Path, at, split, without
from llmaz_migrate.text.plain import dump, load_values
from llmaz_migrate.values import cautions
from llmaz_migrate.values.plans import Plans
from llmaz_migrate.values.renames import Renaming, renamed_text


@dataclass(frozen=True, slots=True)
class Rewrite:
    text: str = field(repr=False)
    values: Obj = field(repr=False)
    warnings: tuple[str, ...]
    """They name keys, and never quote a value."""


def carried(values: Obj, plans: Plans, *, under: Path = (), passed: Plans = ()) -> Rewrite:
    """`plans` are the releases between the two versions.

    `passed` are the releases before those, whose old names are renamed too. The product's values are `under` that path,
    as a subchart's do.
    """
    values, warnings = _renamed(values, plans, under, passed)
    for key in (under + split(key) for plan in plans for key in plan.values.dropped):
        values = values if at(values, key) is ABSENT else without(values, key)  # the chart's schema may refuse it
    return Rewrite(dump(values), values, warnings)


def rewritten(text: str, plans: Plans, source: str = "values", *, under: Path = (), passed: Plans = ()) -> Rewrite:
    """Like `carried`, and keeps every byte that need not change. `source` names the file in errors."""
    if "\r" in text and "\n" not in text:  # the editor finds lines by their line feeds
        rewrite = rewritten(text.replace("\r", "\n"), plans, source, under=under, passed=passed)
        return replace(rewrite, text=rewrite.text.replace("\n", "\r"))
    values, releases = _values_in(text, source), [*passed, *plans]
    odd = lookalikes.warnings(text, source)
    warnings = (*odd, *_renamed(values, plans, under, passed)[1], *cautions.about_hidden_keys(text))
    renamed = renamed_text(text, values, renamings(releases, under), read_by_chart(releases), under)
    return Rewrite(renamed, load_values(renamed) or {}, warnings)


def renamings(plans: Plans, under: Path = ()) -> list[Renaming]:
    """Each old key with its final name. The newest comes first, so that of two old names the newer one wins."""
    found: list[Renaming] = []
    for rename in reversed([rename for plan in plans for rename in plan.values.renames]):
        old, new = under + split(rename.old), under + split(rename.new)
        newer = next((one for one in reversed(found) if new[: len(one.old)] == one.old), None)
        found.append(Renaming(old, newer.new + new[len(newer.old) :] if newer else new))
    return found


def warnings_for(values: Obj, plans: Plans, under: Path) -> tuple[str, ...]:
    """The warnings for a part of a release's values, so with no notice of new subcharts."""
    return _renamed(values, [], under, plans)[1]


def read_by_chart(plans: Plans) -> set[str]:
    """The top-level keys that the chart reads, under any of their names."""
    renamed = (key for plan in plans for each in plan.values.renames for key in (each.old, each.new))
    return {split(key)[0] for key in (*renamed, *(key for plan in plans for key in plan.values.known))}


def _renamed(values: Obj, plans: Plans, under: Path, passed: Plans) -> tuple[Obj, tuple[str, ...]]:
    warnings = []
    for renaming in renamings([*passed, *plans], under):
        if objection := renaming.objection(values):
            warnings.append(objection)
        values = renaming.of_values(values)
    if passed or plans:
        warnings += cautions.about_values(values, [*passed, *plans], under)
    return values, (*warnings, *cautions.about_new_subcharts(values, plans, under))


def _values_in(text: str, source: str) -> Obj:
    document = reader.parse(text, source, allow_duplicates=True, most=MAX_FILE_VALUES)
    if not isinstance(document.data, dict | None):
        raise document.refusal(
            f"{source}:{document.line()}: a values file is a mapping of keys to values.",
            "Check that it is the file that you give to Helm with --values.",
        )
    return document.data or {}
