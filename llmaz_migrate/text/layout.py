"""Positions in YAML text that the parser does not report."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from llmaz_migrate.text.nodes import Node

BLOCK_STYLES = ("|", ">")
_AHEAD = 200  # lines
_LINE_END = re.compile(r"\r?\n|\Z")


class Layout:
    def __init__(self, text: str) -> None:
        self._text = text

    def end(self, node: Node) -> int:
        """The end of the node's own text. The parser's end of a block includes the comments after it."""
        if node.children and not node.event.flow_style:
            return self.end(node.children[-1])
        if node.is_scalar and node.event.style in BLOCK_STYLES:
            body = self._text[node.start : node.end]
            kept_blank_lines = node.event.value.endswith("\n\n")
            trailing = r"\r?\n *\Z" if kept_blank_lines else r"(\r?\n *)+\Z"
            return node.start + len(re.sub(trailing, "", body))
        return node.end

    def dash(self, item: Node) -> int:
        position = item.start
        while position > 0:
            line_start = position - self.column(position)
            if found := re.match(r"[ :?-]*-(?=\s|$)", self._text[line_start:position]):
                return line_start + found.end() - 1
            position = line_start - 1
        return 0

    def column(self, position: int) -> int:
        return position - self._text.rfind("\n", 0, position) - 1

    def line_end(self, position: int) -> int:
        found = _LINE_END.search(self._text, position)
        return found.start() if found else len(self._text)

    def starts_line(self, position: int) -> bool:
        return not self._text[position - self.column(position) : position].strip()


def changed_runs(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """The start and end of each run of lines that differs, in `old` and in `new`."""
    at = new_at = 0
    while at < len(old) or new_at < len(new):
        if old[at : at + 1] == new[new_at : new_at + 1]:
            at, new_at = at + 1, new_at + 1
            continue
        # Only what follows closely is compared: on a whole file of similar lines, difflib takes minutes.
        matcher = SequenceMatcher(None, old[at : at + _AHEAD], new[new_at : new_at + _AHEAD], autojunk=False)
        _, _, gone, _, added = matcher.get_opcodes()[0]
        yield at, at + gone, new_at, new_at + added
        at, new_at = at + gone, new_at + added


def indented(block: str, column: int) -> str:
    """Indents every line but the first, which replaces the old text in place. Drops the last line break."""
    return re.sub(r"\n(?=[^\n])", "\n" + " " * column, block.removesuffix("\n"))
