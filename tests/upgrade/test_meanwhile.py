"""What changes between an upgrade's plan, its run and its rollback. lws is switched off in these."""

import json
import shutil
from contextlib import closing

import pytest
import yaml

from llmaz_migrate.api import Migrator
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.model import kinds
from tests.crash.tool import run
from tests.handover.scenarios import toggled
from tests.upgrade.scenarios import (
    CONTROLLER,
    HOME,
    PLAYGROUND,
    ROLLBACK,
    SERVICE,
    chart,
    create,
    history,
    llmaz_is,
    unwrapped,
    values,
    without_lws,
)


@pytest.fixture
def bare(sandbox, monkeypatch):
    with closing(without_lws(sandbox, 3)) as cluster:
        cluster.set_environment(monkeypatch)
        yield cluster


@pytest.mark.slow
def test_helm_stays_with_the_cluster_when_the_current_context_changes(bare, tmp_path):
    file = shutil.copy(bare.kubeconfig, tmp_path / "kubeconfig")
    migrator = Migrator(str(file))
    proposal = migrator.plan_upgrade(str(chart("0.1.3")))
    config = yaml.safe_load(file.read_text())
    config["contexts"].append({"name": "other", "context": config["contexts"][0]["context"] | {"user": "stranger"}})
    config["users"].append({"name": "stranger", "user": {"token": "unknown"}})
    file.write_text(json.dumps(config | {"current-context": "other"}))

    migrator.apply(proposal)

    llmaz_is("0.1.3", bare)


@pytest.mark.slow
def test_models_that_appear_later_are_foretold_too(bare):
    placed = {"spec": {"schedulerName": "ours"}}
    create(bare, SERVICE, "placed", workloadTemplate={"workerTemplate": placed})
    migrator, upgrade = Migrator(str(bare.kubeconfig)), ("upgrade", chart("0.1.4"), "--yes")
    assert "Sets" not in migrator.plan_upgrade(str(chart("0.1.4"))).outline.facts
    create(bare, SERVICE, "half", workloadTemplate={"leaderTemplate": {"spec": {}}, "workerTemplate": placed})
    migrator.apply(migrator.plan_upgrade(str(chart("0.1.4"))), until="crds")
    create(bare, PLAYGROUND, "early")

    assert "default/early GOES DOWN" in unwrapped(run(bare, *upgrade, expect=3))
    run(bare, *upgrade, "--allow-restarts")
    assert values(bare)["globalConfig"] == {"configData": 'scheduler-name: ""'}

    create(bare, PLAYGROUND, "late", replicas=2)
    said = unwrapped(run(bare, *ROLLBACK))
    assert "The rollback restarts 2 models" in said and "default/late restarts its 2 replicas" in said


@pytest.mark.slow
def test_a_rollback_minds_the_owner_and_what_it_has_synced_since(bare):
    bare.client.delete(kinds.SECRET.ref(f"sh.helm.release.v1.llmaz.v{len(history(bare))}", HOME))
    run(bare, "upgrade", chart("0.1.3"), "--yes", "--", "--set=leaderWorkerSet.enabled=false")
    tracked = {"argocd.argoproj.io/tracking-id": f"ai:apps/Deployment:{HOME}/{CONTROLLER.name}"}
    bare.client.patch(CONTROLLER, {"metadata": {"annotations": tracked}})
    said = run(bare, *ROLLBACK, expect=3)
    assert "gitops-unseen" in said and "image-changed" not in said

    bare.kubectl("set", "image", f"deployment/{CONTROLLER.name}", "manager=inftyai/llmaz:v0.1.3", f"--namespace={HOME}")

    assert "image-changed" in run(bare, *ROLLBACK, "--skip-check=gitops-unseen", expect=3)


def test_a_webhook_that_is_called_by_url_has_no_path_to_toggle():
    by_url = {"url": "https://hook.here.svc/a"}
    by_name = {"service": {"name": "hook", "namespace": "here", "path": "/a"}}
    configuration = kinds.MUTATING_WEBHOOKS.new("both", webhooks=[{"clientConfig": by_url}, {"clientConfig": by_name}])

    first, second = toggled(WebhookConfigs("here", ("hook",)), configuration)["webhooks"]

    assert (first["clientConfig"], second["clientConfig"]["service"]["path"]) == (by_url, "/a/")
