"""Our small charts, clusters that run them, and what an upgrade or its rollback must leave."""

import json
import re
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

import pytest
import yaml

from llmaz_migrate.handover import stand_in
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Kind, dig, labels_of, name_of
from llmaz_migrate.model.pods import images_of
from llmaz_migrate.sandbox import install, lws
from tests.crash.harness import comparable
from tests.crash.scenario import Scenario
from tests.crash.tool import run
from tests.support.cluster import ROOT, STEADY, Cluster
from tests.support.object_witness import ObjectWitness

HOME = "llmaz-system"
PLAYGROUNDS = kinds.CRD.ref("playgrounds.inference.llmaz.io")
PLAYGROUND, SERVICE = (Kind("inference.llmaz.io/v1alpha1", name) for name in ("Playground", "Service"))
CONTROLLER = kinds.DEPLOYMENT.ref("llmaz-controller-manager", HOME)
NO_LWS = "--set=leaderWorkerSet.enable=false"
ROLLBACK = ("rollback", "--yes")
EXTRA_NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata: {name: extra}\n"
_CHARTS = tempfile.TemporaryDirectory(prefix="llmaz-charts-")


@cache
def chart(version, **templates):
    """With a steadier election, more templates by name, and CRDs for v0.1.2 too."""
    folder = shutil.copytree(ROOT / f"tests/charts/llmaz-{version}", Path(tempfile.mkdtemp(dir=_CHARTS.name), "llmaz"))
    (operator,) = folder.rglob("files/lws.yaml")
    for flag in STEADY:
        operator.write_text(re.sub(rf"{flag.partition('=')[0]}=\w+", flag, operator.read_text()))
    if version == "0.1.2":
        (folder / "crds").mkdir()
        later = ROOT / "tests/charts/llmaz-0.1.3/crds/inference.yaml"
        (folder / "crds" / later.name).write_text(later.read_text().replace("v0.1.3", "v0.1.2"))
    for name, text in templates.items():
        (folder / f"templates/{name}.yaml").write_text(text)
    return folder


def installed(sandbox, version, major=3, *flags, **templates):
    """v0.1.3 with lws in test-system, since in llmaz-system it refuses requests from the start."""
    sandbox.reset()
    cluster, namespace = Cluster(sandbox.kubeconfig, sandbox, major), lws.HOME
    if version == "0.1.3":
        namespace = "test-system"
        flags = (f"--set=leaderWorkerSet.namespace={namespace}", *flags)
    helm(cluster, "install", "llmaz", chart(version, **templates), "--create-namespace", *flags)
    install.await_serving(cluster.client, namespace)
    install.start_workload(cluster.client)
    return cluster


def without_lws(sandbox, major, **templates):
    """For what lws has no part in. It is much quicker."""
    return installed_from(sandbox, major, chart("0.1.2", **templates), NO_LWS)


def edited_chart(tmp_path, version, file, *replacements):
    folder = shutil.copytree(chart(version), Path(tempfile.mkdtemp(dir=tmp_path), "llmaz"))
    for old, new in replacements:
        text = (folder / file).read_text()
        assert old in text
        (folder / file).write_text(text.replace(old, new))
    return folder


def with_files(tmp_path, version, files):
    """A copy of a chart with more files, by their paths in it."""
    folder = edited_chart(tmp_path, version, "Chart.yaml")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def with_gateway(tmp_path, version, files=None):
    """With the subchart whose upgrade hook needs what only an install makes."""
    folder = with_files(tmp_path, version, files or {})
    shutil.copytree(ROOT / "tests/charts/gateway", folder / "charts/gateway")
    return folder


def installed_from(sandbox, major, source, *flags, namespace=HOME):
    sandbox.reset()
    cluster = Cluster(sandbox.kubeconfig, sandbox, major)
    cluster.helm("install", "llmaz", source, f"--namespace={namespace}", "--create-namespace", *flags)
    return cluster


def proposal(cluster, *arguments, expect=0, **options):
    """Of `upgrade`, which only shows it."""
    return json.loads(run(cluster, "upgrade", *arguments, "--diff", "--output=json", expect=expect, **options))


def found(proposed, code):
    """The findings of one code, each as one text."""
    return [
        f"{each['severity']}: {each['cause']}\n{each['remedy']}"
        for each in proposed["findings"]
        if each["code"] == code
    ]


def crd(kind, group, version="v1", scope="Namespaced", description="", **spec):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "description": description}
    spec |= {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }
    return kinds.CRD.new(f"{kind.lower()}s.{group}", spec=spec)


def add_crd(cluster, definition):
    cluster.kubectl("create", "-f", "-", input=json.dumps(definition))
    cluster.wait_until(lambda: not cluster.kubectl("get", name_of(definition), expect=None).returncode)


def create(cluster, kind, name, **spec):
    cluster.kubectl("create", "-f", "-", input=json.dumps(kind.new(name, "default", spec=spec)))


def described_as(cluster, ref):
    (served,) = cluster.client.get(ref)["spec"]["versions"]
    return served["schema"]["openAPIV3Schema"]["description"]


def helm(cluster, *words):
    return cluster.helm(*words, f"--namespace={HOME}").stdout


def slow(*parameters):
    return pytest.param(*parameters, marks=pytest.mark.slow)


def unwrapped(text):
    return " ".join(text.split())


def objects(cluster):
    return comparable(cluster.dump(), "original")


def values(cluster):
    return json.loads(helm(cluster, "get", "values", "llmaz", "--output=json")) or {}


def history(cluster):
    return json.loads(helm(cluster, "history", "llmaz", "--output=json"))


def llmaz_is(version, cluster):
    """By the live objects, and by Helm's own word."""
    client = cluster.client
    *earlier, latest = history(cluster)
    assert (latest["status"], latest["app_version"]) == ("deployed", version)
    assert {each["status"] for each in earlier} <= {"superseded", "failed"}
    assert images_of(client.get(kinds.DEPLOYMENT.ref("llmaz-controller-manager", HOME))) == [
        f"inftyai/llmaz:v{version}"
    ]
    assert described_as(cluster, PLAYGROUNDS) == f"As of v{version}"


def runs(version, namespace, cluster, replicas=2):
    llmaz_is(version, cluster)
    client = cluster.client
    name = f"llmaz-{lws.DEPLOYMENT_NAME}" if version == "0.1.4" else lws.DEPLOYMENT_NAME
    copies = [each for each in client.list(kinds.DEPLOYMENT) if lws.DEPLOYMENT_NAME in name_of(each)]
    assert [(name_of(each), each["metadata"]["namespace"], each["spec"]["replicas"]) for each in copies] == [
        (name, namespace, replicas)
    ]
    (lease,) = client.list(kinds.LEASE, fields=f"metadata.name={lws.LEASE_NAME}")
    assert lease["metadata"]["namespace"] == namespace and lease["spec"]["holderIdentity"].startswith(name)

    recorded = [*filter(None, yaml.load_all(helm(cluster, "get", "manifest", "llmaz"), yaml.CSafeLoader))]
    (as_recorded,) = (obj for obj in recorded if (obj["kind"], name_of(obj)) == ("Service", lws.SERVICE_NAME))
    selector = client.get(kinds.SERVICE.ref(lws.SERVICE_NAME, namespace))["spec"]["selector"]
    assert selector == as_recorded["spec"]["selector"]
    assert selector.items() <= labels_of(copies[0]["spec"]["template"]).items()
    assert namespace != HOME or selector["app.kubernetes.io/name"] == "lws"

    live = cluster.dump()
    assert not [name for name, obj in live.items() if labels_of(obj).keys() & {stand_in.LABEL, marks.PROBE}]
    webhooks = (hook for obj in (*live.values(), *recorded) for hook in obj.get("webhooks", []))
    assert not [hook["name"] for hook in webhooks if dig(hook, "clientConfig", "service", "path").endswith("/")]


def with_a_model(sandbox):
    """The model names its scheduler, so that v0.1.4 does not restart it."""
    cluster = without_lws(sandbox, 3)
    create(cluster, SERVICE, "model", workloadTemplate={"workerTemplate": {"spec": {"schedulerName": "ours"}}})
    return cluster


def upgrading(target, major):
    return Scenario(
        partial(installed, version="0.1.2", major=major),
        applied=partial(runs, target, HOME),
        original=partial(runs, "0.1.2", lws.HOME),
        arguments=("upgrade", str(chart(target)), "--yes"),
    )


TO_0_1_3, TO_0_1_4 = upgrading("0.1.3", 3), upgrading("0.1.4", 3)
TO_0_1_4_WITH_HELM_4 = upgrading("0.1.4", 4)
WITHOUT_LWS = Scenario(
    with_a_model,
    applied=partial(llmaz_is, "0.1.4"),
    original=partial(llmaz_is, "0.1.2"),
    arguments=TO_0_1_4.arguments,
    watch=partial(ObjectWitness, refs=[SERVICE.ref("model", "default")]),
)
