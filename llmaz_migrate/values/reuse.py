"""Helm's own rules for a release's previous values."""

import re
from collections.abc import Iterable

from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import paths
from llmaz_migrate.text.plain import dump, load_values


def implied_flags(chart: Chart) -> tuple[flags.Flag, ...]:
    """With no flag that decides it, Helm keeps the previous values only if it is given no value at all."""
    if flags.decides_previous_values(chart.flags):
        return ()
    has_values = any(map(load_values, chart.values)) or any(flags.paths_set(chart.flags))
    return (("--reset-values",),) if has_values else (("--reuse-values",),)


def as_helm(chart: Chart, record: Record) -> tuple[Chart, Record]:
    """The chart and the record, edited so that layering their values gives what Helm's merge does.

    A list that --set has an index into replaces the previous list. A null removes the previous value and itself.
    """
    if flags.resets(chart.flags):
        return chart, record
    previous = record.release.get("config") or {}
    lists = (path[:at] for path in flags.paths_set(chart.flags) for at, key in enumerate(path) if isinstance(key, int))

    def in_previous(found: Iterable[paths.Path]) -> list[paths.Path]:
        return [path for path in found if paths.at(previous, path) is not paths.ABSENT]

    nulls = in_previous(path for flag in chart.flags for _, path in _pairs(flag) if path)
    kept_flags, files = _flags_without(chart.flags, nulls), list[str]()
    for text in reversed(chart.values):  # a null also removes what an earlier file sets
        nulls += in_previous(_nulls_in(load_values(text) or {}))
        files.insert(0, _file_without(text, nulls))
    for path in (*lists, *nulls):
        previous = _without(previous, path)
    given = {"values": tuple(files), "flags": kept_flags}
    return chart.model_copy(update=given), Record(record.release | {"config": previous})


def _nulls_in(values: Obj) -> list[paths.Path]:
    return [path for path in paths.leaves(values) if paths.at(values, path) is None]


def _pairs(flag: flags.Flag) -> list[tuple[str, paths.Path | None]]:
    """Each KEY=VALUE of a flag that can set null, with its path if it does."""
    pairs = re.findall(flags.PAIR, flag[1]) if flag[0] in ("--set", "--set-json") else []
    return [(each, next(flags.paths_set([("--set", each)])) if each.endswith("=null") else None) for each in pairs]


def _without(values: Obj, path: paths.Path) -> Obj:
    """A mapping that this leaves empty stays, as in Helm."""
    parent = paths.at(values, path[:-1])
    if not (isinstance(parent, dict) and path[-1] in parent):
        return values
    rest = {key: value for key, value in parent.items() if key != path[-1]}
    return paths.with_value(values, path[:-1], rest) if path[:-1] else rest


def _file_without(text: str, nulls: list[paths.Path]) -> str:
    values = load_values(text) or {}
    if not (found := [path for path in nulls if paths.at(values, path) is not paths.ABSENT]):
        return text
    for path in found:
        values = _without(values, path)
    return dump(values)


def _flags_without(given: tuple[flags.Flag, ...], nulls: list[paths.Path]) -> tuple[flags.Flag, ...]:
    """Without the nulls, and without what an earlier --set gives at or below a null of --set."""
    kept, later = list[flags.Flag](), list[paths.Path]()
    for flag in reversed(given):
        pairs, rest = _pairs(flag), list[str]()
        for text, null in reversed(pairs):
            path = next(flags.paths_set([("--set", text)])) if flag[0] == "--set" else ()
            if null in nulls:
                later += [path] if path else []
            elif not any(path[: len(each)] == each for each in later):
                rest.insert(0, text)
        kept.insert(0, flag if len(rest) == len(pairs) else (flag[0], ",".join(rest)))
    return tuple(kept)
