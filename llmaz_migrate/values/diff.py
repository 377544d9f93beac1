"""The diff of two values files. Any value may be a password, so only the harmless ones are shown."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from operator import itemgetter

import yaml

from llmaz_migrate.model.redaction import HIDDEN, redacted
from llmaz_migrate.text import paths
from llmaz_migrate.text.lines import changed_runs
from llmaz_migrate.text.nodes import Builder, Layout, Node, compose_all
from llmaz_migrate.text.paths import Path
from llmaz_migrate.values import templates

_BUILDER = Builder()
_VALUE = re.compile(r"\S[^\r\n]*")
_LINE_BREAK = re.compile(r"\r\n?|\n")


def diff(before: str, after: str, harmless: Collection[Path]) -> list[str]:
    """A unified diff with no context lines. Only booleans, nulls and the values at `harmless` are shown."""
    if before == after:
        return []
    shown_new, shown_old = _masked(after, harmless), _masked(before, harmless)  # `after` was read last
    roots = [root for root in compose_all(before) if root.is_mapping]
    sections = [(key.line - 1, key.event.value) for root in roots for key, _ in root.pairs if key.is_scalar]
    lines: list[str] = []
    for start, end, new_start, new_end in changed_runs(_LINE_BREAK.split(before), _LINE_BREAK.split(after)):
        above = sections[: bisect_right(sections, start, key=itemgetter(0))][-1:] if end > start else []
        lines.append(" ".join([f"@@ -{_range(start, end)} +{_range(new_start, new_end)} @@", *(n for _, n in above)]))
        lines += [f"-{_with_safe_comment(line)}" for line in shown_old[start:end]]
        lines += [f"+{_with_safe_comment(line)}" for line in shown_new[new_start:new_end]]
    return lines


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _with_safe_comment(line: str) -> str:
    code, mark, comment = line.partition("#")
    return f"{code}{mark}{redacted(comment)}"


def _masked(text: str, harmless: Collection[Path]) -> list[str]:
    """The file's lines, with the values hidden."""
    return _LINE_BREAK.split(_without_values(text, (), harmless))


def _without_values(text: str, above: Path, harmless: Collection[Path]) -> str:
    layout, parts, position = Layout(text), [], 0
    for node, path in (found for root in compose_all(text) for found in _private(root, above, harmless)):
        end = layout.end(node)
        parts += [text[position : node.start], _hidden(text[node.start : end], path, harmless)]
        position = end
    return "".join([*parts, text[position:]])


def _hidden(value: str, path: Path, harmless: Collection[Path]) -> str:
    """A block scalar with a release's values is YAML too, and is masked as a file is."""
    if value.startswith("|") and path[-1:] == ("values",) and any(paths.is_under(one, [path]) for one in harmless):
        header, line_feed, block = value.partition("\n")
        inner, expressions = templates.set_aside(block)
        with suppress(yaml.YAMLError):
            shown = _without_values(inner, path, harmless)
            return header + line_feed + templates.put_back(shown, [HIDDEN] * len(expressions))
    return _VALUE.sub(HIDDEN, value)


def _private(node: Node, path: Path, harmless: Collection[Path]) -> Iterator[tuple[Node, Path]]:
    if node.is_scalar:
        value = _BUILDER.value(node)
        if not (value is None or isinstance(value, bool) or (path in harmless and redacted(value) == value)):
            yield node, path
    elif node.is_mapping:
        for key, value in node.pairs:
            yield from _private(value, (*path, _BUILDER.key(key)), harmless)
    else:
        for index, item in enumerate(node.children):
            yield from _private(item, (*path, index), harmless)
