"""The plan is of what Helm will really do, and nothing else changes."""

import base64
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from llmaz_migrate.helm import records
from llmaz_migrate.helm.keep import is_kept
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.sandbox import pki
from tests.crash.tool import run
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
    pods,
    settings,
)
from tests.support.cluster import Cluster
from tests.upgrade.scenarios import found, proposal, slow

WEB = kinds.DEPLOYMENT.ref("web", HOME)
ASKING = """
apiVersion: v1
kind: ConfigMap
metadata: {name: asked}
data:
  revision: "r{{ .Release.Revision }}"
  namespace: {{ dig "metadata" "name" "unseen" (lookup "v1" "Namespace" "" "default") }}
  budgets: {{ ternary "current" "legacy" (.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget") }}
"""
ONLY_IF_SERVED = """{{ if .Capabilities.APIVersions.Has "shop.example.com/v1/Item" }}
{apiVersion: shop.example.com/v1, kind: Item, metadata: {name: optional}}
{{ end }}"""


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "metadata": {"name": "all"}, "items": list(items)}


def web(**pod):
    return merged(pods(kinds.DEPLOYMENT, "web", {"app": "web"}), {"spec": {"template": {"spec": pod}}})


def helm_upgrade(cluster, source, *flags, **options):
    return cluster.helm("upgrade", NAME, source, f"--namespace={HOME}", *flags, **options)


def left_pending(cluster, number, age):
    ref = kinds.SECRET.ref(f"sh.helm.release.v1.{NAME}.v{number}", HOME)
    release = records._unpack(cluster.client.get(ref)["data"]["release"], kinds.SECRET).release
    info = {"status": "pending-upgrade", "last_deployed": (datetime.now(UTC) - age).isoformat()}
    data = {"release": records.Record(merged(release, {"info": info})).text()}
    cluster.client.patch(ref, {"metadata": {"labels": {"status": "pending-upgrade"}}, "data": data})


@pytest.mark.parametrize("major", [slow(3), 4])
def test_lists_the_revision_lookup_and_capabilities_are_as_helm_has_them_and_no_mark_stays(sandbox, major):
    stays, order = crd("Shelf", "v1"), custom("Order", "v1").new("one", HOME)
    first = chart("1.0.0-1", listed(crd("Order", "v1"), settings("a")), stays)
    new_kind = custom("Item", "v1").new("default")
    second = chart("1.0.0", listed(settings("b")), stays, ASKING, ONLY_IF_SERVED, new_kind, crds=[crd("Item", "v1")])
    with closing(installed(sandbox, first, major=major, objects=[order])) as cluster:
        client = cluster.client
        planned = run(cluster, "upgrade", second, "--diff", "--yes")
        asked = client.get(kinds.CONFIG_MAP.ref("asked", HOME))["data"]
        assert asked == {"revision": "r2", "namespace": "default", "budgets": "current"}
        assert all(f"{key}: {value}" in planned for key, value in asked.items())
        assert f"Item {HOME}/optional" in planned and client.get(custom("Item", "v1").ref("optional", HOME))
        assert client.get(Ref.of(order)) and not client.get(kinds.CONFIG_MAP.ref("a", HOME))
        assert not is_kept(client.get(Ref.of(stays)))

        run(cluster, *ROLLBACK)
        assert client.get(Ref.of(order)) and client.get(kinds.CONFIG_MAP.ref("a", HOME))
        assert not is_kept(client.get(crd_ref("Order"))) and not client.get(kinds.CONFIG_MAP.ref("b", HOME))


@pytest.mark.slow
def test_the_annotation_of_protect_crds_outlasts_an_upgrade(sandbox):
    with closing(installed(sandbox, chart("1.0.0", crd("Order", "v1")))) as cluster:
        run(cluster, "apply", "protect-crds", f"--release={NAME}", "--yes")
        run(cluster, "upgrade", chart("2.0.0", crd("Order", "v1")), "--yes")
        cluster.helm("uninstall", NAME, f"--namespace={HOME}")
        assert is_kept(cluster.client.get(crd_ref("Order")))


@pytest.mark.parametrize("major", [3, slow(4)])
def test_a_dead_revision_is_gone_on_from_and_leaves_only_what_holds_data(sandbox, major):
    wrong = chart("2.0.0", web(nodeSelector={"pool": "none"}), settings("stray"), crd("Order", "v1"))
    right, order = chart("2.0.0", web()), custom("Order", "v1").new("one", HOME)
    with closing(installed(sandbox, chart("1.0.0", web()), "--wait", major=major)) as cluster:
        helm_upgrade(cluster, wrong, "--wait", "--timeout=1s", expect=1)
        apply(cluster, order)
        left_pending(cluster, 2, timedelta(minutes=5))
        (refusal,) = found(proposal(cluster, right, expect=3), "helm-pending")
        assert "0:05:" in refusal and "--skip-check helm-pending" in refusal and "helm rollback" not in refusal

        left_pending(cluster, 2, timedelta(hours=2))
        for words, version in ((("upgrade", right, "--yes"), "2.0.0"), (ROLLBACK, "1.0.0")):
            run(cluster, *words)
            assert chart_version(cluster) == version and cluster.client.get(Ref.of(order))
            assert not dig(cluster.client.get(WEB), "spec", "template", "spec", "nodeSelector")
            assert not cluster.client.get(kinds.CONFIG_MAP.ref("stray", HOME))


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_a_failed_first_install_is_built_on_with_every_check(sandbox, major):
    claim = kinds.VOLUME_CLAIM.new(
        "data", spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    )
    first = chart("1.0.0", claim, crd("Order", "v1"), settings("shown", v="1"))
    sandbox.reset()
    with closing(Cluster(sandbox.kubeconfig, sandbox, major)) as cluster:
        cluster.helm("install", NAME, first, f"-n={HOME}", "--create-namespace", "--wait", "--timeout=1s", expect=1)
        apply(cluster, order := custom("Order", "v1").new("one", HOME))
        assert found(proposal(cluster, chart("2.0.0"), expect=3), "data-dropped")

        for words, value in (
            (("upgrade", chart("2.0.0", claim, settings("shown", v="2")), "--yes"), "2"),
            (ROLLBACK, "1"),
        ):
            run(cluster, *words)
            assert cluster.client.get(kinds.CONFIG_MAP.ref("shown", HOME))["data"] == {"v": value}
            assert cluster.client.get(Ref.of(order))


@pytest.mark.slow
@pytest.mark.parametrize("major", [4, slow(3)])
def test_defaults_that_contradict_the_chart_go_and_a_rollback_restores_what_a_hook_replaced(sandbox, major):
    def hook(text):
        marks = {"annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}}
        return kinds.SECRET.new("serving", metadata=marks, data={"tls.crt": text})

    store = pods(kinds.STATEFUL_SET, "store", {"app": "store"})
    on_delete = merged(store, {"spec": {"updateStrategy": {"type": "OnDelete"}}})
    recreated = merged(web(serviceAccountName="web"), {"spec": {"strategy": {"type": "Recreate"}}})
    second = chart("2.0.0", recreated, kinds.SERVICE_ACCOUNT.new("web"), on_delete, hook("dHdv"))
    with closing(installed(sandbox, chart("1.0.0", web(), store, hook("b25l")), "--wait", major=major)) as cluster:

        def state():
            spec, serving = cluster.client.get(WEB)["spec"], cluster.client.get(kinds.SECRET.ref("serving", HOME))
            return spec["strategy"]["type"], spec["template"]["spec"].get("serviceAccountName"), serving["data"]

        run(cluster, "upgrade", second, "--yes")
        assert state() == ("Recreate", "web", {"tls.crt": "dHdv"})
        # Under Helm 4, a field of another manager would stop the rollback halfway.
        patch = json.dumps(
            {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "example.com/x:1"}]}}}}
        )
        cluster.kubectl("patch", "deployment", "web", f"--namespace={HOME}", f"--patch={patch}")
        run(cluster, *ROLLBACK)
        assert state() == ("RollingUpdate", None, {"tls.crt": "b25l"})


@pytest.mark.slow
def test_a_revision_that_a_failed_atomic_rollback_calls_superseded_is_no_way_back(sandbox):
    invalid = kinds.SERVICE.new("invalid", spec={"ports": [{"port": 99999}]})
    shown = kinds.CONFIG_MAP.ref("shown", HOME)
    with closing(installed(sandbox, chart("1.0.0", settings("shown", v="1"), settings("old")))) as cluster:
        wrong = chart("2.0.0", settings("shown", v="wrong"), settings("stray"), invalid)
        helm_upgrade(cluster, wrong, "--atomic", "--timeout=5s", expect=1)
        assert "superseded" in cluster.helm("history", NAME, f"--namespace={HOME}").stdout
        for words, value in ((("upgrade", chart("2.0.1", settings("shown", v="2")), "--yes"), "2"), (ROLLBACK, "1")):
            run(cluster, *words)
            assert cluster.client.get(shown)["data"] == {"v": value}
            assert not cluster.client.get(kinds.CONFIG_MAP.ref("stray", HOME))


@pytest.mark.slow
def test_helm_4_ends_a_conversion_webhook_whose_ca_an_injector_owns(sandbox):
    config = {"service": {"name": "none", "namespace": HOME}}
    conversion = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}}
    first = chart("1.0.0", merged(crd("Order", "v1"), {"spec": {"conversion": conversion}}))
    bundle = {"clientConfig": {"caBundle": base64.b64encode(pki.authority("injected").certificate).decode()}}
    with closing(installed(sandbox, first, major=4)) as cluster:
        cluster.client.patch(crd_ref("Order"), {"spec": {"conversion": {"webhook": bundle}}}, manager="injector")
        run(cluster, "upgrade", chart("2.0.0", crd("Order", "v1")), "--yes")
        assert cluster.client.get(crd_ref("Order"))["spec"]["conversion"] == {"strategy": "None"}


@pytest.mark.slow
def test_helm_4_takes_a_key_that_a_template_leaves_empty(sandbox):
    def shop(version, box):
        item = custom("Item", "v1").new("default", spec={"size": 1, "box": box})
        fields = {"size": {"type": "integer"}, "box": {"type": "object", "properties": {"lid": {"type": "string"}}}}
        return chart(version, item, crds=[crd("Item", "v1", fields=fields)])

    with closing(installed(sandbox, shop("1.0.0", {"lid": "on"}), major=4)) as cluster:
        for words, spec in (
            (("upgrade", shop("2.0.0", None), "--yes"), {"size": 1}),
            (ROLLBACK, {"size": 1, "box": {"lid": "on"}}),
        ):
            run(cluster, *words)
            assert cluster.client.get(custom("Item", "v1").ref("default", HOME))["spec"] == spec
