"""An upgrade hands over the controllers that it finds in the release."""

from contextlib import closing
from itertools import pairwise

import pytest

from llmaz_migrate.api import MigrateError, Migrator
from llmaz_migrate.handover import stand_in
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox.lws.election import recorded_terms
from tests.crash.harness import check_sample
from tests.crash.tool import run
from tests.formats.journals import put_in_place, sample
from tests.handover.scenarios import ANOTHER_CONTROLLER, OPERATOR, live_paths, runs, set_up, toggled, with_widgets
from tests.handover.widgets import terms
from tests.support.widgets import HOME, LEASE, NAME
from tests.upgrade.scenarios import NO_LWS, ROLLBACK, found, helm, proposal, slow, unwrapped


@pytest.mark.slow
def test_status_says_that_nobody_leads_by_a_lease_that_the_run_has_released(sandbox):
    with closing(set_up(sandbox)) as cluster:
        run(cluster, *ANOTHER_CONTROLLER.arguments, "--until=pin")
        assert "No leader" not in unwrapped(run(cluster, "status"))
        for each in cluster.client.list(kinds.DEPLOYMENT, HOME):
            cluster.client.patch(Ref.of(each), {"spec": {"replicas": 0}})
        cluster.wait_until(lambda: not cluster.pods(HOME), "the pods to end")
        lease = kinds.LEASE.ref(LEASE, HOME)
        cluster.client.patch(lease, {"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}})

        assert f"No leader holds {lease}" in unwrapped(run(cluster, "status"))


@pytest.mark.parametrize("major", [4, slow(3)])
def test_its_webhook_conversion_api_and_lease_pass_to_the_new_pods(sandbox, monkeypatch, major):
    with closing(set_up(sandbox, major)) as cluster:
        cluster.set_environment(monkeypatch)
        migrator, chart = Migrator(), str(with_widgets("0.1.3"))
        with cluster.witness() as seen:
            migrator.apply(migrator.plan_upgrade(chart), until="helm")
            run(cluster, "upgrade", chart, "--yes", "--until=route")
            assert live_paths(cluster) == ["/convert/", "/default"]
            log = run(cluster, "upgrade", chart, "--yes", "-v")
            runs("0.1.3", cluster)
            run(cluster, *ROLLBACK)

        assert seen.harm == []
        assert log.partition("\nverify\n")[2].count(f"ok: the pods of {OPERATOR} are ready") == 1
        runs("0.1.2", cluster)
        led = sorted(
            (t for t in recorded_terms(sandbox.folder) if t.began > cluster.installed_at), key=lambda t: t.began
        )
        assert len(led) == 3
        assert all(old.ended <= new.began for old, new in pairwise(led))


@pytest.mark.slow
def test_a_rollback_hands_over_a_controller_that_the_journal_of_0_1_0_does_not_know(sandbox):
    with closing(set_up(sandbox)) as cluster:
        run(cluster, *ANOTHER_CONTROLLER.arguments)
        journal = sample("release-5")
        del journal["snapshot"]["controllers"]
        put_in_place(journal, cluster)

        with cluster.witness() as seen:
            said = unwrapped(run(cluster, *ROLLBACK, "-v"))

        assert seen.harm == [] and f"patch ReplicaSet {HOME}/{NAME}-" in said
        runs("0.1.2", cluster)


def recreating(objects):
    objects.one(kinds.DEPLOYMENT)["spec"]["strategy"] = {"type": "Recreate"}


def left_to_helm(objects):
    objects.one(kinds.DEPLOYMENT)["metadata"]["annotations"] = {"llmaz-migrate.io/hand-over": "false"}


def with_the_same_pods(objects):
    objects.one(kinds.DEPLOYMENT)["spec"]["template"]["metadata"]["annotations"] = {"version": "0.1.2"}


@pytest.mark.slow
def test_one_that_cannot_be_handed_over_is_named_and_one_that_keeps_its_pods_is_left_alone(sandbox):
    with closing(set_up(sandbox)) as cluster:
        for edit, why in (
            (recreating, "its strategy is Recreate"),
            (left_to_helm, "hand-over=false"),
            (with_the_same_pods, None),
        ):
            proposed = proposal(cluster, with_widgets("0.1.3", edit))
            assert [NAME in each and why in each for each in found(proposed, "no-hand-over")] == [True] * bool(why)
            assert not any(step["actions"] for step in proposed["steps"] if step["name"] == "pin")


@pytest.mark.slow
def test_no_leader_stops_once_helm_has_run_during_the_wait(sandbox, monkeypatch):
    def run_helm(event):
        if event.kind == "waited" and "see the switch" in event.text:
            helm(cluster, "upgrade", "llmaz", with_widgets("0.1.2"), NO_LWS)

    with closing(set_up(sandbox)) as cluster:
        cluster.set_environment(monkeypatch)
        migrator = Migrator(on_event=run_helm)
        with cluster.witness() as seen, pytest.raises(MigrateError, match="somebody else ran Helm"):
            migrator.apply(migrator.plan_upgrade(str(with_widgets("0.1.3"))), on_failure="stop")
        assert seen.harm == [] and len(cluster.pods(HOME)) >= 2 and len(terms(cluster)) == 1


@pytest.mark.slow
def test_a_successor_that_never_starts_costs_no_request(sandbox):
    broken = with_widgets("0.1.3", lambda objects: objects.container.update(image="example.com/missing:1"))
    with closing(set_up(sandbox)) as cluster:
        with cluster.witness() as seen:
            said = run(cluster, "upgrade", broken, "--yes", "--skip-check=setting-lost", expect=1)
        assert "ErrImagePull" in said and seen.harm == []
        runs("0.1.2", cluster)


@pytest.mark.slow
def test_a_killed_hand_over_is_finished_by_either_command(sandbox):
    check_sample(ANOTHER_CONTROLLER, sandbox, seed=1)


def configuration(**paths):
    services = ({"name": name, "namespace": "here"} | ({"path": path} if path else {}) for name, path in paths.items())
    return kinds.MUTATING_WEBHOOKS.new("hooks", webhooks=[{"clientConfig": {"service": each}} for each in services])


def spelled(caller):
    return [hook["clientConfig"]["service"].get("path") for hook in caller["webhooks"]]


def test_two_controllers_behind_one_configuration_reconnect_apart():
    declared = configuration(a="/x", b=None)
    first, second = WebhookConfigs("here", ("a",)), WebhookConfigs("here", ("b",), "-1")

    both = toggled(second, toggled(first, declared))

    assert spelled(both) == ["/x/", "/"] and spelled(first.as_declared(both)) == ["/x", "/"]
    assert second.as_declared(first.as_declared(both)) == declared


@pytest.mark.parametrize("path", ["/x", "/x/", None])
def test_paths_that_somebody_has_put_back_count_as_declared(path):
    declared, callers = configuration(a=path), WebhookConfigs("here", ("a",))
    put_back = toggled(callers, declared) | {"webhooks": declared["webhooks"]}

    assert spelled(toggled(callers, put_back)) != [path]
    assert callers.as_declared(put_back) == callers.as_declared(toggled(callers, put_back)) == declared


def test_a_path_whose_annotation_has_no_checksum_is_restored():
    respelled = configuration(a="/x/")
    respelled["metadata"]["annotations"] = {"llmaz-migrate.io/redialled": "stand-in,respelled"}
    assert spelled(WebhookConfigs("here", ("a",)).as_declared(respelled)) == ["/x"]


@pytest.mark.parametrize("path", ["/x", "/x/"])
def test_a_path_that_an_earlier_release_toggled_with_no_annotation_is_restored(path):
    callers = WebhookConfigs("here", ("a",))
    assert spelled(callers.as_declared(stand_in.with_state(configuration(a=path), callers))) == ["/x"]
