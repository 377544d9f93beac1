"""Read a YAML file as people save it, and say where it is wrong without quoting what it holds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.text import lookalikes
from llmaz_migrate.text.nodes import MAX_FILE_VALUES, MAX_VALUES, Builder, Invalid, Node, compose, compose_all

MAX_BYTES = 8 << 20
MAX_LINES = 200_000

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
# The parser quotes punctuation that it expected, but also words of the file.
_QUOTED_WORD = re.compile(r""" ?(?:'[^' ]*\w[^' ]*'|"[^" ]*\w[^" ]*")""")


@dataclass(frozen=True, slots=True)
class Document:
    source: str
    data: Any = field(repr=False)
    _root: Node | None = field(repr=False)
    _builder: Builder = field(repr=False)
    _text: str = field(repr=False)

    def refusal(self, cause: str, remedy: str) -> BadInput:
        """An error that lists look-alike characters first, since those may be its invisible cause."""
        odd = lookalikes.in_text(self._text, self.source)
        return BadInput("\n".join([*odd.values(), cause]), lookalikes.RETYPE if odd else remedy)

    def line(self, *path: str | int) -> int:
        """The line of the key or item at `path`, or of the nearest one above it that exists."""
        return self._find(path)[0]

    def typed(self, *path: str | int, as_go: bool = True) -> Any:
        """The value at `path` with YAML's usual types, or None if there is none."""
        with explained(self.source):
            return Builder(as_go=as_go).value(self._find(path)[1])

    def _find(self, path: tuple[str | int, ...]) -> tuple[int, Node | None]:
        node = self._root
        line = node.line if node else 1
        for part in path:
            node = node and (node.target or node)
            if node and node.is_mapping and part in (entries := self._builder.entries(node)):
                key, node = entries[part]
                line = key.line
            elif node and node.is_list and isinstance(part, int) and 0 <= part < len(node.children):
                node = node.children[part]
                line = node.line
            else:
                return line, None
        return line, node


@dataclass(frozen=True, slots=True)
class TextFile:
    text: str = field(repr=False)  # without its byte order mark, line endings as they are
    encoding: str
    has_mark: bool

    def encoded(self, text: str) -> bytes:
        """`text` in this file's encoding, with its byte order mark."""
        return ("\ufeff" * self.has_mark + text).encode(self.encoding)


def read_file(path: str | os.PathLike[str]) -> TextFile:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions.") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES >> 20} MiB.", "Check that it is the right file.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise BadInput(f"{path} has more than {MAX_LINES:,} lines.", "Check that it is the right file.")
    encoding = _encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise BadInput(f"{path}:{line}: this is not {encoding.upper()} text.", "Save the file as UTF-8.") from None
    return TextFile(text.removeprefix("\ufeff"), encoding, text.startswith("\ufeff"))


def read_text(path: str | os.PathLike[str]) -> str:
    return read_file(path).text


def load(path: str | os.PathLike[str], *, plain_as_text: bool = False, allow_duplicates: bool = False) -> Document:
    text = read_text(path)
    return parse(text, str(path), plain_as_text=plain_as_text, allow_duplicates=allow_duplicates, most=MAX_FILE_VALUES)


def parse(
    text: str, source: str, *, plain_as_text: bool = False, allow_duplicates: bool = False, most: int = MAX_VALUES
) -> Document:
    """With `plain_as_text`, every unquoted scalar but null stays the text that was written."""
    builder = Builder(plain_as_text, allow_duplicates)
    with explained(source, text):
        _check_characters(text)
        root = compose(text, most)
        return Document(source, builder.value(root), root, builder, text)


def parse_all(text: str, source: str) -> list[tuple[slice, Any]]:
    """The position in `text` and the value of each document that is not empty."""
    with explained(source, text):
        _check_characters(text)
        roots = [root for root in compose_all(text, MAX_FILE_VALUES) if root.end > root.start]
        return [(slice(text.rfind("\n", 0, root.start) + 1, root.end), Builder().value(root)) for root in roots]


def _check_characters(text: str) -> None:
    if found := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise Invalid(line, f"YAML does not allow the character U+{ord(found[0]):04X}", "Remove it.")


def _encoding_of(content: bytes) -> str:
    """YAML tells encodings apart as JSON does. The byte order is spelled out, so that a file is saved as it was."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    return encoding + ("-le" if content[0] == 0xFF else "-be") if encoding in ("utf-16", "utf-32") else encoding


@contextmanager
def explained(source: str, text: str = "") -> Iterator[None]:
    # Never chained: PyYAML's own message quotes the line.
    try:
        yield
    except Invalid as error:
        raise BadInput(f"{source}:{error.line}: {error.cause}.", error.remedy) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if odd := [said for number, said in lookalikes.in_text(text, source).items() if number <= line]:
            raise BadInput("\n".join(odd), lookalikes.RETYPE) from None  # the parser fails only on a later line
        cause = _QUOTED_WORD.sub("", error.problem or "")
        if error.context and error.context_mark and error.context_mark.line + 1 != line:
            cause += f", {error.context} that starts on line {error.context_mark.line + 1}"
        tabbed = re.match(r" *\t", "".join(text.split("\n", line)[line - 1 : line]))
        remedy = "Indent with spaces, not tabs." if tabbed else "Check the indentation, quotes and brackets there."
        raise BadInput(f"{source}:{line}: not valid YAML: {cause}.", remedy) from None
