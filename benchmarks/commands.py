"""Start-up, `plan` against Helm, and the share of `apply` that is the tool's own."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import TOOL, Row, medians, metered
from llmaz_migrate.sandbox import binaries
from tests.support.cluster import Cluster
from tests.support.launcher import launcher


def start_up() -> Iterator[Row]:
    commands = [[sys.executable, "-c", "import typer, rich.console"], [TOOL, "--help"], [TOOL, "--version"]]
    floor, *ours = medians(15, *(partial(subprocess.run, words, check=True, capture_output=True) for words in commands))
    for words, seconds in zip(commands[1:], ours, strict=True):
        yield Row(f"{words[1]} / importing typer and rich", f"{seconds:.2f} s / {floor:.2f} s", seconds / floor, 2)


def passed_through() -> Iterator[Row]:
    """What `llmaz-helm` adds to a verb that it hands to Helm."""
    helm = binaries.helm()
    environment = os.environ | {"PATH": f"{helm.parent}{os.pathsep}{os.environ['PATH']}"}
    run = partial(subprocess.run, env=environment, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        commands = [[sys.executable, "-c", "pass"], [helm, "version"], [launcher(Path(folder)), "version"]]
        floor, helms, ours = (1000 * seconds for seconds in medians(61, *(partial(run, words) for words in commands)))
    figures = f"({ours:.0f} ms - {helms:.0f} ms) / {floor:.0f} ms"
    yield Row("(llmaz-helm version - helm version) / python -c pass", figures, (ours - helms) / floor, 2)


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
