"""What the flags do that the run honours by itself."""

import json
import shutil

import pytest

from llmaz_migrate.helm import records
from llmaz_migrate.model import kinds
from tests.as_helm.app import CRD, HOME, chart
from tests.upgrade.scenarios import described_as, slow

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("apps", [3, 4], indirect=True)
def test_an_install_takes_helms_flags_also_after_an_uninstall(apps, tmp_path):
    source = chart(tmp_path, "1.0.0")
    flags = ["-i", "--create-namespace", "--skip-crds", "-l", "team=a", "--description=first"]
    assert "--install" in apps.migrate("upgrade", "app", source, "-n", HOME, "--yes", expect=3).stderr
    assert "Install app v1.0.0" in apps.migrate("upgrade", "app", source, "-n", HOME, *flags, "--dry-run").stderr
    assert not apps.client.get(kinds.NAMESPACE.ref(HOME))

    assert "Notes of 1.0.0" in apps.migrate("upgrade", "app", source, "-n", HOME, *flags, "--yes").stdout
    apps.require_at("1.0.0")
    assert (apps.labels()["team"], apps.record()["info"]["description"]) == ("a", "first")
    assert not apps.client.get(CRD)

    apps.theirs("uninstall", "app", "--keep-history")
    apps.ours("upgrade", "app", source, "--install", *["--server-side=false"] * (apps.helm_major > 3))
    apps.require_at("1.0.0")
    assert apps.numbers() == [1, 2] and apps.client.get(CRD) and apps.record().get("apply_method") != "ssa"


def test_a_failed_install_is_uninstalled_only_with_atomic(apps, tmp_path):
    command = ["upgrade", "-i", "app", chart(tmp_path, "1.0.0"), "--create-namespace", "--timeout=2s"]
    no_image = "--set=pods=true,image=example.com/missing:1"
    assert "helm install failed" in apps.ours(*command, no_image, "--atomic", expect=1).stderr
    assert not apps.history()

    apps.ours(*command, no_image, "--wait", expect=1)
    assert [(each.status, each.begun_by) for each in apps.history()] == [("failed", "")]
    apps.ours(*command, "--set=pods=false")
    apps.require_at("1.0.0")


@pytest.mark.parametrize("apps", [3, 4], indirect=True)
def test_an_upgrade_takes_helms_flags(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"), "--labels=gone=1,kept=1")
    flags = ["--labels=team=a,gone=null", "--description=Rollback of PR 7", "--skip-crds", "--render-subchart-notes"]

    apps.ours("upgrade", "app", chart(tmp_path, "2.0.0"), *flags, "--version=^9")

    apps.require_at("2.0.0")
    info, labels = apps.record()["info"], apps.labels()
    assert info["description"].startswith("Rollback of PR 7 (") and "of the subchart" in info["notes"]
    assert (labels["team"], labels["kept"], labels.get("gone")) == ("a", "1", None)
    assert described_as(apps, CRD) == "1.0.0"
    apps.ours("rollback", "app")
    apps.require_at("1.0.0")
    assert apps.runs() == ["rolled back"] and "team" not in apps.labels()


def test_no_change_writes_a_revision_and_history_max_keeps_the_previous_one(apps, tmp_path):
    source = chart(tmp_path, "1.0.0")
    apps.install(source, "--set=pods=true,password=true", "--wait")
    pods = apps.pods()

    for _ in range(3):
        apps.ours("upgrade", "app", source, env={"HELM_MAX_HISTORY": "3"})
    assert apps.numbers() == [2, 3, 4] and apps.runs() == ["applied"] * 2 and apps.pods() == pods

    apps.ours("upgrade", "app", chart(tmp_path, "2.0.0"), "--history-max=1")
    assert apps.numbers() == [4, 5]
    apps.ours("rollback", "app")
    apps.require_at("1.0.0")


def test_take_ownership_takes_another_releases_object_and_a_rollback_gives_it_back(apps, tmp_path):
    extra = {"templates/extra.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}"}
    apps.install(chart(tmp_path, "1.0.0"))
    apps.install(chart(tmp_path, "1.0.0", extra), name="other")
    command = ("upgrade", "app", chart(tmp_path, "1.0.0", extra))

    def owner():
        return records.owner_of(apps.client.get(kinds.CONFIG_MAP.ref("extra", HOME)))[0]

    assert "object-in-the-way" in apps.ours(*command, expect=1).stderr
    apps.ours(*command, "--take-ownership")
    assert owner() == "app" and "extra" not in apps.record(name="other")["manifest"]
    apps.ours("rollback", "app")
    assert owner() == "other"


@pytest.mark.parametrize("apps", [slow(4)], indirect=True)
def test_server_side_switches_the_apply_method(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"), "--server-side=false")
    for version, flag, method in (("2.0.0", "true", "ssa"), ("3.0.0", "auto", "ssa"), ("4.0.0", "false", "csa")):
        apps.ours("upgrade", "app", chart(tmp_path, version), "--server-side", flag)
        apps.require_at(version)
        assert apps.record()["apply_method"] == method
    apps.ours("rollback", "app")
    assert apps.record()["apply_method"] == "ssa"


@pytest.mark.parametrize("apps", [3, 4], indirect=True)
def test_dependency_update_fetches_a_missing_subchart(apps, tmp_path):
    apps.install(chart(tmp_path, "1.0.0"))
    needs = [{"name": "sub", "version": "2.0.0", "repository": "file://../sub"}]
    about = {"apiVersion": "v2", "name": "app", "version": "2.0.0", "dependencies": needs}
    source = chart(tmp_path, "2.0.0", {"Chart.yaml": json.dumps(about)})
    shutil.move(source / "charts/sub", source.parent)

    assert "missing" in apps.ours("upgrade", "app", source, expect=1).stderr
    apps.ours("upgrade", "app", source, "--dependency-update")
    apps.require_at("2.0.0")
