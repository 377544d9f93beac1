"""Diffs of two texts, line by line."""

import difflib
from collections.abc import Iterator
from difflib import SequenceMatcher

_AHEAD = 200  # lines


def changed_lines(before: list[str], after: list[str]) -> list[str]:
    """The changed lines, with three lines of context. Each begins with "+", "-" or a space."""
    diff = list(difflib.unified_diff(before, after, lineterm="", n=3))[3:]
    return [" ..." if line.startswith("@@") else line for line in diff]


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
