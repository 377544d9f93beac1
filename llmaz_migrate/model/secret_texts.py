"""The secret strings in values and Secrets, to hide them elsewhere too: in a URL, a log or a chart's notes."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.redaction import HIDDEN, is_sensitive, names_a_secret

Path = tuple[Any, ...]
_SHORTEST = 4  # hiding a shorter text wherever it occurs would leave nothing to read


def found_in(objects: Iterable[Obj], values: Iterable[Obj] = (), more: Iterable[str] = ()) -> list[str]:
    """The secret strings and their base64 forms, the longest first."""
    found = {*more, *(str(text) for each in values for path, text in scalars(each) if holds_secret(path, text))}
    names = {"true", "false"}
    for obj in objects:
        names.add(str(dig(obj, "metadata", "name")))
        found.update(_texts_in(obj) if obj["kind"] == kinds.SECRET.name else ())
    found |= {line.strip() for text in found for line in text.splitlines()}  # a chart may indent them
    texts = {text for text in found - names if len(text) >= _SHORTEST}
    packed = {base64.b64encode(text.encode(errors="replace")).decode() for text in texts}
    return sorted(texts | packed, key=len, reverse=True)


def without(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def is_private(path: Path) -> bool:
    return any(isinstance(key, str) and is_sensitive(key) for key in path)


def holds_secret(path: Path, value: Any) -> bool:
    is_text = value != "" and not isinstance(value, dict | list | bool | None)
    return is_text and is_private(path) and not any(names_a_secret(str(key)) for key in path)


def scalars(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each scalar with its path. An environment variable's name counts as part of its value's path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from scalars(inner, (*path, value.get("name") if key == "value" else None, key))
    elif isinstance(value, list):
        for item in value:
            yield from scalars(item, path)
    else:
        yield path, value


def _texts_in(secret: Obj) -> Iterator[str]:
    yield from map(str, dig(secret, "stringData", default={}).values())
    for packed in dig(secret, "data", default={}).values():
        with suppress(ValueError):
            yield base64.b64decode(str(packed)).decode()
