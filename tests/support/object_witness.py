"""A witness for a release that has no webhook to send requests through."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.model.objects import is_terminating
from llmaz_migrate.sandbox.lws.election import overlapping_terms, recorded_terms


class ObjectWitness:
    """Keeps sending dry-run patches to users' objects. `harm` is complete once the `with` block has ended."""

    def __init__(self, cluster, refs):
        self._client, self._folder, self._refs = cluster.client.fork(), cluster.sandbox.folder, refs
        self._done, self._outcomes = threading.Event(), []

    def __enter__(self):
        self._uids = {ref: self._client.get(ref)["metadata"]["uid"] for ref in self._refs}
        self._began, self._pool = time.monotonic(), ThreadPoolExecutor(1)
        self._load = self._pool.submit(self._send_load)
        return self

    def __exit__(self, *_):
        self._done.set()
        with self._pool:
            self._load.result()  # a witness that crashed must not pass for one that saw nothing
        self._outcomes += map(self._failure, self._refs)
        recent = [term for term in recorded_terms(self._folder) if term.ended > self._began]
        two_leaders = [f"{old.holder} and {new.holder} led at once" for old, new in overlapping_terms(recent)]
        self.requests = len(self._outcomes)
        self.harm = [*sorted(set(filter(None, self._outcomes))), *two_leaders]

    def _send_load(self):
        while not self._done.wait(0.5):
            self._outcomes += map(self._failure, self._refs)

    def _failure(self, ref):
        try:
            found = self._client.patch(ref, {}, dry_run=True)
        except ApiError as refusal:
            return f"{ref}: {refusal.message}"
        if is_terminating(found) or found["metadata"]["uid"] != self._uids[ref]:
            return f"{ref} was deleted"
        return ""
