"""Other people and controllers edit our objects, refer to them, and break parts of the API."""

import pytest

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.references import client_configs
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import CONTROLLER, NEW, OLD, account, create, migrator, move, role_ref
from tests.support.cluster import STEADY, lws_deployment, with_flags

MANAGER_BINDING = kinds.CLUSTER_ROLE_BINDING.ref("lws-manager-rolebinding")
REVISION = Kind("apps/v1", "ControllerRevision")
MOMENTS = ("before", "stage", "recreate-webhooks", "drain", "verify")


def at_checkpoints(do):
    """Calls `do` between the steps of the move."""
    return lambda event: do(event.step) if event.kind == "checkpoint" else None


def second_configuration(cluster, name):
    model = cluster.client.get(kinds.VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME))["webhooks"][0]
    model = merged(model, {"clientConfig": {"service": {"namespace": OLD}}})
    foreign = merged(model, {"name": "other.example.com", "failurePolicy": "Ignore", "rules": []})
    foreign = merged(foreign, {"clientConfig": {"service": {"name": "other"}}})
    return kinds.VALIDATING_WEBHOOKS.new(name, webhooks=[model, foreign])


@pytest.mark.slow
def test_what_others_add_before_or_during_the_move_is_kept_and_followed_both_ways(cluster):
    client, ours = cluster.client, account(lws.DEPLOYMENT_NAME, OLD)

    def others_act(moment):
        if moment not in MOMENTS:
            return
        subjects = [ours, account(moment, "default")]
        viewer = kinds.ROLE_BINDING.new(moment, "default", roleRef=role_ref("ClusterRole", "view"), subjects=subjects)
        create(cluster, viewer, second_configuration(cluster, moment))
        subjects = [*client.get(MANAGER_BINDING)["subjects"], account(moment, "default")]
        client.patch(MANAGER_BINDING, {"metadata": {"labels": {moment: "kept"}}, "subjects": subjects})

    def assert_all_lead_to(namespace):
        operator, binding = account(lws.DEPLOYMENT_NAME, namespace), client.get(MANAGER_BINDING)
        assert binding["subjects"] == [operator, *(account(moment, "default") for moment in MOMENTS)]
        assert labels_of(binding).keys() == set(MOMENTS)
        for moment in MOMENTS:
            assert client.get(kinds.ROLE_BINDING.ref(moment, "default"))["subjects"] == [
                operator,
                account(moment, "default"),
            ]
            called = [each["service"] for each in client_configs(client.get(kinds.VALIDATING_WEBHOOKS.ref(moment)))]
            assert [(each["name"], each["namespace"]) for each in called] == [
                (lws.SERVICE_NAME, namespace),
                ("other", OLD),
            ]
        cluster.wait_until(lambda: not cluster.failure_of_request())

    others_act("before")
    move(cluster, on_event=at_checkpoints(others_act))
    assert_all_lead_to(NEW)

    migrator(cluster).rollback()
    assert_all_lead_to(OLD)


@pytest.mark.slow
def test_shared_settings_are_copied_and_stay_and_so_does_a_namespace_that_cannot_be_listed(make_cluster):
    def with_shared_settings(objects):
        with_flags(*STEADY)(objects)
        spec = lws_deployment(objects)["spec"]["template"]["spec"]
        spec["imagePullSecrets"] = [{"name": "registry"}]
        spec["containers"][0]["envFrom"] = [{"configMapRef": {"name": "proxy"}}, {"configMapRef": {"name": "site"}}]
        objects[2:2] = [*shared, theirs]

    shared = [
        kinds.SECRET.new("registry", OLD, type="kubernetes.io/dockerconfigjson", data={".dockerconfigjson": "e30="}),
        *(kinds.CONFIG_MAP.new(name, OLD, data={"KEY": name}) for name in ("proxy", "site")),
    ]
    theirs = kinds.CONFIG_MAP.new("site", NEW, data={"KEY": "site"})
    cluster, notes = make_cluster(with_shared_settings), []
    client, uid = cluster.client, cluster.client.get(Ref.of(theirs))["metadata"]["uid"]

    move(cluster, {"delete-namespace": True}, on_event=lambda event: event.kind == "note" and notes.append(event.text))

    for obj in shared:
        for namespace in (OLD, NEW):
            assert client.get(Ref.of(obj).kind.ref(name_of(obj), namespace))["data"] == obj["data"]
    assert any(f"{OLD} stays" in note and "Secret registry" in note for note in notes), notes

    migrator(cluster).rollback()

    assert client.get(Ref.of(theirs))["metadata"]["uid"] == uid
    assert client.get(kinds.SECRET.ref("registry", NEW)) is None
    assert all(client.get(Ref.of(obj)) for obj in shared)


def test_an_aggregated_api_is_followed_and_while_it_is_broken_no_namespace_counts_as_empty(cluster):
    spec = {"group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 10}
    spec |= {"service": {"name": lws.SERVICE_NAME, "namespace": OLD}, "insecureSkipTLSVerify": True}
    api, notes = kinds.API_SERVICE.new("v1.broken.example.com", spec=spec), []
    create(cluster, api)

    move(cluster, {"delete-namespace": True}, on_event=lambda event: event.kind == "note" and notes.append(event.text))

    assert dig(cluster.client.get(Ref.of(api)), "spec", "service", "namespace") == NEW
    assert dig(cluster.client.get(kinds.NAMESPACE.ref(OLD)), "status", "phase") == "Active"
    assert any("broken.example.com/v1 could not be listed" in note for note in notes), notes


def test_an_edit_to_the_old_deployment_after_stage_is_not_lost(cluster):
    move(cluster, until="stage")
    cluster.client.patch(CONTROLLER, {"spec": {"minReadySeconds": 1}})

    with pytest.raises(MigrateError, match=r"has changed \(spec.minReadySeconds\)"):
        move(cluster)
    assert cluster.client.get(CONTROLLER)["spec"]["minReadySeconds"] == 1
    assert cluster.leading_namespaces() == [OLD]

    move(cluster, until="stage")
    assert cluster.client.get(kinds.DEPLOYMENT.ref(CONTROLLER.name, NEW))["spec"]["minReadySeconds"] == 1


@pytest.mark.slow
def test_the_old_deployment_is_not_stopped_while_something_keeps_pointing_the_webhooks_back(cluster):
    ref = kinds.VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME)
    as_in_git = {"webhooks": cluster.client.get(ref)["webhooks"]}

    def self_heal(event):
        if event.kind == "write" and ref.name in event.text:
            cluster.client.patch(ref, as_in_git)

    with cluster.witness() as seen, pytest.raises(MigrateError, match="was it reverted"):
        move(cluster, on_event=self_heal)

    assert seen.harm == [] and seen.leading_afterwards == OLD


@pytest.mark.slow
def test_a_workload_that_restarts_during_the_move_is_a_warning(cluster):
    def restart_a_model(step):
        if step == "protect":
            pod = next(cluster.client.list(kinds.POD, "default", labels=lws.NAME_LABEL))
            cluster.client.delete(Ref.of(pod), grace=0)
            labels = {"labels": {lws.NAME_LABEL: "qwen2"}}
            create(cluster, REVISION.new("another", "default", metadata=labels, revision=9, data={}))

    events, between = [], at_checkpoints(restart_a_model)

    outcome = move(cluster, until="verify", on_event=lambda event: events.append(event) or between(event))

    assert outcome.checkpoint == "verify"
    changed = [event.text.split()[0] for event in events if event.kind == "note"]
    assert changed == ["Pods", "ControllerRevisions"]
