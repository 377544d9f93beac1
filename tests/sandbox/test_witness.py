"""The witness sees each kind of harm, and none where there is none."""

import json
import re
import time
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox import install, load, lws
from llmaz_migrate.sandbox.lws.election import Term, record_term
from tests.support.cluster import Cluster, lws_deployment, with_flags
from tests.support.object_witness import ObjectWitness
from tests.support.witness import Witness

LEASE = kinds.LEASE.ref(lws.LEASE_NAME, lws.HOME)


def start_second_copy(cluster, namespace):
    """With the same certificate authority, so that only the election can go wrong."""
    cluster.client.create(kinds.NAMESPACE.new(namespace))
    objects = [obj for obj in install.manifest() if Ref.of(obj).namespace == lws.HOME]
    secret = cluster.client.get(kinds.SECRET.ref(lws.SECRET_NAME, lws.HOME))
    next(obj for obj in objects if obj["kind"] == "Secret")["data"] = secret["data"]
    install.install(cluster.client, json.loads(json.dumps(objects).replace(lws.HOME, namespace)))


@pytest.mark.any_cluster
def test_a_healthy_cluster_shows_no_harm(cluster):
    with cluster.witness() as seen:
        assert cluster.reconciles()

    assert seen.harm == []
    assert seen.leading_afterwards == lws.HOME


def test_a_leader_that_ends_and_is_succeeded_is_not_two_leaders(cluster):
    with cluster.witness() as seen:
        first = Ref.of(cluster.leader())
        cluster.client.delete(first)
        cluster.wait_until(lambda: cluster.client.get(first) is None)
        cluster.wait_until(lambda: not cluster.lease()["spec"]["holderIdentity"].startswith(first.name))

    assert seen.two_leaders == []
    assert Ref.of(cluster.leader()) != first


def test_a_second_copy_is_seen_as_a_second_leader_from_the_api_alone(cluster):
    with Witness(cluster.client) as seen:
        start_second_copy(cluster, "test-system")
        cluster.wait_until(lambda: len(cluster.leading_namespaces()) == 2)

    assert [[pod.partition("/")[0] for pod in pair] for pair in seen.two_leaders] == [[lws.HOME, "test-system"]]


@pytest.mark.parametrize("grace", [None, pytest.param(0, marks=pytest.mark.slow)], ids=["lingering", "force-deleted"])
def test_a_new_side_that_leads_before_the_fenced_old_leader_has_ended_is_seen_both_ways(make_cluster, grace):
    def slow_to_stop(objects):
        slow = ("--leader-elect-lease-duration=90s", "--leader-elect-renew-deadline=60s")
        with_flags(*slow, *(["--model-linger=60s"] if grace is None else []))(objects)
        lws_deployment(objects)["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 60

    cluster = make_cluster(slow_to_stop)
    old = Ref.of(cluster.leader())

    with cluster.witness() as seen, Witness(cluster.client) as from_outside:
        cluster.client.delete(old, grace=grace)
        cluster.client.patch(LEASE, {"spec": {"holderIdentity": "fence"}})
        start_second_copy(cluster, "test-system")
        cluster.wait_until(lambda: cluster.leader("test-system"))

    assert [first for first, _ in seen.two_leaders] == [f"{lws.HOME}/{old.name}"]
    assert from_outside.two_leaders == seen.two_leaders
    assert seen.recorded_overlaps() == seen.two_leaders


def test_an_outage_is_counted_and_so_is_the_time_with_no_leader(cluster):
    with cluster.witness(leader_within=1) as seen:
        cluster.scale(0)
        cluster.wait_until(lambda: not cluster.lws_pods())
        cluster.wait_until(lambda: seen.refused > 3)

    assert all("failed calling webhook" in cause for cause in seen.failures)
    assert re.match(r"\d+ of \d+ requests failed, after up to \d+\.\d\d s: .*failed calling webhook", seen.harm[0])
    assert "no pod led afterwards" in seen.harm
    assert seen.longest_without_leader >= 1


def test_a_skipped_webhook_and_a_restarted_workload_are_harm(cluster):
    with cluster.witness() as seen:
        cluster.client.delete(kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME))
        cluster.client.delete(kinds.POD.ref("qwen2-0", "default"))
        cluster.wait_until(cluster.failure_of_request)

    assert list(seen.failures) == [load.UNCHECKED]
    assert seen.lost_workloads == 1


def test_without_a_webhook_it_sees_lost_objects_and_two_leaders(sandbox):
    sandbox.reset()
    kept, deleted, recreated = refs = [kinds.CONFIG_MAP.ref(name, "default") for name in ("a", "b", "c")]
    with closing(Cluster(sandbox.kubeconfig, sandbox)) as cluster:
        for ref in refs:
            cluster.client.create(ref.kind.new(ref.name, ref.namespace))
        with ObjectWitness(cluster, refs) as seen:
            began = time.monotonic()
            cluster.client.delete(deleted)
            cluster.client.delete(recreated)
            cluster.client.create(recreated.kind.new(recreated.name, recreated.namespace))
            for holder in ("old", "new"):
                record_term(sandbox.folder, Term("default", holder, began, time.monotonic()))

    harm = "\n".join(seen.harm)
    assert f"{deleted}: " in harm and f"{recreated} was deleted" in harm and str(kept) not in harm
    assert "old and new led at once" in harm
