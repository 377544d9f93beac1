"""`gave up` would mean that the gate ran into its timeout; `failed` that it stopped once it was certain."""

import pytest

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.handover.gates.endpoints import diagnosed
from llmaz_migrate.handover.gates.pods import shortfall
from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import NEW, OLD, migrator, move, quota, unprotected


def test_an_image_that_cannot_be_pulled_fails_at_once_and_is_rolled_back_unnoticed(cluster):
    before = unprotected(cluster)

    with cluster.witness() as seen:
        said = cluster.migrate("apply", "--yes", "--set", "image=example.com/missing:1", expect=1).stderr

    assert "Step stage failed" in said and "ErrImagePull" in said and "was rolled back" in said
    assert "example.com/missing:1" in said
    assert seen.harm == [] and unprotected(cluster) == before


@pytest.mark.slow
def test_a_pod_that_crashes_fails_at_once_and_one_that_finds_no_node_is_quoted_while_it_waits(cluster):
    with pytest.raises(MigrateError, match=r"stage failed.*CrashLoopBackOff"):
        move(cluster, {"image": "example.com/crash:1"})

    def make_room_once_told(event):
        if event.kind == "wait" and "FailedScheduling" in event.detail and not told:
            told.append(event.detail)
            cluster.sandbox.set_cpu("64")

    tool, told = migrator(cluster, on_event=make_room_once_told), []
    proposal = tool.plan()
    cluster.sandbox.set_cpu("2500m")

    assert tool.apply(proposal, until="stage").result == "paused"
    assert "Insufficient cpu" in told[0]


@pytest.mark.slow
def test_a_replica_set_that_may_make_no_pod_is_quoted_and_the_run_can_stop_and_go_on(cluster):
    obstacle = quota(cluster, "limits", {"limits.cpu": "8"})

    with pytest.raises(MigrateError, match=r"stage failed.*ReplicaSet.*must specify limits.cpu") as failure:
        move(cluster, on_failure="stop", skip_checks=["pod-refused"])

    assert "llmaz-migrate rollback" in failure.value.remedy
    assert migrator(cluster).status().runs[-1].state == "applying"
    assert cluster.leading_namespaces() == [OLD] and not cluster.failure_of_request()

    refused = cluster.client.get(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, NEW))
    cluster.client.delete(obstacle)

    # The condition stays until the ReplicaSet controller, which backs off, tries again.
    def is_awaited():
        verdict = shortfall(migrator(cluster).reading(), refused, [], "", 0)
        return verdict.state == "waiting" and "would be admitted now" in verdict.detail

    cluster.wait_until(is_awaited, "the API server to forget the quota")
    assert move(cluster).result == "applied"


@pytest.mark.slow
def test_a_quota_that_no_pod_will_free_fails_without_the_gate_timeout(cluster):
    quota(cluster, "full", {"pods": "0"})

    with pytest.raises(MigrateError, match=r"stage failed.*ReplicaSet.*exceeded quota"):
        move(cluster, on_failure="stop", skip_checks=["pod-refused", "quota-exceeded"])


@pytest.mark.parametrize(
    ("how", "told"), [("close", "EOF: "), pytest.param("hang", "timeout: ", marks=pytest.mark.slow)]
)
def test_pods_that_the_api_server_cannot_reach_never_get_a_real_request(cluster, how, told):
    before, writes = unprotected(cluster), []
    cluster.break_traffic(NEW, how)

    def give_up_once_diagnosed(event):
        writes.append(event.text)
        if event.kind == "wait" and told in event.detail:
            tool.stop()

    tool = migrator(cluster, on_event=give_up_once_diagnosed)
    with pytest.raises(MigrateError, match="Stopped on request"):
        tool.apply(tool.plan())
    with pytest.raises(MigrateError, match=f"stage gave up.*{told}"):
        move(cluster, {"gate-timeout": 3}, on_failure="stop", on_event=lambda event: writes.append(event.text))
    migrator(cluster).rollback()  # with time enough for its own gates

    cluster.break_traffic(NEW, None)
    assert not any(lws.MUTATING_NAME in write for write in writes)
    assert unprotected(cluster) == before


@pytest.mark.slow
def test_a_certificate_that_is_not_trusted_is_told_from_a_network_fault(cluster):
    move(cluster, until="protect")
    ref = kinds.VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME)
    webhook = cluster.client.get(ref)["webhooks"][0]
    del webhook["clientConfig"]["caBundle"]
    cluster.client.create(ref.kind.new("trusts-only-public-authorities", webhooks=[webhook | {"rules": []}]))

    with pytest.raises(MigrateError, match=r"stage failed.*x509: the API server does not trust"):
        move(cluster)
    assert cluster.leading_namespaces() == [OLD]


def test_the_timeout_in_every_webhook_url_is_not_taken_for_the_cause():
    message = 'failed to call webhook: Post "https://a.b.svc:443/mutate?timeout=10s": '
    causes = ("EOF", "context deadline exceeded", "tls: failed to verify certificate: x509: unknown authority")
    assert [diagnosed(message + cause).partition(":")[0] for cause in causes] == ["EOF", "timeout", "x509"]
