"""Where a chart comes from, and what else it brings. lws is switched off in these."""

import json
import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox import lws
from tests.crash.tool import run
from tests.upgrade.scenarios import (
    EXTRA_NAMESPACE,
    PLAYGROUNDS,
    ROLLBACK,
    add_crd,
    chart,
    crd,
    described_as,
    edited_chart,
    helm,
    history,
    slow,
    unwrapped,
    values,
    without_lws,
)


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def with_shared_crds(tmp_path, version):
    """A subchart with two CRDs in its crds/ folder."""
    folder = edited_chart(tmp_path, version, "Chart.yaml")
    files = {
        "Chart.yaml": [{"apiVersion": "v2", "name": "gateway", "version": "1.0.0"}],
        "templates/settings.yaml": [kinds.CONFIG_MAP.new("gateway")],
        "crds/both.yaml": [crd(kind, "example.com", description=version) for kind in ("Route", "Proxy")],
    }
    for name, documents in files.items():
        (path := folder / "charts/gateway" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n---\n".join(map(json.dumps, documents)))
    return folder


@pytest.mark.parametrize("major", [3, slow(4)])
def test_a_chart_comes_from_a_repository_and_may_call_itself_the_release_before(sandbox, tmp_path, major):
    as_tagged = edited_chart(tmp_path, "0.1.4", "Chart.yaml", ("0.0.10", "0.0.9"), ("0.1.4", "0.1.3"))
    with closing(without_lws(sandbox, major)) as cluster, served(tmp_path) as address:
        cluster.helm("package", as_tagged, f"--destination={tmp_path}")
        cluster.helm("repo", "index", tmp_path)
        for name, expect in [("absent.tgz", 2), ("llmaz-0.0.9.tgz", 0)]:
            said = run(cluster, "upgrade", f"http://hunter2@{address}/{name}", "--dry-run", expect=expect)
            assert f"{address}/{name}" in said and "hunter2" not in said

        said = run(cluster, "upgrade", "llmaz", "--version=0.0.9", "--yes", "--", "--repo", f"http://{address}")

        assert "v0.1.2 -> v0.1.3 -> v0.1.4" in said
        assert described_as(cluster, PLAYGROUNDS) == "As of v0.1.4"
        assert values(cluster) == {"leaderWorkerSet": {"enabled": False}}
        assert not cluster.client.get(kinds.CRD.ref(lws.CRD_NAME))


@pytest.mark.slow
@pytest.mark.parametrize("major", [4, slow(3)])
def test_crds_follow_two_upgrades_and_two_rollbacks_and_anothers_is_left_alone(sandbox, tmp_path, major):
    theirs, proxies = crd("Route", "example.com", description="theirs"), kinds.CRD.ref("proxys.example.com")
    with closing(without_lws(sandbox, major)) as cluster:
        add_crd(cluster, theirs)

        def descriptions():
            return [described_as(cluster, ref) for ref in (PLAYGROUNDS, proxies, Ref.of(theirs))]

        for version in ("0.1.3", "0.1.4"):
            said = unwrapped(run(cluster, "upgrade", with_shared_crds(tmp_path, version), "--yes"))
            assert "crd-shared: The chart has other versions of routes.example.com. " in said
            assert descriptions() == [f"As of v{version}", version, "theirs"]

        runs = reversed(Journal(cluster.client, "llmaz-migrate").runs())
        for each, version in zip(runs, ("0.1.3", "0.1.2"), strict=True):
            run(cluster, *ROLLBACK, each.id)
            assert descriptions() == [f"As of v{version}", "0.1.3", "theirs"]


def test_a_crd_keeps_its_conversion_webhook_and_its_annotations(sandbox, tmp_path):
    def converted(description, namespace):
        address = {"service": {"name": "converter", "namespace": namespace, "port": 443}}
        conversion = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": address}}
        return crd("Gadget", "example.com", description=description, conversion=conversion)

    folder, found = edited_chart(tmp_path, "0.1.3", "Chart.yaml"), converted("old", "here")
    (folder / "crds/gadgets.yaml").write_text(json.dumps(converted("new", "elsewhere")))
    found["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    with closing(without_lws(sandbox, 3)) as cluster:
        cluster.client.create(found)

        run(cluster, "upgrade", folder, "--yes")

        now = cluster.client.get(Ref.of(found))
        assert described_as(cluster, Ref.of(found)) == "new"
        assert now["spec"]["conversion"] == found["spec"]["conversion"]
        assert now["metadata"]["annotations"] == found["metadata"]["annotations"]


def test_a_skipped_check_keeps_the_namespace_and_a_rollback_needs_helm_and_its_history(sandbox, tmp_path):
    with closing(without_lws(sandbox, 3, extra=EXTRA_NAMESPACE)) as cluster:
        cluster.client.create(kinds.CONFIG_MAP.new("theirs", "extra"))
        run(cluster, "upgrade", chart("0.1.3"), "--yes", "--skip-check=namespace-dropped")
        assert cluster.client.get(kinds.NAMESPACE.ref("extra"))["status"]["phase"] == "Active"

        assert "no `helm` on the PATH" in run(cluster, *ROLLBACK, expect=2, PATH=str(tmp_path))
        helm(cluster, "upgrade", "llmaz", chart("0.1.3"))
        assert "helm-changed" in run(cluster, *ROLLBACK, expect=3)

        assert len(history(cluster)) == 3
        assert [each.state for each in Journal(cluster.client, "llmaz-migrate").runs()] == ["applied"]
