"""Hiding what Secrets hold in a text that a chart or a pod wrote, where no name gives it away."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import suppress

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.redaction import HIDDEN

_SHORTEST = 4  # hiding a shorter text wherever it occurs would leave nothing to read


def texts_in(secret: Obj) -> Iterator[str]:
    yield from map(str, (secret.get("stringData") or {}).values())
    for packed in (secret.get("data") or {}).values():
        with suppress(ValueError):
            yield base64.b64decode(str(packed)).decode()


def without(text: str, secrets: Iterable[str]) -> str:
    lines = {line.strip() for each in secrets for line in each.splitlines()}
    for secret in sorted((each for each in lines if len(each) >= _SHORTEST), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
