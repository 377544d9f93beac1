"""A terminal to write to. Whatever is written stays text: no markup, no escape codes, no secret."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.redaction import scrubbed
from llmaz_migrate.report.data import as_json

Part = str | tuple[str, str]  # text, or text and its style
_NARROWEST = 20
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", " ": "dim"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def text(content: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("?", scrubbed(content)), style=style)


def _joined(*parts: Part) -> Text:
    return Text.assemble(*(text(part) if isinstance(part, str) else text(*part) for part in parts))


class Screen:
    def __init__(self, stream: TextIO | None = None) -> None:
        self.console = Console(file=stream or sys.stdout, highlight=False, markup=False, emoji=False)

    def line(self, *parts: Part, indent: int = 0, wrap: bool = True) -> None:
        """Wraps only on a terminal. Pass `wrap=False` for text that a user may copy."""
        self._print(Text(" " * indent), _joined(*parts), wrap)

    def gap(self) -> None:
        """A blank line, which a log does without."""
        if self.console.is_terminal:
            self.line()

    def heading(self, title: str) -> None:
        self.gap()
        self.line((title, "bold"))

    def section(self, title: str, rows: Sequence[str]) -> None:
        """Prints nothing if there are no rows."""
        if rows:
            self.heading(title)
            self.line("\n".join(rows), indent=2)

    def diff(self, rows: Iterable[str], indent: int = 0) -> None:
        for row in rows:
            self.line((row, _DIFF_STYLES[row[0]]), indent=indent, wrap=False)

    def facts(self, facts: Mapping[str, str]) -> None:
        self.table([((label, "dim"), value) for label, value in facts.items()], indent=2)

    def table(self, rows: Sequence[Sequence[Part]], indent: int = 0, wrap: bool = True) -> None:
        """Only the last column wraps."""
        cells = [[_joined(cell) for cell in row] for row in rows]
        widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*cells, strict=True)]
        for *first, last in cells:
            for cell, width in zip(first, widths, strict=False):
                cell.pad_right(width - cell.cell_len)
            self._print(Text.assemble(" " * indent, *first), last, wrap)

    def _print(self, lead: Text, body: Text, wrap: bool) -> None:
        console, room = self.console, self.console.width - lead.cell_len
        wrapping = wrap and console.is_terminal and room >= _NARROWEST
        for row in body.wrap(console, room) if wrapping else body.split("\n", allow_blank=True):
            row.rstrip()
            if console.is_terminal:
                console.print(lead + row, soft_wrap=True)
            else:  # many times quicker, and a plan has hundreds of lines
                print(lead.plain + row.plain, file=console.file, flush=True)
            lead = Text(" " * lead.cell_len)

    def json(self, document: Obj, *, one_line: bool = False) -> None:
        print(as_json(document, one_line=one_line), file=self.console.file, flush=True)
