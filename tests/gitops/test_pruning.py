"""With no Helm record, a chart is rendered as Argo CD does, and only what its owner would prune is deleted."""

import json
from contextlib import closing

import pytest
import yaml

from llmaz_migrate.gitops import pruning
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Kind, Ref, name_of
from llmaz_migrate.model.patches import merged
from tests.checks.test_gitops import APPLICATION, TRACKING_ID, serve
from tests.crash.tool import run
from tests.releases.scenarios import HOME, NAME, ROLLBACK, chart, settings
from tests.support.cluster import Cluster
from tests.support.widgets.manifest import deployment

OPTIONS, FLUX = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io"
PRUNES = {"automated": {"prune": True}}


def tracked(obj, **annotations):
    tracking = f"{NAME}:{Ref.of(obj).kind.group}/{obj['kind']}:{HOME}/{name_of(obj)}"
    return merged(obj, {"metadata": {"namespace": HOME, "annotations": {TRACKING_ID: tracking, **annotations}}})


def old(annotations=None, **metadata):
    obj = tracked(settings("old"), **{marks.LAST_APPLIED: json.dumps(settings("old"))})
    origin = {f"{FLUX}/name": "all", f"{FLUX}/namespace": "flux"}
    return merged(
        merged(obj, {"metadata": {"labels": origin}}), {"metadata": {"annotations": annotations or {}, **metadata}}
    )


def application(policy):
    return APPLICATION.new(NAME, "default", spec={"syncPolicy": policy})


def kustomization(prune=True):
    return Kind(f"{FLUX}/v1", "Kustomization").new("all", "flux", spec={"prune": prune})


@pytest.mark.parametrize(
    ("owner", "obj", "pruned"),
    [
        (application(PRUNES), old(), True),
        (application({"automated": {"prune": True, "enabled": False}}), old(), True),
        (application({}), old(), False),
        (application({"automated": {}}), old(), False),
        (application(PRUNES | {"syncOptions": ["Prune=confirm"]}), old(), False),
        (application(PRUNES | {"syncOptions": ["Prune=false"]}), old({OPTIONS: "Prune=true"}), True),
        (application(PRUNES), old({OPTIONS: "Validate=false, Prune=false"}), False),
        (application(PRUNES), old({OPTIONS: "Prune=confirm"}), False),
        (application(PRUNES), old({OPTIONS: "PruneLast=true"}), True),
        (application(PRUNES), old({"argocd.argoproj.io/compare-options": "IgnoreExtraneous"}), False),
        (application(PRUNES), old({marks.LAST_APPLIED: None}), False),
        (application(PRUNES), old({marks.LAST_APPLIED: json.dumps(settings("its-source"))}), False),
        (application(PRUNES), old({TRACKING_ID: f"{NAME}:/ConfigMap:elsewhere/old"}), False),
        (application(PRUNES), old({TRACKING_ID: f"another:/ConfigMap:{HOME}/old"}), False),
        (application(PRUNES), old({TRACKING_ID: None}, labels={"app.kubernetes.io/instance": NAME}), True),
        (application(PRUNES), old(ownerReferences=[{"name": "parent"}]), False),
        (kustomization(), old(), True),
        (kustomization(prune=False), old(), False),
        (kustomization(), old(labels={f"{FLUX}/name": "another"}), False),
        (kustomization(), old(labels={f"{FLUX}/prune": "Disabled"}), False),
        (kustomization(), old({f"{FLUX}/reconcile": "disabled"}), False),
        (kustomization(), old({f"{FLUX}/ssa": "Ignore"}), False),
        (None, old(marks.KEEP), False),
    ],
)
def test_what_an_owner_prunes(owner, obj, pruned):
    assert (not pruning.obstacle(owner, obj, "argocd-controller")) == pruned


SEEN = """
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  install: "{{ .Release.IsInstall }}"
  lookup: "{{ len (lookup "v1" "Namespace" "" "default") }}"
  apis: "{{ .Capabilities.APIVersions.Has "argoproj.io/v1alpha1/Application" }}"
"""


@pytest.mark.parametrize("how", ["--server-side", pytest.param("--server-side=false", marks=pytest.mark.slow)])
def test_an_upgrade_prunes_as_argo_cd_would_and_its_rollback_brings_the_data_back(sandbox, how):
    def secret(name, **data):
        return kinds.SECRET.new(name, HOME, stringData=data)

    def data_of(name):
        return (client.get(kinds.SECRET.ref(name, HOME)) or {}).get("data")

    sandbox.reset()
    with closing(Cluster(sandbox.kubeconfig, sandbox)) as cluster:
        client, pods = cluster.client, deployment(NAME, "", "shop:1", {"app": NAME})
        serve(cluster, APPLICATION)
        client.create(kinds.NAMESPACE.new(HOME))
        objects = [*map(tracked, (pods, secret("gone", a="1"), secret("busy", a="1"), secret("both", a="1")))]
        objects.append(tracked(secret("ask", a="1"), **{OPTIONS: "Prune=confirm"}))
        cluster.kubectl("apply", how, "--field-manager=argocd-controller", "-f-", input=yaml.safe_dump_all(objects))
        objects.append(client.create(tracked(secret("made", a="1")), manager="controller"))
        client.patch(kinds.SECRET.ref("gone", HOME), {"stringData": {"filled": "2"}}, manager="controller")
        listed = [
            {"group": ref.kind.group, "version": "v1", "kind": ref.kind.name, "namespace": HOME, "name": ref.name}
            for ref in map(Ref.of, objects)
        ]
        spec = {
            "source": {"chart": NAME, "targetRevision": "1.0.0", "helm": {"releaseName": "till"}},
            "destination": {"namespace": HOME},
        }
        status = {"resources": listed, "sync": {"revision": "1.0.0"}}
        client.create(merged(application(PRUNES), {"spec": spec, "status": status}))
        before = {name: data_of(name) for name in ("gone", "both")}

        new = chart("2.0.0", pods, secret("both", a="2"), SEEN)
        said = run(cluster, "upgrade", new, "--apply-objects", "--pause-owner", "--yes", "--until=crds")
        client.patch(kinds.SECRET.ref("busy", HOME), {"stringData": {"late": "3"}}, manager="controller")
        run(cluster, "apply", "--yes")

        seen = client.get(kinds.CONFIG_MAP.ref("seen", HOME))["data"]
        assert seen == {"install": "true", "lookup": "0", "apis": "true"}
        assert {name_of(each) for each in client.list(kinds.SECRET, HOME)} == {"both", "busy", "ask", "made"}
        assert "not-pruned" in said and f"{HOME}/ask" in said and f"{HOME}/made" in said

        run(cluster, *ROLLBACK, f"--release={NAME}")
        assert {name: data_of(name) for name in before} == before and "late" in data_of("busy")
