"""No Argo CD or Flux runs here: their objects and marks are real, and the tests play their controllers."""

import shlex

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref
from tests.checks.helpers import CONTROLLER, NEW, OLD, create, findings, move

APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
HELM_RELEASE = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
TRACKING_ID = "argocd.argoproj.io/tracking-id"


def serve(cluster, *served):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for kind in served:
        names = {"kind": kind.name, "plural": kind.name.lower() + "s"}
        version = {"name": kind.api_version.partition("/")[2], "served": True, "storage": True, "schema": schema}
        spec = {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]}
        create(cluster, kinds.CRD.new(f"{names['plural']}.{kind.group}", spec=spec))
    cluster.wait_until(lambda: all(map(cluster.client.serves, served)))


def mark(cluster, ref=CONTROLLER, **metadata):
    cluster.client.patch(ref, {"metadata": metadata})


def run_printed(cluster, text, label):
    command = next(line.partition(label)[2] for line in text.splitlines() if label in line)
    for part in command.split(" && "):
        cluster.kubectl(*shlex.split(part)[1:])


@pytest.mark.slow
def test_argo_cd_must_be_paused_and_finds_no_stray_afterwards(cluster):
    mark(cluster, annotations={TRACKING_ID: "platform:apps/Deployment:elsewhere/copied-from"})
    assert findings(cluster) == {}
    mark(cluster, annotations={TRACKING_ID: f"platform:apps/Deployment:{OLD}/{CONTROLLER.name}"})
    assert "--skip-check gitops-unseen" in findings(cluster)["gitops-unseen"]

    serve(cluster, APPLICATION)
    automated = {"syncPolicy": {"automated": {}}}
    namesake = APPLICATION.new("controller-manager-sa", "default", spec=automated)  # of lws's own instance label
    create(cluster, APPLICATION.new("platform", "default", spec=automated), namesake)
    active = findings(cluster)["gitops-active"]
    assert f"In Git, move lws from {OLD} to {NEW}" in active and active.count("Pause it") == 1

    listed = [{"kind": "ServiceAccount", "namespace": OLD, "name": CONTROLLER.name}]
    cluster.client.patch(Ref.of(namesake), {"status": {"resources": listed}})
    assert "Application controller-manager-sa manages" in findings(cluster)["gitops-active"]
    cluster.client.patch(Ref.of(namesake), {"spec": {"syncPolicy": {"automated": {"enabled": False}}}})

    cluster.kubectl("annotate", "applications.argoproj.io", "platform", "argocd.argoproj.io/skip-reconcile=true")
    assert "does not stop a sync that Argo CD has queued" in findings(cluster)["gitops-paused"]
    run_printed(cluster, active, "Pause it: ")
    assert findings(cluster).keys() == {"gitops-paused"} and "queued" not in findings(cluster)["gitops-paused"]
    move(cluster, until="stage")
    run_printed(cluster, active, "resume it: ")
    assert "gitops-active" in findings(cluster)
    run_printed(cluster, active, "Pause it: ")
    move(cluster)

    copy = cluster.client.get(kinds.DEPLOYMENT.ref(CONTROLLER.name, NEW))
    assert (
        not {TRACKING_ID, "kubectl.kubernetes.io/last-applied-configuration"} & copy["metadata"]["annotations"].keys()
    )
    assert cluster.leading_namespaces() == [NEW]


@pytest.mark.slow
def test_flux_must_be_suspended_whichever_object_it_owns(cluster):
    serve(cluster, HELM_RELEASE, KUSTOMIZATION)
    webhooks = kinds.VALIDATING_WEBHOOKS.ref("lws-validating-webhook-configuration")
    for kind, owned in ((HELM_RELEASE, CONTROLLER), (KUSTOMIZATION, webhooks)):
        mark(cluster, owned, labels={f"{kind.group}/name": "apps", f"{kind.group}/namespace": "default"})
        assert "gitops-unseen" in findings(cluster)

        create(cluster, kind.new("apps", "default", spec={}))
        active = findings(cluster)["gitops-active"]
        for verb in ("suspend", "resume"):
            assert f"flux {verb} {kind.name.lower()} apps --namespace default" in active

        cluster.client.patch(kind.ref("apps", "default"), {"spec": {"suspend": True}})
        assert findings(cluster).keys() == {"gitops-paused"}
