"""Markdown in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

from llmaz_migrate.model.redaction import scrubbed

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")
_CODE_OR_URL = re.compile(r"(`[^`]+`|https://[\w./#%?=-]*[\w/])")
# GitHub would notify @name and link #123, even after a backslash.
_REFERENCE = re.compile(r"(?<![A-Za-z0-9])(?:@(?=\w)|#(?=\d))")
_ZERO_WIDTH_SPACE = "&#8203;"
_BEGINS_A_BLOCK = re.compile(r"^(\d*)([#+.)-])(?=[-#]*(?: |$))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", scrubbed(text)).strip()


def literal(text: str) -> str:
    return _escaped(one_line(text))


def prose(text: str) -> str:
    """Only `code` and URLs keep their meaning."""
    parts = _CODE_OR_URL.split(one_line(text))
    parts[::2] = map(_escaped, parts[::2])
    parts[1::2] = (each if each.startswith("`") else f"<{each}>" for each in parts[1::2])
    return _BEGINS_A_BLOCK.sub(r"\1\\\2", "".join(parts))


def _escaped(text: str) -> str:
    return _REFERENCE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _MARKUP.sub(r"\\\g<0>", text))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {prose(item)}" for item in items)


def listing(text: str) -> str:
    """A code block of somebody's text, with its line breaks."""
    return code(_CONTROL.sub("", scrubbed(text)), "text")


def folded(summary: str, content: str) -> str:
    """A section that a reader must open. `summary` is our own text."""
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>" if content else ""


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(map(literal, row))} |" for row in (titles, *rows))
    return "\n".join([next(lines), "|---" * len(titles) + "|", *lines])


def code(text: str, language: str = "sh") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def document(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
