"""What the observer costs a move, with 10,000 workloads of one pod each, in the sandbox."""

import json
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.timing import Row, metered
from llmaz_migrate.model import kinds
from llmaz_migrate.model.patches import merged
from llmaz_migrate.sandbox import load, lws
from tests.support.cluster import Cluster

MANY, ROUNDS = 10_000, 2


def measure(cluster: Cluster) -> Iterator[Row]:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(partial(_add_workload, cluster.client), range(MANY)))
    watched, blind = [], []
    for _ in range(ROUNDS):
        watched.append(metered(cluster, "apply", "--yes"))
        counted = json.loads(cluster.migrate("report", "--output=json").stdout)["pods"]
        if (counted or 0) < MANY:
            raise RuntimeError(f"the observer counted {counted} pods")
        cluster.migrate("rollback", "--yes")
        blind.append(metered(cluster, "apply", "--yes", METER_WITHOUT_OBSERVER="1"))
        cluster.migrate("rollback", "--yes")
    ours, floor = (statistics.mean(run["seconds"] for run in runs) for runs in (watched, blind))
    yield Row("apply with / without the observer, 10,000 workloads", f"{ours:.1f} s / {floor:.1f} s", ours / floor, 1.1)
    peak, least = (max(run["peak_mb"] for run in runs) for runs in (watched, blind))
    yield Row("apply: peak MB with the observer, 10,000 workloads", f"{least:.0f} MB without", peak, 150)


def _add_workload(client, number: int) -> None:
    """Its pod is bound to no node that exists, and only says that it runs."""
    name = f"model-{number}"
    owner = client.create(merged(load.workload(name), {"metadata": {"labels": {lws.IDLE_LABEL: "true"}}}))
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name,
        "uid": owner["metadata"]["uid"],
    }
    spec = {"nodeName": "elsewhere", "containers": [{"name": "main", "image": "example.com/model:1"}]}
    client.create(kinds.POD.new(name, "default", metadata={"ownerReferences": [reference]}, spec=spec))
    client.patch(kinds.POD.ref(name, "default"), {"status": {"phase": "Running"}}, subresource="status")
