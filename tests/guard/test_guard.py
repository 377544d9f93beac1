"""The restart guard, with a model operator."""

import json
import re
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.pods import images_of, is_ready
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token
from tests.crash.harness import check_sample
from tests.crash.tool import Tool, run
from tests.guard.herder import HERD
from tests.guard.scenarios import (
    GUARDED,
    HARMLESS,
    RESTARTING,
    WAIT,
    guards,
    herder,
    running,
    set_up,
    untouched_at,
)
from tests.releases.scenarios import HOME, ROLLBACK, chart_version, uids
from tests.upgrade.scenarios import found, proposal, unwrapped

REPORT, ALL_UNREADY = "--report=true", "--unready=cows,goats,sheep"
REMOVER = ("pods", "pods/eviction", "statefulsets")


@pytest.fixture
def cluster(sandbox):
    with closing(set_up(sandbox)) as started:
        yield started


def reporting(sandbox, may_write=("statefulsets",)):
    """A cluster whose Herds are Ready."""
    cluster = set_up(sandbox, herder("1.0.0", "1", REPORT, may_write=may_write), with_pods=bool(may_write))
    cluster.wait_until(lambda: ready_herds(cluster) == 3, "ready Herds")
    return closing(cluster)


def ready_herds(cluster):
    return sum(map(is_ready, cluster.client.list(HERD)))


def change(cluster, name, **spec):
    cluster.kubectl("patch", "herd", name, "--type=merge", f"--patch={json.dumps({'spec': spec})}")


def test_a_restart_that_nobody_asked_for_is_held_and_named_also_after_a_pause(cluster):
    said = unwrapped(run(cluster, "upgrade", RESTARTING, WAIT, "--yes", "--until=verify"))
    assert "any restart of a workload" in said and "does not cover" in said and "No plan covers" in said
    assert "Restart guard UP" in unwrapped(run(cluster, "status"))

    said = unwrapped(run(cluster, "apply", "--yes", expect=1))

    assert "restart 3 workloads that nobody changed: Herd default/cows, Herd default/goats, Herd default/sheep." in said
    assert "upgrade` with --allow-restarts" in said and "The run was rolled back" in said
    untouched_at("1.0.0", cluster)
    assert "Restart guard" not in run(cluster, "status")
    report = json.loads(run(cluster, "report", "--output=json"))
    assert (report["result"], report["version_before"], report["pods"]) == ("rolled back", "v1.0.0", 3)
    assert (report["pods_restarted"], report["refused"], report["two_leaders_s"]) == (None, None, None)  # it paused


@pytest.mark.slow
def test_users_changes_are_delayed_and_not_blamed_on_the_controller(cluster):
    run(cluster, "upgrade", HARMLESS, WAIT, "--yes", "--until=helm")
    change(cluster, "cows", image="example.com/model:2")
    change(cluster, "goats", replicas=2)
    cluster.client.delete(kinds.POD.ref("sheep-0", "default"))
    cluster.wait_until(lambda: "goats-1" in running(cluster))
    assert images_of(cluster.client.get(kinds.STATEFUL_SET.ref("cows", "default"))) == ["example.com/model:1"]

    assert "now restart the pods of StatefulSet default/cows." in run(cluster, "apply", "--yes")

    assert (chart_version(cluster), guards(cluster)) == ("2.0.0", [])
    cluster.wait_until(
        lambda: "model:2" in json.dumps(running(cluster).get("cows-0")) and "sheep-0" in running(cluster)
    )


@pytest.mark.slow
def test_scaling_a_workload_does_not_excuse_its_restart(cluster):
    run(cluster, "upgrade", RESTARTING, WAIT, "--yes", "--until=helm")
    change(cluster, "cows", image="example.com/model:2")
    change(cluster, "goats", replicas=2)
    assert "nobody changed: Herd default/goats, Herd default/sheep." in run(cluster, "apply", "--yes", expect=1)


@pytest.mark.slow
def test_with_nothing_in_the_log_the_metric_gives_a_count(cluster):
    said = run(cluster, "upgrade", herder("2.0.0", "restarts", "--quiet=true"), WAIT, "--yes", expect=1)
    assert re.search(r"tried [1-9]\d* times to restart workloads. Its log does not name them", said)
    untouched_at("1.0.0", cluster)


@pytest.mark.slow
@pytest.mark.parametrize("then", [ROLLBACK, ("upgrade", RESTARTING, "--yes", "--allow-restarts")], ids=["back", "on"])
def test_a_kill_during_the_trial_leaves_the_pods_safe(cluster, then):
    arguments = ("upgrade", RESTARTING, WAIT, "--yes")
    with Tool(cluster, *arguments, "-v") as tool:
        cluster.wait_until(lambda: "\ntrial\n" in tool.output, seconds=120)
    (pod,) = cluster.client.list(kinds.POD, HOME)
    cluster.wait_until(lambda: "sheep" in cluster.kubectl("logs", name_of(pod), f"--namespace={HOME}").stdout)
    assert len(guards(cluster)) == 2 and uids(cluster, kinds.POD, "default") == cluster.pods

    run(cluster, *then)

    if then == ROLLBACK:
        untouched_at("1.0.0", cluster)
    else:
        assert guards(cluster) == []
        cluster.wait_until(lambda: not {*uids(cluster, kinds.POD, "default")} & {*cluster.pods})


@pytest.mark.slow
def test_the_plan_says_when_there_is_no_guard_and_a_saved_one_stays_current(cluster, tmp_path):
    def steps(*flags, **options):
        proposed = proposal(cluster, HARMLESS, *flags, **options)
        return {step["name"] for step in proposed["steps"]} & {"guard", "trial"}, found(proposed, "no-guard")

    assert steps() == ({"guard", "trial"}, [])
    assert steps("--allow-restarts") == (set(), [])

    groups = ["", "apps", "shop.example.com", *(each.group for each in (kinds.LEASE, kinds.ROLE, kinds.CRD))]
    rules = [
        {
            "apiGroups": [*groups, kinds.API_SERVICE.group, kinds.ENDPOINT_SLICE.group],
            "resources": ["*"],
            "verbs": ["*"],
        },
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
    ]
    named = {"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": "deployer"}
    subject = {"kind": "ServiceAccount", "name": "default", "namespace": "default"}
    cluster.client.create(kinds.CLUSTER_ROLE.new("deployer", rules=rules))
    cluster.client.create(kinds.CLUSTER_ROLE_BINDING.new("deployer", roleRef=named, subjects=[subject]))
    token = cluster.kubectl("create", "token", "default").stdout.strip()
    deployer = kubeconfig_with_token(cluster.sandbox.kubeconfig, token, tmp_path / "deployer")
    guarded, (warned,) = steps("--skip-check=lease-unguarded", kubeconfig=deployer)
    assert not guarded and "warning: There is no restart guard, since you may not create validatingadmission" in warned

    rules[0]["apiGroups"].append(kinds.ADMISSION_POLICY.group)
    cluster.client.patch(kinds.CLUSTER_ROLE.ref("deployer"), {"rules": rules})
    (blind,) = cluster.wait_until(
        lambda: found(proposal(cluster, HARMLESS, kubeconfig=deployer, expect=None), "guard-blind")
    )
    assert "/metrics" in blind

    run(cluster, "upgrade", HARMLESS, f"--out={tmp_path / 'saved.json'}")
    assert "create ValidatingAdmissionPolicy " in run(cluster, "apply", tmp_path / "saved.json", "--dry-run")


@pytest.mark.slow
def test_kills(sandbox):
    check_sample(GUARDED, sandbox, seed=13, rounds=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "later",
    [herder("2.0.0", "restarts", strategy="Recreate"), herder("2.0.0", "restarts", "--fill=true")],
    ids=["leads-late", "edits-the-owners"],
)
def test_a_restart_is_held_whatever_else_the_controller_does(cluster, later):
    assert "3 workloads that nobody changed" in run(cluster, "upgrade", later, WAIT, "--yes", expect=1)
    untouched_at("1.0.0", cluster)


@pytest.mark.slow
def test_an_edit_that_is_taken_back_is_not_blamed_and_does_not_count_in_a_second_trial(cluster):
    run(cluster, "upgrade", HARMLESS, WAIT, "--yes", "--until=verify")
    change(cluster, "cows", image="example.com/model:2")
    cluster.wait_until(lambda: "cows" in cluster.kubectl("logs", "deployment/herder", f"--namespace={HOME}").stdout)
    change(cluster, "cows", image="example.com/model:1")
    run(cluster, "apply", "--yes")
    with Tool(cluster, *ROLLBACK, "-v") as tool:
        cluster.wait_until(lambda: "\nroute\n" in tool.output, seconds=120)
    run(cluster, "apply", "--yes")
    untouched_at("2.0.0", cluster)


@pytest.mark.slow
def test_a_version_that_turns_its_custom_resources_unready_is_rolled_back(sandbox):
    with reporting(sandbox) as cluster:
        said = unwrapped(run(cluster, "upgrade", herder("2.0.0", "2", REPORT, ALL_UNREADY), WAIT, "--yes", expect=1))

        assert "3 of 3 herds.shop.example.com that nobody changed became unhealthy: Herd default/cows (" in said
        assert "(Ready=False: Lost)" in said and "--ignore-conditions" in said and "The run was rolled back" in said
        untouched_at("1.0.0", cluster)
        cluster.wait_until(lambda: ready_herds(cluster) == 3, "ready Herds")
        (count,) = json.loads(run(cluster, "report", "--output=json"))["custom_resources"]
        assert (count["before"], count["after"], len(count["unhealthy"])) == (3, 0, 3)
        assert "herds.shop.example.com (3 before, 0 after)" in run(cluster, "report")


@pytest.mark.slow
def test_a_controller_that_needs_no_guard_is_watched_unless_the_option_is_given(sandbox):
    with reporting(sandbox, may_write=()) as cluster:
        later = herder("2.0.0", "2", REPORT, ALL_UNREADY, may_write=())

        def steps(chart, *flags):
            return {step["name"] for step in proposal(cluster, chart, *flags)["steps"]} & {"guard", "trial"}

        assert steps(later) == {"trial"}
        assert steps(later, "--ignore-conditions") == steps(herder("2.0.0", "1", REPORT, may_write=())) == set()
        run(cluster, "upgrade", later, "--yes", "--until=verify")
        assert "3 of 3 herds" in run(cluster, "apply", "--yes", "--on-failure=stop", expect=1)

        run(cluster, "upgrade", later, "--yes", "--ignore-conditions")

        assert (chart_version(cluster), ready_herds(cluster)) == ("2.0.0", 0)
        # It may delete pods, as Kueue may, but no Herd has one. And no Herd is healthy.
        assert steps(herder("3.0.0", "3", REPORT, may_write=("pods",))) == set()


@pytest.mark.slow
def test_an_allowed_restart_is_no_failure(sandbox):
    with reporting(sandbox) as cluster:
        later = herder("2.0.0", "restarts", REPORT, ALL_UNREADY)
        said = unwrapped(run(cluster, "upgrade", later, "--yes", "--allow-restarts"))
        assert "Pods have restarted in 3 of them" in said and "(3 before, 0 after)" in said


@pytest.mark.slow
@pytest.mark.parametrize("how", ["delete", "evict"])
def test_the_removal_of_pods_is_held_and_blamed_unless_a_user_caused_it(cluster, how):
    run(cluster, "upgrade", herder("2.0.0", "2", f"--remove={how}", may_write=REMOVER), WAIT, "--yes", "--until=verify")
    change(cluster, "goats", replicas=0)
    cluster.client.delete(kinds.POD.ref("sheep-0", "default"))
    kept = running(cluster)["cows-0"]["metadata"]["uid"]

    said = unwrapped(run(cluster, "apply", "--yes", expect=1))

    assert "restart 1 workload that nobody changed: Herd default/cows." in said
    assert (chart_version(cluster), running(cluster)["cows-0"]["metadata"]["uid"]) == ("1.0.0", kept)


@pytest.mark.slow
def test_custom_resources_that_cannot_be_listed_refuse_the_run_and_are_named_by_a_check(sandbox):
    groups = ["", "apps", "apiextensions.k8s.io", "apiregistration.k8s.io", "coordination.k8s.io", "batch"]
    groups += [kinds.ROLE.group, kinds.ADMISSION_POLICY.group]
    with closing(set_up(sandbox, herder("1.0.0", "1", "--report=true"))) as cluster:
        user = cluster.as_user("no-herds", [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}])
        upgrade = ("upgrade", herder("2.0.0", "2", "--report=true"), user)

        refused = unwrapped(run(cluster, *upgrade, "--yes", expect=3))  # its rollback would have to read them
        checked = unwrapped(run(cluster, *upgrade, "--check"))

    assert "missing-permission" in refused and "list herds" in refused
    assert "list herds" in checked


@pytest.mark.slow
def test_workloads_that_cannot_be_listed_are_warned_of(sandbox):
    groups = ["", "apiextensions.k8s.io", "apiregistration.k8s.io", "coordination.k8s.io", "batch"]
    groups += [kinds.ROLE.group, kinds.ADMISSION_POLICY.group, HERD.group]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["apps"], "resources": ["deployments", "replicasets", "statefulsets"], "verbs": ["*"]},
    ]
    with closing(set_up(sandbox, herder("1.0.0", "1", REPORT))) as cluster:
        proposed = proposal(cluster, herder("2.0.0", "2", REPORT), cluster.as_user("no-daemonsets", rules))

    (said,) = found(proposed, "conditions-unread")
    assert "list daemonsets" in said
