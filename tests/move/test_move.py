import base64
import json

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of, name_of
from tests.move.comparing import users_objects
from tests.support.cluster import lws_deployment

STEPS = ["protect", "stage", "recreate-webhooks", "drain", "switch-leases", "hand-over", "verify", "clean-up"]


@pytest.mark.any_cluster
@pytest.mark.parametrize("target", ["llmaz-system", pytest.param("test-system", marks=pytest.mark.slow)])
def test_a_move_and_its_rollback_go_unnoticed_and_leave_no_trace(cluster, migrate, target):
    before = users_objects(cluster)

    with cluster.witness() as forward:
        said = migrate("apply", "--yes", "--to-namespace", target).stdout
    assert forward.harm == []
    assert cluster.leading_namespaces() == [target]
    assert cluster.lws_pods("lws-system") == []
    assert cluster.lease("lws-system") is None
    assert "would move lws back to lws-system" in said or "moves lws back to lws-system" in said
    assert "Healthy" in migrate("verify").stdout
    assert "Nothing to do" in migrate("apply", "--yes", "--to-namespace", target).stdout

    with cluster.witness() as back:
        migrate("rollback", "--yes")
    assert back.harm == []
    assert cluster.leading_namespaces() == ["lws-system"]
    assert users_objects(cluster) == before


@pytest.mark.slow
@pytest.mark.any_cluster
@pytest.mark.parametrize("checkpoint", STEPS[:-1])
def test_rollback_works_from_a_checkpoint(cluster, migrate, checkpoint):
    before = users_objects(cluster)

    with cluster.witness() as seen:
        migrate("apply", "--yes", "--until", checkpoint)
        status = json.loads(migrate("status", "-o", "json").stdout)
        migrate("rollback", "--yes")

    assert (status["runs"][-1]["state"], status["runs"][-1]["checkpoint"]) == ("applying", checkpoint)
    ways_on = [f"llmaz-migrate {command} {status['runs'][-1]['id']}" for command in ("apply", "rollback")]
    assert [step["command"] for step in status["afterwards"]] == ways_on
    assert seen.harm == []
    assert users_objects(cluster) == before


@pytest.mark.any_cluster
def test_plan_and_dry_run_change_nothing(cluster, migrate):
    before = cluster.dump()
    certificate = cluster.client.get(kinds.SECRET.ref("lws-webhook-server-cert", "lws-system"))["data"]

    shown = migrate("plan", "--diff").stdout
    proposal = json.loads(migrate("plan", "--check", "-o", "json", expect=4).stdout)
    tried = json.loads(migrate("apply", "--dry-run", "--to-namespace", "test-system", "-o", "json").stdout)["writes"]
    unasked = migrate("apply", expect=2)

    assert cluster.dump() == before
    assert cluster.client.endpoint.server in shown
    assert "+      namespace: llmaz-system" in shown
    assert "tls.key: (hidden)" in shown
    assert not any(body[80:120] in shown for body in certificate.values())
    assert [step["name"] for step in proposal["steps"]] == STEPS
    in_new_namespace = [write for write in tried if write["object"]["namespace"] == "test-system"]
    assert {write["detail"] for write in in_new_namespace} == {"the namespace test-system does not exist yet"}
    assert {write["result"] for write in tried if write["object"]["namespace"] == "lws-system"} == {"accepted"}
    assert "--yes" in unasked.stderr


@pytest.mark.slow
def test_the_users_own_edits_move_too_and_the_emptied_namespace_can_go(make_cluster):
    toleration = {"key": "gpu", "operator": "Exists"}

    def edit(objects):
        deployment = lws_deployment(objects)["spec"]
        deployment["replicas"] = 3
        pod = deployment["template"]["spec"]
        pod |= {"tolerations": [toleration], "imagePullSecrets": [{"name": "pull"}]}
        pod["containers"][0] |= {"image": "mirror.example.com/lws:v0.5.1", "resources": {"limits": {"cpu": "2"}}}
        objects.append(kinds.SECRET.new("pull", "lws-system", stringData={"login": "hunter2"}))

    cluster = make_cluster(edit)
    cluster.migrate("apply", "--yes", "--delete-namespace", "--until", "verify")
    pull = kinds.SECRET.ref("pull", "lws-system")
    said = cluster.migrate("apply", "--yes").stderr

    moved = cluster.client.get(kinds.DEPLOYMENT.ref("lws-controller-manager", "llmaz-system"))["spec"]
    pod = moved["template"]["spec"]
    assert (moved["replicas"], pod["tolerations"]) == (3, [toleration])
    assert pod["containers"][0]["image"] == "mirror.example.com/lws:v0.5.1"
    assert pod["containers"][0]["resources"] == {"limits": {"cpu": "2"}}
    assert moved["selector"] == {"matchLabels": {"control-plane": "controller-manager"}}
    assert base64.b64decode(cluster.client.get(kinds.SECRET.ref("pull", "llmaz-system"))["data"]["login"]) == b"hunter2"
    assert "The namespace lws-system stays: it holds Secret pull" in said
    assert cluster.client.get(pull)


@pytest.mark.slow
def test_a_deleted_namespace_comes_back_with_the_rollback(cluster, migrate):
    before = users_objects(cluster)
    migrate("apply", "--yes", "--delete-namespace")
    assert "lws-system" not in map(name_of, cluster.client.list(kinds.NAMESPACE))

    migrate("rollback", "--yes")

    assert users_objects(cluster) == before


def test_rollback_is_refused_once_the_image_or_the_ca_has_changed(cluster, migrate):
    migrate("apply", "--yes")
    assert annotations_of(cluster.client.get(kinds.NAMESPACE.ref("lws-system")))["helm.sh/resource-policy"] == "keep"
    cluster.kubectl("-n", "llmaz-system", "set", "image", "deploy/lws-controller-manager", "manager=x.test/lws:v0.6.1")
    cluster.client.patch(kinds.SECRET.ref("lws-webhook-server-cert", "llmaz-system"), {"data": {"ca.crt": "b3RoZXI="}})

    refusal = json.loads(migrate("rollback", "--yes", "-o", "json", expect=3).stdout)

    assert {finding["code"] for finding in refusal["findings"]} == {"image-changed", "ca-changed"}
    assert cluster.lws_pods("lws-system") == []
