"""Unicode characters that look like ASCII ones, as a web page or a word processor leaves them in YAML."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import yaml

from llmaz_migrate.text.nodes import MAX_FILE_VALUES, events

RETYPE = "Type that part of the line again. If the character is meant, put its value in quotes."

_KINDS = {
    "is no space to YAML": "\u00a0\u2000-\u200a\u202f\u205f\u3000",
    "cannot be seen": "\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff",
    "is no colon to YAML": "\uff1a",
    "is not a plain -": "\u2010-\u2015\u2212",
    "is no quote to YAML": "\u2018\u2019\u201c-\u201e",
}
ODD = re.compile(f"[{''.join(_KINDS.values())}]")
_ODD_LINE = re.compile(f"^.*?{ODD.pattern}.*", re.MULTILINE)
# A comment, or a value that starts with two words.
_PROSE = re.compile(r"(?:^|[ \t])#|[:-] (?=\w[^ :,]* \w)")
_MOST = 10


def in_text(text: str, source: str) -> dict[int, str]:
    """A message by line number, for the first few look-alikes outside comments, sentences and quoted text."""
    return dict(islice(_found(text, source), _MOST)) if ODD.search(text) else {}


def warnings(text: str, source: str) -> list[str]:
    return [f"{cause} Type it again." for cause in in_text(text, source).values()]


def _found(text: str, source: str) -> Iterator[tuple[int, str]]:
    for line in _ODD_LINE.finditer(_without_quoted_values(text)):
        if odd := ODD.search(_PROSE.split(line[0], maxsplit=1)[0]):
            number = text.count("\n", 0, line.start()) + 1
            name = f"{unicodedata.name(odd[0]).lower()} (U+{ord(odd[0]):04X})"
            fault = next(fault for fault, kind in _KINDS.items() if re.match(f"[{kind}]", odd[0]))
            yield number, f"{source}:{number}: the {name} in column {odd.end()} {fault}."


def _without_quoted_values(text: str) -> str:
    """With the look-alikes in quoted and block scalars replaced by "x". Positions do not change."""
    parts, position = [], 0
    with suppress(yaml.YAMLError):  # the text after a syntax error is left as it is
        for event in islice(events(text), 2 * MAX_FILE_VALUES):
            if isinstance(event, yaml.ScalarEvent) and event.style:
                start, end = event.start_mark.index, event.end_mark.index  # type: ignore[union-attr]
                parts += [text[position:start], ODD.sub("x", text[start:end])]
                position = end
    return "".join([*parts, text[position:]])
