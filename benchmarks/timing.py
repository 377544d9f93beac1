"""Timing commands, and the row that a measurement ends in."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from tests.support.cluster import Cluster

TOOL = str(Path(sys.executable).with_name("llmaz-migrate"))
REAL_WAITS = {"LLMAZ_MIGRATE_SET": ""}  # the tests' environment shortens them


@dataclass(frozen=True)
class Row:
    what: str
    figures: str
    value: float
    at_most: float

    @property
    def met(self) -> bool:
        return self.value <= self.at_most


def medians(
    rounds: int,
    *jobs: Callable[[], object],
    warm_up: int = 1,
    around: Callable[[], AbstractContextManager] = nullcontext,
) -> list[float]:
    """The jobs take turns, so that a busy moment hits all of them. `around` sets up each turn, and is not timed."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(warm_up + rounds):
        for job, taken in zip(jobs, seconds, strict=True):
            with around():
                began = time.perf_counter()
                job()
                taken.append(time.perf_counter() - began)
    return [statistics.median(taken[warm_up:]) for taken in seconds]


def metered(cluster: Cluster, *arguments: str, **env: str) -> dict:
    """Run the command under benchmarks/meter.py. Adds `seconds`, from before Python starts until it has ended."""
    with tempfile.NamedTemporaryFile() as readings:
        began = time.perf_counter()
        cluster.run(sys.executable, "-m", "benchmarks.meter", readings.name, *arguments, env=REAL_WAITS | env)
        return json.load(readings) | {"seconds": time.perf_counter() - began}
