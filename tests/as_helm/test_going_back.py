"""Downgrades, and `rollback RELEASE [REVISION]`."""

from contextlib import closing

import pytest

from llmaz_migrate.sandbox import lws
from tests.as_helm.app import CRD, HOME, chart
from tests.crash.scenario import light_witness
from tests.upgrade import scenarios
from tests.upgrade.scenarios import described_as, slow


@pytest.mark.parametrize("apps", [3, slow(4)], indirect=True)
def test_a_revision_that_helm_wrote_is_restored_with_its_subchart_hooks_and_crds(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"), "--set=sub.a=1", "--labels=team=a")
    apps.ours("upgrade", "app", chart(tmp_path, "2.0.0"), "--set=b=1", "--labels=team=b,more=1")
    apps.theirs("upgrade", "app", chart(tmp_path, "3.0.0"))
    assert "Its revisions are: 1, 2, 3" in apps.ours("rollback", "app", "7", expect=1).stderr.replace(" and", ",")

    apps.ours("rollback", "app", "1")

    apps.require_at("1.0.0")
    first, last = apps.record(1), apps.record()
    for key in ("chart", "config", "manifest", "hooks"):
        assert last[key] == first[key]
    assert last["info"]["notes"] == "Notes of 1.0.0" and last["info"]["description"].startswith("Rollback to 1 ")
    assert (apps.labels()["team"], apps.labels().get("more")) == ("a", None)
    assert [apps.data(f"app-post-{each}")["version"] for each in ("upgrade", "rollback")] == ["3.0.0", "1.0.0"]
    assert described_as(apps, CRD) == "1.0.0"


@pytest.mark.slow
def test_a_run_is_undone_and_a_second_rollback_undoes_the_first(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"))
    apps.ours("upgrade", "app", chart(tmp_path, "2.0.0"))

    apps.ours("rollback", "app", "1", "--no-hooks", "--wait", "--wait-for-jobs", "--cleanup-on-fail")
    apps.require_at("1.0.0")
    assert apps.runs() == ["rolled back"] and not apps.data("app-post-rollback")

    apps.ours("rollback", "app")
    apps.require_at("2.0.0")


@pytest.mark.slow
def test_a_rollback_after_a_failed_upgrade_keeps_the_good_revision(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"), "--set=pods=true", "--wait")
    apps.ours("upgrade", "app", chart(tmp_path, "2.0.0"))
    apps.ours("upgrade", "app", chart(tmp_path, "3.0.0"), "--set=pods=true,image=example.com/missing:1", expect=1)
    numbers = apps.numbers()

    assert "rolled back already" in apps.ours("rollback", "app").stderr

    apps.require_at("2.0.0")
    assert apps.numbers() == numbers


@pytest.mark.slow
def test_a_killed_rollback_is_finished_and_an_uninstalled_release_comes_back(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"))
    apps.theirs("upgrade", "app", chart(tmp_path, "2.0.0"))
    apps.killed(("rollback", "app"), "configmaps/app-app")

    apps.ours("rollback", "app")
    apps.require_at("1.0.0")
    assert apps.runs() == ["applied"]

    apps.theirs("uninstall", "app", "--keep-history")
    apps.ours("rollback", "app", "2")
    apps.require_at("2.0.0")


@pytest.mark.slow
def test_only_llmaz_helm_downgrades(apps, tmp_path):
    apps.install(chart(tmp_path, "2.0.0"))
    older = chart(tmp_path, "1.0.0")
    assert "downgrade" in apps.migrate("upgrade", "app", older, "-n", HOME, "--yes", expect=2).stderr

    apps.ours("upgrade", "app", older)

    apps.require_at("1.0.0")
    assert described_as(apps, CRD) == "1.0.0"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["rollback", "downgrade"])
def test_going_back_hands_the_operator_over(sandbox, how):
    with closing(scenarios.installed(sandbox, "0.1.2")) as cluster, light_witness(cluster) as seen:
        cluster.llmaz_helm("upgrade", "llmaz", scenarios.chart("0.1.4"), "-n", scenarios.HOME)
        cluster.migrate("forget", "--yes")
        words = ["rollback", "llmaz", "1"] if how == "rollback" else ["upgrade", "llmaz", scenarios.chart("0.1.2")]
        cluster.llmaz_helm(*words, "-n", scenarios.HOME)
        scenarios.runs("0.1.2", lws.HOME, cluster)
    assert seen.harm == []
