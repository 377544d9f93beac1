"""The time with no leader while the real kube-scheduler's Lease moves."""

import statistics
from collections.abc import Iterator
from contextlib import closing

from benchmarks.timing import Row
from llmaz_migrate.api import Migrator
from llmaz_migrate.observe.evidence import Evidence
from llmaz_migrate.sandbox.control_plane import ControlPlane
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.lease.tenancy import Tenancy, arguments
from tests.support.programs import PROGRAMS

ROUNDS, TARGET_SECONDS = 3, 5
DEFAULT_WAIT = "--set=api-server-wait=5"  # the tests' environment shortens it


def measure() -> Iterator[Row]:
    """Each round moves the Lease and rolls back. One replica, the worst case, at the scheduler's default timings."""
    seconds = []
    with (
        Sandbox(programs=PROGRAMS) as sandbox,
        ControlPlane() as tenant,
        closing(Tenancy(sandbox, tenant)) as tenancy,
    ):
        for command in (("apply", *arguments()), ("rollback",)) * ROUNDS:
            done = tenancy.migrate(*command, DEFAULT_WAIT, "--yes")
            seen = Evidence(Migrator(str(tenancy.kubeconfig)).report().evidence.observations[-1:])
            if seen.two_leaders != 0 or not seen.gaps:
                raise RuntimeError(f"{command[0]}: {done.stdout}")
            seconds.append(seen.longest_gap)
    figures = f"median {round(statistics.median(seconds), 2)} s of {len(seconds)}"
    yield Row("move-lease: longest seconds with no leader", figures, max(seconds), TARGET_SECONDS)
