"""Markdown in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

from llmaz_migrate.model.redaction import scrubbed

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")
_CODE_OR_MARKUP = re.compile(rf"(`[^`]+`)|{_MARKUP.pattern}")
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    return _UNPRINTABLE.sub(" ", scrubbed(text)).strip()


def literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def prose(text: str) -> str:
    """Only `code` keeps its meaning."""
    return _CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", one_line(text))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {prose(item)}" for item in items)


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(map(literal, row))} |" for row in (titles, *rows))
    return "\n".join([next(lines), "|---" * len(titles) + "|", *lines])


def code(text: str, language: str = "sh") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def document(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
