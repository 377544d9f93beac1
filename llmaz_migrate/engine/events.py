"""A run's steps as Kubernetes Events, for those who watch the cluster and not our terminal."""

import queue
import threading
import time
from contextlib import suppress

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.model.events import Event, Listener
from llmaz_migrate.model.kinds import EVENT
from llmaz_migrate.model.marks import FIELD_MANAGER
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.words import in_utc

_LONGEST_MESSAGE = 1000
_LAST_WAIT_SECONDS = 1


class EventRecorder:
    """Wraps a Listener. Events are sent from a thread, with no retry, so they cannot slow or fail a run."""

    def __init__(self, client: Client, journal: Ref, listener: Listener) -> None:
        self._client, self._journal, self._listener = client.fork(), journal, listener
        self._unsent: queue.SimpleQueue[Obj | None] = queue.SimpleQueue()
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()

    def __call__(self, event: Event) -> None:
        if event.kind == "step":
            self._post("Normal", "StepStarted", f"The step {event.step} has started.")
        elif event.kind == "checkpoint":
            self._post("Normal", "StepFinished", f"The step {event.step} finished in {event.seconds:.1f} s.")
        elif event.kind == "rollback":
            self._post("Warning", "RollingBack", event.text)
        self._listener(event)

    def failure(self, cause: str) -> None:
        self._post("Warning", "Stopped", cause)

    def close(self) -> None:
        self._unsent.put(None)
        self._sender.join(_LAST_WAIT_SECONDS)
        self._client.deadline = time.monotonic()

    def _post(self, severity: str, reason: str, message: str) -> None:
        about, now = self._journal, in_utc(time.time())
        event = EVENT.new(
            f"{about.name}.{time.time_ns():x}",
            about.namespace,
            involvedObject={"apiVersion": "v1", "kind": "Secret", "namespace": about.namespace, "name": about.name},
            type=severity,
            reason=reason,
            message=message[:_LONGEST_MESSAGE],
            source={"component": FIELD_MANAGER},
            firstTimestamp=now,
            lastTimestamp=now,
            count=1,
        )
        self._unsent.put(event)

    def _send_all(self) -> None:
        while event := self._unsent.get():
            with suppress(MigrateError):
                self._client.create(event, retry=False)
