"""Other writers, silent API servers and a request to stop."""

import json
import re
from contextlib import closing

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.handover.probes import Admitting
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from tests.checks.helpers import NEW, OLD, migrator, move
from tests.crash.relay import relayed
from tests.crash.tool import run
from tests.handover.scenarios import ANOTHER_CONTROLLER, runs, set_up, with_widgets
from tests.kube.relays import answer, forward, reset
from tests.releases import scenarios as shop
from tests.support.cluster import CHART
from tests.upgrade.scenarios import NO_LWS, ROLLBACK, helm, slow, unwrapped

QUICK = {"api-server-wait": 0.3}
NO_LWS_IN_EITHER = (NO_LWS, "--set=leaderWorkerSet.enabled=false")


def helm_at(cluster, is_the_moment):
    ran = []

    def listener(event):
        if not ran and is_the_moment(event):
            ran.append(cluster.helm("upgrade", "llmaz", CHART, f"--namespace={NEW}"))

    return listener


@pytest.mark.slow
def test_the_old_side_is_not_stopped_once_helm_has_run_during_the_wait(helm_cluster):
    cluster, leader = helm_cluster, name_of(helm_cluster.leader())
    listener = helm_at(cluster, lambda event: event.kind == "waited" and "see the switch" in event.text)

    with cluster.witness() as seen:
        with pytest.raises(MigrateError, match="revision 2 appeared during the run") as failure:
            move(cluster, QUICK, on_event=listener)
        assert re.search(r"rollback [0-9a-f]{8} --kubeconfig \S+ --skip-check helm-changed", failure.value.remedy)
        cluster.migrate("rollback", "--yes", "--skip-check=helm-changed")

    assert seen.harm == []
    assert name_of(cluster.leader()) == leader and cluster.leading_namespaces() == [OLD]


@pytest.mark.slow
def test_the_outcome_tells_of_a_helm_that_came_too_late_to_be_stopped_for(helm_cluster):
    cluster = helm_cluster
    listener = helm_at(cluster, lambda event: (event.kind, event.step) == ("step", "hand-over"))

    remark = move(cluster, QUICK, on_event=listener).afterwards[-1]

    assert "Somebody else wrote revision 2" in remark.text and "requests were refused" in remark.text
    assert cluster.leading_namespaces() == [NEW] and not cluster.failure_of_request()
    cluster.migrate(*remark.command.split()[1:], "--yes")
    assert cluster.leading_namespaces() == [OLD]


@pytest.mark.parametrize(
    ("fault", "state"),
    [(forward, "done"), (answer(504), "waiting"), (answer(429), "waiting"), (reset, "waiting")],
    ids=["admitted", "timeout", "overloaded", "no answer"],
)
def test_a_probe_that_a_selector_may_leave_out_passes_only_on_a_real_answer(control_plane, fault, state):
    gate = Admitting(kinds.CONFIG_MAP.new("probe", "default"), "denied by the operator", may_skip=True)
    with relayed(control_plane.kubeconfig, fault) as kubeconfig:
        assert gate.check(ClusterLive(Clusters(str(kubeconfig), None)), 0).state == state


def test_a_migrator_that_was_stopped_can_go_on(cluster):
    asked = []

    def stop_once(event):
        if event.kind == "checkpoint" and not asked:
            asked.append(tool.stop())

    tool = migrator(cluster, on_event=stop_once)
    with pytest.raises(MigrateError, match="Stopped on request"):
        tool.apply(tool.plan())

    assert tool.rollback().result == "rolled back"


def test_a_migrator_renders_a_chart_again_once_it_was_edited(sandbox, monkeypatch):
    def settings(colour):
        return kinds.CONFIG_MAP.new("settings", data={"colour": colour})

    with closing(shop.installed(sandbox, shop.chart("1.0.0", settings("red")))) as cluster:
        cluster.set_environment(monkeypatch)
        tool, chart = migrator(cluster), shop.chart("2.0.0", settings("green"))
        tool.plan_upgrade(str(chart))
        (chart / "templates/0.yaml").write_text(json.dumps(settings("blue"), indent=1))

        tool.apply(tool.plan_upgrade(str(chart)))

        assert cluster.client.get(kinds.CONFIG_MAP.ref("settings", shop.HOME))["data"] == {"colour": "blue"}


@pytest.mark.slow
@pytest.mark.parametrize("finished", [False, slow(True)])
def test_a_rollback_does_not_run_beneath_a_chart_that_somebody_else_installed(sandbox, finished):
    upgrade, skip = ANOTHER_CONTROLLER.arguments, "--skip-check=helm-changed"
    with closing(set_up(sandbox)) as cluster:
        run(cluster, *upgrade, "--until=pin")
        helm(cluster, "upgrade", "llmaz", with_widgets("0.1.3"), *NO_LWS_IN_EITHER)
        if finished:
            run(cluster, *upgrade, skip)

        said = unwrapped(run(cluster, *ROLLBACK, skip, expect=3))

        assert "image-changed" in said and "Revision 2" in said
        if not finished:
            run(cluster, *re.search("`llmaz-migrate (.*?)`", said)[1].split(), "--yes")
        runs("0.1.3", cluster)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["0.1.2", "0.1.3"])
def test_a_rollback_goes_on_where_somebody_elses_helm_has_left_the_earlier_chart(sandbox, version):
    with closing(set_up(sandbox)) as cluster:
        run(cluster, *ANOTHER_CONTROLLER.arguments, "--until=pin")
        helm(cluster, "upgrade", "llmaz", with_widgets(version), *NO_LWS_IN_EITHER)
        assert "keep what it changed" in unwrapped(run(cluster, *ROLLBACK, expect=3))
        if version == "0.1.3":
            helm(cluster, "rollback", "llmaz", "1")

        run(cluster, *ROLLBACK, "--skip-check=helm-changed")

        runs("0.1.2", cluster)
