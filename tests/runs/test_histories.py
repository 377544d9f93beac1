"""Each release has its own runs."""

import json
import re
from contextlib import ExitStack, closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.patches import merged
from tests.cli.test_habits import on_a_terminal
from tests.crash.relay import relayed, write_of
from tests.crash.test_two_runs import Pause
from tests.crash.tool import Tool, run
from tests.releases.scenarios import HOME, ITEM, NAME, chart, chart_version, crd, installed, pods, settings

OLD, NEW = (chart(version, settings("{{ .Release.Name }}", v=version)) for version in ("1.0.0", "2.0.0"))
TWIN = ("--release=twin", "-n", "default")


def data(cluster, *arguments, expect=0):
    said = run(cluster, *arguments, "-o", "json", expect=expect)
    return json.loads(said[said.index("{\n") :])


def versions(cluster):
    return chart_version(cluster), chart_version(cluster, "twin", "default")


def test_two_releases_are_upgraded_at_once_one_is_killed_and_each_is_rolled_back_alone(sandbox):
    with closing(installed(sandbox, OLD)) as cluster, ExitStack() as stack:
        cluster.helm("install", "twin", OLD, "--namespace=default")
        in_helm = Pause(lambda exchange: write_of(exchange) == f"PATCH {HOME}/configmaps/{NAME}")
        kubeconfig = stack.enter_context(relayed(cluster.kubeconfig, in_helm))
        stack.callback(in_helm.over.set)
        first = stack.enter_context(
            Tool(cluster, "upgrade", NAME, NEW, "--yes", "--set=lock-duration=6", kubeconfig=kubeconfig)
        )
        assert in_helm.reached.wait(120), first.output

        twin = data(cluster, "upgrade", NEW, *TWIN, "--yes")
        assert [step["command"] for step in twin["afterwards"]] == [f"llmaz-migrate rollback {twin['run_id']}"]
        told = data(cluster, "upgrade", NAME, NEW, "--set=other=1", "--yes", expect=3)["remedy"]
        assert f"pid {first.pid}," in told and "rollback" not in told
        first.kill()

        status = data(cluster, "status", f"--release={NAME}")
        (killed,) = status["runs"]
        assert (killed["release"], killed["namespace"], killed["state"]) == (NAME, HOME, "applying")
        assert [step["command"].split()[-1] for step in status["afterwards"]] == [killed["id"]] * 2
        assert data(cluster, "report", "-n", "default")["run_id"] == twin["run_id"]
        assert "run-unfinished" in [each["code"] for each in data(cluster, "verify", expect=1)["findings"]]
        run(cluster, "verify", *TWIN)
        assert data(cluster, "apply", twin["run_id"], "--yes")["result"] == "nothing to do"
        assert data(cluster, "apply", *TWIN, "--yes")["result"] == "nothing to do"
        run(cluster, "rollback", killed["id"], *TWIN, "--yes", expect=3)

        run(cluster, "rollback", f"--release={NAME}", "--yes")
        assert versions(cluster) == ("1.0.0", "2.0.0")
        code, asked = on_a_terminal("rollback", env=cluster.environment(TERM="dumb"), typed="y\n")
        assert code == 0 and "the release twin in default. Go ahead?" in asked
        assert versions(cluster) == ("1.0.0", "1.0.0")


@pytest.mark.slow
def test_a_run_is_resumed_by_its_id_and_the_advice_runs_as_written(sandbox):
    with closing(installed(sandbox, OLD)) as cluster:
        cluster.helm("install", "twin", OLD, "--namespace=default")
        pausing = ("--yes", "--until=protect", "--state-namespace=journals")
        paused = [data(cluster, "upgrade", name, NEW, *pausing) for name in (NAME, "twin")]
        run(cluster, "apply", "--yes", "--state-namespace=journals", expect=3)

        finish, undo = (step["command"].split()[1:] for step in paused[0]["afterwards"])
        run(cluster, *finish, "--yes")
        assert versions(cluster) == ("2.0.0", "1.0.0")
        run(cluster, *undo, "--yes")
        assert data(cluster, *finish, "--yes")["result"] == "nothing to do"
        assert data(cluster, "forget", *TWIN, "--yes", "--state-namespace=journals")["runs"] == []


@pytest.mark.slow
def test_releases_that_share_a_crd_take_turns(sandbox):
    own = settings("{{ .Release.Name }}", v="{{ .Chart.Version }}")
    old, new = chart("1.0.0", own, crds=[crd("Item", "v1")]), chart("2.0.0", own, crds=[crd("Item", "v1", fields=ITEM)])
    with closing(installed(sandbox, old)) as cluster:
        cluster.helm("install", "twin", old, "--namespace=default")
        first = data(cluster, "upgrade", NAME, new, "--yes", "--until=crds")["run_id"]
        refusal = data(cluster, "upgrade", "twin", new, "--yes", expect=3)
        assert "items.shop.example.com" in refusal["cause"] and f"apply {first}" in refusal["remedy"]

        run(cluster, "apply", first, "--yes")
        second = data(cluster, "upgrade", "twin", new, "--yes")["run_id"]
        assert f"rollback {second}" in data(cluster, "rollback", first, "--yes", expect=3)["remedy"]
        for each in (second, first):
            run(cluster, "rollback", each, "--yes")
        assert versions(cluster) == ("1.0.0", "1.0.0")


def test_the_dry_run_tries_the_journal_too(sandbox):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["namespaces"]}
    check = {"expression": "object.metadata.name != 'llmaz-migrate'", "message": "no such namespace"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    with closing(installed(sandbox, OLD)) as cluster, ExitStack() as stack:
        for kind, spec in (
            (kinds.ADMISSION_POLICY, policy),
            (kinds.POLICY_BINDING, {"policyName": "names", "validationActions": ["Deny"]}),
        ):
            cluster.client.create(kind.new("names", spec=spec))
            stack.callback(cluster.client.delete, kind.ref("names"))
        trying = ("create", "namespace", "llmaz-migrate", "--dry-run=server")
        cluster.wait_until(lambda: cluster.kubectl(*trying, expect=None).returncode, "the policy")

        for flag in ("--dry-run", "--yes"):
            assert re.search("no such namespace.*--state-namespace", run(cluster, "upgrade", NEW, flag, expect=3), re.S)
        writes = data(cluster, "upgrade", NEW, "--dry-run", "--state-namespace=default")["writes"]
        own = [(each["object"]["kind"], each["result"]) for each in writes if each["step"] == "journal"]
        assert own == [("Lease", "accepted"), ("Secret", "accepted")]
        assert "add --dry-run" not in run(cluster, "rollback", "--dry-run", "-o", "markdown", expect=2)
        assert chart_version(cluster) == "1.0.0"


@pytest.mark.slow
def test_a_job_that_resumes_a_run_does_not_succeed_once_that_run_is_rolled_back(sandbox):
    stuck = merged(
        pods(kinds.DEPLOYMENT, "web", {"app": "web"}), {"spec": {"template": {"spec": {"nodeName": "none"}}}}
    )
    with closing(installed(sandbox, OLD)) as cluster:
        paused = data(cluster, "upgrade", chart("2.0.0", stuck), "--yes", "--until=protect")
        resuming = ("apply", paused["run_id"], "--yes", "--set=gate-timeout=2")
        run(cluster, *resuming, expect=1, LLMAZ_MIGRATE_JOB="one")
        run(cluster, *resuming, expect=2, LLMAZ_MIGRATE_JOB="one")
        assert chart_version(cluster) == "1.0.0"
