"""Runs the benchmark and prints its table. Exits 1 if a target is missed."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import commands, latency, lease, listing, observer, scale, storage, upgrade
from benchmarks.timing import Row
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.support.cluster import Cluster

PARTS = ("start-up", "release", "latency", "upgrade", "no-controller", "scale", "observer", "storage", "lease", "list")
CLUSTER = "a disposable cluster: with llmaz v0.1.2 for `release` and `latency`, and with no lws for `upgrade`"


def rows(part: str, options: argparse.Namespace) -> Iterator[Row]:
    if part == "start-up":
        yield from commands.start_up()
        yield from commands.passed_through()
    elif part == "release":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from commands.plan_against_helm(cluster, options.chart)
            yield from commands.own_share(cluster)
    elif part == "latency":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from latency.measure(cluster)
    elif part == "upgrade":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from upgrade.of_lws(cluster, *options.lws_charts)
    elif part == "no-controller":
        with closing(Cluster(options.kubeconfig)) as cluster:
            yield from upgrade.with_no_controller(cluster, *options.no_controller_charts)
    elif part in ("scale", "observer"):
        with Sandbox() as sandbox, closing(Cluster.fresh(sandbox)) as cluster:
            yield from (scale if part == "scale" else observer).measure(cluster)
    elif part in ("storage", "list"):
        with Sandbox() as sandbox:
            yield from (storage if part == "storage" else listing).measure(sandbox)
    else:
        yield from lease.measure()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--kubeconfig", type=Path, help=CLUSTER)
    parser.add_argument("--chart", type=Path, help="for `release`: the llmaz v0.1.3 chart")
    pair = {"type": Path, "nargs": 2, "metavar": ("PREVIOUS", "NEW")}
    parser.add_argument("--lws-charts", **pair, help="for `upgrade`: the folders of lws 0.7.0 and 0.10.0")
    parser.add_argument("--no-controller-charts", **pair, help="for `no-controller`: a chart such as postgresql")
    options = parser.parse_args()
    parts = list(options.only or PARTS)
    charts = {
        "release": options.chart,
        "latency": True,
        "upgrade": options.lws_charts,
        "no-controller": options.no_controller_charts,
    }
    for part, needed in charts.items():
        if part in parts and not (options.kubeconfig and needed):
            if options.only:
                parser.error(f"`{part}` needs a cluster and real charts: see --help")
            print(f"Leaving out `{part}`, which needs a cluster and real charts: see --help.", file=sys.stderr)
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
