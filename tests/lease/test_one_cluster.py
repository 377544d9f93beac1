"""The Lease of an operator that serves webhooks: the model of lws, which does not release its Lease."""

from contextlib import closing

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover.gates.endpoints import ready_endpoints
from llmaz_migrate.handover.reconnect import LAST_RECONNECT
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, annotations_of, name_of
from llmaz_migrate.sandbox import lws
from tests.crash.harness import check_sample, comparable
from tests.crash.tool import Tool, run
from tests.lease.scenarios import (
    ARGUMENTS,
    DEPLOYMENT,
    FLAG,
    MOVE_LEASE,
    NEW,
    as_if_minutes_later,
    leads_in,
    recorded_in,
    set_up,
)
from tests.support.cluster import CHART, with_flags
from tests.upgrade.scenarios import unwrapped

WEBHOOKS = kinds.SERVICE.ref(lws.SERVICE_NAME, lws.HOME)


@pytest.mark.parametrize("helm_major", [3, 4])
@pytest.mark.slow
def test_webhooks_answer_throughout_and_helm_learns_the_flag(sandbox, helm_major):
    with closing(set_up(sandbox, helm_major)) as cluster:
        before = comparable(cluster.dump(), "original")
        with cluster.witness() as seen:
            run(cluster, "apply", *ARGUMENTS, "--yes")
            recorded_in(NEW, cluster)
            assert cluster.reconciles()
            run(as_if_minutes_later(cluster), "rollback", "--yes")
        assert seen.harm == []
        recorded_in(lws.HOME, cluster)
        assert comparable(cluster.dump(), "original") == before
        cluster.helm("upgrade", "llmaz", CHART, "--namespace=llmaz-system")


@pytest.mark.slow
def test_pods_that_are_ready_before_they_serve_get_no_request_and_a_second_move_tidies_up(make_cluster):
    cluster = make_cluster(with_flags("--model-serve-delay=1500ms", "--model-linger=1s"))
    cluster.client.create(kinds.NAMESPACE.new(NEW))
    with cluster.witness() as seen:
        run(cluster, "apply", *ARGUMENTS, "--yes")
        leads_in(NEW, cluster)
        (role,) = cluster.client.list(kinds.ROLE, NEW)
        assert [rule.get("resourceNames") for rule in role["rules"] if "update" in rule["verbs"]] == [[lws.LEASE_NAME]]
        run(as_if_minutes_later(cluster), "apply", *ARGUMENTS, f"--lease-namespace={lws.HOME}", "--yes")
    assert seen.harm == []
    leads_in(lws.HOME, cluster)
    assert not [*cluster.client.list(kinds.ROLE, NEW), *cluster.client.list(kinds.ROLE_BINDING, NEW)]


def test_the_api_server_leaves_the_connections_that_it_kept_to_the_old_pods(cluster):
    cluster.client.create(kinds.NAMESPACE.new(NEW))
    old = cluster.lws_pods()
    assert not as_if_minutes_later(cluster).failure_of_request()
    # The observer's next request would leave a connection to the new pods.
    run(cluster, "apply", *ARGUMENTS, "--yes", "--until=reroute", "--set=probe-interval=1h")
    assert set(map(name_of, old)) < set(map(name_of, cluster.lws_pods()))

    # With no endpoint left, only a connection from before could still be answered.
    cluster.client.patch(WEBHOOKS, {"spec": {"selector": {"nothing": "has-this"}}})
    live = ClusterLive(Clusters(str(cluster.kubeconfig), None))
    cluster.wait_until(lambda: not ready_endpoints(live, WEBHOOKS), "the endpoints to go")
    cluster.wait_until(lambda: "failed calling webhook" in cluster.failure_of_request(), "a request to fail")

    cluster.client.patch(WEBHOOKS, {"spec": {"selector": {"nothing": None}}})
    cluster.wait_until(lambda: not cluster.failure_of_request(), "the endpoints to come back")
    run(cluster, "apply", "--yes")

    # The second client is still connected to these pods, so a rollback must not use that client again.
    for pod in cluster.lws_pods():
        assert LAST_RECONNECT in annotations_of(pod)
        cluster.client.patch(Ref.of(pod), {"metadata": {"annotations": {LAST_RECONNECT: "2999-01-01T00:00:00Z"}}})
    with Tool(cluster, "rollback", "--yes", "-v") as tool:
        cluster.wait_until(lambda: "a comment in the caBundle" in tool.output, "a third client", seconds=120)


@pytest.mark.slow
def test_a_run_that_turns_round_leads_requests_back_before_the_rollout_can_end_a_pod(cluster):
    cluster.client.create(kinds.NAMESPACE.new(NEW))
    with as_if_minutes_later(cluster).witness() as seen:
        run(cluster, "apply", *ARGUMENTS, "--yes", "--until=reroute")
        output = run(cluster, "rollback", "--yes", "-v").partition("\nstage\n")[2]
    order = ["gets a response", f"patch {WEBHOOKS}", "patch ValidatingWebhookConfiguration", f"patch {DEPLOYMENT}"]
    assert sorted(order, key=output.index) == order, output
    assert seen.harm == []
    leads_in(lws.HOME, cluster)


@pytest.mark.slow
def test_a_flag_that_the_operator_ignores_ends_in_a_rollback(cluster):
    cluster.client.create(kinds.NAMESPACE.new(NEW))
    before = comparable(cluster.dump(), "original")
    with cluster.witness() as seen:
        output = run(cluster, "apply", *ARGUMENTS, "--set=flag=ignored", "--set=takeover-wait=2", "--yes", expect=1)
        assert "Does --ignored set" in " ".join(output.split()) and "rolled back" in output
    assert seen.harm == []
    leads_in(lws.HOME, cluster)
    assert comparable(cluster.dump(), "original") == before


def test_the_old_leader_is_not_stopped_once_helm_has_run(sandbox):
    with closing(set_up(sandbox)) as cluster:
        leader, before = name_of(cluster.leader()), comparable(cluster.dump(), "original")
        run(cluster, "apply", *ARGUMENTS, "--yes", "--until=reroute")
        cluster.helm("rollback", "llmaz", "1", "--namespace=llmaz-system")

        said = unwrapped(run(cluster, "apply", "--yes", expect=1))

        assert "revision 2 appeared during the run" in said and "was rolled back" in said
        assert name_of(cluster.leader()) == leader and not cluster.failure_of_request()
        recorded_in(lws.HOME, cluster)
        assert comparable(cluster.dump(), "original") == before


@pytest.mark.slow
def test_the_outcome_tells_of_a_helm_that_the_run_was_told_to_ignore(sandbox):
    with closing(set_up(sandbox)) as cluster:
        run(cluster, "apply", *ARGUMENTS, "--yes", "--until=stage")
        cluster.helm("rollback", "llmaz", "1", "--namespace=llmaz-system")

        said = unwrapped(run(cluster, "apply", "--yes", "--skip-check=helm-changed"))

        assert "Somebody else wrote revision 2" in said
        recorded_in(NEW, cluster)


@pytest.mark.slow
def test_new_pods_that_cannot_start_again_do_not_prolong_the_time_with_no_leader(cluster):
    cluster.client.create(kinds.NAMESPACE.new(NEW))
    run(cluster, "apply", *ARGUMENTS, "--yes", "--until=drain", "--set=takeover-wait=2")
    cluster.scale(0)
    cluster.wait_until(lambda: not cluster.lws_pods())

    said = unwrapped(run(cluster, "apply", "--yes", "--on-failure=stop", expect=1))

    assert "after 2 s" in said and "gave up" not in said


def test_what_would_be_unsafe_is_refused_by_name(cluster):
    client = cluster.client
    client.create(kinds.NAMESPACE.new(NEW))

    def refused(code, *command):
        assert code in run(cluster, *(command or ("apply", *ARGUMENTS)), "--yes", expect=3)

    def refused_while(code, ref, patch, undo, *command):
        client.patch(ref, patch)
        refused(code, *command)
        client.patch(ref, undo)

    def refused_with(code, obj):
        client.create(obj)
        refused(code)
        client.delete(Ref.of(obj), grace=0)

    strategy, namespace = client.get(DEPLOYMENT)["spec"]["strategy"], client.get(kinds.NAMESPACE.ref(NEW))
    recreate, own = ({"spec": {"strategy": each}} for each in ({"type": "Recreate", "rollingUpdate": None}, strategy))
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": NEW, "uid": namespace["metadata"]["uid"]}
    owned, free = ({"metadata": {"ownerReferences": each}} for each in ([owner], None))
    refused_while("needs-surge", DEPLOYMENT, recreate, own)
    refused_while("rollout-unfinished", DEPLOYMENT, {"spec": {"paused": True}}, {"spec": {"paused": None}})
    refused_while("deployment-owned", DEPLOYMENT, owned, free)
    refused_with("name-taken", kinds.ROLE.new(f"llmaz-migrate-{lws.LEASE_NAME}", NEW))
    pod = cluster.lws_pods()[0]
    refused_with("several-leases", kinds.LEASE.new("second", NEW, spec={"holderIdentity": name_of(pod)}))
    labelled = {"labels": client.get(WEBHOOKS)["spec"]["selector"]}
    never_runs = {"containers": [{"name": "main", "image": "example.com/missing:1"}]}
    refused_with("service-shared", kinds.POD.new("stranger", lws.HOME, metadata=labelled, spec=never_runs))
    for status in ("False", "True"):
        ready = {"status": {"conditions": [{"type": "Ready", "status": status}]}}
        client.patch(Ref.of(pod), ready, subresource="status")
        if status == "False":
            refused("follower-not-ready")
    assert "not the name of a flag" in run(cluster, "plan", *ARGUMENTS, "--set=flag=a=b", expect=2)
    assert FLAG.value(client.get(DEPLOYMENT)["spec"]["template"]["spec"]) is None

    run(cluster, "apply", *ARGUMENTS, "--yes")
    refused_while("deployment-changed", DEPLOYMENT, recreate, own, "rollback")
    client.delete(kinds.ROLE_BINDING.ref("lws-leader-election-rolebinding", lws.HOME))
    refused("lease-rights-gone", "rollback")


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, 4])
def test_a_killed_run_is_finished_by_either_command(sandbox, most):
    check_sample(MOVE_LEASE, sandbox, seed=1, most=most)
