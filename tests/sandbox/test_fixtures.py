from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref, name_of
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.lws.election import recorded_terms
from tests.support.cluster import CHART, Cluster

QUOTA = Kind("v1", "ResourceQuota")


def without_keys(dump):
    for obj in dump.values():
        obj.pop("data", None)
        for hook in obj.get("webhooks", []):
            del hook["clientConfig"]["caBundle"]
    return dump


def test_the_next_test_gets_a_clean_cluster_whatever_this_one_leaves(cluster):
    before, client = without_keys(cluster.dump()), cluster.client
    client.delete(Ref.of(cluster.leader()), grace=0)
    for namespace in ("llmaz-migrate", "test-system", "default"):
        if namespace != "default":
            client.create(kinds.NAMESPACE.new(namespace, spec={"finalizers": ["example.com/hold"]}))
        client.create(kinds.SECRET.new("held", namespace, metadata={"finalizers": ["example.com/hold"]}))
        client.create(QUOTA.new("none", namespace, spec={"hard": {"pods": "0"}}))
    client.delete(kinds.NAMESPACE.ref("test-system"))
    client.patch(kinds.NAMESPACE.ref("default"), {"metadata": {"labels": {"left": "over"}}})
    client.patch(kinds.NODE.ref("sandbox"), {"spec": {"unschedulable": True}})
    client.patch(kinds.CRD.ref(lws.CRD_NAME), {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    cluster.sandbox.set_cpu("1")
    cluster.break_traffic(lws.HOME, "hang")
    refuse_all = {
        "name": "all.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": "none", "namespace": "none"}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
    }
    client.create(kinds.VALIDATING_WEBHOOKS.new("left-over", webhooks=[refuse_all]))

    with closing(Cluster.fresh(cluster.sandbox)) as again:
        assert without_keys(again.dump()) == before
        acting = [term.holder for term in recorded_terms(again.sandbox.folder) if term.ended == float("inf")]
        assert [holder.partition("_")[0] for holder in acting] == [name_of(again.leader())]


@pytest.mark.parametrize("helm_cluster", [pytest.param(3, marks=pytest.mark.slow), 4], indirect=True)
def test_the_chart_deletes_every_workload_when_rendered_without_lws(helm_cluster):
    cluster = helm_cluster
    assert cluster.helm("version", "--short").stdout.startswith(f"v{cluster.helm_major}.")
    assert cluster.leading_namespaces() == [lws.HOME]

    cluster.helm("upgrade", "llmaz", CHART, "--namespace=llmaz-system", "--set=leaderWorkerSet.enable=false")

    cluster.wait_until(lambda: cluster.client.get(kinds.CRD.ref(lws.CRD_NAME)) is None)
    assert cluster.client.get(kinds.NAMESPACE.ref(lws.HOME))["status"]["phase"] == "Terminating"
