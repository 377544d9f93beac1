"""A request to the API server, from its first attempt to an object or an error. No retry passes the deadline."""

import base64
import json
import logging
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.client import responses
from typing import Any, TypeVar
from urllib.parse import urlencode

import tenacity

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.config import Endpoint
from llmaz_migrate.kube.errors import ApiError, Conflict, Forbidden, NoCredentials, NotFound, OutOfTime, Unreachable
from llmaz_migrate.kube.transport import Response, Transport
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.redaction import HIDDEN, secret_texts, without_texts
from llmaz_migrate.text.plain import dump_json

JSON = "application/json"
TIMEOUT_VARIABLE = "LLMAZ_MIGRATE_REQUEST_TIMEOUT"

_PATIENCE_BEFORE_FIRST_ANSWER = 1.0
_START_UP_SECONDS = 10.0
_SIGN_IN_SECONDS = 300.0  # a person may have to finish in a browser
_BACK_OFF = tenacity.wait_exponential(multiplier=0.05, max=1) + tenacity.wait_random(0, 0.05)
_T = TypeVar("_T")
_log = logging.getLogger("llmaz_migrate.kube")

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


class Session:
    """A write is retried when its response is lost, so its own first attempt can cause Conflict or NotFound."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.deadline: float | None = None
        self.guard: Callable[[str], None] = lambda method: None  # runs before each attempt, and raises to stop it
        self.patience = 60.0  # seconds for which a failing request is retried
        self.timeout = _request_timeout()
        self._transport = Transport(endpoint)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: dict[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float | None = None,
        retry: bool = True,
    ) -> Obj:
        headers = {"Accept": accept} | ({} if body is None else {"Content-Type": content_type})

        def attempt() -> Obj:
            response, until = self._open(method, path, query or {}, headers, body, timeout or self.timeout)
            return decode(b"".join(self._transport.chunks(response, until)))

        return self._with_retries(method, attempt, self.patience if retry else 0)

    def _open(
        self, method: str, path: str, query: dict[str, str], headers: dict[str, str], body: Any, seconds: float
    ) -> tuple[Response, float]:
        """A successful response with its body unread, and its deadline. A 401 is retried once with new credentials."""
        query = {key: value for key, value in query.items() if value}
        target = f"{path}?{urlencode(query)}" if query else path
        content = None if body is None else dump_json(body).encode()
        credentials, renewed = self.endpoint.credentials, False
        while True:
            identity = credentials.current(min(_SIGN_IN_SECONDS, self._time_left()))
            # After signing in, which can be slow: the guard must run just before the request is sent.
            self.guard(method)
            until = time.monotonic() + min(seconds, self._time_left())
            response = self._transport.send(method, target, headers, content, identity, until)
            _log.debug("%s %s %d", method, path, response.status)
            if 200 <= response.status < 300:
                return response, until
            reply = decode(b"".join(self._transport.chunks(response, until)))
            if response.status != 401 or renewed:
                wait = response.headers.get("Retry-After", "")
                raise api_error(response.status, reply, path, body, wait)
            credentials.reject(identity)
            renewed = True

    def _with_retries(self, method: str, attempt: Callable[[], _T], patience: float) -> _T:
        started = time.monotonic()

        def patience_left() -> float:
            allowed = patience if self._transport.answered else min(patience, _PATIENCE_BEFORE_FIRST_ANSWER)
            return started + allowed - time.monotonic()

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return max(_BACK_OFF(state), error.retry_after if isinstance(error, ApiError) else 0)

        def sleep(seconds: float) -> None:
            wake = time.monotonic() + seconds
            while (rest := wake - time.monotonic()) > 0:
                time.sleep(min(rest, self._time_left(), 1))
                if rest > 1:
                    self.guard(method)  # a long Retry-After must not hold up Ctrl-C

        last_fault = ""

        def noted_attempt() -> _T:
            nonlocal last_fault
            try:
                return attempt()
            except (ApiError, Unreachable, NoCredentials) as error:
                last_fault = error.cause
                if isinstance(error, Unreachable):
                    _log.debug("%s failed: %s", method, error.fault)
                if not isinstance(error, ApiError):
                    self._time_left()  # it may be the deadline that cut this attempt short
                raise

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_retriable),
            stop=lambda state: state.upcoming_sleep >= patience_left(),
            wait=wait,
            sleep=sleep,
            reraise=True,
        )
        try:
            return retrying(noted_attempt)
        except OutOfTime as error:
            raise OutOfTime(f"{error.cause} {last_fault}".strip(), error.remedy) from None

    def _is_retriable(self, error: BaseException) -> bool:
        """An API server that has just restarted answers 401 or 403 until it has read its tokens and roles."""
        starting = time.monotonic() < self._transport.broke_at + _START_UP_SECONDS
        return is_transient(error) or (starting and isinstance(error, ApiError) and error.status in (401, 403))

    def _time_left(self) -> float:
        left = math.inf if self.deadline is None else self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime("The time allowed ran out.", "Run this again, with a longer --timeout if need be.")
        return left


def is_transient(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.status in (408, 429) or (error.status >= 500 and error.status != 501)
    return isinstance(error, Unreachable) and error.fault != "x509"


def _request_timeout() -> float:
    try:
        seconds = float(os.environ.get(TIMEOUT_VARIABLE) or 15)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= 86400:
        raise BadInput(f"{TIMEOUT_VARIABLE} is not a number of seconds up to a day.", "Set it to one such as 30.")
    return seconds


def decode(content: bytes) -> Obj:
    with suppress(ValueError):
        if isinstance(value := json.loads(content), dict):
            return value
    return {"text": content.decode(errors="replace")}


def api_error(status: int, reply: Obj, path: str, sent: Any = None, retry_after: str = "") -> ApiError:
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
    return without_texts(message, secret_texts((), more=_encodings(sent)))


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
