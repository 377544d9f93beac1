"""A pipeline is killed and retried, or runs beside another."""

import signal
from contextlib import ExitStack, closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import lws
from tests.as_helm.app import HOME, chart
from tests.crash.scenario import light_witness
from tests.support.forked import Forked
from tests.upgrade import scenarios
from tests.upgrade.scenarios import slow

FLAGS = ("--install", "--create-namespace", "--atomic", "--wait", "--set=pods=true,password=true")
RECORD = "secrets/sh.helm.release.v1.app.vN"


def pipeline(source, *more):
    return "upgrade", "app", source, *FLAGS, *more


@pytest.mark.parametrize(
    ("apps", "write", "nth"),
    [
        slow(3, "customresourcedefinitions", 1),
        slow(3, f"POST {HOME}/secrets", 1),  # the pending revision
        slow(3, "configmaps/app-pre-install", 1),  # a hook that Helm does not delete before it creates it
        slow(3, "deployments", 1),
        slow(4, "deployments", 1),
        slow(4, "configmaps/app-post-install", 2),
        slow(3, f"PATCH {HOME}/{RECORD}", 1),  # after Helm
    ],
    indirect=["apps"],
)
def test_a_killed_install_is_finished_by_the_same_command(apps, tmp_path, write, nth):
    command = pipeline(chart(tmp_path, "1.0.0"))
    apps.killed(command, write, nth)
    password = apps.data("app", kinds.SECRET)

    apps.ours(*command)

    apps.require_at("1.0.0")
    assert apps.data("app-post-install") and len(apps.pods()) == 1
    assert password in (None, apps.data("app", kinds.SECRET))
    record = apps.record()
    assert record["config"] == {"pods": True, "password": True} and record["info"]["notes"] == "Notes of 1.0.0"
    assert "templates/secret.yaml" in str(record["chart"]["templates"]) and len(record["hooks"]) == 4


@pytest.mark.slow
@pytest.mark.parametrize("write", [f"POST {HOME}/secrets", "deployments"])
def test_a_killed_install_gives_way_to_another_command(apps, tmp_path, write):
    apps.killed(pipeline(chart(tmp_path, "1.0.0")), write)
    password = apps.data("app", kinds.SECRET)

    apps.ours(*pipeline(chart(tmp_path, "2.0.0")))

    apps.require_at("2.0.0")
    assert password in (None, apps.data("app", kinds.SECRET))
    assert apps.data("app-post-upgrade" if password else "app-post-install")


@pytest.mark.slow
def test_a_cancelled_install_is_finished_too(apps, tmp_path):
    command = pipeline(chart(tmp_path, "1.0.0"))
    with apps.started(*command) as process:
        apps.wait_until(lambda: apps.data("app-app"))
        process.signal(signal.SIGTERM)
        assert process.exit_code(within=60) == 1

    apps.ours(*command)

    apps.require_at("1.0.0")
    assert apps.data("app-post-install")


@pytest.mark.parametrize(
    ("apps", "write", "nth"),
    [
        slow(3, "secrets/run-ID", 1),
        slow(3, "customresourcedefinitions/gadgets", 1),
        slow(3, f"POST {HOME}/secrets", 1),
        slow(3, "deployments/app", 1),
        slow(4, "deployments/app", 1),
        slow(3, f"PUT {HOME}/{RECORD}", 2),
        slow(4, f"PATCH {HOME}/{RECORD}", 1),
    ],
    indirect=["apps"],
)
def test_a_killed_upgrade_is_finished_by_the_same_command(apps, tmp_path, write, nth):
    apps.install(chart(tmp_path, "1.0.0"), FLAGS[-1], "--wait")
    password = apps.data("app", kinds.SECRET)
    apps.killed(pipeline(chart(tmp_path, "2.0.0")), write, nth)

    apps.ours(*pipeline(chart(tmp_path, "2.0.0")))  # a retry may have another checkout

    apps.require_at("2.0.0")
    assert apps.runs() == ["applied"]
    assert apps.data("app", kinds.SECRET) == password and apps.data("app-post-upgrade")


@pytest.mark.slow
def test_a_changed_chart_of_the_same_version_undoes_the_killed_run_first(apps, tmp_path):
    extra = {"templates/extra.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {a: b}}"}
    apps.install(chart(tmp_path, "1.0.0"), FLAGS[-1], "--wait")
    apps.killed(pipeline(chart(tmp_path, "2.0.0")), f"PATCH {HOME}/{RECORD}")

    apps.ours(*pipeline(chart(tmp_path, "2.0.0", extra)))

    apps.require_at("2.0.0")
    assert apps.runs() == ["rolled back", "applied"] and apps.data("extra")


@pytest.mark.slow
def test_a_killed_run_does_not_block_a_release_with_the_same_crd(apps, tmp_path):
    old, new = chart(tmp_path, "1.0.0"), chart(tmp_path, "2.0.0")
    for name in ("app", "other"):
        apps.install(old, name=name)
    apps.killed(("upgrade", "app", new), "configmaps/app-app")

    for name in ("other", "app"):
        apps.ours("upgrade", name, new)
        apps.require_at("2.0.0", name)
    assert apps.runs() == ["rolled back", "applied", "applied"]


@pytest.mark.slow
def test_parallel_commands_wait_their_turn(apps, tmp_path):
    for version in ("1.0.0", "2.0.0"):
        source, names = chart(tmp_path, version), ("app", "app", "other")
        with ExitStack() as stack:
            processes = [stack.enter_context(apps.started("upgrade", name, source, *FLAGS)) for name in names]
            for process in processes:
                assert process.exit_code(within=120) == 0, process.log.read_text()
        for name in names:
            apps.require_at(version, name)
    assert apps.runs() == ["applied"] * 4 and apps.numbers() == [1, 2, 3, 4]


@pytest.mark.slow
def test_a_hand_over_that_is_killed_while_helm_waits_does_no_harm(sandbox, tmp_path):
    command = ["upgrade", "llmaz", scenarios.chart("0.1.4"), "-n", scenarios.HOME, "--install", "--atomic", "--wait"]
    with closing(scenarios.installed(sandbox, "0.1.2")) as cluster:
        with light_witness(cluster) as seen:
            with Forked(command, cluster.environment(), tmp_path / "log", tmp_path / "log", "llmaz-helm"):
                new = kinds.DEPLOYMENT.ref(f"llmaz-{lws.DEPLOYMENT_NAME}", scenarios.HOME)
                cluster.wait_until(lambda: cluster.client.get(new), seconds=240)
            assert scenarios.history(cluster)[-1]["status"] == "pending-upgrade"
            cluster.llmaz_helm(*command)
        assert seen.harm == []
        scenarios.runs("0.1.4", scenarios.HOME, cluster)
