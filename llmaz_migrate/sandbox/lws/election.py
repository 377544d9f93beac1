"""Leader election on a Lease, by the rules of client-go, with a record of each leader's term."""

import datetime as dt
import json
import math
import random
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.model.kinds import LEASE
from llmaz_migrate.model.leases import holder_of
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.sandbox.node.container import flag, seconds

_JITTER = 1.2

_TERMS_FILE = "terms.jsonl"


@dataclass(frozen=True, slots=True)
class Timings:
    duration: float
    renew_deadline: float
    retry: float

    @classmethod
    def of(cls, container: Obj) -> Self:
        defaults = {"lease-duration": "15s", "renew-deadline": "10s", "retry-period": "2s"}
        return cls(*(seconds(flag(container, f"leader-elect-{name}", value)) for name, value in defaults.items()))


class Election:
    """Like lws, it never releases the Lease."""

    def __init__(self, client: Client, lease: Ref, pod: str, timings: Timings, ended: threading.Event) -> None:
        self._client = client.fork(guard=client.guard, patience=0)
        self._ref, self._timings, self._ended = lease, timings, ended
        self._lease: Obj = {"spec": {}}
        self._seen_at = 0.0
        self.identity = f"{pod}_{uuid.uuid4()}"
        self.leads_until = 0.0

    def leads(self) -> bool:
        return time.monotonic() < self.leads_until and not self._ended.is_set()

    def acquire(self) -> bool:
        while not self._attempt(time.monotonic() + self._timings.duration):
            if self._ended.wait(self._timings.retry * (1 + _JITTER * random.random())):
                return False
        self.leads_until = time.monotonic() + self._timings.renew_deadline
        return True

    def renew_until_lost(self) -> None:
        """Losing the Lease to another holder is only a failed attempt: the leader works on until its deadline."""
        while self.leads():
            if self._attempt(self.leads_until):
                self.leads_until = time.monotonic() + self._timings.retry + self._timings.renew_deadline
            self._ended.wait(min(self._timings.retry, self.leads_until - time.monotonic()))

    def _attempt(self, deadline: float) -> bool:
        self._client.deadline = deadline
        try:
            if holder_of(self._lease) == self.identity and self._is_valid():
                with suppress(MigrateError):
                    return self._write()
            found = self._client.get(self._ref)
            if found is None:
                self._observe(self._client.create(LEASE.new(self._ref.name, self._ref.namespace, spec=self._claim(0))))
                return True
            self._observe(found)
            if holder_of(self._lease) not in ("", self.identity) and self._is_valid():
                return False
            return self._write()
        except MigrateError:
            return False

    def _is_valid(self) -> bool:
        """Whether the Lease last changed within its duration, by our own clock. Its timestamps are not trusted."""
        return time.monotonic() < self._seen_at + int(self._lease["spec"].get("leaseDurationSeconds", 0))

    def _observe(self, lease: Obj) -> None:
        if lease["spec"] != self._lease["spec"]:
            self._seen_at = time.monotonic()
        self._lease = lease

    def _write(self) -> bool:
        old = self._lease["spec"]
        kept = holder_of(self._lease) == self.identity
        spec = self._claim(old.get("leaseTransitions", 0) + (not kept))
        if kept:
            spec["acquireTime"] = old.get("acquireTime")
        self._observe(self._client.replace(self._lease | {"spec": spec}))
        return True

    def _claim(self, transitions: int) -> Obj:
        now = dt.datetime.now(dt.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": int(self._timings.duration),
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": transitions,
        }


@dataclass(frozen=True, slots=True)
class Term:
    namespace: str
    holder: str
    began: float  # time.monotonic, which all processes of a machine share
    ended: float = math.inf


def record_term(folder: Path, term: Term) -> None:
    with (folder / _TERMS_FILE).open("a") as file:
        file.write(json.dumps(asdict(term)) + "\n")


def recorded_terms(folder: Path) -> list[Term]:
    path = folder / _TERMS_FILE
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    terms = (Term(**json.loads(line)) for line in whole_lines)
    return list({term.holder: term for term in terms}.values())


def overlapping_terms(terms: Iterable[Term]) -> list[tuple[Term, Term]]:
    pairs = combinations(sorted(terms, key=lambda term: term.began), 2)
    return [(old, new) for old, new in pairs if new.began < old.ended]
