"""Polling a Gate."""

import time
from collections.abc import Callable

from llmaz_migrate.model.actions import Gate, Verdict
from llmaz_migrate.model.live import Live

_QUICK_POLL_SECONDS = 0.1
_SLOW_POLL_SECONDS = 1.0


def wait_for(gate: Gate, live: Live, timeout: float, each_time: Callable[[Verdict, float], None]) -> Verdict:
    """The last verdict: still "waiting" if the time ran out."""
    began = time.monotonic()
    while True:
        waited = time.monotonic() - began
        verdict = gate.check(live, waited)
        if verdict.state != "waiting" or (waited >= timeout and not gate.ends_by_itself):
            return verdict
        each_time(verdict, waited)
        time.sleep(_QUICK_POLL_SECONDS if waited < 20 else _SLOW_POLL_SECONDS)
