"""What a new chart's NOTES.txt says that the previous one did not."""

import re
from dataclasses import dataclass

_VERSION = re.compile(r"v?\d+(?:\.\d+)+[\w.+-]*")
_WARNING = re.compile(
    r"\b(?:warning|caution|attention|important|breaking|deprecat\w+|action required|no longer|must)\b|⚠", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class NewNotes:
    text: str = ""  # each paragraph that has a new line
    warns: bool = False  # whether a new line has a word such as "warning" or "deprecated"

    @staticmethod
    def between(previous: str, new: str) -> "NewNotes":
        known = {(), *map(_words, previous.splitlines())}
        added = {line for line in new.splitlines() if _words(line) not in known}
        paragraphs = (each for each in re.split(r"\n\s*\n", new) if added.intersection(each.splitlines()))
        return NewNotes("\n\n".join(paragraphs).strip("\n"), any(map(_WARNING.search, added)))


def _words(line: str) -> tuple[str, ...]:
    """Without version numbers, which differ in every upgrade."""
    return tuple(re.findall(r"\w+", _VERSION.sub("", line)))
