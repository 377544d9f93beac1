"""Edit YAML text to hold other values, and keep every byte that need not change."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

import yaml

from llmaz_migrate.text.lines import changed_runs
from llmaz_migrate.text.nodes import BLOCK_STYLES, Builder, Layout, Node, compose, is_merge_key
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.text.plain import dump, dump_inline, dump_json, load_plain

_Edit = tuple[int, int, str]  # start, end, new text
_BUILDER = Builder()
_MOST_RENAMED = 20  # each is compared with every removed key
_LINE_FEED = re.compile("\n")
_HEADER = re.compile(r"[|>][-+0-9]*([^\r\n]*)")


def splice(text: str, wanted: Any) -> str:
    """The one-document `text`, edited to load equal to `wanted`. Raises yaml.YAMLError if it is not YAML."""
    if text.startswith("\ufeff"):  # the C parser does not count it in positions
        return "\ufeff" + splice(text[1:], wanted)
    root = compose(text)
    if same(_BUILDER.value(root), wanted):
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    # Each result is read back. If it is wrong, values from that depth down are rewritten whole.
    for depth in range(root.height + 1 if root else 0, -1, -1):
        with suppress(yaml.YAMLError):
            edited = _Editor(text, newline, depth).edit(root, wanted)
            if same(load_plain(edited), wanted):
                return edited
    return dump(wanted).replace("\n", newline)


def same(one: Any, other: Any) -> bool:
    """Equal, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    both_nan = one != one and other != other
    return both_nan or (one == other and isinstance(one, bool) == isinstance(other, bool))


def _renamed_key(value: Any, new_keys: dict[Any, Any]) -> str | None:
    """The new key for the same value. Renamed in place, an entry keeps its comments."""
    if len(new_keys) > _MOST_RENAMED:
        return None
    plain = (name for name in new_keys if isinstance(name, str) and name.isidentifier())
    return next((name for name in plain if same(new_keys[name], value) and load_plain(name) == name), None)


@dataclass(frozen=True, slots=True)
class _Place:
    column: int  # of the key or dash that the value belongs to
    depth: int
    key: Node | None = None
    flow: bool = False


class _Editor:
    def __init__(self, text: str, newline: str, depth: int) -> None:
        self._text, self._newline, self._depth = text, newline, depth
        self._at = Layout(text)
        self._touched: list[tuple[int, int]] = []
        self._anchored: dict[Node, Any] = {}  # the new value of each edited node that kept its anchor

    def edit(self, root: Node | None, wanted: Any) -> str:
        text = self._text
        if root is None or root.start == root.end:
            edits = [(len(text), len(text), ("\n" if text and not text.endswith("\n") else "") + dump(wanted))]
        else:
            edits = []
            for edit in self._value(root, wanted, _Place(-2, 0)):
                edits.append(edit)
                self._touched.append(edit[:2])
        parts, position = [], 0
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            parts += [text[position:start], new.replace("\n", self._newline)]
            position = max(position, end)
        return "".join([*parts, text[position:]])

    def _value(self, node: Node, wanted: Any, place: _Place) -> Iterator[_Edit]:
        if same(_BUILDER.value(node), wanted) and not self._has_stale_alias(node):
            return
        if node.target and same(self._anchored.get(node.target, ABSENT), wanted):
            return
        in_parts = place.depth < self._depth and node.children and wanted
        if in_parts and node.is_mapping and isinstance(wanted, dict) and self._keeps_a_key(node, wanted):
            self._anchored[node] = wanted
            yield from self._mapping(node, wanted, place.depth + 1)
        elif in_parts and node.is_list and isinstance(wanted, list):
            self._anchored[node] = wanted
            yield from self._list(node, wanted, place.depth + 1)
        elif place.depth < self._depth and (edits := self._lines(node, wanted)):
            self._anchored[node] = wanted
            yield from edits
        else:
            yield from self._rewrite(node, wanted, place)

    def _lines(self, node: Node, wanted: Any) -> list[_Edit]:
        """Edits to the lines of a literal block that differ. Empty if its header would have to change."""
        if not (node.is_scalar and node.event.style == "|" and isinstance(wanted, str)):
            return []
        was = node.event.value
        old, new = was.rstrip("\n").split("\n"), wanted.rstrip("\n").split("\n")
        same_ending = was[len(was.rstrip("\n")) :] == wanted[len(wanted.rstrip("\n")) :]
        if not (same_ending and old[0].strip() and new[0][:1].strip() and "".join(new).isprintable()):
            return []
        starts = [found.start() for found in _LINE_FEED.finditer(self._text, node.start, node.end)][: len(old)]
        if len(starts) < len(old):
            return []
        ends = [self._at.line_end(start) for start in [node.start, *(start + 1 for start in starts)]]
        indent = " " * (ends[1] - starts[0] - 1 - len(old[0]))
        return [
            (ends[start], ends[end], "".join(f"\n{indent}{line}" if line else "\n" for line in new[first:last]))
            for start, end, first, last in changed_runs(old, new)
        ]

    def _has_stale_alias(self, node: Node) -> bool:
        """Whether the node holds an alias of an edited node. Anchors precede aliases, so their edits are known."""
        if target := node.target:
            last = self._at.line_end(self._at.end(target))
            is_edited = any(start <= last and end >= target.start for start, end in self._touched)
            return is_edited or self._has_stale_alias(target)
        return bool(self._touched) and any(map(self._has_stale_alias, node.children))

    def _keeps_a_key(self, node: Node, wanted: dict[Any, Any]) -> bool:
        return not node.event.flow_style or any(key in wanted for key in _BUILDER.entries(node))

    def _mapping(self, node: Node, wanted: dict[Any, Any], depth: int) -> Iterator[_Edit]:
        pairs, entries, flow = node.pairs, _BUILDER.entries(node), bool(node.event.flow_style)
        column = self._at.column(pairs[0][0].start)
        given: set[Any] = set()
        gone: list[bool] = []
        new_keys = {name: value for name, value in wanted.items() if name not in entries}
        for key, value in pairs:
            if is_merge_key(key):
                merged = _BUILDER.entries(replace(node, children=[key, value]))
                gone.append(self._has_stale_alias(value) or not merged.keys() <= wanted.keys())
                if not gone[-1]:
                    given |= {name for name in merged if same(_BUILDER.value(entries[name][1]), wanted[name])}
                continue
            name = _BUILDER.key(key)
            if name not in wanted and (renamed := _renamed_key(_BUILDER.value(value), new_keys)):
                given.add(renamed)
                gone.append(False)
                del new_keys[renamed]
                yield key.start, key.end, renamed
                continue
            gone.append(name not in wanted)
            if gone[-1]:
                self._touched.append((key.start, self._at.end(value)))
            elif entries[name][0] is key:
                given.add(name)
                yield from self._value(value, wanted[name], _Place(column, depth, key, flow))
        spans = [(key.start, max(self._at.end(value), key.end)) for key, value in pairs]
        added = {name: value for name, value in wanted.items() if name not in given}
        if all(gone):
            yield spans[0][0], spans[-1][1], dump_inline(added)[1:-1] if flow else _indented(dump(added), column)
            return
        yield from self._cut(spans, gone, flow)
        if added:
            yield self._insert([span for span, cut in zip(spans, gone, strict=True) if not cut][-1], added, flow)

    def _list(self, node: Node, wanted: list[Any], depth: int) -> Iterator[_Edit]:
        items, flow = node.children, bool(node.event.flow_style)
        spans = [(item.start if flow else self._at.dash(item), self._at.end(item)) for item in items]
        becomes, before = _aligned([_BUILDER.value(item) for item in items], wanted)
        gone = [value is ABSENT for value in becomes]
        last_kept = None
        for index, item in enumerate(items):
            if gone[index]:
                self._touched.append(spans[index])
                continue
            start, column = spans[index][0], self._at.column(spans[index][0])
            if new := before.get(index):
                gap = ", " if flow else "\n" + " " * column
                yield start, start, (dump_inline(new)[1:-1] if flow else _indented(dump(new), column)) + gap
            yield from self._value(item, becomes[index], _Place(column, depth, flow=flow))
            last_kept = spans[index]
        yield from self._cut(spans, gone, flow)
        if last_kept and (new := before.get(len(items))):
            yield self._insert(last_kept, new, flow)

    def _cut(self, spans: list[tuple[int, int]], gone: list[bool], flow: bool) -> Iterator[_Edit]:
        first_kept = gone.index(False)
        for index, (start, end) in enumerate(spans):
            if not gone[index]:
                continue
            line_start = start - self._at.column(start)
            if index < first_kept and (flow or not self._at.starts_line(spans[0][0])):
                yield start, spans[index + 1][0], ""  # it shares its line with a bracket or a dash
            elif flow:
                yield spans[index - 1][1], end, ""
            elif index < first_kept:
                yield line_start, self._text.index("\n", end) + 1, ""
            else:
                yield line_start - (2 if self._text.endswith("\r\n", 0, line_start) else 1), self._at.line_end(end), ""

    def _insert(self, after: tuple[int, int], added: Any, flow: bool) -> _Edit:
        if flow:
            return after[1], after[1], ", " + self._inline(added)[1:-1]
        column, end = self._at.column(after[0]), self._at.line_end(after[1])
        return end, end, "\n" + " " * column + _indented(dump(added), column) + ("" if self._text[end:] else "\n")

    def _rewrite(self, node: Node, wanted: Any, place: _Place) -> Iterator[_Edit]:
        text, start, end = self._text, node.start, self._at.end(node)
        style = node.event.style if node.is_scalar else None
        block = dump(wanted)
        if place.flow or (node.children and node.event.flow_style):
            block = ""
        if place.key and not place.flow:
            colon = text.find(":", place.key.end) + 1
            if "\n" in text[colon:start] and "#" not in text[colon:start]:
                start = colon
        lead = " " if start and text[start - 1] in ":-" else ""
        is_collection = bool(block and wanted and isinstance(wanted, dict | list))
        if is_collection and not place.key:
            yield start, end, lead + _indented(block, self._at.column(start) + len(lead))
        elif is_collection or block.startswith("|"):
            # What follows on the line is a comment, and must not end up inside the new block.
            header = _HEADER.search(text, node.start) if style in BLOCK_STYLES else None
            line_end = self._at.line_end(end)
            comment = header[1] if header else text[end:line_end]
            if is_collection:
                start = len(text[:start].rstrip())
                new = f"{comment}\n{' ' * (place.column + 2)}{_indented(block, place.column + 2)}"
            else:
                new = lead + _indented(block.replace("\n", f"{comment}\n", 1), max(place.column, 0))
            yield start, line_end, new + ("" if text[line_end:] else "\n")
        else:
            if place.key and not place.flow and not lead and self._at.column(start) <= place.column:
                lead = "  "  # a list may stand level with its key; nothing else may
            if node.event.anchor and not node.target:
                lead += f"&{node.event.anchor} "
                self._anchored[node] = wanted
            yield start, end, lead + self._scalar(wanted, style, block)

    def _scalar(self, wanted: Any, style: str | None, block: str) -> str:
        if isinstance(wanted, str) and wanted.isprintable():
            if style == "'":
                return "'" + wanted.replace("'", "''") + "'"
            if style == '"':
                return dump_json(wanted)
        return block.rstrip("\n") or self._inline(wanted)

    def _inline(self, value: Any) -> str:
        """The value on one line, as JSON if the file is JSON."""
        if re.match(r'[\s\[]*\{\s*"', self._text):
            return dump_json(value)
        return dump_inline(value)


def _indented(block: str, column: int) -> str:
    """Indents every line but the first, which replaces the old text in place. Drops the last line break."""
    return re.sub(r"\n(?=[^\n])", "\n" + " " * column, block.removesuffix("\n"))


def _aligned(old: list[Any], new: list[Any]) -> tuple[list[Any], dict[int, list[Any]]]:
    """What each old item becomes, and the new items to put before the old one at each index."""
    if len(old) == len(new):
        return new, {}
    becomes: list[Any] = [ABSENT] * len(old)
    sources: dict[int, int] = {}
    matcher = SequenceMatcher(None, [*map(repr, old)], [*map(repr, new)], autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        sources.update(zip(range(new_start, new_end), range(old_start, old_end), strict=False))
    before: dict[int, list[Any]] = {}
    waiting: list[Any] = []
    for index, value in enumerate(new):
        if index in sources:
            becomes[sources[index]], before[sources[index]], waiting = value, waiting, []
        else:
            waiting.append(value)
    return becomes, before | {len(old): waiting}
