"""A diff of two texts, for display."""

import difflib


def changed_lines(before: list[str], after: list[str]) -> list[str]:
    """The changed lines, with three lines of context. Each begins with "+", "-" or a space."""
    diff = list(difflib.unified_diff(before, after, lineterm="", n=3))[3:]
    return [" ..." if line.startswith("@@") else line for line in diff]
