"""What Helm or the API server would reject is found before the first write."""

import json
import shlex
from contextlib import closing

import pytest

from llmaz_migrate.helm.records import ownership_metadata
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref, annotations_of, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.sandbox import install
from tests.crash.tool import run
from tests.upgrade.scenarios import (
    CONTROLLER,
    HOME,
    NO_LWS,
    ROLLBACK,
    add_crd,
    chart,
    crd,
    found,
    installed_from,
    proposal,
    with_files,
    without_lws,
)

STATE = kinds.NAMESPACE.ref("llmaz-migrate")


def service(name, port=80, **spec):
    return kinds.SERVICE.new(name, HOME, spec={"ports": [{"port": port}], **spec})


def bringing(tmp_path, *objects, crds=()):
    files = {f"templates/{number}.yaml": json.dumps(obj) for number, obj in enumerate(objects)}
    return with_files(
        tmp_path, "0.1.3", files | {f"crds/{each['metadata']['name']}.yaml": json.dumps(each) for each in crds}
    )


@pytest.mark.parametrize("major", [3, 4])
def test_every_rejection_is_named_at_once_and_nothing_is_written(sandbox, tmp_path, major):
    frozen = kinds.CONFIG_MAP.new("frozen", immutable=True, data={"a": "1"})
    with closing(without_lws(sandbox, major, frozen=json.dumps(frozen))) as cluster:
        cluster.client.create(service("nobodys"))
        cluster.client.create(merged(service("others"), ownership_metadata("web", "default")))
        cluster.client.create(merged(service("ours"), ownership_metadata("llmaz", HOME)))
        before = cluster.dump()
        faulty = [service("invalid", 99999), frozen | {"data": {"a": "2"}}, kinds.CONFIG_MAP.new("lost", "nowhere")]
        source = bringing(
            tmp_path, *map(service, ("nobodys", "others", "ours")), *faulty, crds=[crd("Route", "k8s.io")]
        )

        said = run(cluster, "upgrade", source, "--yes", expect=3)

        for part in (
            "Service llmaz-system/nobodys, which exists and belongs to no release",
            "Service llmaz-system/others, which exists and belongs to the release web in default",
            "Helm would create Service llmaz-system/invalid, and the API server rejects that",
            "Helm would patch ConfigMap llmaz-system/frozen",
            'namespaces "nowhere" not found',
            "The step crds would create CustomResourceDefinition routes.k8s.io",
        ):
            assert part in said
        assert "llmaz-system/ours" not in said
        assert cluster.dump() == before and not cluster.client.get(STATE)

        dry_run = run(cluster, "upgrade", bringing(tmp_path, faulty[0]), "--dry-run", "--output=json", expect=3)
        assert [each["object"]["name"] for each in json.loads(dry_run)["writes"] if each["result"] == "rejected"] == [
            "invalid"
        ]


def test_helms_own_dry_run_is_asked_too(sandbox):
    """Only Helm knows that it cannot read a record with a kind that is gone."""
    gone = crd("Relic", "example.com")
    relic = json.dumps(Kind("example.com/v1", "Relic").new("one"), indent=1)
    with closing(without_lws(sandbox, 3)) as cluster:
        add_crd(cluster, gone)
        cluster.helm("upgrade", "llmaz", chart("0.1.2", relic=relic), f"--namespace={HOME}", NO_LWS)
        cluster.kubectl("delete", "crd", gone["metadata"]["name"])
        (rejected,) = found(proposal(cluster, chart("0.1.3"), expect=3), "helm-rejected")
    assert "Relic" in rejected


def test_helm_4_stops_at_a_field_of_another_manager_unless_it_is_forced(sandbox):
    with closing(without_lws(sandbox, 4)) as cluster:
        cluster.kubectl(
            "patch", "deployment", CONTROLLER.name, f"--namespace={HOME}", '--patch={"spec":{"replicas":2}}'
        )

        (rejected,) = found(proposal(cluster, chart("0.1.3"), expect=3), "rejected")
        assert 'conflict with "kubectl-patch"' in rejected and "--force-conflicts" in rejected

        run(cluster, "upgrade", chart("0.1.3"), "--yes", "--force-conflicts")
        assert cluster.client.get(CONTROLLER)["spec"]["replicas"] == 1


@pytest.mark.slow
def test_a_namespace_that_exists_stays_its_owners_when_the_chart_renders_it(sandbox, tmp_path):
    rendered = [kinds.NAMESPACE.new(name, metadata={"labels": {"by": "chart"}}) for name in ("ai", "new")]
    source = bringing(tmp_path, *rendered, kinds.CONFIG_MAP.new("inside", "new"))
    with closing(installed_from(sandbox, 3, chart("0.1.2"), NO_LWS, namespace="ai")) as cluster:
        assert "the namespace new does not exist yet" in run(cluster, "upgrade", source, "--dry-run")
        run(cluster, "upgrade", source, "--yes")

        own, made = (cluster.client.get(Ref.of(each)) for each in rendered)
        assert ("by" in labels_of(own), annotations_of(own), labels_of(made)["by"]) == (False, {}, "chart")
        assert "Namespace new" in run(cluster, *ROLLBACK).partition("The rollback left")[2]


@pytest.mark.slow
def test_an_llmaz_that_would_not_find_its_config_is_refused_and_one_that_does_not_is_unhealthy(sandbox):
    flags = ("--set=leaderWorkerSet.namespace=test-system",)
    with closing(installed_from(sandbox, 3, chart("0.1.3"), *flags, namespace="ml-platform")) as cluster:
        install.await_serving(cluster.client, "test-system")
        (missing,) = found(proposal(cluster, chart("0.1.4"), expect=3), "config-missing")
        assert "reads only ConfigMap llmaz-system/llmaz-global-config" in missing

        for command in (line for line in missing.splitlines() if line.startswith("kubectl ")):
            cluster.kubectl(*shlex.split(command)[1:])
        run(cluster, "upgrade", chart("0.1.4"), "--yes")
        assert "Healthy" in run(cluster, "verify")

        config = kinds.CONFIG_MAP.ref("llmaz-global-config", HOME)
        cluster.client.patch(config, {"data": {"config.data": "a: ["}})
        assert "config.data in it is not a YAML mapping" in run(cluster, "verify", expect=1)
        cluster.client.delete(config)
        assert "llmaz is Ready and deploys no model" in run(cluster, "verify", expect=1)
