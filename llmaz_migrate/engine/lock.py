"""One run at a time: a Lease that its holder renews, and that needs no unlocking when the holder dies."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from math import ceil, inf

from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Conflict
from llmaz_migrate.model.kinds import LEASE
from llmaz_migrate.model.leases import holder_of, renewal_of
from llmaz_migrate.model.objects import Obj, dig

NAME = "lock"
_POLL_SECONDS = 0.2
_RELEASE_SECONDS = 2


class LockLost(MigrateError):
    pass


def local_user() -> str:
    return f"{os.environ.get('USER') or os.environ.get('USERNAME') or 'unknown'}@{socket.gethostname()}"


class Lock:
    def __init__(self, client: Client, namespace: str, seconds: float) -> None:
        self._client = client
        self._ref = LEASE.ref(NAME, namespace)
        self._seconds = ceil(seconds)
        self._me = f"{local_user()} (pid {os.getpid()}, {secrets.token_hex(3)})"
        self._renewed = (-inf, -inf)
        self._released = threading.Event()

    def acquire(self, while_waiting: Callable[[str], None]) -> None:
        """Watches a held lock for one duration, on our own clock: only a renewal shows a live holder."""
        watched: tuple[str, str] | None = None
        expiry = 0.0
        while True:
            lease = self._client.get(self._ref)
            holder = holder_of(lease)
            if holder not in ("", self._me):
                if watched is None:
                    watched = (holder, renewal_of(lease))
                    expiry = time.monotonic() + dig(lease, "spec", "leaseDurationSeconds", default=self._seconds)
                if watched != (holder, renewal_of(lease)):
                    raise Refused(
                        f"Another run holds the lock: {holder}.",
                        "Wait for it to end; `llmaz-migrate status` shows how far it is.",
                    )
                if time.monotonic() < expiry:
                    while_waiting(holder)
                    time.sleep(_POLL_SECONDS)
                    continue
            with suppress(Conflict):
                self._write(self._client, lease)
                break
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def ensure_held(self, pulse: Callable[[], None] = lambda: None) -> None:
        """Call before each write. Past the time that a renewal covers, only a new one proves the lock ours."""
        while any(now - then >= self._seconds * 2 / 3 for now, then in zip(_clocks(), self._renewed, strict=True)):
            client = self._client.fork()
            client.deadline, client.guard = self._client.deadline, lambda _: pulse()
            self._renew(client)

    def release(self) -> None:
        self._released.set()
        client = self._hasty(_RELEASE_SECONDS)
        with suppress(MigrateError):  # it runs out by itself
            while (lease := client.get(self._ref)) and holder_of(lease) == self._me:
                with suppress(Conflict):  # a renewal was under way
                    client.replace({**lease, "spec": {}})
                    return

    def _keep_renewing(self) -> None:
        while not self._released.wait(self._seconds / 4):
            with suppress(MigrateError):  # ensure_held meets the same error, in the thread that can stop
                self._renew(self._hasty(self._seconds / 2))  # so that one silent connection does not cost the lock

    def _hasty(self, seconds: float) -> Client:
        client = self._client.fork()
        client.deadline = time.monotonic() + seconds
        return client

    def _renew(self, client: Client) -> None:
        lease = client.get(self._ref)
        if holder_of(lease) != self._me:
            self._renewed = (-inf, -inf)
            raise LockLost(
                f"This run lost its lock to {holder_of(lease) or 'another run'}, and stopped writing.",
                "See where things stand: llmaz-migrate status",
            )
        with suppress(Conflict):
            self._write(client, lease)

    def _write(self, client: Client, lease: Obj | None) -> None:
        began = _clocks()
        spec = {
            "holderIdentity": self._me,
            "leaseDurationSeconds": self._seconds,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if lease:
            client.replace({**lease, "spec": spec})
        else:
            client.create(LEASE.new(self._ref.name, self._ref.namespace, spec=spec))
        self._renewed = began


def _clocks() -> tuple[float, float]:
    """The first stands still while a laptop sleeps, and the second can be set back."""
    return time.monotonic(), time.time()
