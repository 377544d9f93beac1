"""An upgrade hands over the controllers that it finds in the release."""

import json
from contextlib import closing
from itertools import pairwise

import pytest
import yaml

from llmaz_migrate.api import MigrateError, Migrator
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.helm.manifest import parse
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox.lws.election import recorded_terms
from tests.crash.harness import check_sample
from tests.crash.tool import run
from tests.formats.journals import put_in_place, sample
from tests.handover.scenarios import ANOTHER_CONTROLLER, OPERATOR, live_paths, paths_in, runs, set_up, with_widgets
from tests.support.widgets import HOME, LEASE, NAME, SECRET, SERVICE, WIDGET
from tests.support.widgets.manifest import definition, manifest
from tests.upgrade.scenarios import NO_LWS, ROLLBACK, found, helm, proposal, slow, unwrapped


@pytest.mark.slow
def test_status_says_that_nobody_leads_by_a_lease_that_the_run_has_released(sandbox):
    with closing(set_up(sandbox)) as cluster:
        run(cluster, *ANOTHER_CONTROLLER.arguments, "--until=stand-in")
        assert "No leader" not in unwrapped(run(cluster, "status"))
        for each in cluster.client.list(kinds.DEPLOYMENT, HOME):
            cluster.client.patch(Ref.of(each), {"spec": {"replicas": 0}})
        cluster.wait_until(lambda: not cluster.pods(HOME), "the pods to end")
        lease = kinds.LEASE.ref(LEASE, HOME)
        cluster.client.patch(lease, {"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}})

        assert f"No leader holds {lease}" in unwrapped(run(cluster, "status"))


@pytest.mark.parametrize("major", [4, slow(3)])
def test_its_webhook_conversion_api_and_lease_pass_to_a_stand_in_and_on(sandbox, monkeypatch, major):
    with closing(set_up(sandbox, major)) as cluster:
        for name, value in cluster.environment().items():
            monkeypatch.setenv(name, value)
        migrator, chart = Migrator(), str(with_widgets("0.1.3"))
        with cluster.witness() as seen:
            migrator.apply(migrator.plan_upgrade(chart), until="helm")
            assert live_paths(cluster) == ["/convert/", "/default"]  # Helm has left each one respelled
            log = run(cluster, "upgrade", chart, "--yes", "-v")
            runs("0.1.3", cluster)
            run(cluster, *ROLLBACK)

        assert seen.harm == []
        assert f"patch {OPERATOR}-stand-in-1: stop the old controller" in log
        assert log.partition("\nverify\n")[2].count(f"ok: the pods of {OPERATOR} are ready") == 1
        runs("0.1.2", cluster)
        led = sorted(
            (t for t in recorded_terms(sandbox.folder) if t.began > cluster.installed_at), key=lambda t: t.began
        )
        assert ["stand-in" in term.holder for term in led] == [False, True, False, True, False]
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

        assert seen.harm == [] and f"{NAME}-stand-in" in said
        runs("0.1.2", cluster)


def recreating(objects):
    objects.one(kinds.DEPLOYMENT)["spec"]["strategy"] = {"type": "Recreate"}


def without_secret(objects):
    objects.without(kinds.SECRET)


def with_another_ca(objects):
    objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["clientConfig"]["caBundle"] = "b3RoZXI="


def left_to_helm(objects):
    objects.one(kinds.DEPLOYMENT)["metadata"]["annotations"] = {"llmaz-migrate.io/hand-over": "false"}


def with_another_path(objects):
    objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["clientConfig"]["service"]["path"] = "/later"


def with_the_same_pods(objects):
    objects.one(kinds.DEPLOYMENT)["spec"]["template"]["metadata"]["annotations"] = {"version": "0.1.2"}


@pytest.mark.slow
def test_one_that_cannot_be_handed_over_is_named_and_one_that_keeps_its_pods_is_left_alone(sandbox):
    with closing(set_up(sandbox)) as cluster:
        for edit, why in (
            (recreating, "allows no second copy"),
            (without_secret, f"drops Secret {HOME}/{SECRET}"),
            (with_another_ca, "another CA"),
            (left_to_helm, "hand-over=false"),
            (with_the_same_pods, None),
        ):
            proposed = proposal(cluster, with_widgets("0.1.3", edit))
            assert [NAME in each and why in each for each in found(proposed, "no-hand-over")] == [True] * bool(why)
            assert not any(step["actions"] for step in proposed["steps"] if step["name"] == "stand-in")

        proposed = proposal(cluster, with_widgets("0.1.3", with_another_path))
        assert ["/later" in each for each in found(proposed, "new-webhook")] == [True]
        assert "No request" not in str(proposed["notices"])


@pytest.mark.slow
def test_no_leader_stops_once_helm_has_run_during_the_wait(sandbox, monkeypatch):
    def run_helm(event):
        if event.kind == "waited" and "see the switch" in event.text:
            helm(cluster, "upgrade", "llmaz", with_widgets("0.1.2"), NO_LWS)

    with closing(set_up(sandbox)) as cluster:
        for name, value in cluster.environment().items():
            monkeypatch.setenv(name, value)
        migrator = Migrator(on_event=run_helm)
        with cluster.witness() as seen, pytest.raises(MigrateError, match="somebody else ran Helm"):
            migrator.apply(migrator.plan_upgrade(str(with_widgets("0.1.3"))), on_failure="stop")
        assert seen.harm == [] and cluster.client.get(OPERATOR)["spec"]["replicas"] == 2


@pytest.mark.slow
def test_a_version_that_elects_under_another_name_is_reported(sandbox):
    def renamed(objects):
        objects.container["args"].append("--lease-name=later")

    with closing(set_up(sandbox)) as cluster:
        said = unwrapped(run(cluster, "upgrade", with_widgets("0.1.3", renamed), "--yes"))
        assert f"holds Lease {HOME}/later, and not" in said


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


def test_two_controllers_behind_one_configuration_are_redialled_apart():
    declared, first, second = (
        configuration(a="/x", b=None),
        WebhookConfigs("here", ("a",)),
        WebhookConfigs("here", ("b",), "-1"),
    )

    both = second.reconnected(first.reconnected(declared, "new"), "new")

    assert spelled(both) == ["/x/", "/"] and first.reconnected(both, "new") == both
    assert spelled(first.as_declared(both)) == ["/x", "/"]
    assert second.as_declared(first.as_declared(both))["webhooks"] == declared["webhooks"]


@pytest.mark.parametrize("path", ["/x", "/x/", None])
def test_paths_that_somebody_has_put_back_count_as_declared(path):
    declared, callers = configuration(a=path), WebhookConfigs("here", ("a",))
    put_back = callers.reconnected(declared, "new") | {"webhooks": declared["webhooks"]}

    again = callers.reconnected(put_back, "new")

    assert spelled(again) != [path]
    assert callers.as_declared(put_back)["webhooks"] == callers.as_declared(again)["webhooks"] == declared["webhooks"]
    assert not callers.as_declared(put_back)["metadata"].get("annotations")


def test_a_path_whose_annotation_has_no_checksum_is_restored():
    respelled = configuration(a="/x/")
    respelled["metadata"]["annotations"] = {"llmaz-migrate.io/redialled": "stand-in,respelled"}
    assert spelled(WebhookConfigs("here", ("a",)).as_declared(respelled)) == ["/x"]


def test_a_path_that_an_earlier_release_respelled_with_no_annotation_is_restored():
    callers = WebhookConfigs("here", ("a",))
    assert spelled(callers.as_declared(callers.with_inferred_state(configuration(a="/x/"), "stand-in"))) == ["/x"]
    assert callers.with_inferred_state(configuration(a="/x"), "stand-in") == configuration(a="/x")
    restored = callers.with_inferred_state(
        configuration(a="/x"), "stand-in", "chart"
    )  # killed just before the stand-in stopped
    assert spelled(callers.reconnected(restored, "chart")) == ["/x"]


@pytest.mark.parametrize(("versions", "path"), [((), "/convert"), (("v2",), "/convert/")])
def test_a_rendered_crd_is_respelled_only_if_the_live_one_would_be(versions, path):
    crd = manifest("static").one(kinds.CRD)
    crd["spec"]["versions"] = definition(WIDGET, *versions)["spec"]["versions"]
    (document,) = parse(yaml.safe_dump(json.loads(json.dumps(crd))))
    callers = WebhookConfigs(HOME, (SERVICE,))
    assert document.schemas and document.whole() == crd
    assert (
        paths_in([callers.reconnected(document.obj, "pods")]) == paths_in([callers.reconnected(crd, "pods")]) == [path]
    )
