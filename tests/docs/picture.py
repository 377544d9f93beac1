"""`python -m tests.docs.picture`: runs the demo on a terminal, and draws its comparison as the README's picture."""

import os
import pty
import re
import sys
from html import escape

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.docs.generated import ROOT

COLUMNS, CELL, ROW, MARGIN = 110, 8.4, 19, 16
REDRAWN = re.compile(r"^.*\x1b\[2K|\x1b\[\?25[lh]", re.MULTILINE)  # the progress bar


def demo():
    child, terminal = pty.fork()
    if not child:
        os.environ.update(COLUMNS=str(COLUMNS), TERM="xterm")
        os.execv(sys.executable, [sys.executable, "-m", "llmaz_migrate", "demo"])
    written = b""
    try:
        while chunk := os.read(terminal, 4096):
            written += chunk
    except OSError:  # how Linux says that the other end has closed
        pass
    if os.waitpid(child, 0)[1]:
        sys.exit(written.decode())
    return Text.from_ansi(REDRAWN.sub("", written.decode().replace("\r\n", "\n"))).split("\n")


def the_comparison(rows):
    """Each command with its last words, and the table."""
    shown = ("$ ", "Release ", "done ", "Done in", "Requests refused", "Longest", "Two leaders", "Workload", "Took")
    kept = [row for row in rows if row.plain.startswith(shown) or "helm upgrade --wait " in row.plain]
    return [each for row in kept for each in [Text()] * row.plain.startswith(("$", " ")) + [row]][1:]


def span(segment):
    style = segment.style
    colour = (style.color.get_truecolor(MONOKAI) if style and style.color else MONOKAI.foreground_color).hex
    weight = ' font-weight="bold"' if style and style.bold else ' opacity=".6"' if style and style.dim else ""
    return f'<tspan fill="{colour}"{weight}>{escape(segment.text)}</tspan>'


def svg(rows):
    width, height = round(COLUMNS * CELL) + 2 * MARGIN, len(rows) * ROW + 2 * MARGIN
    lines = [
        f'<text x="{MARGIN}" y="{MARGIN + number * ROW - 5}" xml:space="preserve">'
        f"{''.join(map(span, row.render(Console())))}</text>\n"
        for number, row in enumerate(rows, 1)
        if row
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="monospace" font-size="14">\n'
        f'<rect width="100%" height="100%" rx="8" fill="{MONOKAI.background_color.hex}"/>\n{"".join(lines)}</svg>\n'
    )


if __name__ == "__main__":
    (ROOT / "docs/demo.svg").write_text(svg(the_comparison(demo())))
