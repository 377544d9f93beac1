"""Nothing of the user's is lost in silence."""

import json
import re
import shlex
import shutil
import sys
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.sandbox import install, lws
from tests.crash.tool import run
from tests.support.cluster import Cluster
from tests.upgrade.scenarios import (
    CONTROLLER,
    HOME,
    NO_LWS,
    ROLLBACK,
    chart,
    crd,
    create,
    found,
    installed,
    installed_from,
    proposal,
    slow,
    values,
    with_files,
)

# Like kustomize, it drops comments and reads a file in the folder where it is run.
POST_RENDERER = f"""#!{sys.executable}
import sys, yaml
objects = [each for each in yaml.safe_load_all(sys.stdin) if each]
for pod in (each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"):
    pod["containers"][0]["image"] = sys.argv[1] + "/" + pod["containers"][0]["image"]
    pod["tolerations"] = [{{"key": open("taint").read(), "operator": "Exists"}}]
    pod["priorityClassName"] = "system-cluster-critical"
yaml.safe_dump_all(objects, sys.stdout)
"""
WEB = """apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: {{ .Values.web.replicaCount }}
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      nodeSelector: {{ .Values.web.nodeSelector | toJson }}
      containers:
        - name: web
          image: {{ .Values.web.image.repository }}:VERSION
          args: [--port=80, --VERSION]
          resources: {requests: {cpu: 0.01}}
"""
WEB_VALUES = "web: {replicaCount: 0, nodeSelector: {}, image: {repository: example.com/web}}\n"
MONITOR = "{{ if .Values.prometheus.enabled }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: monitor}}\n{{ end }}"
RUNTIMES = "{{ if .Values.backendRuntime.KEY }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: vllm}}\n{{ end }}"


def more_values(tmp_path, version, text, **templates):
    files = {f"templates/{name}.yaml": template for name, template in templates.items()}
    return with_files(tmp_path, version, files | {"values.yaml": (chart(version) / "values.yaml").read_text() + text})


def post_renderer(tmp_path, major):
    """The flags and the environment, as that Helm takes them."""
    (program := tmp_path / "plugins/mirror/render").parent.mkdir(parents=True)
    program.write_text(POST_RENDERER)
    program.chmod(0o755)
    (tmp_path / "taint").write_text("gpu")
    plugin = {"apiVersion": "v1", "type": "postrenderer/v1", "name": "mirror", "version": "1.0.0"}
    plugin |= {
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/render"}]},
    }
    program.with_name("plugin.yaml").write_text(json.dumps(plugin))
    flags = ("--post-renderer", "mirror" if major == 4 else "plugins/mirror/render", "--post-renderer-args=mirror.corp")
    return flags, {"HELM_PLUGINS": str(tmp_path / "plugins")} if major == 4 else {}


@pytest.mark.parametrize("major", [slow(3), 4])
@pytest.mark.slow
def test_what_a_post_renderer_set_is_named_and_stays_when_it_is_given_again(sandbox, tmp_path, monkeypatch, major):
    flags, environment = post_renderer(tmp_path, major)
    monkeypatch.chdir(tmp_path)
    sandbox.reset()
    with closing(Cluster(sandbox.kubeconfig, sandbox, major)) as cluster:
        cluster.helm(
            "install", "llmaz", chart("0.1.2"), "-n", HOME, "--create-namespace", NO_LWS, *flags, env=environment
        )

        refusal, warning = sorted(found(proposal(cluster, chart("0.1.3"), expect=3), "setting-lost"))
        assert "mirror.corp/inftyai/llmaz:v0.1.2 (set by a post-renderer) becomes inftyai/llmaz:v0.1.3" in refusal
        assert 'tolerations: [{"key":"gpu","operator":"Exists"}] (set by a post-renderer) is dropped' in refusal
        assert warning.startswith("warning") and "priorityClassName: system-cluster-critical" in warning
        assert "is neither a program" in run(cluster, "upgrade", chart("0.1.3"), "--post-renderer=./absent", expect=2)

        said = cluster.migrate("upgrade", chart("0.1.3"), "--yes", *flags, env=environment).stderr

        pod = template_of(cluster.client.get(CONTROLLER))["spec"]
        assert (pod["containers"][0]["image"], pod["tolerations"][0]["key"]) == (
            "mirror.corp/inftyai/llmaz:v0.1.3",
            "gpu",
        )
        assert "setting-lost" not in said
        assert "already" in cluster.migrate("upgrade", chart("0.1.3"), "--yes", *flags, env=environment).stdout


@pytest.mark.parametrize("name", [slow("web"), "llmaz-web"], ids=["patched", "renamed"])
def test_edits_by_hand_are_named_with_the_values_that_keep_them(sandbox, tmp_path, name):
    old = more_values(tmp_path, "0.1.2", WEB_VALUES, web=WEB.replace("NAME", "web").replace("VERSION", "v1"))
    new = more_values(tmp_path, "0.1.3", WEB_VALUES, web=WEB.replace("NAME", name).replace("VERSION", "v2"))
    with closing(installed_from(sandbox, 3, old, NO_LWS)) as cluster:
        assert not found(proposal(cluster, new), "setting-lost")
        container = {"name": "web", "image": "mirror.corp/web:v1", "args": ["--port=80", "--v1", "--token=hunter2"]}
        pod = {
            "nodeSelector": {"example.com/pool": "cpu"},
            "containers": [container | {"env": [{"name": "PIN", "value": "4711"}]}],
        }
        patch = json.dumps({"spec": {"replicas": 1, "template": {"spec": pod}}})
        cluster.kubectl("patch", "deployment", "web", f"--namespace={HOME}", f"--patch={patch}")

        said = "\n".join(found(proposal(cluster, new, expect=3), "setting-lost"))

        named = set(
            re.findall(r"^([\w\[\]./]+):? .*\(set on the live object\)", said.replace(" (set on", "  (set on"), re.M)
        )
        added = {"nodeSelector.example.com/pool", "containers[web].env[PIN]"} if name != "web" else set()
        assert named == {"spec.replicas", "containers[web].image", "containers[web].args", *added}
        assert "hunter2" not in said and "4711" not in said
        keepers = [word for flag in re.findall(r"To keep it: (.*)", said) for word in shlex.split(flag)]
        assert {"web.replicaCount=1", "web.image.repository=mirror.corp/web"} <= set(keepers)

        run(cluster, "upgrade", new, "--yes", *keepers)

        kept = cluster.client.get(kinds.DEPLOYMENT.ref(name, HOME))["spec"]
        assert (kept["replicas"], kept["template"]["spec"]["nodeSelector"]) == (1, pod["nodeSelector"])
        assert kept["template"]["spec"]["containers"][0]["image"] == "mirror.corp/web:v2"


@pytest.mark.slow
def test_an_edit_that_a_move_has_copied_is_still_the_users(sandbox):
    with closing(installed(sandbox, "0.1.2")) as cluster:
        assert not found(proposal(cluster, chart("0.1.4")), "setting-lost")
        cluster.kubectl(
            "annotate", "serviceaccount", lws.DEPLOYMENT_NAME, "cloud/role=admin", f"--namespace={lws.HOME}"
        )
        run(cluster, "apply", "--to-namespace=test-system", "--yes")

        assert not found(proposal(cluster, chart("0.1.3")), "setting-lost")
        (lost,) = found(proposal(cluster, chart("0.1.4"), expect=3), "setting-lost")
        assert "undoes 1 setting of ServiceAccount test-system/" in lost and "metadata.annotations.cloud/role" in lost


def test_a_mirror_in_a_value_that_is_no_longer_read_is_refused_and_deletions_are_named(sandbox, tmp_path):
    web = WEB.replace("NAME", "web")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    gone = {"data": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}}
    gone["note"] = kinds.CONFIG_MAP.new("note")
    old = more_values(tmp_path, "0.1.2", WEB_VALUES, web=web, **{name: json.dumps(obj) for name, obj in gone.items()})
    new = more_values(
        tmp_path, "0.1.3", WEB_VALUES.replace("repository", "name"), web=web.replace("repository", "name")
    )
    with closing(installed_from(sandbox, 3, old, NO_LWS, "--set=web.image.repository=mirror.corp/web")) as cluster:
        proposed = proposal(cluster, new, expect=3)

        (lost,), (data,) = (found(proposed, code) for code in ("setting-lost", "data-dropped"))
        assert lost.startswith("error") and "To keep it: --set web.image.name=mirror.corp/web" in lost
        assert "PersistentVolumeClaim llmaz-system/data" in data and "llmaz-system/note" in proposed["facts"]["Deletes"]
        asked = proposal(cluster, new, "--set=web.image.name=other.corp/web", "--skip-check=data-dropped")
        assert not found(asked, "setting-lost")


@pytest.mark.slow
def test_a_default_that_flips_is_pinned_or_named_and_old_names_are_renamed_however_they_are_given(sandbox, tmp_path):
    old = more_values(tmp_path, "0.1.3", "prometheus: {enabled: true}\ntrace: false\n", monitor=MONITOR)
    new = more_values(tmp_path, "0.1.4", "prometheus: {enabled: false}\ntrace: true\n", monitor=MONITOR)
    (file := tmp_path / "old.yaml").write_text("backendRuntime: {enable: false}\n")
    with closing(installed_from(sandbox, 3, old, "--set=leaderWorkerSet.enabled=false")) as cluster:
        turned_off = proposal(cluster, new, "--set=prometheus.enable=false")
        assert "Sets" not in turned_off["facts"] and "monitor" in turned_off["facts"]["Deletes"]

        said = run(cluster, "upgrade", new, "--yes", f"--values={file}", "--reuse-values")

        assert "prometheus.enabled=true" in said and "The default of trace changes from false to true" in said
        assert "ignores" not in said and cluster.client.get(kinds.CONFIG_MAP.ref("monitor", HOME))
        assert values(cluster)["backendRuntime"] == {"enabled": False}


def wrapper(tmp_path, version, key, name, own_values):
    runtimes = RUNTIMES.replace("KEY", "enable" if version == "0.1.2" else "enabled")
    switch = f"backendRuntime: {{{'enable' if version == '0.1.2' else 'enabled'}: true}}\n"
    folder = tmp_path / f"wrapper-{version}"
    shutil.copytree(more_values(tmp_path, version, switch, runtimes=runtimes), folder / "charts/llmaz")
    dependency = {"name": "llmaz", "version": "*", "alias": key}
    about = {"apiVersion": "v2", "name": name, "version": f"7{version[1:]}", "dependencies": [dependency]}
    (folder / "Chart.yaml").write_text(json.dumps(about))
    (folder / "values.yaml").write_text(json.dumps(own_values))
    return folder


@pytest.mark.parametrize(
    ("major", "name", "key", "off_in"),
    [(3, "platform", "serving", "wrapper"), slow(4, "llmaz", "llmaz", "release"), slow(4, "llmaz", "llmaz", "wrapper")],
)
@pytest.mark.slow
def test_a_wrappers_values_are_renamed_and_set_under_its_subchart(sandbox, tmp_path, major, name, key, off_in):
    own = {key: {"backendRuntime": {"enable": False}}} if off_in == "wrapper" else {}
    flags = [f"--set={key}.backendRuntime.enable=false"] if off_in == "release" else []
    old, new = (wrapper(tmp_path, version, key, name, own) for version in ("0.1.2", "0.1.3"))
    with closing(installed_from(sandbox, major, old, *flags)) as cluster:
        install.await_serving(cluster.client)

        said = run(cluster, "upgrade", new, "--yes")

        assert values(cluster) == {
            key: {"backendRuntime": {"enabled": False}, "leaderWorkerSet": {"controller": {"replicas": 2}}}
        }
        assert cluster.client.get(kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, HOME))["spec"]["replicas"] == 2
        assert not cluster.client.get(kinds.CONFIG_MAP.ref("vllm", HOME))
        assert "ignores" not in said and "setting-lost" not in said


def test_a_wrappers_global_config_is_recorded_under_its_subchart(sandbox, tmp_path):
    source = wrapper(tmp_path, "0.1.4", "serving", "platform", {"serving": {"leaderWorkerSet": {"enabled": False}}})
    with closing(installed_from(sandbox, 3, source)) as cluster:
        run(cluster, "apply", "llmaz-config", "--set=init-container-image=mirror.corp/loader:1", "--yes")
        assert "mirror.corp/loader:1" in values(cluster)["serving"]["globalConfig"]["configData"]
        run(cluster, *ROLLBACK)
        assert values(cluster) == {}


@pytest.mark.slow
def test_a_rollback_names_the_objects_whose_fields_it_keeps(sandbox, tmp_path):
    def with_fields(version, **fields):
        spec = {"type": "object", "properties": {"replicas": {"type": "integer"}, **fields}}
        definitions = [crd(kind, "example.com") for kind in ("Templated", "Filed")]
        for each in definitions:
            each["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": {"spec": spec}}
        return with_files(
            tmp_path, version, dict(zip(("templates/a.yaml", "crds/b.yaml"), map(json.dumps, definitions), strict=True))
        )

    new = with_fields("0.1.3", policy={"type": "string"}, mode={"type": "string", "default": "usual"})
    with closing(installed_from(sandbox, 3, with_fields("0.1.2"), NO_LWS)) as cluster:
        run(cluster, "upgrade", new, "--yes")
        templated, filed = (Kind("example.com/v1", name) for name in ("Templated", "Filed"))
        create(cluster, templated, "plain", replicas=1)
        create(cluster, templated, "modern", policy="strict")
        create(cluster, filed, "odd", mode="unusual")

        said = run(cluster, "rollback", expect=2)

        assert "Templated default/modern: spec.policy\n" in said and "Filed default/odd: spec.mode\n" in said
        assert "default/plain" not in said and said.index("fields-kept") < said.index("no terminal to ask on")
        run(cluster, *ROLLBACK)
