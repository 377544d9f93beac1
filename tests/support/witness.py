"""Watches a cluster from the outside while something is done to it, and says what its users saw."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Self

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Unreachable
from llmaz_migrate.sandbox.load import failure_of_request, workload_uids
from llmaz_migrate.sandbox.lws.election import Term, overlapping_terms, recorded_terms
from llmaz_migrate.sandbox.wait import WaitTimedOut, wait_until
from tests.support.leaders import Leaders

_PAUSE_S = 0.05
_BURST, _SIDE_BY_SIDE = 24, 8


class Witness:
    """The figures are whole once the `with` block has ended. `harm` lists what went wrong."""

    def __init__(self, client: Client, sandbox_folder: Path | None = None, *, leader_within: float = 30) -> None:
        """With a sandbox's folder it also reads the model's own record of when it acted."""
        self._client, self._folder, self._leader_within = client.fork(), sandbox_folder, leader_within
        self._done = threading.Event()
        self._outcomes: list[str] = []
        self._slowest: dict[str, float] = {}
        self.unanswered = 0  # the API server itself was away, which is no fault of a webhook
        self.two_leaders: list[tuple[str, str]] = []
        self.longest_without_leader = 0.0  # seconds between two renewals
        self.leading_afterwards = ""  # a namespace
        self.lost_workloads = 0

    def __enter__(self) -> Self:
        self._workloads = workload_uids(self._client)
        if not self._workloads:
            raise MigrateError("There is no workload to watch.", "Create a LeaderWorkerSet first.")
        self._leaders = Leaders(self._client)
        self._began = time.monotonic()
        self._pool = ThreadPoolExecutor(1 + _SIDE_BY_SIDE)
        self._load = self._pool.submit(self._send_load)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._conclude()
        finally:
            self._done.set()
            self._leaders.close()
            self._pool.shutdown(cancel_futures=True)
        self._load.result()  # a witness that crashed must not pass for one that saw nothing

    @property
    def requests(self) -> int:
        return len(self._outcomes)

    @property
    def failures(self) -> Counter[str]:
        """Requests refused or admitted unchecked, by cause."""
        return Counter(outcome for outcome in self._outcomes if outcome)

    @property
    def refused(self) -> int:
        return self.failures.total()

    @property
    def harm(self) -> list[str]:
        return [
            *(
                # One that took longer than api-server-wait may have been on its way before the switch.
                f"{count} of {self.requests} requests failed, after up to {self._slowest[cause]:.2f} s: {cause}"
                for cause, count in self.failures.items()
            ),
            *(f"{old} and {new} led at once" for old, new in self.two_leaders),
            *([f"{self.lost_workloads} workload objects were lost"] if self.lost_workloads else []),
            *([] if self.leading_afterwards else ["no pod led afterwards"]),
            *([] if self.requests else ["no request was answered"]),
        ]

    def _send_load(self) -> None:
        while not self._done.is_set():
            self._request()
            self._done.wait(_PAUSE_S)

    def _request(self, _number: int = 0) -> None:
        began = time.monotonic()
        try:
            outcome = failure_of_request(self._client)
        except Unreachable:
            self.unanswered += 1
            return
        self._slowest[outcome] = max(self._slowest.get(outcome, 0), time.monotonic() - began)
        self._outcomes.append(outcome)

    def _conclude(self) -> None:
        finished = time.monotonic()
        with suppress(WaitTimedOut):
            wait_until(lambda: self._leaders.renewals(finished), seconds=self._leader_within)
            self.leading_afterwards = self._leaders.latest_namespace()
        moments = [self._began, *self._leaders.renewals(self._began), time.monotonic()]
        self.longest_without_leader = max(later - earlier for earlier, later in pairwise(moments))
        # Requests side by side make the API server dial anew. One kept connection would hide a bad endpoint.
        list(self._pool.map(self._request, range(_BURST)))
        self.two_leaders = sorted({*self._leaders.overlaps(self._began), *self.recorded_overlaps()})
        self.lost_workloads = len(self._workloads - workload_uids(self._client))

    def recorded_overlaps(self) -> list[tuple[str, str]]:
        recent = [term for term in recorded_terms(self._folder) if term.ended > self._began] if self._folder else []
        return [(_pod_of(old), _pod_of(new)) for old, new in overlapping_terms(recent)]


def _pod_of(term: Term) -> str:
    return f"{term.namespace}/{term.holder.partition('_')[0]}"
