"""Turn what the API server sent into an object or an error."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from http.client import responses
from typing import Any

from llmaz_migrate.kube.errors import ApiError, Conflict, Forbidden, NotFound
from llmaz_migrate.model import secret_texts
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.redaction import HIDDEN
from llmaz_migrate.text.plain import dump_json

_CLASSES = {403: Forbidden, 404: NotFound, 409: Conflict}
_REMEDIES = {
    401: "Sign in again, check that `kubectl get namespaces` works with the same context, and run this again.",
    403: "Ask a cluster administrator to allow this, or use another --context.",
    429: "The API server is overloaded. Run this again later.",
}
_SECRETS = re.compile(r"/api/v1/namespaces/[^/]+/secrets(/|$)")
# A rejected patch is quoted back merged with the stored object, so it holds data that we never sent.
_ECHO = re.compile(r'Invalid value: (?:"(?:[^"\\]|\\.)*+"|.*)|error found in #.*|[A-Za-z0-9+/]{64,}=*', re.DOTALL)
_LONGEST_MESSAGE = 4000


def decode(content: bytes) -> Obj:
    with suppress(ValueError):
        if isinstance(value := json.loads(content), dict):
            return value
    return {"text": content.decode(errors="replace")}


def failure(status: int, reply: Obj, path: str, sent: Any = None, retry_after: str = "") -> ApiError:
    message = str(reply.get("message") or reply.get("text") or "no reason given").strip()
    if sent is not None and _SECRETS.match(path):
        message = _without_secret_data(message, sent)
    error = _CLASSES.get(status, ApiError)(
        status,
        str(reply.get("reason") or responses.get(status, "Unknown").replace(" ", "")),
        message[:_LONGEST_MESSAGE],
        _REMEDIES.get(status, "Check the health of the cluster, and run this again." if status >= 500 else ""),
        float(retry_after) if retry_after.isdecimal() else 0,
    )
    error.causes = tuple(dig(reply, "details", "causes", default=()))
    return error


def _without_secret_data(message: str, sent: Any) -> str:
    message = _ECHO.sub(lambda echo: "Invalid value" if echo[0].startswith("Invalid value") else HIDDEN, message)
    return secret_texts.without(message, secret_texts.found_in((), more=_encodings(sent)))


def _encodings(secret: Any) -> Iterator[str]:
    """Each form in which an admission webhook or policy might quote the values of a Secret."""
    for field in ("data", "stringData"):
        values = secret.get(field) if isinstance(secret, dict) else None
        for value in map(str, filter(None, values.values())) if isinstance(values, dict) else ():
            forms = [value, base64.b64encode(value.encode()).decode()]
            with suppress(ValueError):
                forms.append(base64.b64decode(value).decode())
            for form in forms:
                yield from (form, json.dumps(form)[1:-1], dump_json(form)[1:-1])
