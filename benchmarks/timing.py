"""Timing commands, and the row that a measurement ends in."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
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


def medians(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment hits all of them. The first round only warms up."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, seconds, strict=True):
            began = time.perf_counter()
            job()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken[1:]) for taken in seconds]


def metered(cluster: Cluster, *arguments: str, **env: str) -> dict:
    """Run the command under benchmarks/meter.py. Adds `seconds`, from before Python starts until it has ended."""
    with tempfile.NamedTemporaryFile() as readings:
        began = time.perf_counter()
        cluster.run(sys.executable, "-m", "benchmarks.meter", readings.name, *arguments, env=REAL_WAITS | env)
        return json.load(readings) | {"seconds": time.perf_counter() - began}
