"""A run that fails or is killed while Helm works, and is finished the other way."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import is_terminating, name_of
from tests.crash.harness import Case, trapped
from tests.crash.tool import Tool, run
from tests.releases.scenarios import (
    HOME,
    NAME,
    ROLLBACK,
    apply,
    chart,
    chart_version,
    crd,
    crd_ref,
    custom,
    installed,
    settings,
)
from tests.upgrade.scenarios import slow, unwrapped

ORDER = custom("Order", "v1")
RECORD = f"PUT {HOME}/secrets/sh.helm.release.v1.{NAME}.vN"  # Helm's, once it has changed every object


def shop(size):
    own = f"only-in-{size}"
    objects = settings(own), settings("both", **{own: "1"}), ORDER.new("one", spec={"size": size})
    return chart(f"{size}.0.0", *objects, crds=[crd("Order", "v1")])


def is_at(size, cluster):
    client, own = cluster.client, f"only-in-{size}"
    assert {*map(name_of, client.list(kinds.CONFIG_MAP, HOME))} - {"kube-root-ca.crt"} == {own, "both"}
    assert client.get(kinds.CONFIG_MAP.ref("both", HOME))["data"] == {own: "1"}
    assert client.get(ORDER.ref("one", HOME))["spec"] == {"size": size}
    *earlier, latest = json.loads(cluster.helm("history", NAME, f"--namespace={HOME}", "--output=json").stdout)
    assert (latest["status"], latest["chart"]) == ("deployed", f"{NAME}-{size}.0.0")
    assert not [each for each in earlier if each["status"] == "deployed" or "Scaffold" in each["description"]]


@pytest.mark.parametrize(("major", "when"), [(3, "before"), slow(3, "after"), slow(4, "before"), slow(4, "after")])
def test_nothing_stays_of_the_version_that_helm_was_putting_in_place(sandbox, major, when):
    upgrade = ("upgrade", shop(2), "--yes")
    with closing(installed(sandbox, shop(1), major=major)) as cluster:
        run(cluster, *upgrade)
        trapped(cluster, ROLLBACK, Case("rollback", when, RECORD, 1, "apply"))
        run(cluster, *upgrade)
        is_at(2, cluster)

        trapped(cluster, ROLLBACK, Case("rollback", when, RECORD, 1, "apply"))
        trapped(cluster, upgrade, Case("apply", when, RECORD, 1, "rollback"))
        run(cluster, *ROLLBACK)
        is_at(1, cluster)


@pytest.mark.slow
def test_a_rollback_that_fails_on_a_kind_that_is_gone_does_not_block_the_way_forward(sandbox):
    upgrade = ("upgrade", chart("2.0.0", settings("flags")), "--yes")
    with closing(installed(sandbox, chart("0.1.0", settings("flags")), objects=[crd("Order", "v1")])) as cluster:
        apply(cluster, ORDER.new("of-a-user", HOME))  # waits for the kind
        first = chart("1.0.0", settings("flags"), ORDER.new("one"))
        cluster.helm("upgrade", NAME, first, f"--namespace={HOME}")
        run(cluster, *upgrade)
        cluster.kubectl("delete", "crd", crd_ref("Order").name)
        assert "helm rollback failed" in run(cluster, *ROLLBACK, expect=1)
        run(cluster, *upgrade)
        assert chart_version(cluster) == "2.0.0"


def test_a_hook_of_the_rollback_is_called_off(sandbox):
    ref = kinds.POD.ref("downgrade", HOME)
    spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/idle:1"}]}
    hook = kinds.POD.new(ref.name, metadata={"annotations": {"helm.sh/hook": "pre-rollback"}}, spec=spec)
    upgrade = ("upgrade", chart("2.0.0", settings("flags", a="2")), "--yes")
    with closing(installed(sandbox, chart("1.0.0", settings("flags", a="1"), hook))) as cluster:
        run(cluster, *upgrade)
        with Tool(cluster, *ROLLBACK):
            cluster.wait_until(lambda: cluster.client.get(ref), "the hook, which never ends")
        run(cluster, *upgrade)
        assert not (found := cluster.client.get(ref)) or is_terminating(found)


def test_a_rollback_is_refused_once_the_release_is_uninstalled(sandbox):
    with closing(installed(sandbox, chart("1.0.0", settings("a")))) as cluster:
        run(cluster, "upgrade", chart("2.0.0", settings("b")), "--yes")
        cluster.helm("uninstall", NAME, f"--namespace={HOME}")
        assert "has no release Secret" in unwrapped(run(cluster, *ROLLBACK, expect=3))
        run(cluster, *ROLLBACK, "--skip-check=helm-not-deployed")
