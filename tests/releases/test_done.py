"""A run ends with 0 only once the workloads are ready and the webhooks answer."""

import base64
import json
from contextlib import closing
from functools import partial

import pytest

from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.objects import Kind, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import images_of, is_ready
from llmaz_migrate.sandbox import pki
from tests.crash.tool import run
from tests.releases.scenarios import HOME, ROLLBACK, apply, chart, chart_version, crd, custom, installed, pods, settings
from tests.support.widgets import HOME as WIDGETS
from tests.support.widgets.manifest import manifest
from tests.upgrade.scenarios import found, proposal, slow, unwrapped

PORTS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: ports}, data: {9000: 'web:80'} }"
IMPATIENT = "--set=gate-timeout=4"
ROLLING, ON_DELETE = ({"updateStrategy": {"type": each}} for each in ("RollingUpdate", "OnDelete"))
PARTITIONED = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "done"),
    [
        ("Deployment", {}, {"replicas": 3, "updatedReplicas": 3, "readyReplicas": 3}, True),
        ("Deployment", {}, {"replicas": 4, "updatedReplicas": 3, "readyReplicas": 3}, False),
        ("Deployment", {"paused": True}, {"replicas": 3, "readyReplicas": 2}, True),
        ("StatefulSet", ROLLING, {"updatedReplicas": 2, "readyReplicas": 3}, False),
        ("StatefulSet", ROLLING, {"updatedReplicas": 3, "readyReplicas": 2}, False),
        ("StatefulSet", PARTITIONED, {"updatedReplicas": 1, "readyReplicas": 3}, True),
        ("StatefulSet", ON_DELETE, {"readyReplicas": 3}, True),
        ("DaemonSet", ROLLING, {"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberReady": 2}, False),
        ("DaemonSet", ON_DELETE, {"desiredNumberScheduled": 2, "numberReady": 2}, True),
        ("DaemonSet", ROLLING, {}, True),
    ],
)
def test_a_rollout_is_done_by_its_kinds_own_rules(kind, spec, status, done):
    workload = Kind("apps/v1", kind).new("a", spec={"replicas": 3} | spec, status=status)
    assert workloads.counts(workload).is_done == done


def workload(kind, spec=None, **pod):
    return merged(pods(kind, "store", {"app": "store"}, **spec or {}), {"spec": {"template": {"spec": pod}}})


def ready(cluster):
    return [is_ready(pod) for pod in cluster.client.list(kinds.POD, HOME)]


def test_a_stateful_set_that_is_stuck_is_brought_back(sandbox):
    with closing(installed(sandbox, chart("1.0.0", workload(kinds.STATEFUL_SET)), "--wait")) as cluster:
        stuck = chart("2.0.0", workload(kinds.STATEFUL_SET, nodeSelector={"pool": "none"}))
        assert "FailedScheduling" in run(cluster, "upgrade", stuck, "--yes", IMPATIENT, expect=1)
        assert chart_version(cluster) == "1.0.0" and ready(cluster) == [True]


@pytest.mark.slow
def test_pods_that_were_unready_before_are_no_failure(sandbox):
    broken = partial(workload, kinds.STATEFUL_SET, nodeSelector={"pool": "none"})
    with closing(installed(sandbox, chart("1.0.0", broken()))) as cluster:
        run(cluster, "upgrade", chart("2.0.0", broken(hostname="other")), "--yes")
        assert chart_version(cluster) == "2.0.0"


@pytest.mark.slow
def test_a_failure_quotes_the_pods_log_without_its_secrets(sandbox):
    secret = kinds.SECRET.new("database", stringData={"dsn": "hunter2-hunter2"})
    volumes = [{"name": "database", "secret": {"secretName": "database"}}]
    crashing = workload(
        kinds.DEPLOYMENT, containers=[{"name": "main", "image": "example.com/crash:1"}], volumes=volumes
    )
    with closing(installed(sandbox, chart("1.0.0", workload(kinds.DEPLOYMENT), secret), "--wait")) as cluster:
        said = unwrapped(run(cluster, "upgrade", chart("2.0.0", crashing, secret), "--yes", expect=1))
        assert "cannot reach" in said and "hunter2" not in said
        assert chart_version(cluster) == "1.0.0" and ready(cluster) == [True]


def storing(version, size, image="example.com/idle:1"):
    claim = {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    spec = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    return chart(version, workload(kinds.STATEFUL_SET, spec, containers=[{"name": "main", "image": image}]))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--", "--wait", "--timeout=5s")])
def test_a_claim_grows_and_a_new_version_that_has_run_on_it_is_not_rolled_back_unasked(sandbox, flags):
    disk = kinds.STORAGE_CLASS.new("disk", provisioner="example.com/disk")
    spec = {"storageClassName": "disk", "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    volume = Kind("v1", "PersistentVolume").new(
        "a", spec=spec | {"csi": {"driver": "example.com", "volumeHandle": "a"}}
    )
    with closing(installed(sandbox, storing("1.0.0", "1Gi"), objects=[disk, volume])) as cluster:
        data = kinds.VOLUME_CLAIM.ref("data-store-0", HOME)
        cluster.wait_until(lambda: cluster.client.get(data), "the claim")
        bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}  # the sandbox runs no binder
        cluster.client.patch(Ref.of(volume), {"metadata": {"finalizers": None}})
        cluster.client.patch(data, {"metadata": bound, "spec": {"volumeName": "a"}})
        cluster.client.patch(data, {"status": {"phase": "Bound"}}, subresource="status")
        cluster.wait_until(lambda: ready(cluster) == [True], "the pod", seconds=60)
        assert "data-store-0" in found(proposal(cluster, storing("2.0.0", "2Gi")), "claim-not-expanded")[0]

        apply(cluster, disk | {"allowVolumeExpansion": True})
        run(cluster, "upgrade", storing("2.0.0", "2Gi"), "--yes")
        assert dig(cluster.client.get(data), "spec", "resources", "requests", "storage") == "2Gi"

        said = run(cluster, "upgrade", storing("3.0.0", "2Gi", "example.com/crash:1"), "--yes", *flags, expect=1)
        assert images_of(cluster.client.get(kinds.STATEFUL_SET.ref("store", HOME))) == ["example.com/crash:1"]
        assert "llmaz-migrate rollback" in unwrapped(said)
        assert "data-changed" in run(cluster, *ROLLBACK)
        assert chart_version(cluster) == "2.0.0" and ready(cluster) == [True]


def test_a_run_that_leaves_a_webhook_untrusted_goes_back(sandbox):
    objects = manifest("static")
    first = chart("1.0.0", kinds.NAMESPACE.new(WIDGETS), *objects)
    webhook = objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]
    webhook["clientConfig"]["caBundle"] = base64.b64encode(pki.authority("stranger").certificate).decode()
    with closing(installed(sandbox, first, "--wait")) as cluster:
        cluster.wait_until(lambda: "Healthy" in run(cluster, "verify", "--release=shop", expect=None), "the webhook")
        second = chart("2.0.0", kinds.NAMESPACE.new(WIDGETS), *objects)
        assert "x509" in run(cluster, "upgrade", second, "--yes", IMPATIENT, expect=1)
        assert chart_version(cluster) == "1.0.0"


@pytest.mark.parametrize("major", [3, slow(4)])
def test_verify_sees_edits_and_a_rollback_keeps_those_made_since_the_upgrade(sandbox, major):
    def shop(version, *more):
        secret = kinds.SECRET.new("login", stringData={"password": "first-password", "token": ""})
        return chart(version, settings("shown", level="info", version=version), secret, PORTS, *more)

    second = shop("2.0.0", settings("added", a="1"), settings("plain", a="1"))
    (second / "templates/NOTES.txt").write_text("Mind the [step].\nLog in with first-password")
    with closing(installed(sandbox, shop("1.0.0"), major=major)) as cluster:

        def edit(kind, name, patch):
            cluster.kubectl("patch", kind, name, f"--namespace={HOME}", f"--patch={json.dumps(patch)}")

        said = run(cluster, "upgrade", second, "--yes")
        assert "Mind the [step]." in said and "first-password" not in said
        run(cluster, "verify", "--release=shop")
        edit("configmap", "shown", {"data": {"level": "debug", "version": "mine"}})
        edit("configmap", "added", {"data": {"mine": "kept"}})
        edit("secret", "login", {"stringData": {"password": "rotated", "token": "filled"}})
        edit("configmap", "ports", {"data": {"9000": "other:80"}})
        assert "drift" in run(cluster, "verify", "--release=shop", expect=1)

        assert "edited-since" in run(cluster, *ROLLBACK, expect=3)
        run(cluster, *ROLLBACK, "--skip-check=edited-since")
        data = {each["metadata"]["name"]: each["data"] for each in cluster.client.list(kinds.CONFIG_MAP, HOME)}
        assert (data["shown"], data["added"]["mine"]) == ({"level": "debug", "version": "1.0.0"}, "kept")
        login = cluster.client.get(kinds.SECRET.ref("login", HOME))["data"]
        assert {key: base64.b64decode(each) for key, each in login.items()} == {
            "password": b"rotated",
            "token": b"filled",
        }
        assert "plain" not in data and data["ports"] == {"9000": "other:80"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kinds.DEPLOYMENT, kinds.STATEFUL_SET])
def test_the_pods_of_a_failed_revision_are_no_excuse_when_it_is_tried_again(sandbox, kind):
    stuck = chart("2.0.0", workload(kind, nodeSelector={"pool": "none"}))
    with closing(installed(sandbox, chart("1.0.0", workload(kind)), "--wait")) as cluster:
        cluster.helm("upgrade", "shop", stuck, f"--namespace={HOME}", "--wait", "--timeout=3s", expect=1)
        run(cluster, "upgrade", stuck, "--yes", IMPATIENT, expect=1)
        assert chart_version(cluster) == "1.0.0" and ready(cluster) == [True]


@pytest.mark.slow
def test_a_deployment_that_lacked_a_pod_before_still_fails_on_new_ones_that_crash(sandbox):
    def web(image):
        main = {"name": "main", "image": image, "resources": {"requests": {"cpu": "1"}}}
        strategy = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        return workload(kinds.DEPLOYMENT, {"replicas": 3, "strategy": strategy}, containers=[main])

    with closing(installed(sandbox, chart("1.0.0"))) as cluster:
        sandbox.set_cpu("2")
        cluster.helm("upgrade", "shop", chart("1.1.0", web("example.com/idle:1")), f"--namespace={HOME}")
        cluster.wait_until(lambda: sorted(ready(cluster)) == [False, True, True], "two of three pods")
        crashing = web("example.com/crash:1")
        crashing["spec"]["template"]["spec"]["containers"][0].pop("resources")
        run(cluster, "upgrade", chart("2.0.0", crashing), "--yes", "--set=gate-timeout=8", expect=1)
        assert chart_version(cluster) == "1.1.0"


@pytest.mark.slow
def test_a_rollback_leaves_a_claim_that_has_grown(sandbox):
    def claim(size):
        spec = {"storageClassName": "grows", "accessModes": ["ReadWriteOnce"], "volumeName": "elsewhere"}
        return kinds.VOLUME_CLAIM.new("data", HOME, spec=spec | {"resources": {"requests": {"storage": size}}})

    def set_capacity(size):
        status = {"status": {"phase": "Bound", "capacity": {"storage": size}}}
        cluster.client.patch(Ref.of(claim(size)), status, subresource="status")

    grows = kinds.STORAGE_CLASS.new("grows", provisioner="example.com/disk", allowVolumeExpansion=True)
    with closing(installed(sandbox, chart("1.0.0", claim("1Gi")), objects=[grows])) as cluster:
        set_capacity("1Gi")
        run(cluster, "upgrade", chart("2.0.0", claim("2Gi")), "--yes")
        set_capacity("2Gi")
        run(cluster, *ROLLBACK)
        assert chart_version(cluster) == "1.0.0"


@pytest.mark.slow
def test_a_rollback_brings_back_an_edit_that_the_upgrade_undid(sandbox):
    first, second = (chart(version, settings("shown", level="info", v=version)) for version in ("1.0.0", "2.0.0"))
    shown = kinds.CONFIG_MAP.ref("shown", HOME)
    with closing(installed(sandbox, first)) as cluster:
        cluster.kubectl("patch", "configmap", "shown", f"--namespace={HOME}", '--patch={"data": {"level": "debug"}}')
        assert "setting-lost" in run(cluster, "upgrade", second, "--yes")
        assert cluster.client.get(shown)["data"] == {"level": "info", "v": "2.0.0"}
        run(cluster, *ROLLBACK)
        assert cluster.client.get(shown)["data"] == {"level": "debug", "v": "1.0.0"}
        assert "set on the live object" in found(proposal(cluster, second), "setting-lost")[0]


@pytest.mark.slow
def test_a_rollback_that_would_drop_a_value_whose_type_changes_is_refused(sandbox):
    def shop(version, size):
        return chart(version, crds=[crd("Item", "v1", fields={"size": size})])

    nested = {"type": "object", "properties": {"width": {"type": "integer"}}}
    listed = {"type": "array", "items": {"type": "object", "properties": {"width": {"type": "integer"}}}}
    with closing(installed(sandbox, shop("1.0.0", nested))) as cluster:
        run(cluster, "upgrade", shop("2.0.0", listed), "--yes")
        apply(cluster, item := custom("Item", "v1").new("one", HOME, spec={"size": [{"width": 1}]}))
        assert "fields-pruned" in run(cluster, *ROLLBACK, expect=3)
        assert cluster.client.get(Ref.of(item))["spec"] == item["spec"]
