"""After a move, a user who runs Helm by hand comes to no lasting harm."""

import json

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.sandbox import lws
from tests.crash.tool import run
from tests.move.comparing import users_objects
from tests.support.cluster import CHART

MINE = kinds.CONFIG_MAP.ref("mine", lws.HOME)
slow = pytest.mark.slow


@pytest.fixture
def moved(helm_cluster):
    """Moves lws, and at the end asserts that nothing of the user's was lost."""
    helm_cluster.client.create(kinds.CONFIG_MAP.new(MINE.name, MINE.namespace))
    workloads = helm_cluster.workload_uids()

    def move(*flags):
        run(helm_cluster, "apply", "--yes", *flags)
        return helm_cluster

    yield move
    assert helm_cluster.workload_uids() == workloads
    assert "deletionTimestamp" not in helm_cluster.client.get(kinds.NAMESPACE.ref(lws.HOME))["metadata"]
    assert helm_cluster.client.get(MINE)


def helm(cluster, command, *arguments):
    return cluster.helm(command, "llmaz", *arguments, "--namespace=llmaz-system").stdout


def upgrade(cluster, version, *flags):
    helm(cluster, "upgrade", CHART.with_name(f"llmaz-{version}"), *flags)


def assert_works_as(cluster, deployment, namespace="llmaz-system"):
    found = [each for each in cluster.client.list(kinds.DEPLOYMENT) if "lws" in name_of(each)]
    assert [(each["metadata"]["namespace"], name_of(each)) for each in found] == [(namespace, deployment)]
    cluster.wait_until(lambda: not cluster.failure_of_request(), "admission")
    assert cluster.reconciles(seconds=60)


@pytest.mark.parametrize(
    ("helm_cluster", "target"),
    [(4, "test-system"), pytest.param(3, "test-system", marks=slow), pytest.param(4, "llmaz-system", marks=slow)],
    indirect=["helm_cluster"],
)
def test_the_next_chart_takes_over_what_was_moved(moved, target):
    cluster = moved("--to-namespace", target)
    ours = cluster.client.get(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, target))["metadata"]["uid"]

    upgrade(cluster, "0.1.3", f"--set=leaderWorkerSet.namespace={target}")

    assert cluster.client.get(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, target))["metadata"]["uid"] == ours
    assert_works_as(cluster, lws.DEPLOYMENT_NAME, target)


@pytest.mark.parametrize("helm_cluster", [3, 4], indirect=True)
@slow
def test_a_chart_that_renames_lws_leaves_no_orphan_and_helm_can_return_to_our_revision(moved):
    cluster = moved()
    history = json.loads(helm(cluster, "history", "--output=json"))
    assert [(each["revision"], each["status"]) for each in history] == [(1, "superseded"), (2, "deployed")]

    upgrade(cluster, "0.1.4")
    assert_works_as(cluster, "llmaz-lws-controller-manager")

    helm(cluster, "rollback", "2")
    assert_works_as(cluster, lws.DEPLOYMENT_NAME)


@pytest.mark.slow
def test_reused_values_drop_lws_but_no_workload(moved):
    cluster = moved()

    upgrade(cluster, "0.1.3", "--reuse-values")

    assert cluster.client.get(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, "llmaz-system")) is None
    assert cluster.client.get(kinds.CRD.ref(lws.CRD_NAME))


@pytest.mark.parametrize("helm_cluster", [3, 4], indirect=True)
@slow
def test_after_a_rollback_helm_has_the_old_manifest_and_can_run_the_old_chart(helm_cluster, moved):
    def manifest():
        lines = helm_cluster.helm("get", "manifest", "llmaz", "--namespace=llmaz-system").stdout.splitlines()
        return [line for line in lines if line.strip() not in ("annotations:", "helm.sh/resource-policy: keep")]

    before = users_objects(helm_cluster)
    recorded = manifest()
    moved()

    run(helm_cluster, "rollback", "--yes")

    assert users_objects(helm_cluster) == before
    assert manifest() == recorded
    upgrade(helm_cluster, "0.1.2")
    assert_works_as(helm_cluster, lws.DEPLOYMENT_NAME, lws.HOME)
