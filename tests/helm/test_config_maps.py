"""A release that was installed with HELM_DRIVER=configmap. Unless a test says so, the tool is not told."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.api import Migrator, load
from llmaz_migrate.api.permissions import needed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from tests.checks.helpers import User
from tests.crash.moves import SURGE
from tests.crash.tool import run
from tests.lease.scenarios import MOVE_LEASE
from tests.repairs.scenarios import CONFIGURE, PROTECT, SEPARATE
from tests.upgrade.scenarios import (
    HOME,
    ROLLBACK,
    TO_0_1_4_WITH_HELM_4,
    chart,
    llmaz_is,
    slow,
    unwrapped,
    values,
    without_lws,
)

pytestmark = pytest.mark.usefixtures("in_config_maps")
UPGRADE = ("upgrade", chart("0.1.4"))


def records(cluster, kind):
    return {name_of(each): each["data"]["release"] for each in cluster.client.list(kind, HOME, labels="owner=helm")}


def copy_to_secrets(cluster):
    """As whoever changes the driver may leave them: the records in both kinds."""
    for each in cluster.client.list(kinds.CONFIG_MAP, HOME, labels="owner=helm"):
        fields = {"metadata": {"labels": each["metadata"]["labels"]}, "stringData": each["data"]}
        cluster.client.create(kinds.SECRET.new(name_of(each), HOME, type="helm.sh/release.v1", **fields))


@pytest.mark.parametrize("major", [3, slow(4)])
def test_an_upgrade_and_its_rollback_find_the_records(sandbox, tmp_path, monkeypatch, major):
    with closing(without_lws(sandbox, major)) as cluster:
        monkeypatch.chdir(tmp_path)
        cluster.migrate("values", "--to=v0.1.3", "--write")
        assert (tmp_path / "llmaz-values.yaml").read_text() == "leaderWorkerSet:\n  enabled: false\n"

        run(cluster, *UPGRADE, "--yes")
        llmaz_is("0.1.4", cluster)
        run(cluster, *ROLLBACK)
        llmaz_is("0.1.2", cluster)
        assert values(cluster) == {"leaderWorkerSet": {"enable": False}}
        assert records(cluster, kinds.SECRET) == {}


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_where_both_kinds_hold_the_release_the_variable_decides_for_the_whole_run(sandbox, major):
    with closing(without_lws(sandbox, major)) as cluster:
        copy_to_secrets(cluster)
        untouched = records(cluster, kinds.SECRET)

        run(cluster, *UPGRADE, "--yes", HELM_DRIVER="configmaps")
        llmaz_is("0.1.4", cluster)
        run(cluster, *ROLLBACK)
        llmaz_is("0.1.2", cluster)
        assert records(cluster, kinds.SECRET) == untouched


def test_a_record_is_hidden_and_only_its_own_kind_takes_rights(sandbox, tmp_path, monkeypatch):
    with closing(PROTECT.set_up(sandbox)) as cluster:
        ((name, stored),) = records(cluster, kinds.CONFIG_MAP).items()
        for output in ([], ["--output=json"], ["--out", tmp_path / "saved.json"]):
            shown = run(cluster, "plan", "protect-crds", "--release=llmaz", *output)
            assert "H4sI" not in shown and (name in shown or "--out" in output)
        assert stored.startswith("H4sI")
        assert json.loads((tmp_path / "saved.json").read_text())["read"][f"ConfigMap {HOME}/{name}"].keys() == {
            "version"
        }

        copy_to_secrets(cluster)
        cluster.client.create(kinds.NAMESPACE.new("llmaz-migrate"))
        plan = load("protect-crds")
        rights = needed(Migrator(str(cluster.kubeconfig)).plan(plan), "llmaz-migrate")
        assert "configmaps" not in {right.resource for right in rights}
        (user := User(cluster, "no-config-maps", tmp_path)).grant(rights)
        for driver in ("", "configmap"):
            monkeypatch.setenv("HELM_DRIVER", driver)
            proposal = Migrator(str(user.kubeconfig)).plan(plan)
            assert (proposal.findings, proposal.work.snapshot.release.driver) == ((), "secret")


def test_a_driver_that_cannot_be_read_is_named_as_the_cause(sandbox):
    with closing(without_lws(sandbox, 3)) as cluster:
        cluster.client.delete(kinds.CONFIG_MAP.ref("sh.helm.release.v1.llmaz.v1", HOME))
        assert "HELM_DRIVER is 'memory'" in run(cluster, "values", "--to=v0.1.3", expect=3, HELM_DRIVER="memory")
        said = unwrapped(run(cluster, *UPGRADE, "--yes", HELM_DRIVER="sql"))
        assert "HELM_DRIVER is 'sql'" in said and "Git" not in said


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [SURGE, MOVE_LEASE, CONFIGURE, PROTECT, SEPARATE, TO_0_1_4_WITH_HELM_4],
    ids=["move", "lease", "config", "protect", "separate", "release"],
)
def test_each_plan_adds_its_revision_and_takes_it_back(sandbox, scenario):
    with closing(scenario.set_up(sandbox)) as cluster:
        run(cluster, *scenario.arguments)
        scenario.applied(cluster)
        run(cluster, *scenario.rollback)
        scenario.original(cluster)
        assert records(cluster, kinds.SECRET) == {}
