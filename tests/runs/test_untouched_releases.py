"""Commands on releases that no run has touched."""

import sys
import threading
from contextlib import closing

import pytest

from llmaz_migrate.api import Migrator
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import install, lws
from tests.crash.tool import run
from tests.releases.scenarios import HOME, NAME, chart, installed, pods, settings


def faults(cluster, release=None):
    return {each.cause for each in Migrator(str(cluster.kubeconfig), release=release).verify().findings}


def test_verify_judges_the_named_release_or_each_and_bare_apply_moves_no_standalone_lws(sandbox, tmp_path):
    workloads = (
        pods(kinds.STATEFUL_SET, "store", {"app": "store"}, serviceName="store"),
        pods(kinds.DEPLOYMENT, "web", {"app": "web"}),
        pods(kinds.DEPLOYMENT, "off", {"app": "off"}, replicas=0),
    )
    with closing(installed(sandbox, chart("1.0.0", *workloads))) as cluster:
        client, said = cluster.client, run(cluster, "status")
        assert f"{NAME} in {HOME}" in said and "lws" not in said
        cluster.helm(
            "install", install.RELEASE, install.write_chart(tmp_path, "1.0.0"), "-n", lws.HOME, "--create-namespace"
        )
        install.await_serving(client)
        install.start_workload(client)
        cluster.wait_until(lambda: not faults(cluster), "both releases to be healthy")

        migrator = Migrator(str(cluster.kubeconfig))
        assert not migrator.plan().has_work
        assert migrator.plan(None, {"to-namespace": "elsewhere"}).has_work

        client.patch(kinds.DEPLOYMENT.ref("web", HOME), {"spec": {"replicas": 0}})
        unschedulable = {"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}
        client.patch(kinds.STATEFUL_SET.ref("store", HOME), unschedulable)
        cluster.wait_until(lambda: len(faults(cluster, NAME)) == 2, "both faults")
        assert {cause.split()[1] for cause in faults(cluster)} == {f"{HOME}/web", f"{HOME}/store"}
        assert not faults(cluster, install.RELEASE)
        run(cluster, "verify", "-n", HOME, expect=1)

        # Its pods still answer. Only a request through the API server shows the fault.
        configuration = client.get(kinds.VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME))
        for webhook in configuration["webhooks"]:
            webhook["clientConfig"]["service"]["name"] = "gone"
        client.replace(configuration)
        cluster.wait_until(lambda: any("/gone is unavailable" in each for each in faults(cluster, install.RELEASE)))


def test_reading_ahead_takes_a_bounded_number_of_threads(control_plane):
    threads, go, done = set(), threading.Event(), threading.Semaphore(0)

    def read(_):
        go.wait()
        threads.add(threading.current_thread())
        done.release()

    Reading(Clusters(str(control_plane.kubeconfig), None)).read_ahead([read] * 1000)
    go.set()
    assert all(done.acquire(timeout=60) for _ in range(1000)) and len(threads) <= 24


@pytest.mark.slow
def test_a_chart_of_1000_objects_is_planned_in_4_gb_of_address_space(sandbox):
    many = "{{- range until 1000 }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c{{ . }}\n{{- end }}"
    with closing(installed(sandbox, chart("1.0.0", many))) as cluster:
        limited = ("sh", "-c", 'ulimit -v 4000000; exec "$@"', "-", sys.executable, "-m", "llmaz_migrate")
        cluster.run(*limited, "upgrade", chart("2.0.0", many, settings("more")), "--dry-run", timeout=600)
