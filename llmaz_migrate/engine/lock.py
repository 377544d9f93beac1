"""One run at a time on a release: a Lease that its holders renew, and that needs no unlocking when one dies.

Runs with no claim in common hold it at the same time, each with an entry in an annotation. So a run acquires all its
claims in one write, and an older llmaz-migrate, which reads only the spec, finds the Lease held.
"""

import hashlib
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from math import ceil, inf

from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Conflict
from llmaz_migrate.model import marks
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import LEASE
from llmaz_migrate.model.leases import holder_of, renewal_of
from llmaz_migrate.model.objects import Obj, annotations_of, dig
from llmaz_migrate.model.patches import merged

NAME = "lock"
_HOLDERS = f"{marks.PREFIX}/holders"
_POLL_SECONDS = 0.2
_RELEASE_SECONDS = 2


class LockLost(MigrateError):
    pass


class Busy(Refused):
    """Another process is at work on the release, or was since the checks. A later attempt may succeed."""


class Holder(Frozen):
    identity: str
    seconds: int
    renewed: str = ""
    run: str = ""
    claims: tuple[str, ...] | None = None
    """Digests, since a chart can have hundreds of CRDs. None: the whole cluster."""

    def excludes(self, other: "Holder") -> bool:
        return self.claims is None or other.claims is None or bool({*self.claims} & {*other.claims})

    def is_expired(self, now: datetime) -> bool:
        """Whether the entry has expired. This compares two machines' clocks, so use it only for reports."""
        return not self.renewed or now - datetime.fromisoformat(self.renewed) > timedelta(seconds=self.seconds)


def holders(lease: Obj | None) -> list[Holder]:
    """The holders of the lock. A holderIdentity with no entry is an older llmaz-migrate, which holds it alone."""
    if not (lease and (identity := holder_of(lease))):
        return []
    with suppress(KeyError, TypeError, ValueError):
        listed = [Holder.model_validate(each) for each in json.loads(annotations_of(lease)[_HOLDERS])]
        if any(each.identity == identity for each in listed):
            return listed
    seconds = dig(lease, "spec", "leaseDurationSeconds", default=0)
    return [Holder(identity=identity, seconds=seconds, renewed=renewal_of(lease))]


def local_user() -> str:
    return f"{os.environ.get('USER') or os.environ.get('USERNAME') or 'unknown'}@{socket.gethostname()}"


class Lock:
    def __init__(
        self, client: Client, namespace: str, seconds: float, claims: Iterable[str] | None = None, run: str = ""
    ) -> None:
        self._client = client
        self._ref = LEASE.ref(NAME, namespace)
        self._me = Holder(
            identity=f"{local_user()} (pid {os.getpid()}, {secrets.token_hex(3)})",
            seconds=ceil(seconds),
            run=run,
            claims=None if claims is None else tuple(sorted(map(_digest, claims))),
        )
        self._renewed = (-inf, -inf)
        self._released = threading.Event()

    def await_turn(self, while_waiting: Callable[[str], None]) -> None:
        """Waits until each holder with a conflicting claim has released the lock, and removes one that has expired."""
        while self._rivals(self._client.get(self._ref)):
            with suppress(Busy):
                self.acquire(while_waiting)
                self.release()
                return

    def acquire(self, while_waiting: Callable[[str], None]) -> None:
        """Watches a held lock for one lease duration, on our own clock: only a renewal shows a live holder."""
        watched: list[Holder] = []
        expiry = 0.0
        while True:
            lease = self._client.get(self._ref)
            if rivals := self._rivals(lease):
                if not watched:
                    watched, expiry = rivals, time.monotonic() + max(each.seconds for each in rivals)
                if alive := next((each for each in rivals if each not in watched), None):
                    raise Busy(
                        f"Another run holds the lock: {alive.identity}{f', for run {alive.run}' * bool(alive.run)}.",
                        "Wait for it to end; `llmaz-migrate status` shows how far it is.",
                    )
                if time.monotonic() < expiry:
                    while_waiting(rivals[0].identity)
                    time.sleep(_POLL_SECONDS)
                    continue
            with suppress(Conflict):
                self._write(self._client, lease)
                break
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def ensure_held(self, pulse: Callable[[], None] = lambda: None) -> None:
        """Call before each write. Renews the lock first if two thirds of the lease duration have passed."""
        while any(now - then >= self._me.seconds * 2 / 3 for now, then in zip(_clocks(), self._renewed, strict=True)):
            self._renew(self._client.fork(deadline=self._client.deadline, guard=lambda _: pulse()))

    def release(self) -> None:
        self._released.set()
        client = self._client_for(_RELEASE_SECONDS)
        with suppress(MigrateError):  # the Lease expires by itself
            while (lease := client.get(self._ref)) and self._holds(lease):
                with suppress(Conflict):  # a renewal was under way
                    client.replace(_held_by(lease, self._others(lease)))
                    return

    def taken(self, lease: Obj | None) -> Obj:
        """The Lease with this process among its holders, in place of any holder with a conflicting claim."""
        me = self._me.model_copy(update={"renewed": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")})
        beside = (each for each in self._others(lease) if not each.excludes(me))
        return _held_by(lease or LEASE.new(self._ref.name, self._ref.namespace), [*beside, me])

    def _holds(self, lease: Obj | None) -> bool:
        return any(each.identity == self._me.identity for each in holders(lease))

    def _others(self, lease: Obj | None) -> list[Holder]:
        return [each for each in holders(lease) if each.identity != self._me.identity]

    def _rivals(self, lease: Obj | None) -> list[Holder]:
        return [each for each in self._others(lease) if each.excludes(self._me)]

    def _keep_renewing(self) -> None:
        while not self._released.wait(self._me.seconds / 4):
            with suppress(MigrateError):  # ensure_held meets the same error, in the thread that can stop
                # A short deadline, so that one silent connection does not cost the lock.
                self._renew(self._client_for(self._me.seconds / 2))

    def _client_for(self, seconds: float) -> Client:
        return self._client.fork(deadline=time.monotonic() + seconds)

    def _renew(self, client: Client) -> None:
        while self._holds(lease := client.get(self._ref)):
            with suppress(Conflict):  # another holder renewed
                self._write(client, lease)
                return
        self._renewed = (-inf, -inf)
        taker = next((each.identity for each in holders(lease) if each.excludes(self._me)), "another run")
        raise LockLost(
            f"This run lost its lock to {taker}, and stopped writing.", "See where things stand: llmaz-migrate status"
        )

    def _write(self, client: Client, lease: Obj | None) -> None:
        began = _clocks()
        (client.replace if lease else client.create)(self.taken(lease))
        self._renewed = began


def _held_by(lease: Obj, listed: Sequence[Holder]) -> Obj:
    """The Lease with these holders. Its spec names the last one, which renewed last."""
    entries = json.dumps([each.model_dump(mode="json") for each in listed]) if listed else None
    noted = merged(lease, {"metadata": {"annotations": {_HOLDERS: entries}}})
    if not listed:
        return noted | {"spec": {}}
    last, seconds = listed[-1], max(each.seconds for each in listed)
    spec = {"holderIdentity": last.identity, "leaseDurationSeconds": seconds, "renewTime": last.renewed}
    return noted | {"spec": spec}


def _digest(claim: str) -> str:
    return hashlib.sha256(claim.encode()).hexdigest()[:12]


def _clocks() -> tuple[float, float]:
    """Two clocks: the monotonic one stops while a laptop sleeps, and the wall clock can be set back."""
    return time.monotonic(), time.time()
