"""Sends the probes, a few a second, and counts the refusals."""

import threading
import time
from itertools import cycle

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.observed import MOST_LISTED, Requests, Span
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.observe import probes
from llmaz_migrate.observe.probes import Probes

_MOST_A_SECOND = 8
_SAME_OUTAGE_SECONDS = 3
_ASLEEP_SECONDS = 5  # a longer delay between two probes means that this process was suspended
_DECIDED = (400, 409, 422)


class RequestWatch:
    def __init__(self, client: Client, found: Probes, interval: float) -> None:
        self._client, self._probes = client, found
        self._interval = max(interval, len(found.by_service) / _MOST_A_SECOND)
        self._done, self._lock = threading.Event(), threading.Lock()
        self._sent = self._refused = 0
        self._failing: list[Span] = []
        self._unanswered: list[Span] = []
        self._refusing: set[str] = set()
        for each in found.by_service.items():
            threading.Thread(target=self._keep_sending, args=each, daemon=True).start()

    @property
    def is_disturbed(self) -> bool:
        return bool(self._refusing)

    def close(self) -> None:
        self._done.set()

    def seen(self) -> Requests | None:
        with self._lock:
            if not self._sent:
                return None
            return Requests(
                sent=self._sent,
                refused=self._refused,
                failing=tuple(self._failing),
                unanswered=tuple(self._unanswered),
                probed=tuple(self._probes.probed),
            )

    def _keep_sending(self, service: Ref, objects: list[Obj]) -> None:
        name = f"{service.namespace}/{service.name}"
        for at in cycle(range(len(objects))):
            began = time.time()
            try:
                cause = self._refusal(objects, at)
            except MigrateError:
                cause = None
            answered = time.time()
            self._note(name, began, answered, cause)
            if self._done.wait(max(0, began + self._interval - answered)):
                return
            if time.time() - answered > self._interval + _ASLEEP_SECONDS:
                self._note(name, answered, time.time(), None)

    def _refusal(self, objects: list[Obj], at: int) -> str | None:
        """Why the request was refused. Empty if the webhook allowed or denied it; None if that is unknown."""
        answer = probes.send(self._client, objects[at])
        if (webhook := probes.failed_webhook(answer)) is not None:
            return None if webhook in self._probes.strangers else answer.message
        if answer.status == 404 and "namespaces " not in answer.message:
            if not (other := probes.in_served_version(self._client, objects[at])):
                return f"the cluster no longer serves {objects[at]['kind']}"
            objects[at] = other
            return None
        return "" if answer.ok or answer.status in _DECIDED or "denied the request" in answer.message else None

    def _note(self, service: str, began: float, ended: float, cause: str | None) -> None:
        with self._lock:
            if cause is None:
                self._extend(self._unanswered, Span(subject=service, began=began, ended=ended))
                return
            self._sent += 1
            self._refused += bool(cause)
            (self._refusing.add if cause else self._refusing.discard)(service)
            if cause:
                brief = redacted(cause.rpartition('": ')[2])[:200]
                self._extend(self._failing, Span(subject=service, began=began, ended=ended, detail=brief))

    def _extend(self, spans: list[Span], new: Span) -> None:
        """Adds the span, or extends the last one if it is close or the journal's limit is reached."""
        last = next((at for at in reversed(range(len(spans))) if spans[at].subject == new.subject), None)
        apart = _SAME_OUTAGE_SECONDS + self._interval
        if last is None or (new.began - spans[last].ended > apart and len(spans) < MOST_LISTED):
            spans.append(new)
        else:
            spans[last] = spans[last].model_copy(update={"ended": new.ended})
