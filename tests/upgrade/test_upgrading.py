import json
import re
from contextlib import closing

import pytest

from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.lws.election import recorded_terms
from tests.crash.scenario import light_witness
from tests.crash.tool import run
from tests.upgrade.scenarios import (
    HOME,
    PLAYGROUND,
    ROLLBACK,
    SERVICE,
    add_crd,
    chart,
    crd,
    create,
    edited_chart,
    helm,
    history,
    installed,
    objects,
    runs,
    slow,
    unwrapped,
    values,
)

CONFIG = kinds.CONFIG_MAP.ref("llmaz-global-config", HOME)
AWKWARD = {"note": "1e3", "answer": "no", "lines": "a\u2028b\n  c \U0001f600\n", "password": "hunter2", "off": False}
RUNTIME = """apiVersion: inference.llmaz.io/v1alpha1
kind: BackendRuntime
metadata: {name: vllm}
spec: {version: {{ .Values.vllm | default "one" }} }
"""


@pytest.mark.parametrize(
    ("major", "target", "namespace"),
    [
        (4, "0.1.4", HOME),
        slow(3, "0.1.3", "test-system"),
        slow(3, "0.1.3", HOME),
        slow(4, "0.1.3", HOME),
        slow(4, "0.1.3", "test-system"),
        slow(3, "0.1.4", HOME),
    ],
)
def test_an_upgrade_and_its_rollback_go_unnoticed(sandbox, tmp_path, major, target, namespace):
    given = {"leaderWorkerSet": {"enable": True}, "prometheus": {"enable": False}, "global": AWKWARD}
    (file := tmp_path / "given.json").write_text(json.dumps(given, ensure_ascii=False).replace("\u2028", r"\u2028"))
    (more := tmp_path / "more.yaml").write_text("backendRuntime:\n  install: false\n  enable: false\n")
    upgrade = ("upgrade", chart(target), f"--to-namespace={namespace}", f"--values={more}", "--reuse-values")
    with closing(installed(sandbox, "0.1.2", major, f"--values={file}")) as cluster:
        theirs = cluster.client.create(kinds.CONFIG_MAP.new("theirs", lws.HOME))
        before = objects(cluster)
        said = run(cluster, *upgrade, "--dry-run")
        assert f"Upgrade llmaz from v0.1.2 to v{target}" in said
        assert objects(cluster) == before and len(history(cluster)) == 1

        earlier = len(recorded_terms(sandbox.folder))
        with light_witness(cluster) as seen:
            said += run(cluster, *upgrade, "--yes", "-vv", "--", "--set", "global.more=1")
            leaders = len(recorded_terms(sandbox.folder)) - earlier
            runs(target, namespace, cluster)
            carried = values(cluster)
            assert cluster.client.get(Ref.of(theirs)) == theirs
            assert "already" in run(cluster, *upgrade, "--yes")
            said += (undone := run(cluster, *ROLLBACK, "-vv"))

        assert re.search(r"\n  move-stage +\w", undone)
        assert seen.harm == []
        assert leaders <= 2 and len(recorded_terms(sandbox.folder)) - earlier == 2 * leaders
        assert carried["global"] == AWKWARD | {"more": 1}
        assert (carried["prometheus"], carried["backendRuntime"]["enabled"]) == ({"enabled": False}, False)
        assert "hunter2" not in said
        runs("0.1.2", lws.HOME, cluster)
        assert values(cluster) == given
        assert objects(cluster) == before
        helm(cluster, "upgrade", "llmaz", chart("0.1.2"))  # Helm 4 stops at a field that is still ours


@pytest.mark.parametrize("major", [3, 4])
@pytest.mark.slow
def test_restarts_are_foretold_or_avoided_and_new_values_go_unnoticed(sandbox, major):
    with closing(installed(sandbox, "0.1.3", major)) as cluster:
        add_crd(cluster, crd("BackendRuntime", PLAYGROUND.group, "v1alpha1", "Cluster"))
        create(cluster, PLAYGROUND, "alone")
        create(cluster, PLAYGROUND, "pair", replicas=2, backendRuntimeConfig={"backendName": "other"})
        create(cluster, PLAYGROUND, "idle", replicas=0)
        create(cluster, SERVICE, "plain")
        upgrade = ("upgrade", chart("0.1.4", runtime=RUNTIME), "--yes")

        said = unwrapped(run(cluster, *upgrade, expect=3))
        assert "Playground default/alone GOES DOWN" in said and "default/pair restarts its 2 replicas" in said
        assert "--allow-restarts" in said and "default/idle" not in said and "default/plain" not in said

        with light_witness(cluster) as seen:
            run(cluster, *upgrade, "--allow-restarts")
            runs("0.1.4", HOME, cluster, replicas=1)
            assert cluster.client.get(CONFIG)["data"] == {"config.data": 'scheduler-name: ""'}

            said = run(cluster, *upgrade, "--", "--set=vllm=two,globalConfig.configData=a: b", expect=3)
            assert "default/alone" in said and "default/plain" in said and "default/pair" not in said

            run(cluster, "apply", "llmaz-config", "--set=init-container-image=example.com/loader:2", "--yes")
            run(cluster, *upgrade, "--", "--set=lws.replicaCount=2")
        assert seen.harm == []
        runs("0.1.4", HOME, cluster, replicas=2)
        assert "loader:2" in cluster.client.get(CONFIG)["data"]["config.data"]


@pytest.mark.parametrize("major", [slow(3), slow(4)])
def test_a_move_and_two_upgrades_are_undone_one_by_one(sandbox, major):
    with closing(installed(sandbox, "0.1.2", major)) as cluster:
        before = objects(cluster)
        with light_witness(cluster) as seen:
            run(cluster, "apply", "--to-namespace=test-system", "--yes")
            run(cluster, "upgrade", chart("0.1.3"), "--yes")
            runs("0.1.3", "test-system", cluster)
            run(cluster, "upgrade", chart("0.1.4"), "--yes")
            for each in reversed(Journal(cluster.client, "llmaz-migrate").runs()):
                run(cluster, *ROLLBACK, each.id)
        assert seen.harm == []
        runs("0.1.2", lws.HOME, cluster)
        assert objects(cluster) == before


@pytest.mark.parametrize(
    ("major", "fault"),
    [(4, "object"), slow(3, "object"), slow(3, "image"), slow(4, "image"), slow(3, "rights")],
    ids=str,
)
def test_a_failed_upgrade_goes_unnoticed_too(sandbox, tmp_path, major, fault):
    """Helm applies the rest of the chart around an invalid object, and does not notice pods that cannot start."""
    invalid = "apiVersion: v1\nkind: Service\nmetadata: {name: invalid}\nspec: {ports: [{port: 99999}]}\n"
    powerless = edited_chart(tmp_path, "0.1.4", "charts/lws/files/lws.yaml", ("[leases]", "[nothing]"))
    arguments, cause = {
        "rights": ((powerless,), "may not get and update Lease"),
        "object": ((chart("0.1.4", invalid=invalid), "--skip-check=rejected"), "helm upgrade failed"),
        "image": ((chart("0.1.4"), "--", "--set=lws.tag=missing"), "ErrImagePull"),
    }[fault]
    with closing(installed(sandbox, "0.1.2", major)) as cluster:
        before = objects(cluster)
        with light_witness(cluster) as seen:
            said = unwrapped(run(cluster, "upgrade", "--yes", *arguments, expect=1))
        assert cause in said and "The run was rolled back" in said
        assert seen.harm == []
        runs("0.1.2", lws.HOME, cluster)
        assert objects(cluster) == before
