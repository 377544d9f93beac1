"""Pausing an Application, and resuming it with the printed command. The tests play Argo CD."""

import json
import shlex
from contextlib import ExitStack, closing

import pytest
import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import APPLICATION, APPLICATION_SET
from llmaz_migrate.model.objects import Ref, annotations_of, name_of
from llmaz_migrate.model.patches import merged
from tests.checks.test_gitops import TRACKING_ID, serve
from tests.crash.tool import run
from tests.releases.scenarios import HOME, NAME, ROLLBACK, chart, settings
from tests.support.cluster import Cluster
from tests.support.widgets.manifest import deployment

APP, GENERATOR = APPLICATION.ref(NAME, "default"), APPLICATION_SET.ref("shops", "default")
POLICY = {"automated": {"prune": True, "selfHeal": True}, "syncOptions": ["ServerSideApply=true"]}
UPGRADING = ("--apply-objects", "--yes")


def objects_of(version):
    return [settings(f"of-{version}", HOME), deployment(NAME, HOME, f"shop:{version}", {"app": NAME})]


def job(name, annotation, value):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/idle:1"}]}
    return kinds.JOB.new(name, metadata={"annotations": {annotation: value}}, spec={"template": {"spec": pod}})


def application_crd(*flags):
    """`flags` are the fields of syncPolicy.automated."""
    schema = {"type": "object", "properties": {flag: {"type": "boolean"} for flag in flags}}
    for field in ("automated", "syncPolicy", "spec"):
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": {field: schema}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": APPLICATION.name, "plural": "applications"}
    spec = {"group": APPLICATION.group, "scope": "Namespaced", "names": names, "versions": [version]}
    return kinds.CRD.new("applications.argoproj.io", spec=spec)


@pytest.fixture
def under_argo(sandbox):
    def install(*flags):
        sandbox.reset()
        cluster = stack.enter_context(closing(Cluster(sandbox.kubeconfig, sandbox)))
        client, listed, objects = cluster.client, [], objects_of("1.0.0")
        client.create(application_crd(*flags))
        serve(cluster, APPLICATION_SET)
        cluster.wait_until(lambda: client.serves(APPLICATION))
        client.create(kinds.NAMESPACE.new(HOME))
        for obj in objects:
            group, name = Ref.of(obj).kind.group, name_of(obj)
            obj["metadata"]["annotations"] = {TRACKING_ID: f"{NAME}:{group}/{obj['kind']}:{HOME}/{name}"}
            listed.append({"group": group, "version": "v1", "kind": obj["kind"], "namespace": HOME, "name": name})
        by_argo = ("--server-side", "--field-manager=argocd-controller", "--filename=-")
        cluster.kubectl("apply", *by_argo, input=yaml.safe_dump_all(objects))
        generator = client.create(APPLICATION_SET.new(GENERATOR.name, "default", spec={}))
        owner = {"apiVersion": generator["apiVersion"], "kind": generator["kind"], "name": GENERATOR.name}
        metadata = {"ownerReferences": [owner | {"uid": generator["metadata"]["uid"]}]}
        spec = {"source": {"chart": NAME, "targetRevision": "1.0.0"}, "destination": {"namespace": HOME}}
        spec["syncPolicy"] = POLICY
        client.create(APPLICATION.new(NAME, "default", metadata=metadata, spec=spec, status={"resources": listed}))
        return cluster

    with ExitStack() as stack:
        yield install


def run_commands(cluster, line):
    for command in line[line.index("kubectl ") :].split(" && "):
        cluster.kubectl(*shlex.split(command)[1:])


def printed(cluster, *arguments, expect=0):
    """The lines of every string in the JSON output, which does not wrap commands."""

    def strings(value):
        if isinstance(value, str):
            yield from value.splitlines()
        elif isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from strings(each)

    return list(strings(json.loads(cluster.migrate(*map(str, arguments), "-o", "json", expect=expect).stdout)))


def resume_in(lines):
    return next(line for line in lines if "skip-reconcile-" in line)


def ignores_auto_sync(cluster):
    """Whether the ApplicationSet's rules, which are jq paths, take the Application's auto-sync out of its diff."""
    spec, app = cluster.client.get(GENERATOR)["spec"], cluster.client.get(APP)
    preserved = {
        key: each for key, each in annotations_of(app).items() if key in spec["preservedFields"]["annotations"]
    }
    generated = merged(APPLICATION.new(NAME, spec={"syncPolicy": POLICY}), {"metadata": {"annotations": preserved}})
    ((path,),) = (each["jqPathExpressions"] for each in spec["ignoreApplicationDifferences"])
    compared = json.loads(cluster.run("jq", f"del({path})", input=json.dumps(generated)).stdout)
    return "automated" not in compared["spec"]["syncPolicy"]


@pytest.mark.slow
def test_before_3_1_auto_sync_is_removed_and_the_printed_commands_restore_it(under_argo):
    cluster = under_argo("prune", "selfHeal")
    client, arguments = cluster.client, ("upgrade", chart("2.0.0", *objects_of("2.0.0")), *UPGRADING)

    def is_resumed():
        app = client.get(APP)
        return (app["spec"]["syncPolicy"], annotations_of(app), "operation" in app) == (POLICY, {}, False)

    lines = printed(cluster, *arguments, "--pause-owner")
    assert "automated" not in client.get(APP)["spec"]["syncPolicy"] and ignores_auto_sync(cluster)
    client.patch(APP, {"spec": {"source": {"targetRevision": "2.0.0"}}})
    assert resume_in(printed(cluster, "verify")).endswith(resume_in(lines))
    run_commands(cluster, resume_in(lines))
    assert is_resumed() and not ignores_auto_sync(cluster)

    lines = printed(cluster, *ROLLBACK)
    assert "automated" not in client.get(APP)["spec"]["syncPolicy"]
    run_commands(cluster, resume_in(lines))
    assert is_resumed()

    lines = printed(cluster, *arguments, expect=3)
    run_commands(cluster, next(line for line in lines if line.startswith("Pause it")))
    assert "automated" not in client.get(APP)["spec"]["syncPolicy"]
    lines = printed(cluster, *arguments)
    assert not client.get(kinds.CONFIG_MAP.ref("of-1.0.0", HOME))  # pruned, as the removed policy says
    run_commands(cluster, resume_in(lines))
    assert is_resumed()


@pytest.mark.slow
def test_the_resume_starts_the_sync_that_runs_the_hooks(under_argo):
    cluster = under_argo("prune", "selfHeal", "enabled")
    hooks = job("migrate", "helm.sh/hook", "post-upgrade"), job("check", "argocd.argoproj.io/hook", "PostSync")
    never = job("wipe", "helm.sh/hook", "pre-delete")

    said = run(cluster, "upgrade", chart("2.0.0", *objects_of("2.0.0"), *hooks, never), *UPGRADING, "--pause-owner")

    assert cluster.client.get(APP)["spec"]["syncPolicy"]["automated"]["enabled"] is False
    cluster.client.patch(APP, {"spec": {"source": {"targetRevision": "2.0.0"}}})
    run_commands(cluster, resume_in(printed(cluster, "verify")))
    app = cluster.client.get(APP)
    assert app["operation"]["sync"] == {"syncStrategy": {"hook": {}}, "syncOptions": POLICY["syncOptions"]}
    assert (app["spec"]["syncPolicy"], annotations_of(app)) == (POLICY, {})
    assert "migrate" in said and "wipe" not in said
