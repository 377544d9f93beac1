"""What OpenShift, a policy engine, a kubelet or another owner adds to a cluster, played by the test."""

import json
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
import yaml

from llmaz_migrate.catalog import loader
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover.probes import Admitting
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import move
from tests.checks.test_gitops import APPLICATION, TRACKING_ID, serve
from tests.gitops.scenarios import OPERATOR
from tests.support.cluster import QUICK
from tests.upgrade.scenarios import chart, crd, found, proposal, with_files, without_lws

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("LLMAZ_MIGRATE_SET", QUICK)


def give_pull_secret(cluster, namespace, suffix):
    name = f"{lws.DEPLOYMENT_NAME}-dockercfg-{suffix}"
    cluster.client.create(kinds.SECRET.new(name, namespace, stringData={".dockercfg": "{}"}))
    annotations = {"openshift.io/internal-registry-pull-secret-ref": name}
    patch = {"metadata": {"annotations": annotations}, "imagePullSecrets": [{"name": name}]}
    cluster.client.patch(kinds.SERVICE_ACCOUNT.ref(lws.DEPLOYMENT_NAME, namespace), patch)


def test_openshifts_own_pull_secret_stays_behind(cluster):
    give_pull_secret(cluster, lws.HOME, "aaaaa")
    move(cluster, until="stage")
    assert "dockercfg" not in json.dumps(
        [each for each in cluster.dump().values() if Ref.of(each).namespace == "llmaz-system"]
    )
    give_pull_secret(cluster, "llmaz-system", "bbbbb")
    move(cluster)
    assert cluster.leading_namespaces() == ["llmaz-system"]


def test_an_earlier_webhook_that_denies_the_probe_does_not_make_the_operator_look_broken(cluster):
    """The model's webhook for LeaderWorkerSets denies any pod, and stands in for a check of images."""
    configuration = declared(cluster.client.get(kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME)))
    for_sets, for_pods = configuration["webhooks"]
    verifier = for_pods | {"name": "images.example.com", "clientConfig": for_sets["clientConfig"]}
    cluster.client.create(kinds.MUTATING_WEBHOOKS.new("a-policy-engine", webhooks=[verifier]))
    probe = loader.load("move-lws").operator.probe
    gate = Admitting(
        merged(probe.object, {"metadata": {"namespace": lws.HOME}}), probe.denied_with, False, ("mpod.kb.io",)
    )
    live = ClusterLive(Clusters(str(cluster.kubeconfig), None))
    cluster.wait_until(lambda: "images.example.com" in live.try_create(gate.obj).message)
    assert gate.check(live, 60).state == "done"
    assert replace(gate, own=("images.example.com",)).check(live, 60).state == "waiting"


def test_a_pinned_image_is_announced_and_a_sync_that_unpins_it_is_no_new_version(cluster):
    pinned = f"registry.k8s.io/lws/lws@sha256:{'1' * 64}"
    for pod in cluster.lws_pods():
        statuses = [each | {"imageID": pinned} for each in pod["status"]["containerStatuses"]]
        cluster.client.patch(Ref.of(pod), {"status": {"containerStatuses": statuses}}, subresource="status")
    done = cluster.migrate("apply", "--yes")
    assert "name their image by its digest" in done.stderr and f"v0.5.0@sha256:{'1' * 64}" in done.stdout
    cluster.kubectl(
        "set", "image", f"deployment/{OPERATOR.name}", "manager=registry.k8s.io/lws/lws:v0.5.0", "-n", "llmaz-system"
    )
    assert "image-changed" not in cluster.migrate("rollback", "--dry-run").stderr


def test_under_argo_cd_an_operator_of_another_application_is_not_bundled(cluster):
    serve(cluster, APPLICATION)
    for app, ref in (("lws", OPERATOR), ("llmaz", kinds.DEPLOYMENT.ref("llmaz-controller-manager", "llmaz-system"))):
        cluster.client.create(APPLICATION.new(app, "default", spec={}))
        tracking = {TRACKING_ID: f"{app}:apps/Deployment:{ref.namespace}/{ref.name}"}
        cluster.client.patch(ref, {"metadata": {"annotations": tracking}})
    assert found(proposal(cluster, chart("0.1.3"), expect=3), "operator-doubled")
    assert not found(proposal(cluster, chart("0.1.3"), "--set=leaderWorkerSet.enabled=false"), "operator-dropped")


def test_a_crd_that_the_platform_denies_is_found_before_any_write(sandbox, tmp_path):
    denied = crd("XListenerSet", "gateway.example.com")
    rule = {"apiGroups": [kinds.CRD.group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
    validation = {"expression": "object.spec.group != 'gateway.example.com'", "message": "the platform owns these"}
    with closing(without_lws(sandbox, 3)) as cluster:
        spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
        cluster.client.create(kinds.ADMISSION_POLICY.new("platform", spec=spec))
        cluster.client.create(
            kinds.POLICY_BINDING.new("platform", spec={"policyName": "platform", "validationActions": ["Deny"]})
        )
        trying = partial(
            cluster.kubectl, "create", "--dry-run=server", "-f", "-", input=json.dumps(denied), expect=None
        )
        cluster.wait_until(lambda: trying().returncode)
        later = with_files(tmp_path, "0.1.3", {"crds/gateway.yaml": yaml.safe_dump(denied)})
        assert "the platform owns these" in found(proposal(cluster, later, expect=3), "rejected")[0]
