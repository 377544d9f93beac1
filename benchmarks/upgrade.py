"""The whole `upgrade` against Helm, on a cluster that runs the charts' real images."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.timing import REAL_WAITS, TOOL, Row, medians
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.sandbox import load, lws
from tests.support.cluster import Cluster

ROUNDS = 3
NAMESPACE = "llmaz-migrate-benchmark"  # for the journal, the workload and the release with no controller
_KEEP_HISTORY = "--history-max=0"  # or Helm deletes revision 1, to which each turn rolls back


def of_lws(cluster: Cluster, previous: Path, new: Path) -> Iterator[Row]:
    crds, old_pods = f"--filename={new / 'crds'}", set()

    @contextmanager
    def fresh_install():
        cluster.helm("install", "lws", previous, f"--namespace={lws.HOME}", "--create-namespace", "--wait")
        cluster.kubectl("create", "namespace", NAMESPACE)
        cluster.wait_until(lambda: not cluster.failure_of_request(), "lws's webhooks", 180)
        cluster.client.create(merged(load.workload("qwen2", size=2), {"metadata": {"namespace": NAMESPACE}}))
        cluster.kubectl("wait", f"{lws.CRD_NAME}/qwen2", "--for=condition=Available", "--timeout=3m", "-n", NAMESPACE)
        old_pods.update(map(name_of, cluster.lws_pods()))
        yield
        cluster.helm("uninstall", "lws", f"--namespace={lws.HOME}")
        cluster.kubectl("delete", "namespace", lws.HOME, NAMESPACE)
        cluster.kubectl("delete", crds)

    def by_the_notes():
        cluster.kubectl("annotate", "crd", lws.CRD_NAME, "helm.sh/resource-policy=keep")
        cluster.kubectl("apply", "--server-side", "--force-conflicts", crds)
        cluster.helm("upgrade", "lws", new, f"--namespace={lws.HOME}", "--wait")
        cluster.wait_until(lambda: (pod := cluster.leader()) and name_of(pod) not in old_pods, "a new leader", 180)

    upgrade = partial(_upgrade, cluster, "lws", new, lws.HOME)
    ours, helms = medians(ROUNDS, upgrade, by_the_notes, warm_up=0, around=fresh_install)
    yield Row("upgrade of lws / Helm, until its new pod leads", f"{ours:.1f} s / {helms:.1f} s", ours / helms, 2)


def with_no_controller(cluster: Cluster, previous: Path, new: Path) -> Iterator[Row]:
    def helm(command, *arguments):
        cluster.helm(command, "benchmark", *arguments, f"--namespace={NAMESPACE}", "--wait")

    @contextmanager
    def then_rolled_back():
        yield
        helm("rollback", "1", _KEEP_HISTORY)

    helm("install", previous, "--create-namespace")
    upgrade = partial(_upgrade, cluster, "benchmark", new, NAMESPACE)
    by_helm = partial(helm, "upgrade", new, _KEEP_HISTORY)
    ours, helms = medians(ROUNDS, upgrade, by_helm, warm_up=0, around=then_rolled_back)
    helm("uninstall")
    cluster.kubectl("delete", "namespace", NAMESPACE)
    yield Row("upgrade with no controller / helm upgrade --wait", f"{ours:.1f} s / {helms:.1f} s", ours / helms, 2)


def _upgrade(cluster: Cluster, release: str, chart: Path, namespace: str) -> None:
    where = f"--namespace={namespace}", f"--state-namespace={NAMESPACE}"
    cluster.run(TOOL, "upgrade", release, chart, *where, "--yes", env=REAL_WAITS, timeout=900)
