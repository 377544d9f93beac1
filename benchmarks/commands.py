"""Start-up, `plan` against Helm, and the share of `apply` that is the tool's own."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import TOOL, Row, medians, metered
from tests.support.cluster import Cluster


def start_up() -> Iterator[Row]:
    commands = [[sys.executable, "-c", "import typer, rich.console"], [TOOL, "--help"], [TOOL, "--version"]]
    floor, *ours = medians(15, *(partial(subprocess.run, words, check=True, capture_output=True) for words in commands))
    for words, seconds in zip(commands[1:], ours, strict=True):
        yield Row(f"{words[1]} / importing typer and rich", f"{seconds:.2f} s / {floor:.2f} s", seconds / floor, 2)


def plan_against_helm(cluster: Cluster, chart: Path) -> Iterator[Row]:
    values = ("--reset-then-reuse-values", "--set=prometheus.enabled=false")  # it needs Prometheus's CRDs
    upgrade = ("upgrade", "llmaz", chart, "--namespace=llmaz-system", *values, "--dry-run=server")
    ours, helms = medians(7, partial(cluster.run, TOOL, "plan"), partial(cluster.helm, *upgrade))
    yield Row("plan / helm upgrade --dry-run=server", f"{ours:.2f} s / {helms:.2f} s", ours / helms, 1)


def own_share(cluster: Cluster) -> Iterator[Row]:
    runs = []
    for _ in range(3):
        runs.append(metered(cluster, "apply", "--yes"))
        cluster.migrate("rollback", "--yes")
    middle = sorted(runs, key=lambda run: run["waiting"] / run["seconds"])[1]
    own = middle["seconds"] - middle["waiting"]
    yield Row("apply: outside waits / in all", f"{own:.2f} s / {middle['seconds']:.1f} s", own / middle["seconds"], 0.1)
