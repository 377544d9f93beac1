"""Storing 10,000 objects in a new version, in the sandbox, against the way that upgrade notes give."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.timing import Row, metered
from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.releases.scenarios import GROUP, HOME, chart, crd, crd_ref, custom, installed, stored
from tests.support.cluster import Cluster

MANY = 10_000


def measure(sandbox: Sandbox) -> Iterator[Row]:
    """Ours is the whole upgrade, with its checks, Helm and its fixed wait. kubectl then stores them back."""
    first, second = (crd("Order", *versions) for versions in (("v1beta1", "v1"), ("v1", "v1beta1")))
    old = custom("Order", "v1beta1")
    orders = [old.new(f"order-{at}", HOME, spec={"size": at, "colour": "red" * 300}) for at in range(MANY)]
    with closing(installed(sandbox, chart("1.0.0", first), objects=orders[:1])) as cluster:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(cluster.client.create, orders[1:]))
        ours = metered(cluster, "upgrade", str(chart("2.0.0", second)), "--yes")
        if stored(cluster, "Order")[1] != ["v1"]:
            raise RuntimeError("the upgrade left objects in the old version")
        cluster.kubectl("patch", kinds.CRD.name, crd_ref("Order").name, "--type=merge", f"--patch={json.dumps(first)}")
        theirs = _by_kubectl(cluster)
    figures = f"{ours['seconds']:.1f} s / {theirs:.1f} s"
    yield Row("upgrade with 10,000 stored objects / kubectl replace", figures, ours["seconds"] / theirs, 0.5)
    yield Row("upgrade: peak MB with 10,000 stored objects", "of 1 kB each", ours["peak_mb"], 150)


def _by_kubectl(cluster: Cluster) -> float:
    began = time.perf_counter()
    listed = cluster.kubectl("get", f"orders.{GROUP}", "--all-namespaces", "--output=json", timeout=3600).stdout
    cluster.kubectl("replace", "--filename=-", input=listed, timeout=3600)
    return time.perf_counter() - began
