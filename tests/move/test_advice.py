"""What a move says about the things that it does not edit: others' objects, and the next run of Helm."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.sandbox import install
from tests.checks.helpers import NEW, OLD, create, findings, migrator
from tests.crash.tool import run
from tests.upgrade.scenarios import add_crd, crd, edited_chart, installed_from, with_files

RULE = Kind("monitoring.coreos.com/v1", "PrometheusRule")


def monitor(name, *namespaces, **selector):
    spec = {"selector": selector, "namespaceSelector": {"matchNames": namespaces}}
    return kinds.SERVICE_MONITOR.new(name, "default", spec=spec)


def test_what_names_the_old_namespace_from_outside_is_named(cluster):
    for kind in ("ServiceMonitor", "PrometheusRule"):
        add_crd(cluster, crd(kind, "monitoring.coreos.com"))
    peer = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": OLD}}}
    create(
        cluster,
        monitor("all", OLD),
        monitor("another-label", OLD, matchLabels={"app": "other"}),
        monitor("ready", OLD, NEW),
        monitor("namesake", f"{OLD}-2"),
        RULE.new("down", "default", spec={"groups": [{"rules": [{"expr": f'absent(up{{namespace="{OLD}"}})'}]}]}),
        kinds.NETWORK_POLICY.new("scraper", "default", spec={"podSelector": {}, "egress": [{"to": [peer]}]}),
    )

    def named():
        said = findings(cluster)["names-old-namespace"]
        assert said.startswith("warning")
        return {word.strip(",.").removeprefix("default/") for word in said.split() if word.startswith("default/")}

    assert named() == {"all", "another-label", "down", "scraper"}
    neighbour = {"containers": [{"name": "main", "image": "idle:1"}]}
    create(cluster, kinds.POD.new("neighbour", OLD, spec=neighbour))
    assert named() == {"all"}, "the others may mean the neighbour"


def advice(cluster):
    steps = migrator(cluster).plan(None, {"to-namespace": "test-system"}).outline.afterwards
    return "\n".join(f"{each.text} {each.command}" for each in steps)


@pytest.mark.slow
def test_the_advice_is_for_the_release_that_lws_is_in(sandbox, tmp_path):
    alone = with_files(tmp_path, "0.1.2", {"templates/llmaz.yaml": ""})
    with closing(installed_from(sandbox, 3, alone, namespace="default")) as cluster:
        install.await_serving(cluster.client)
        listed = json.loads(run(cluster, "list", "--output=json"))["plans"]

        assert {each["state"] for each in listed if each["kind"] == "release"} == {"does not apply"}
        assert "helm upgrade --install llmaz YOUR-CHART --namespace=test-system" in advice(cluster)
        assert "v0.1.3" not in advice(cluster) and "leaderWorkerSet" not in advice(cluster)

    for version, upgrade_is_advised in (("0.1.2", True), ("0.1.3", False)):
        label = ("\n  labels: {", f"\n  labels: {{app.kubernetes.io/version: {version}, ")  # as upstream's has it
        source = edited_chart(tmp_path, version, "files/llmaz.yaml", label)
        with closing(installed_from(sandbox, 3, source, f"--set=leaderWorkerSet.namespace={OLD}")) as cluster:
            install.await_serving(cluster.client)
            said = advice(cluster)
            assert ("upgrade oci://registry-1.docker.io/inftyai/llmaz --version=0.0.9" in said) == upgrade_is_advised
            assert "leaderWorkerSet.namespace=test-system" in said and "--take-ownership" not in said
