"""What a pod of the lws image runs in the sandbox."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model.kinds import LEASE, MUTATING_WEBHOOKS, POD, SECRET, SERVICE, VALIDATING_WEBHOOKS
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.sandbox import lws, pki
from llmaz_migrate.sandbox.lws import rotator
from llmaz_migrate.sandbox.lws.election import Election, Term, Timings, record_term
from llmaz_migrate.sandbox.lws.reconciler import reconcile
from llmaz_migrate.sandbox.lws.webhooks import ROUTES
from llmaz_migrate.sandbox.node.container import Container, flag, seconds
from llmaz_migrate.sandbox.node.https import https

_CERTIFICATES = "/tmp/k8s-webhook-server/serving-certs"
_RETRY_S = 0.25


def run(container: Container) -> int:
    return _Manager(container).run()


class _Manager:
    def __init__(self, container: Container) -> None:
        self._container = container
        self._client = container.client
        self._ended = threading.Event()
        self._serving = threading.Event()
        self._lost = False
        self._refreshed = False
        self._term: Term | None = None
        self._term_lock = threading.Lock()
        namespace = self._flag("model-lease-namespace", container.namespace)
        lease = LEASE.ref(self._flag("leader-elect-resource-name", lws.LEASE_NAME), namespace)
        self._election = Election(self._client, lease, container.name, Timings.of(container.spec), self._ended)

    def run(self) -> int:
        delay, linger = seconds(self._flag("model-serve-delay", "200ms")), seconds(self._flag("model-linger", "0s"))
        self._spawn(lambda: self._repeat(self._rotate, SECRET, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS))
        self._spawn(lambda: self._serve(delay))
        self._spawn(self._lead)
        self._container.stopping.wait()
        if self._election.leads():
            self._container.killed.wait(linger)
        with self._term_lock:
            self._ended.set()
            if self._term:
                ended = min(time.monotonic(), self._election.leads_until)
                record_term(self._container.host.folder, replace(self._term, ended=ended))
        return int(self._lost)

    def _flag(self, name: str, default: str) -> str:
        return flag(self._container.spec, name, default)

    def _spawn(self, job: Callable[[], None]) -> None:
        threading.Thread(target=job, daemon=True).start()

    def _rotate(self) -> None:
        # Only at the start: the real one looks again every 12 hours.
        self._refreshed = self._refreshed or rotator.refresh_certificate(self._client, self._container.namespace)
        rotator.inject_authority(self._client, self._container.namespace)

    def _certificate(self) -> pki.KeyPair:
        files = self._container.mounted(_CERTIFICATES)
        return pki.KeyPair(files.get("tls.crt", b""), files.get("tls.key", b""))

    def _serve(self, delay: float) -> None:
        """Starts the webhook server after `delay`. The pod is Ready before that."""
        while not self._ended.wait(delay):
            if self._refreshed and self._certificate().certificate:
                self._container.ports[9443] = https(self._container.folder, self._certificate, ROUTES)
                self._serving.set()
                return
            delay = 0.05

    def _lead(self) -> None:
        if not self._election.acquire():
            return
        with self._term_lock:
            if self._ended.is_set():
                return
            self._term = Term(self._container.namespace, self._election.identity, time.monotonic())
            record_term(self._container.host.folder, self._term)
        self._spawn(lambda: self._repeat(self._reconcile, lws.LEADER_WORKER_SET, SERVICE, POD))
        self._election.renew_until_lost()
        self._lost = not self._ended.is_set()
        self._container.stopping.set()

    def _reconcile(self) -> None:
        def only_as_leader(_method: str) -> None:
            if not self._election.leads():
                raise MigrateError("No longer the leader.")

        while not self._serving.wait(1):  # lws starts its controllers together with its webhooks
            if self._ended.is_set():
                return
        reconcile(self._client.fork(guard=only_as_leader))

    def _repeat(self, job: Callable[[], None], *kinds: Kind) -> None:
        """Do `job` now, after every change to these kinds, and again if it fails."""
        due = threading.Event()
        due.set()
        with self._container.host.waking(due, *kinds):
            while not self._ended.is_set():
                if not due.wait(1) or self._ended.is_set():
                    continue
                due.clear()
                try:
                    job()
                except MigrateError as error:
                    print(self._container.namespace, self._container.name, error.cause, flush=True)
                    due.set()
                    self._ended.wait(_RETRY_S)
                self._ended.wait(0.05)  # changes come in bunches
