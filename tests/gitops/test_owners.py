"""`upgrade` under a HelmRelease or an Application, whose controllers the tests play."""

from contextlib import closing

import pytest
import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.gitops.change import GitChange, edited_file
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.kinds import APPLICATION_SET
from llmaz_migrate.model.objects import Kind, Ref, annotations_of, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import images_of
from llmaz_migrate.sandbox import lws
from tests.checks.test_gitops import APPLICATION, HELM_RELEASE, TRACKING_ID, serve
from tests.crash.tool import run
from tests.gitops.scenarios import FLAGS, OPERATOR, RENAMES, SHOP, applied, manifests, shop
from tests.gitops.test_manifests import with_kubectl
from tests.releases.scenarios import HOME, NAME, ROLLBACK, installed, settings
from tests.support.cluster import Cluster
from tests.upgrade.scenarios import slow, unwrapped

HELM_RELEASE_FILE = """\
# Our shop
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: default}
spec:
  releaseName: shop
  targetNamespace: shop
  chart:
    spec:
      chart: shop
      version: 1.0.0 # pinned
      sourceRef: {kind: HelmRepository, name: ours}
  values:
    size: 5 # ours
    token: placeholder
    limits: null
  valuesFrom:
    - {kind: Secret, name: shop, valuesKey: token, targetPath: token}
  postRenderers:
    - kustomize:
        patches:
          - target: {kind: ConfigMap, name: flags}
            patch: '[{"op": "add", "path": "/data/patched", "value": "by-flux"}]'
"""


def records(cluster):
    return {each["metadata"]["namespace"] for each in cluster.client.list(kinds.SECRET, labels="owner=helm")}


@pytest.mark.parametrize("major", [3, slow(4)])
def test_under_flux_with_the_record_elsewhere(sandbox, tmp_path, major):
    with closing(installed(sandbox, shop("1.0.0"), "--set=size=5", major=major)) as cluster:
        client, path = cluster.client, with_kubectl(cluster)
        serve(cluster, HELM_RELEASE)
        (file := tmp_path / "shop.yaml").write_text(HELM_RELEASE_FILE)
        cluster.kubectl("apply", "--filename", file)
        client.create(kinds.SECRET.new(NAME, "default", stringData={"token": "hunter2"}))
        for record in list(client.list(kinds.SECRET, HOME, labels="owner=helm")):
            client.create(merged(declared(record), {"metadata": {"namespace": "default"}}))
            client.delete(Ref.of(record))
        origin = {f"{HELM_RELEASE.group}/name": NAME, f"{HELM_RELEASE.group}/namespace": "default"}
        client.patch(SHOP, {"metadata": {"labels": origin}})
        arguments = ("upgrade", shop("2.0.0"), RENAMES, "--yes", f"--git-file={file}")
        assert "--pause-owner" in run(cluster, *arguments, expect=3, **path)

        said = run(cluster, *arguments, "--pause-owner", "--", "--set=password=hunter3", **path)

        assert client.get(HELM_RELEASE.ref(NAME, "default"))["spec"]["suspend"] is True
        assert client.get(FLAGS)["data"] == {"size": "5", "token": "hunter2", "colour": "", "patched": "by-flux"}
        assert origin.items() <= labels_of(client.get(FLAGS)).items() and records(cluster) == {"default"}
        assert file.read_text() == HELM_RELEASE_FILE.replace("1.0.0", "2.0.0").replace("size:", "volume:")
        assert "+      version: 2.0.0" in said and "flux resume helmrelease shop" in said and "hunter2" not in said
        verified = unwrapped(run(cluster, "verify", expect=1))
        assert "owner-disagrees" in verified and "has the version 1.0.0, not 2.0.0" in verified
        cluster.kubectl("apply", "--filename", file)
        assert "its values lack password" in unwrapped(run(cluster, "verify", expect=1)) and "hunter3" not in said
        client.patch(HELM_RELEASE.ref(NAME, "default"), {"spec": {"values": {"password": "hunter3"}}})
        assert "Agrees, and is safe to resume" in run(cluster, "verify")

        assert "HelmRelease default/shop, suspended" in run(cluster, *ROLLBACK, **path)
        assert images_of(client.get(SHOP)) == ["example.com/shop:1.0.0"] and records(cluster) == {"default"}
        assert "NOT safe to resume" in run(cluster, "verify", expect=1)


def test_under_an_application_of_an_application_set(sandbox, tmp_path):
    sandbox.reset()
    with closing(Cluster(sandbox.kubeconfig, sandbox)) as cluster:
        client = cluster.client
        serve(cluster, APPLICATION, APPLICATION_SET)
        client.create(kinds.NAMESPACE.new(HOME))
        rendered = cluster.helm("template", NAME, shop("1.0.0"), "--set=size=5,colour=red").stdout
        objects = [each for each in yaml.safe_load_all(rendered) if each]
        for obj in objects:
            tracking = f"store:{Ref.of(obj).kind.group}/{obj['kind']}:{HOME}/{name_of(obj)}"
            obj["metadata"]["annotations"] = {TRACKING_ID: tracking}
        by_argo = ("--field-manager=argocd-controller", f"--namespace={HOME}", "--filename=-")
        cluster.kubectl("apply", *by_argo, input=yaml.safe_dump_all(objects))
        client.create(settings("stranger", HOME))
        generator = client.create(APPLICATION_SET.new("stores", "default", spec={}))
        helm = {"releaseName": NAME, "values": "size: 5 # ours\n", "parameters": [{"name": "colour", "value": "red"}]}
        helm["valueFiles"] = ["$git/shop.yaml"]
        (in_git := tmp_path / "shop.yaml").write_text("size: 3\n")
        spec = {
            "source": {"chart": NAME, "targetRevision": "1.0.0", "helm": helm},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": HOME},
            "syncPolicy": {"automated": {"prune": True}},
        }
        owner = {key: generator[key] for key in ("apiVersion", "kind")} | {
            "name": "stores",
            "uid": generator["metadata"]["uid"],
        }
        listed = [
            {
                "group": Ref.of(obj).kind.group,
                "version": "v1",
                "kind": obj["kind"],
                "namespace": HOME,
                "name": name_of(obj),
            }
            for obj in objects
        ]
        app = APPLICATION.new(
            "store", "default", metadata={"ownerReferences": [owner]}, spec=spec, status={"resources": listed}
        )
        client.create(app)
        arguments = ("upgrade", shop("2.0.0"), RENAMES, "--yes")
        assert "--apply-objects" in run(cluster, *arguments, expect=3)
        refusal = run(cluster, *arguments, "--apply-objects", expect=3)
        assert "kubectl patch applicationsets" in refusal and "values-unread" in refusal

        said = run(cluster, *arguments, "--apply-objects", "--pause-owner", f"--values={in_git}")

        def config_maps():
            return {name_of(each) for each in client.list(kinds.CONFIG_MAP, HOME)} - {"kube-root-ca.crt"}

        (paused,) = annotations_of(client.get(Ref.of(app)))
        assert client.get(Ref.of(generator))["spec"]["preservedFields"]["annotations"] == [paused]
        assert client.get(Ref.of(app))["spec"]["syncPolicy"]["automated"] == {"enabled": False, "prune": True}
        (ignored,) = client.get(Ref.of(generator))["spec"]["ignoreApplicationDifferences"]
        assert ignored == {"name": "store", "jsonPointers": ["/spec/syncPolicy/automated/enabled"]}
        assert '{"automated": {"enabled": null}}' in said
        assert config_maps() == {"flags", "of-2.0.0", "stranger"}
        assert client.get(FLAGS)["data"] == {"size": "5", "token": "", "colour": "red"}
        made = client.get(kinds.CONFIG_MAP.ref("of-2.0.0", HOME))
        assert annotations_of(made)[TRACKING_ID] == f"store:/ConfigMap:{HOME}/of-2.0.0"
        assert [each["manager"] for each in made["metadata"]["managedFields"]] == ["argocd-controller"]
        assert "+    targetRevision: 2.0.0" in said and "volume: 5" in said

        run(cluster, *ROLLBACK)
        assert config_maps() == {"flags", "of-1.0.0", "stranger"}
        assert images_of(client.get(SHOP)) == ["example.com/shop:1.0.0"]


@pytest.mark.slow
def test_a_kustomization_keeps_its_other_software(sandbox):
    with closing(applied(sandbox)) as cluster:
        client, kind = cluster.client, Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
        serve(cluster, kind)
        client.create(settings("stranger", lws.HOME))
        old = kinds.CONFIG_MAP.ref("of-1.0.0", lws.HOME)
        client.patch(old, {"metadata": {"labels": {"app.kubernetes.io/name": "model-of-lws"}}})
        entries = [{"id": f"{lws.HOME}_{name}__ConfigMap", "v": "v1"} for name in ("stranger", old.name)]
        spec = {"suspend": True, "postBuild": {"substitute": {"a": "b"}}}
        owner = client.create(kind.new("all", "default", spec=spec, status={"inventory": {"entries": entries}}))
        origin = {f"{kind.group}/name": "all", f"{kind.group}/namespace": "default"}
        for ref in (OPERATOR, old):
            client.patch(ref, {"metadata": {"labels": origin}})
        arguments, path = ("upgrade", manifests("2.0.0"), "--dry-run"), with_kubectl(cluster)
        refusal = run(cluster, *arguments, expect=3, **path)
        assert "owner-renders-otherwise" in refusal and "has postBuild, which this run cannot reproduce" in refusal

        client.patch(Ref.of(owner), {"spec": {"postBuild": None}})
        said = run(cluster, *arguments, **path)

        assert f"delete {old}" in said and "stranger" not in said


def change_in(file, **more):
    app = APPLICATION.ref("store", "argocd")
    pinned = app, ("spec", "source", "targetRevision")
    given = {"owner": app, "version_in": pinned, "generator": "stores"} | more
    return GitChange(product=NAME, version="2.0.0", version_before="1.0.0", values={}, file=str(file), **given)


def application_set(name, **source):
    spec = {"template": {"spec": {"source": {"chart": NAME, "targetRevision": "1.0.0", **source}}}}
    return yaml.safe_dump(APPLICATION_SET.new(name, "argocd", spec=spec))


def test_only_the_owners_own_application_set_is_edited(tmp_path):
    (file := tmp_path / "sets.yaml").write_text(f"{application_set('other')}---\n{application_set('stores')}")
    edited = edited_file(change_in(file)).decode()
    assert edited == f"{application_set('other')}---\n{application_set('stores', targetRevision='2.0.0')}"


OCI = Kind("source.toolkit.fluxcd.io/v1", "OCIRepository").ref(NAME, "default")


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        (application_set("other"), {}, "holds Application argocd/store 0 times"),
        (application_set("stores", helm={"values": "host: {{ .name }}.example.com"}), {}, "filled in from elsewhere"),
        (
            HELM_RELEASE_FILE,
            {"owner": HELM_RELEASE.ref(NAME, "default"), "version_in": (OCI, ("spec", "ref", "tag"))},
            "holds OCIRepository default/shop 0 times",
        ),
    ],
    ids=["another set", "a template", "the version is elsewhere"],
)
def test_a_file_that_cannot_take_the_change_is_refused(tmp_path, text, more, cause):
    (file := tmp_path / "owner.yaml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        edited_file(change_in(file, **more))
