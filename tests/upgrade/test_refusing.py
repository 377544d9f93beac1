import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import annotations_of, labels_of
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.sandbox import install, lws
from tests.crash.scenario import light_witness
from tests.crash.tool import run
from tests.support.cluster import Cluster
from tests.upgrade.scenarios import (
    CONTROLLER,
    EXTRA_NAMESPACE,
    HOME,
    PLAYGROUNDS,
    add_crd,
    chart,
    crd,
    described_as,
    edited_chart,
    history,
    installed,
    proposal,
    slow,
    unwrapped,
)


def refusal(cluster, *arguments, expect, **environment):
    return unwrapped(run(cluster, "upgrade", "--yes", *arguments, expect=expect, **environment))


def set_version(cluster, version):
    (container,) = template_of(cluster.client.get(CONTROLLER))["spec"]["containers"]
    containers = [container | {"image": f"inftyai/llmaz:{version}"}]
    cluster.client.patch(CONTROLLER, {"spec": {"template": {"spec": {"containers": containers}}}})


@pytest.mark.parametrize("major", [3, slow(4)])
def test_bad_input_gets_its_cause(sandbox, tmp_path, major):
    sandbox.reset()
    with closing(Cluster(sandbox.kubeconfig, sandbox, major)) as cluster:
        good, broken, old_helm = chart("0.1.3"), tmp_path / "broken.yaml", tmp_path / "old/helm"
        broken.write_text("a: [\n")
        old_helm.parent.mkdir()
        old_helm.write_text("#!/bin/sh\necho v3.9.0+g1234\n")
        old_helm.chmod(0o755)
        assert "no `helm` on the PATH" in refusal(cluster, good, expect=2, PATH=str(tmp_path))
        assert "too old" in refusal(cluster, good, expect=2, PATH=str(old_helm.parent))
        for arguments, cause in [
            ([tmp_path / "absent"], "Helm cannot read the chart"),
            ([edited_chart(tmp_path, "0.1.3", "Chart.yaml", ("0.1.3", "0.9.0"))], "Known versions: v0.0.9"),
            ([good, "--version=0.0.10"], "is the chart 0.0.9"),
            ([good, "-f", broken], "broken.yaml:"),
            ([good, "--to-namespace=Not_One"], "--to-namespace"),
            ([good, "--", "--set"], "needs a value"),
            ([good, "--", "--wiat"], "Did you mean '--wait'"),
            ([good, "second"], "is not a flag"),
            ([good, "-f", tmp_path / "absent.yaml"], "absent.yaml"),
        ]:
            assert cause in refusal(cluster, *arguments, expect=2)
        assert "llmaz is not installed" in refusal(cluster, good, expect=3)
        assert "llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.9" in unwrapped(
            run(cluster, "apply", "llmaz-v0.1.3", "--yes", expect=2)
        )
        assert not cluster.client.get(kinds.NAMESPACE.ref("llmaz-migrate"))


def test_a_harmful_upgrade_is_refused_before_any_write(sandbox, tmp_path):
    with closing(installed(sandbox, "0.1.2", extra=EXTRA_NAMESPACE)) as cluster:
        cluster.client.create(kinds.CONFIG_MAP.new("theirs", "extra"))
        before, good = cluster.dump(), chart("0.1.3", extra=EXTRA_NAMESPACE)
        unknown = "apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: one}\n"
        (off := tmp_path / "off.yaml").write_text("leaderWorkerSet: {enable: false}\n")

        said = refusal(cluster, chart("0.1.3"), "-f", off, expect=3)
        assert "operator-dropped" in said
        assert "crd-dropped" in said and f"{lws.CRD_NAME}, which holds 1 object" in said
        assert "namespace-dropped" in said and "Namespace extra, which holds ConfigMap theirs" in said
        said = refusal(cluster, chart("0.1.3", unknown=unknown), expect=3)
        assert "unknown-kind" in said and "Gadget (example.com/v1)" in said
        assert "cannot be rendered" in refusal(cluster, chart("0.1.3", broken='{{ fail "no" }}'), expect=2)
        assert "puts lws in llmaz-system" in refusal(cluster, chart("0.1.4"), "--to-namespace=other", expect=2)
        assert "as the release other" in refusal(cluster, good, "--release=other", expect=3)
        assert "--yes" in run(cluster, "upgrade", good, expect=2)
        assert cluster.dump() == before

        for version, code, cause in [
            ("v0.1.4", 2, "a downgrade is not supported"),
            (
                "v0.1.0",
                3,
                "helm upgrade llmaz oci://registry-1.docker.io/inftyai/llmaz --namespace=llmaz-system --version=0.0.7",
            ),
            ("v0.0.9", 3, "cannot leave lws-system"),
            ("v0.0.3", 2, "There is no plan for the version"),
            ("main", 3, "show its version"),
        ]:
            set_version(cluster, version)
            assert cause in refusal(cluster, good, expect=code)
        assert len(history(cluster)) == 1 and not cluster.client.get(kinds.NAMESPACE.ref("llmaz-migrate"))


@pytest.mark.slow
def test_an_upgrade_that_lws_would_not_come_through_is_refused(sandbox, tmp_path):
    with closing(installed(sandbox, "0.1.2")) as cluster:
        client, own = cluster.client, kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME)
        renamed = edited_chart(tmp_path, "0.1.3", "files/lws.yaml", (lws.SERVICE_NAME, "another-service"))
        spec = client.get(own)["spec"] | {"replicas": 0}
        client.create(kinds.DEPLOYMENT.new(f"their-{lws.DEPLOYMENT_NAME}", "default", spec=spec))
        in_place = ("--to-namespace=lws-system", "--", "--set=leaderWorkerSet.controller.replicas=0")

        said = refusal(cluster, renamed, *in_place, expect=3)
        for part in ("operator-doubled", "webhook-changed", "lws has no replica"):
            assert part in said
        assert "no-room" not in said and "not-serving" not in said

        sandbox.set_cpu("1m")
        assert "The hand-over of lws needs room" in refusal(cluster, renamed, *in_place, expect=3)

        cluster.scale(0)
        assert "not-serving" in refusal(cluster, renamed, *in_place, expect=3)
        record = kinds.SECRET.ref("sh.helm.release.v1.llmaz.v1", HOME)
        client.patch(record, {"metadata": {"labels": {"status": "pending-upgrade"}}})
        assert "helm-pending" in refusal(cluster, renamed, *in_place, expect=3)
        assert not client.get(kinds.NAMESPACE.ref("llmaz-migrate"))


@pytest.mark.slow
def test_flux_must_be_paused_and_is_told_what_to_change(sandbox):
    with closing(installed(sandbox, "0.1.2")) as cluster:
        add_crd(cluster, crd("HelmRelease", "helm.toolkit.fluxcd.io", "v2"))
        owner = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "ai"}}
        cluster.kubectl("create", "-f", "-", input=json.dumps(owner))
        labels = {"helm.toolkit.fluxcd.io/name": "ai", "helm.toolkit.fluxcd.io/namespace": "default"}
        cluster.client.patch(CONTROLLER, {"metadata": {"labels": labels}})

        said = refusal(cluster, chart("0.1.3"), expect=3)
        for part in ("flux suspend helmrelease ai", "version to 0.0.9", "controller.replicas=2", "flux resume"):
            assert part in said

        cluster.kubectl("apply", "-f", "-", input=json.dumps(owner | {"spec": {"suspend": True}}))
        assert "flux resume helmrelease ai" in unwrapped(run(cluster, "upgrade", chart("0.1.3"), "--dry-run"))


def test_where_argo_cd_renders_the_chart_no_helm_record_is_written(sandbox):
    with closing(installed(sandbox, "0.1.2")) as cluster:
        client = cluster.client
        client.delete(kinds.SECRET.ref("sh.helm.release.v1.llmaz.v1", HOME))
        tracked = {"argocd.argoproj.io/tracking-id": f"ai:apps/Deployment:{HOME}/{CONTROLLER.name}"}
        client.patch(CONTROLLER, {"metadata": {"annotations": tracked}})
        upgrade = (chart("0.1.3"), "--to-namespace=test-system")
        assert "skip-reconcile=true" in refusal(cluster, *upgrade, expect=3)

        with light_witness(cluster) as seen:
            said = unwrapped(run(cluster, "upgrade", *upgrade, "--yes", "--skip-check=gitops-unseen"))

        assert seen.harm == [] and seen.leading_afterwards == "test-system"
        assert "In Git, change the chart's version to 0.0.9" in said and "namespace=test-system" in said
        assert described_as(cluster, PLAYGROUNDS) == "As of v0.1.3"
        assert marks.KEEP.items() <= annotations_of(client.get(kinds.CRD.ref(lws.CRD_NAME))).items()
        assert not [secret for secret in client.list(kinds.SECRET) if labels_of(secret).get("owner") == "helm"]


def test_a_release_whose_install_failed_is_built_on(sandbox):
    sandbox.reset()
    invalid = "apiVersion: v1\nkind: Service\nmetadata: {name: invalid}\nspec: {ports: [{port: 99999}]}\n"
    first = chart("0.1.2", invalid=invalid)
    with closing(Cluster(sandbox.kubeconfig, sandbox, 4)) as cluster:  # Helm 4 goes on past an invalid object
        cluster.helm("install", "llmaz", first, f"--namespace={HOME}", "--create-namespace", expect=1)

        install.await_serving(cluster.client)
        assert not [each for each in proposal(cluster, chart("0.1.3"))["findings"] if each["severity"] == "error"]
