"""Hours may lie between two steps, and weeks before a rollback."""

import pytest

from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import install, lws
from tests.checks.helpers import CONTROLLER, NEW, OLD, create, migrator, move

COPY = kinds.DEPLOYMENT.ref(CONTROLLER.name, NEW)
WEBHOOKS = kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME)


def stopped_waiting(cluster):
    """Resumes until a gate waits on the unreachable pods. The writes made before that."""
    writes = []

    def listen(event):
        writes.extend([event.text] * (event.kind == "write"))
        if event.kind == "wait" and "EOF" in event.detail:
            tool.stop()

    tool = migrator(cluster, on_event=listen)
    with pytest.raises(MigrateError, match="Stopped on request"):
        tool.apply(tool.plan())
    return writes


def test_nothing_is_switched_to_or_drained_for_a_copy_that_no_longer_serves(cluster):
    move(cluster, until="stage")
    cluster.scale(0, NEW)
    with pytest.raises(Refused, match="scaled to 0"):
        move(cluster)

    cluster.wait_until(lambda: not cluster.lws_pods(NEW))
    cluster.break_traffic(NEW, "close")
    cluster.scale(2, NEW)
    assert stopped_waiting(cluster) == []
    assert not cluster.failure_of_request()

    cluster.break_traffic(NEW, None)
    move(cluster, until="recreate-webhooks")
    cluster.scale(0, NEW)
    with pytest.raises(Refused, match="scaled to 0"):
        move(cluster)
    assert cluster.leading_namespaces() == [OLD]


def test_a_revived_old_side_is_called_no_more_before_it_is_stopped_and_a_late_rollback_loses_nothing(cluster):
    client, as_in_git, writes = cluster.client, {"webhooks": cluster.client.get(WEBHOOKS)["webhooks"]}, []
    move(cluster, until="drain")
    cluster.scale(2)
    install.await_serving(client)
    client.patch(WEBHOOKS, as_in_git)

    move(cluster, on_event=lambda event: event.kind == "write" and writes.append(event.text))

    assert writes[:2] == [f"patch {WEBHOOKS}", f"patch {CONTROLLER}"]

    def obstacles():
        return {finding.code: finding.cause for finding in migrator(cluster).plan_rollback().findings}

    assert obstacles() == {}
    client.patch(COPY, {"spec": {"replicas": 3, "minReadySeconds": 1}}, manager="user")
    assert f"{COPY} (spec.minReadySeconds)" in obstacles()["edited-since"]

    client.delete(COPY)
    cluster.wait_until(lambda: not cluster.lws_pods(NEW))
    create(cluster, kinds.POD.new("renamed", NEW, spec={"containers": [{"name": "main", "image": "idle:1"}]}))
    client.patch(kinds.LEASE.ref(lws.LEASE_NAME, NEW), {"spec": {"holderIdentity": "renamed_1"}})
    assert obstacles().keys() == {"operator-replaced"}
