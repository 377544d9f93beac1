"""Runs the benchmark and prints its table. Exits 1 if a target is missed."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import commands, latency, lease, observer, scale, storage
from benchmarks.timing import Row
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.support.cluster import Cluster

PARTS = ("start-up", "release", "latency", "upgrade", "scale", "observer", "storage", "lease")


def rows(part: str, options: argparse.Namespace) -> Iterator[Row]:
    if part == "start-up":
        yield from commands.start_up()
    elif part == "release":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from commands.plan_against_helm(cluster, options.chart)
            yield from commands.own_share(cluster)
    elif part == "latency":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from latency.measure(cluster)
    elif part == "upgrade":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from commands.upgrade_against_helm(cluster, options.next_chart)
    elif part in ("scale", "observer"):
        with Sandbox() as sandbox, closing(Cluster.fresh(sandbox)) as cluster:
            yield from (scale if part == "scale" else observer).measure(cluster)
    elif part == "storage":
        with Sandbox() as sandbox:
            yield from storage.measure(sandbox)
    else:
        yield from lease.measure()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--kubeconfig", type=Path, help="a disposable cluster with llmaz v0.1.2")
    parser.add_argument("--chart", type=Path, help="for `release`: the llmaz v0.1.3 chart")
    parser.add_argument("--next-chart", type=Path, help="for `upgrade`, which leaves the cluster at it: llmaz v0.1.4")
    options = parser.parse_args()
    parts = list(options.only or PARTS)
    for part, needed in {"release": options.chart, "latency": True, "upgrade": options.next_chart}.items():
        if part in parts and not (options.kubeconfig and needed):
            if options.only:
                parser.error(f"`{part}` needs the real llmaz: see --help")
            print(f"Leaving out `{part}`, which needs the real llmaz: see --help.", file=sys.stderr)
            parts.remove(part)
    print("| Measure | Figures | Result | At most | Met |\n|---|---|---|---|---|")
    missed = False
    for part in parts:
        for row in rows(part, options):
            print(
                f"| {row.what} | {row.figures} | {row.value:.3g} | {row.at_most:g} | {'yes' if row.met else 'NO'} |",
                flush=True,
            )
            missed |= not row.met
    return int(missed)


sys.exit(main())
