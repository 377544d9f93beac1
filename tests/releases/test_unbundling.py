"""lws leaves llmaz's release. The charts are our own small ones, with the model of lws."""

from contextlib import closing
from functools import partial

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import lws
from tests.crash.harness import Case, check_sample, trapped
from tests.crash.scenario import Scenario
from tests.crash.tool import run
from tests.upgrade.scenarios import HOME, ROLLBACK, chart, helm, installed, runs, slow, values


def set_up(sandbox, major=3):
    """Upgraded, since as Helm installs it, lws's Service also leads to llmaz's pod and requests are refused."""
    cluster = installed(sandbox, "0.1.2", major)
    run(cluster, "upgrade", chart("0.1.4"), "--yes")
    run(cluster, "forget", "--yes")
    cluster.values = values(cluster)
    return cluster


def unbundling(*flags):
    return ("apply", "unbundle-lws", f"--set=chart={chart('0.1.4') / 'charts/lws'}", *flags, "--yes")


def is_apart(namespace, cluster):
    assert "lws-" not in helm(cluster, "get", "manifest", "llmaz")
    assert values(cluster) == cluster.values | {"leaderWorkerSet": {"enabled": False}}
    assert lws.CRD_NAME in cluster.helm("get", "manifest", "lws", f"--namespace={namespace}").stdout
    assert cluster.wait_until(cluster.leading_namespaces) == [namespace]


def is_bundled(cluster):
    assert values(cluster) == cluster.values and not list(
        cluster.client.list(kinds.SECRET, labels="owner=helm,name=lws")
    )
    runs("0.1.4", HOME, cluster)


IN_PLACE = Scenario(set_up, partial(is_apart, HOME), is_bundled, unbundling())
MID_SPLIT = Case("apply", "after", f"POST {HOME}/secrets/sh.helm.release.v1.lws.vN", 1, "apply")


@pytest.mark.parametrize(("major", "namespace"), [(3, HOME), slow(4, HOME), slow(3, "apart"), slow(4, "apart")])
def test_it_outlives_llmaz_after_a_kill_or_a_rollback(sandbox, major, namespace):
    with closing(set_up(sandbox, major)) as cluster:
        workloads, arguments = cluster.workload_uids(), unbundling(f"--to-namespace={namespace}")
        with cluster.witness() as seen:
            if (major, namespace) != (3, HOME):
                run(cluster, *arguments)
                run(cluster, *ROLLBACK)
                is_bundled(cluster)
            else:
                trapped(cluster, arguments, MID_SPLIT)
            run(cluster, *arguments)
            is_apart(namespace, cluster)
            assert "a release of its own already" in run(cluster, *arguments)
            helm(cluster, "uninstall", "llmaz", "--wait")
        assert seen.harm == [] and cluster.workload_uids() == workloads and cluster.reconciles()


@pytest.mark.slow
def test_a_killed_run_is_finished_by_either_command(sandbox):
    check_sample(IN_PLACE, sandbox, seed=1)


@pytest.mark.slow
def test_a_release_that_has_lost_its_first_revision_is_not_undone(sandbox):
    with closing(set_up(sandbox)) as cluster:
        run(cluster, *unbundling())
        for _ in range(2):
            helm(cluster, "upgrade", "lws", chart("0.1.4") / "charts/lws", "--reuse-values", "--history-max=2")
        assert "release-moved-on" in run(cluster, *ROLLBACK, expect=3)
        assert lws.CRD_NAME in helm(cluster, "get", "manifest", "lws")
