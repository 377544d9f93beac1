"""What users edit during a move is carried over, or stops the run before anything is deleted."""

import pytest

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of, labels_of
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import CONTROLLER, NEW, OLD, migrator, move
from tests.upgrade.scenarios import chart

COPY = kinds.DEPLOYMENT.ref(CONTROLLER.name, NEW)


def service(namespace):
    return kinds.SERVICE.ref(lws.SERVICE_NAME, namespace)


def roll_back(cluster, **options):
    tool = migrator(cluster, **options)
    return tool.apply(tool.plan_rollback())


def test_an_edit_of_the_old_objects_after_drain_is_not_lost(cluster):
    client, affinity = cluster.client, {"spec": {"sessionAffinity": "ClientIP"}}
    move(cluster, until="drain")
    client.patch(service(OLD), affinity | {"metadata": {"labels": {"team": "a"}}}, manager="kubectl-edit")
    client.patch(service(OLD), {"metadata": {"annotations": {"status": "ready"}}}, manager="cloud-controller")

    with pytest.raises(MigrateError, match=r"spec\.sessionAffinity"):
        move(cluster)
    assert client.get(CONTROLLER) and client.get(service(OLD)) and cluster.leading_namespaces() == [NEW]

    client.patch(service(NEW), affinity, manager="kubectl-edit")
    move(cluster)
    copy = client.get(service(NEW))
    assert not client.get(service(OLD)) and labels_of(copy)["team"] == "a" and "status" not in annotations_of(copy)
    assert [each.code for each in migrator(cluster).plan_rollback().findings] == ["edited-since"]


@pytest.mark.slow
def test_a_rollback_before_clean_up_restores_service_and_keeps_the_edited_copy(cluster):
    client = cluster.client
    move(cluster, until="verify")
    edit = {"metadata": {"annotations": {"owner": "a"}}, "spec": {"replicas": 3, "minReadySeconds": 1}}
    client.patch(COPY, edit, manager="kubectl-edit")

    with pytest.raises(MigrateError, match=r"\(spec\.minReadySeconds\)"):
        roll_back(cluster)
    assert cluster.leading_namespaces() == [OLD] and not cluster.failure_of_request() and client.get(COPY)

    client.patch(CONTROLLER, {"spec": {"minReadySeconds": 1}}, manager="kubectl-edit")
    roll_back(cluster)
    original = client.get(CONTROLLER)
    assert not client.get(COPY) and (original["spec"]["replicas"], annotations_of(original)["owner"]) == (3, "a")


@pytest.mark.slow
def test_a_skipped_check_lets_the_edit_go(cluster):
    move(cluster, until="stage")
    cluster.client.patch(COPY, {"spec": {"minReadySeconds": 1}}, manager="kubectl-edit")
    roll_back(cluster, skip_checks=["edited-since"])
    assert not cluster.client.get(COPY)


@pytest.mark.slow
def test_edits_are_still_told_once_an_upgrade_was_made_and_rolled_back(helm_cluster):
    cluster = helm_cluster
    move(cluster)
    cluster.migrate("upgrade", chart("0.1.3"), "--yes")
    cluster.migrate("rollback", "--yes")
    first = migrator(cluster).status().runs[0].id

    def obstacles():
        return [each.code for each in migrator(cluster).plan_rollback(first).findings if each.severity == "error"]

    assert obstacles() == []
    cluster.client.patch(COPY, {"spec": {"minReadySeconds": 1}}, manager="kubectl-edit")
    assert obstacles() == ["edited-since"]


@pytest.mark.slow
def test_an_edited_autoscaler_comes_back_edited(cluster):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": CONTROLLER.name}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}
    cluster.client.create(kinds.AUTOSCALER.new("lws", OLD, spec=spec))
    move(cluster, until="verify")
    cluster.client.patch(kinds.AUTOSCALER.ref("lws", NEW), {"spec": {"maxReplicas": 9}}, manager="kubectl-edit")
    roll_back(cluster)
    assert cluster.client.get(kinds.AUTOSCALER.ref("lws", OLD))["spec"]["maxReplicas"] == 9
