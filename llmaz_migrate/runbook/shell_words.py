"""Shell words that are safe to paste into a terminal, and that cannot end a here-document."""

import os
import shlex
from itertools import groupby

# A command substitution would drop a line break, so it has a variable.
NEWLINE_DEFINITION = "newline='\n'"


def word(text: str) -> str:
    """`text` as one shell word, on one line and in printable characters."""
    return "".join(_part("".join(run), printable) for printable, run in groupby(text, str.isprintable)) or "''"


def _part(text: str, printable: bool) -> str:
    return shlex.quote(text) if printable else "".join(map(_unprintable, text))


def _unprintable(character: str) -> str:
    octal = "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
    return '"$newline"' if character == "\n" else f"\"$(printf '{octal}')\""
