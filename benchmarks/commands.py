"""Start-up, `plan` and `upgrade` against Helm, and the share of `apply` that is the tool's own."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import REAL_WAITS, TOOL, Row, medians, metered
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


def upgrade_against_helm(cluster: Cluster, chart: Path) -> Iterator[Row]:
    """Ours first, since it can be undone. Helm gets the values that ours worked out, and no subchart with a hook."""
    began = time.perf_counter()
    off = "--set=envoy-gateway.enabled=false,envoy-ai-gateway.enabled=false"  # plain Helm never gets past its hook
    done = cluster.run(TOOL, "upgrade", chart, "--yes", off, env=REAL_WAITS, timeout=900)
    said = done.stdout + done.stderr
    ours, fixed = time.perf_counter() - began, float(re.search(r"Fixed waits\s+([\d.]+) s", said)[1])
    values = cluster.helm("get", "values", "llmaz", "--namespace=llmaz-system", "--output=json").stdout
    cluster.run(TOOL, "rollback", "--yes", timeout=900)
    began = time.perf_counter()
    cluster.helm("upgrade", "llmaz", chart, "--namespace=llmaz-system", "--values=-", "--wait", input=values)
    helms = time.perf_counter() - began
    figures = f"({ours:.1f} s - {fixed:g} s) / {helms:.1f} s"
    yield Row("upgrade less its fixed waits / helm upgrade --wait", figures, (ours - fixed) / helms, 2)
