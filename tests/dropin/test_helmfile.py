"""The real helmfile, with `llmaz-helm` as its Helm."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import binaries
from tests.releases.scenarios import chart, pods, settings, uids
from tests.support.cluster import Cluster
from tests.support.launcher import launcher
from tests.upgrade.scenarios import slow

NAMES = ("base", "shop", "blog")


def release(name, version, **values):
    templates = settings(name, colour="{{ .Values.colour }}"), pods(kinds.DEPLOYMENT, name, {"app": name})
    source = chart(version, *templates, values={"colour": "red"}, name=name)
    needs = {"needs": ["base/base"]} if name == "shop" else {}
    return {"name": name, "namespace": name, "chart": str(source), "values": [values], **needs}


@pytest.mark.parametrize("major", [4, slow(3)])
def test_sync_installs_then_upgrades_then_writes_a_revision_and_restarts_nothing(sandbox, tmp_path, major):
    def sync(version, **values):
        releases = [release(name, version, **values) for name in NAMES]
        (file := tmp_path / "helmfile.yaml").write_text(json.dumps({"helmBinary": str(ours), "releases": releases}))
        cluster.run(binaries.binary("helmfile"), "--file", file, "sync")

    def state():
        listed = json.loads(cluster.helm("list", "--all-namespaces", "--output=json").stdout)
        colours = (cluster.client.get(kinds.CONFIG_MAP.ref(name, name))["data"]["colour"] for name in NAMES)
        assert sorted(each["name"] for each in listed) == sorted(NAMES)
        return {(each["revision"], each["status"], each["chart"][-5:]) for each in listed}, set(colours)

    sandbox.reset()
    ours = launcher(tmp_path)
    with closing(Cluster(sandbox.kubeconfig, sandbox, major)) as cluster:
        sync("1.0.0", colour="blue")
        assert state() == ({("1", "deployed", "1.0.0")}, {"blue"})

        sync("2.0.0", size=1)
        assert state() == ({("2", "deployed", "2.0.0")}, {"red"})
        assert cluster.migrate("status").stdout.count("applied") == len(NAMES)

        before = [uids(cluster, kinds.POD, name) for name in NAMES]
        sync("2.0.0", size=1)
        assert state() == ({("3", "deployed", "2.0.0")}, {"red"})
        assert [uids(cluster, kinds.POD, name) for name in NAMES] == before and all(before)
