"""The random parts of a text, found by comparing two renderings, and their values in a previous rendering."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

_PIECE = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_LONGEST_COINCIDENCE = 6  # two UUIDs may share "-4abc-"
_WORDS_OF_CONTEXT = 12
_UNQUOTED = r"""[^\s"']+?"""


@dataclass(frozen=True, slots=True)
class Part:
    before: str  # the common text since the previous part
    one: str
    other: str
    after: str  # the common text up to the next part


@dataclass(frozen=True, slots=True)
class Match:
    value: str
    at: int  # an index into the previous text
    words: int  # how many words before the value match


def parts(one: str, other: str) -> list[Part]:
    if one == other:
        return []
    lines, others = one.splitlines(keepends=True), other.splitlines(keepends=True)
    if len(lines) != len(others):
        return [Part("", one, other, "")]
    found = [
        (offset + start, offset + end, text)
        for offset, line, twin in zip(accumulate(map(len, lines), initial=0), lines, others, strict=False)
        if line != twin
        for start, end, text in _in_line(line, twin)
    ]
    if len(found) == 1 and len(one) - (found[0][1] - found[0][0]) <= 2:  # base64's padding, or chance
        return [Part("", one, other, "")]
    ends, starts = [0, *(end for _, end, _ in found)], [*(start for start, _, _ in found), len(one)]
    return [
        Part(one[ends[at] : start], one[start:end], text, one[end : starts[at + 1]])
        for at, (start, end, text) in enumerate(found)
    ]


def in_same_places(found: list[Part], previous: str) -> list[str] | None:
    """The value of each part in `previous`, if the rest of that text is the same."""
    if len(found) == 1 and not (found[0].before or found[0].after):
        return [previous] if previous else None
    pattern = "".join(f"{re.escape(part.before)}(.{{{len(part.one)}}})" for part in found) + re.escape(found[-1].after)
    return list(match.groups()) if (match := re.fullmatch(pattern, previous)) else None


def in_context(part: Part, previous: str, now: str) -> Match | None:
    """The only value that follows the same words in `previous`, and that `now` lacks."""
    following = part.after[:1].strip("\r\n")
    end = re.escape(following) if following else r"[ \t]*\r?$"
    words = re.findall(r"[A-Za-z0-9]+[^A-Za-z0-9]*", part.before[-200:])
    for count in range(min(len(words), _WORDS_OF_CONTEXT) or 1, 0, -1):
        context = r"\s+".join(map(re.escape, re.split(r"\s+", "".join(words[-count:]) or part.before)))
        start = f"(?<![A-Za-z0-9]){context}" if words else f"^{context}"
        for value in (f".{{{len(part.one)}}}", _UNQUOTED):
            found = re.finditer(f"{start}({value}){end}", previous, re.MULTILINE)
            if len(gone := {each[1]: each.start(1) for each in found if each[1] not in now}) == 1:
                return Match(*gone.popitem(), count)
    return None


def lacks_previous_value(part: Part, previous: str, now: str) -> bool:
    """Whether `previous` has a word that may be this part's value, and that `now` lacks."""
    words = re.findall(r"[A-Za-z0-9]+", previous) + re.findall(r"""[^\s"']+""", previous)
    alike = (word for word in words if len(word) == len(part.one) or (len(word) >= 16 and word.isalnum()))
    return any(word not in now for word in alike)


def _in_line(line: str, twin: str) -> Iterator[tuple[int, int, str]]:
    """The spans that differ, compared by words, since two random texts share letters by chance."""
    pieces, others = _PIECE.findall(line), _PIECE.findall(twin)
    at, twin_at = (list(accumulate(map(len, each), initial=0)) for each in (pieces, others))
    spans: list[tuple[int, int, int, int]] = []
    for verb, start, end, twin_start, twin_end in SequenceMatcher(None, pieces, others).get_opcodes():
        if verb != "equal":
            if spans and at[start] - at[spans[-1][1]] <= _LONGEST_COINCIDENCE:
                start, _, twin_start, _ = spans.pop()
            spans.append((start, end, twin_start, twin_end))
    return ((at[a], at[b], twin[twin_at[c] : twin_at[d]]) for a, b, c, d in spans)
