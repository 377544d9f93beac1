import json
from contextlib import closing
from copy import deepcopy
from datetime import UTC, datetime

import pytest

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Kind, annotations_of, labels_of, name_of
from llmaz_migrate.sandbox import lws
from tests.crash.harness import check_sample
from tests.crash.tool import run
from tests.repairs import scenarios
from tests.repairs.scenarios import (
    CONFIG,
    CONFIGURE,
    DEPLOYMENT,
    HOME,
    LABEL,
    PROTECT,
    SEPARATE,
    TEXT,
    WITH_IMAGE,
    Undisturbed,
    chart,
    helm,
)
from tests.support.cluster import CHART
from tests.upgrade.scenarios import add_crd, crd, slow

ROLLBACK = ("rollback", "--yes")
SCHEDULER = ("apply", "llmaz-config", "--set=scheduler-name=inftyai-scheduler", "--yes")
INFERENCE_SERVICE = Kind("inference.llmaz.io/v1alpha1", "Service")
both_helms = pytest.mark.parametrize("major", [3, pytest.param(4, marks=pytest.mark.slow)])


def states(cluster):
    listed = json.loads(run(cluster, "list", "--output=json"))
    return {plan["name"]: plan["state"] for plan in listed["plans"]} | listed["installed"]


def text_of(cluster):
    return cluster.client.get(CONFIG)["data"]["config.data"]


def set_text(cluster, text):
    cluster.client.patch(CONFIG, {"data": {"config.data": text}})


@pytest.mark.parametrize("major", [slow(3), 4])
def test_services_are_separated_with_no_restart_and_helm_goes_on_from_there(sandbox, major):
    with closing(scenarios.installed(sandbox, major, shared=True)) as cluster:
        manifest = helm(cluster, "get", "manifest", "llmaz")
        assert "llmaz-migrate apply separate-services" in run(cluster, "verify", expect=1)
        assert states(cluster)["separate-services"] == "to do"
        an_earlier_rollout_had_the_label(cluster)

        with Undisturbed(cluster) as pods:
            run(cluster, *SEPARATE.arguments)
            SEPARATE.applied(cluster)
            with cluster.witness() as seen:
                run(cluster, "verify")
            assert states(cluster)["separate-services"] == "done"
            run(cluster, *ROLLBACK)
            SEPARATE.original(cluster)
            assert helm(cluster, "get", "manifest", "llmaz") == manifest
            run(cluster, *SEPARATE.arguments)
        assert pods.harm + seen.harm == []

        helm(cluster, "upgrade", "llmaz", chart(cluster, shared=True))
        assert LABEL not in cluster.client.get(scenarios.SERVICE)["spec"]["selector"], "pods would lose their Service"


def test_a_separation_that_would_not_help_is_refused(sandbox):
    with closing(scenarios.installed(sandbox, shared=True)) as cluster:
        client = cluster.client
        spec = {"containers": [{"name": "main", "image": "example.com/idle:1"}]}
        metadata = {"labels": {LABEL: "lws", "control-plane": "controller-manager"}}
        client.create(kinds.POD.new("alike", HOME, metadata=metadata, spec=spec))
        client.patch(DEPLOYMENT, {"spec": {"paused": True, "template": {"metadata": {"labels": {"next": "true"}}}}})

        said = run(cluster, *SEPARATE.arguments, expect=3)

        assert "label-shared" in said and "rollout-unfinished" in said
        assert LABEL not in client.get(scenarios.SERVICE)["spec"]["selector"]


def an_earlier_rollout_had_the_label(cluster):
    """As after a move and then a plain Helm upgrade. A Deployment would go back to the older ReplicaSet."""
    (current,) = (each for each in cluster.client.list(kinds.REPLICA_SET, HOME) if DEPLOYMENT.name in name_of(each))
    spec = deepcopy(current["spec"]) | {"replicas": 0}
    spec["selector"]["matchLabels"]["pod-template-hash"] = "earlier"
    spec["template"]["metadata"]["labels"] |= {"pod-template-hash": "earlier", LABEL: "lws"}
    metadata = {"labels": labels_of(spec["template"]), "ownerReferences": current["metadata"]["ownerReferences"]}
    cluster.client.create(kinds.REPLICA_SET.new(f"{DEPLOYMENT.name}-earlier", HOME, metadata=metadata, spec=spec))


@both_helms
def test_one_setting_changes_outlives_an_upgrade_and_comes_back_byte_for_byte(sandbox, major):
    with closing(scenarios.installed(sandbox, major)) as cluster:
        assert "--set scheduler-name=VALUE" in run(cluster, "apply", "llmaz-config", "--yes", expect=2)
        assert "kube-scheduler.enabled" in run(cluster, *SCHEDULER, expect=3)
        CONFIGURE.original(cluster)

        assert "does not use it" in run(cluster, *CONFIGURE.arguments)
        CONFIGURE.applied(cluster)
        assert "already has" in run(cluster, *CONFIGURE.arguments)
        helm(cluster, "upgrade", "llmaz", chart(cluster))
        CONFIGURE.applied(cluster)
        run(cluster, *ROLLBACK)
        CONFIGURE.original(cluster)

        run(cluster, *CONFIGURE.arguments)
        set_text(cluster, WITH_IMAGE.replace("loader:2", "loader:3") + "\ntheirs: 1")
        assert "config-changed" in run(cluster, *ROLLBACK, expect=3)
        run(cluster, *ROLLBACK, "--skip-check=config-changed")
        scenarios.config_is(TEXT + "\ntheirs: 1", cluster)

        set_text(cluster, "a: [")
        assert "config.data:" in run(cluster, *CONFIGURE.arguments, expect=3)


def test_a_running_scheduler_is_accepted_and_restarts_are_foretold_without_helm(cluster):
    client = cluster.client
    assert "upgrade first" in run(cluster, *SCHEDULER, expect=3)
    client.create(CONFIG.kind.new(CONFIG.name, HOME, data={"config.data": 'scheduler-name: "" # none\n'}))
    models(cluster, alone=(1, {}), pair=(2, {}), placed=(1, {"schedulerName": "default-scheduler"}))
    spec = {"holderIdentity": "gone", "leaseDurationSeconds": 15, "renewTime": "2020-01-01T00:00:00.000000Z"}
    lease = client.create(kinds.LEASE.new("inftyai-scheduler", HOME, spec=spec))
    assert "no-scheduler" in run(cluster, *SCHEDULER, expect=3)

    client.replace(
        lease | {"spec": spec | {"leaseDurationSeconds": 600, "renewTime": f"{datetime.now(UTC):%FT%T.%fZ}"}}
    )
    said = run(cluster, *SCHEDULER)

    assert "config-restarts" in said
    assert "default/alone (one replica, so it goes down), Service default/pair." in said
    assert text_of(cluster) == 'scheduler-name: "inftyai-scheduler" # none\n'
    assert not list(client.list(kinds.SECRET, labels="owner=helm"))
    client.delete(kinds.LEASE.ref("inftyai-scheduler", HOME))
    assert "no-scheduler" in run(cluster, "verify", "llmaz-config", expect=1)
    deploy_scheduler(cluster)
    run(cluster, "verify", "llmaz-config")


def models(cluster, **by_name):
    add_crd(cluster, crd(INFERENCE_SERVICE.name, INFERENCE_SERVICE.group, "v1alpha1"))
    for name, (replicas, pod) in by_name.items():
        spec = {"replicas": replicas, "workloadTemplate": {"workerTemplate": {"spec": pod}}}
        cluster.kubectl("create", "-f", "-", input=json.dumps(INFERENCE_SERVICE.new(name, "default", spec=spec)))


def deploy_scheduler(cluster):
    text = "kind: KubeSchedulerConfiguration\nprofiles:\n- schedulerName: inftyai-scheduler\n"
    cluster.client.create(kinds.CONFIG_MAP.new("profiles", HOME, data={"config.yaml": text}))
    pod = {
        "containers": [{"name": "main", "image": "example.com/scheduler:1", "args": ["--config=/etc/config.yaml"]}],
        "volumes": [{"name": "config", "configMap": {"name": "profiles"}}],
    }
    labels = {"app": "scheduler"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    cluster.client.create(kinds.DEPLOYMENT.new("scheduler", HOME, spec=spec))
    cluster.kubectl("rollout", "status", "deployment/scheduler", f"--namespace={HOME}")


@both_helms
def test_workloads_outlive_a_chart_that_drops_their_crd(sandbox, major):
    with closing(scenarios.installed(sandbox, major)) as cluster:
        manifest, definition = helm(cluster, "get", "manifest", "llmaz"), kinds.CRD.ref(lws.CRD_NAME)
        assert "Found: llmaz in llmaz-system" in run(cluster, *PROTECT.arguments, "--release=other", expect=3)
        assert "crd-unprotected" in run(cluster, "verify", "protect-crds", expect=1)
        run(cluster, *PROTECT.arguments)
        PROTECT.applied(cluster)
        run(cluster, "verify", "protect-crds")
        run(cluster, *ROLLBACK)
        PROTECT.original(cluster)
        assert helm(cluster, "get", "manifest", "llmaz") == manifest

        run(cluster, *PROTECT.arguments, "--release=llmaz")
        workloads = cluster.workload_uids()
        helm(cluster, "upgrade", "llmaz", chart(cluster), "--set=leaderWorkerSet.enable=false")

        assert not cluster.client.get(DEPLOYMENT)
        assert marks.KEEP.items() <= annotations_of(cluster.client.get(definition)).items()
        assert cluster.workload_uids() == workloads


@pytest.mark.slow
def test_list_and_values_read_the_installed_release(helm_cluster, tmp_path, monkeypatch):
    cluster = helm_cluster
    wanted = {"llmaz": "0.1.2", "lws": "0.5.0", "llmaz-v0.1.2": "done", "llmaz-v0.1.3": "to do", "move-lws": "to do"}
    wanted |= {"llmaz-config": "does not apply", "protect-crds": "to do", "separate-services": "done"}
    assert wanted.items() <= states(cluster).items()
    run(cluster, *PROTECT.arguments, "--until=protect")
    assert states(cluster)["protect-crds"] == "unfinished"
    run(cluster, *PROTECT.arguments)
    assert states(cluster)["protect-crds"] == "done"

    helm(cluster, "upgrade", "llmaz", CHART, "--set=prometheus.enable=false,open-webui.token=hunter2")
    monkeypatch.chdir(tmp_path)
    said = cluster.migrate("values", "--to=v0.1.3", "--write").stdout
    file = tmp_path / "llmaz-values.yaml"
    assert "+  enabled: false" in said and "hunter2" not in said
    assert file.read_text() == "open-webui:\n  token: hunter2\nprometheus:\n  enabled: false\n"
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text("mine: 1\n")
    assert "exists already" in cluster.migrate("values", "--to=v0.1.3", "--write", expect=2).stderr
    assert file.read_text() == "mine: 1\n"


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, slow(4)])
@pytest.mark.parametrize("scenario", [SEPARATE, CONFIGURE, PROTECT], ids=["separate", "config", "protect"])
def test_a_killed_repair_is_finished_by_either_command(sandbox, scenario, most):
    check_sample(scenario, sandbox, seed=1, most=most)
