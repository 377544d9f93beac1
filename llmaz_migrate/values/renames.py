"""One rename, applied to values and to the YAML text that they came from."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import paths
from llmaz_migrate.text.nodes import Builder, Layout, Node, compose, is_merge_key
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.text.plain import load_plain
from llmaz_migrate.text.splice import same, splice

_BUILDER = Builder()


@dataclass(frozen=True, slots=True)
class Renaming:
    old: Path
    new: Path

    @property
    def in_place(self) -> bool:
        return self.old[:-1] == self.new[:-1]

    def objection(self, values: Obj) -> str | None:
        """Why the old key's value will not be the new key's."""
        was, now = paths.at(values, self.old), paths.at(values, self.new)
        old, new = paths.joined(self.old), paths.joined(self.new)
        if was is ABSENT or same(was, now):
            return None
        if now is not ABSENT:
            return f"{old} and its new name {new} are both set, and differ. {new} is kept: check its value."
        if not paths.has_room(values, self.new):
            return f"{old} cannot become {new}, since a key above that is not a mapping. Move it by hand."
        return None

    def of_values(self, values: Obj) -> Obj:
        value = paths.at(values, self.old)
        if value is ABSENT or not paths.has_room(values, self.new):
            return values
        if paths.at(values, self.new) is not ABSENT:
            return paths.without(values, self.old)
        if self.in_place:
            return paths.with_key_renamed(values, self.old, self.new[-1])
        return paths.without(paths.with_value(values, self.new, value), self.old)

    def of_keys(self, text: str, read_by_chart: Collection[str], under: Path, is_removed: bool) -> str:
        """Under a key that the chart does not read, an anchor is renamed too, so that its aliases stay."""
        if self.old[-1] not in text or not (root := compose(text)) or not root.is_mapping:
            return text
        layout = Layout(text)
        own = [pair for mapping, by_alias in _mappings_at(root, under, False) if not by_alias for pair in mapping.pairs]
        spare = [(key.start, layout.end(value)) for key, value in own if _name(key) not in read_by_chart]
        edits = {
            edit
            for mapping, by_alias in _mappings_at(root, self.old[:-1], by_alias=False)
            if not by_alias or any(start <= mapping.start < end for start, end in spare)
            for edit in self._edits(text, mapping, is_removed)
        }
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _edits(self, text: str, mapping: Node, is_removed: bool) -> Iterator[tuple[int, int, str]]:
        layout, old = Layout(text), self.old[-1]
        keeps_its_place = self.in_place and self.new[-1] not in _BUILDER.entries(mapping)
        for key, value in mapping.pairs:
            if _name(key) != old:
                continue
            end = layout.end(value)
            if keeps_its_place and (position := text.rfind(old, key.start, key.end)) >= 0:
                yield position, position + len(old), self.new[-1]
            elif is_removed and layout.starts_line(key.start) and not mapping.event.flow_style:
                comment = re.match(r"[ \t]+(?=#)", text[end : layout.line_end(end)])
                if comment and "&" not in text[mapping.start : end]:  # an anchor must keep its value
                    yield key.start, end + comment.end(), ""  # remove the entry, and keep its comment


def renamed_text(
    text: str, values: Obj, renamings: Iterable[Renaming], read_by_chart: Collection[str], under: Path
) -> str:
    """`values` are the parsed `text`. The chart's own values are `under` that path."""
    if not isinstance(paths.at(values, under), dict):
        return text
    for renaming in renamings:
        before, values = values, renaming.of_values(values)
        text = renaming.of_keys(text, read_by_chart, under, is_removed=values is not before)
    # Those edits keep comments and order. Whatever they missed or overdid is corrected here.
    parsed = load_plain(text)
    if not (own := paths.at(values, under)) or same(parsed, values):
        return text
    now = paths.at(parsed, under)
    own = own | {key: now[key] for key in own if key not in read_by_chart}
    return splice(text, paths.with_value(values, under, own) if under else own)


def _name(key: Node) -> str | None:
    return str(key.event.value) if key.is_scalar else None


def _mappings_at(node: Node, path: Path, by_alias: bool) -> Iterator[tuple[Node, bool]]:
    """Every mapping that gives keys at `path`: also merged ones, and those that a later equal key hides."""
    node, by_alias = node.target or node, by_alias or bool(node.target)
    if node.is_list and path and isinstance(path[0], int):
        for item in node.children[path[0] : path[0] + 1]:
            yield from _mappings_at(item, path[1:], by_alias)
    if not node.is_mapping:
        return
    if not path:
        yield node, by_alias
    for key, value in node.pairs:
        if is_merge_key(key):
            for source in value.children if value.is_list else [value]:
                yield from _mappings_at(source, path, by_alias)
        elif path and _name(key) == path[0]:
            yield from _mappings_at(value, path[1:], by_alias)
