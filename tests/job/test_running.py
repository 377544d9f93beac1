"""What `job` prints, applied by kubectl and run by the real Job controller."""

import json
import os
import re
import shlex
import signal
from contextlib import closing

import pytest
import yaml

from llmaz_migrate.catalog import loader
from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.kube.client import connect
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token
from tests.docs.pages import blocks
from tests.guard import scenarios as guarded
from tests.job.pod import IMAGE, log_of
from tests.repairs.scenarios import CONFIGURE, PROTECT, SEPARATE

STATE = "llmaz-migrate"
HOSTILE = 'it\'s "$(HOME)" `id` $$ #: {a: *b}'


def documented(start):
    """The arguments of the manual's kubectl command that starts so."""
    script = "".join(blocks("docs/in-cluster.md", "sh")).replace("\\\n", " ")
    return next(shlex.split(line)[1:] for line in script.splitlines() if line.startswith(start))


class StartedJob:
    def __init__(self, cluster, *arguments):
        self.cluster = cluster
        self.text = cluster.migrate("job", *arguments, f"--image={IMAGE}").stdout
        self.objects = list(yaml.safe_load_all(self.text))
        self.ref = Ref.of(self.objects[-1])
        assert self.ref.kind == kinds.JOB
        assert cluster.kubectl("apply", "--filename=-", input=self.text).stderr == ""

    def logs(self):
        pods = self.cluster.client.list(kinds.POD, STATE, labels=f"job-name={self.ref.name}")
        oldest_first = sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        paths = (log_of(self.cluster.sandbox.folder, name_of(pod)) for pod in oldest_first)
        return [path.read_text() for path in paths if path.exists()]

    def first_process(self):
        return json.loads(self.logs()[0].splitlines()[0])

    def wait(self, failures=0):
        def ended():
            status = self.cluster.client.get(self.ref)["status"]
            return status if status.get("succeeded") or status.get("failed", 0) > failures else None

        status = self.cluster.wait_until(ended, "the Job to end", seconds=240)
        assert (status.get("succeeded"), status.get("failed", 0)) == (1, failures), "\n".join(self.logs())

    def kubeconfig(self, folder):
        token = self.cluster.kubectl("create", "token", self.ref.name, f"--namespace={STATE}").stdout.strip()
        return kubeconfig_with_token(self.cluster.kubeconfig, token, folder / "kubeconfig")


def test_a_killed_job_is_retried_and_resumes_and_its_account_can_roll_back_but_read_no_other_secret(
    helm_cluster, tmp_path
):
    cluster, client = helm_cluster, helm_cluster.client
    restricted = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    client.create(kinds.NAMESPACE.new(STATE, metadata={"labels": restricted}))
    lax = kinds.POD.new("lax", STATE, spec={"containers": [{"name": "main", "image": "other:1"}]})
    unrelated = client.create(kinds.SECRET.new("unrelated", "default"))
    cluster.wait_until(lambda: client.get(kinds.SERVICE_ACCOUNT.ref("default", STATE)))
    with pytest.raises(Forbidden, match="violates PodSecurity"):
        client.create(lax, dry_run=True)

    with cluster.witness() as going:
        job = StartedJob(cluster)
        staged = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, "llmaz-system")
        cluster.wait_until(lambda: client.get(staged) or len(job.logs()) > 1, "the second copy", seconds=120)
        os.kill(job.first_process()["pid"], signal.SIGKILL)
        job.wait(failures=1)
    assert (going.harm, cluster.leading_namespaces()) == ([], ["llmaz-system"])
    assert "Continues" in job.logs()[1]
    cluster.kubectl(*documented("kubectl wait"))

    as_the_account = job.kubeconfig(tmp_path)
    with pytest.raises(Forbidden):
        connect(str(as_the_account)).get(Ref.of(unrelated))
    with pytest.raises(Forbidden):
        list(connect(str(as_the_account)).list(kinds.SECRET))
    with cluster.witness() as returning:
        cluster.migrate("rollback", "--yes", env={"KUBECONFIG": str(as_the_account)})
    assert (returning.harm, cluster.leading_namespaces()) == ([], [lws.HOME])

    removal = documented("kubectl delete jobs")
    assert shlex.join(removal) in job.text.splitlines()[1]
    cluster.kubectl(*removal)
    assert [Ref.of(obj) for obj in job.objects if client.get(Ref.of(obj))] == []
    assert client.get(kinds.NAMESPACE.ref(STATE))


@pytest.mark.slow
def test_a_hook_runs_a_plan_file_into_a_new_namespace_and_another_job_undoes_it(cluster, tmp_path):
    plan = tmp_path / "it's $(mine).yaml"
    text = loader.locate("move-lws").read_text()
    text = text.replace("\nparameters:\n", "\nparameters:\n  note: {type: text, description: Anything}\n")
    plan.write_text(f"---\n# {HOSTILE}\n{text}")
    tracked = {"argocd.argoproj.io/tracking-id": f"llmaz:apps/Deployment:{lws.HOME}/{lws.DEPLOYMENT_NAME}"}
    old = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME)
    cluster.client.patch(old, {"metadata": {"annotations": tracked}})

    with cluster.witness() as going:
        job = StartedJob(cluster, plan, "--argocd", "--to-namespace=no", f"--set=note={HOSTILE}")
        job.wait()

    assert (going.harm, cluster.leading_namespaces()) == ([], ["no"])
    assert f"--set=note={HOSTILE}" in job.first_process()["arguments"]
    assert dig(cluster.client.get(kinds.CONFIG_MAP.ref(job.ref.name, STATE)), "data", "plan.yaml") == plan.read_text()
    hooks = {obj["kind"]: dig(obj, "metadata", "annotations", "argocd.argoproj.io/hook") for obj in job.objects}
    assert hooks.pop("Namespace") is None and set(hooks.values()) == {"PreSync"}
    assert "helm.sh/hook" not in job.text

    again = cluster.migrate("job", "--to-namespace=no")
    assert (again.stdout, "Nothing to do" in again.stderr) == ("", True)
    with cluster.witness() as returning:
        StartedJob(cluster, "--rollback", "--argocd").wait()
    assert (returning.harm, cluster.leading_namespaces()) == ([], [lws.HOME])


@pytest.mark.slow
def test_bad_input_fails_the_job_with_no_retry(cluster):
    *others, job = yaml.safe_load_all(cluster.migrate("job", f"--image={IMAGE}").stdout)
    job["spec"]["template"]["spec"]["containers"][0]["args"].append("--set=unknown=1")

    cluster.kubectl("apply", "--filename=-", input=yaml.safe_dump_all([*others, job]))

    def failure():
        status = cluster.client.get(Ref.of(job))["status"]
        return [(one["reason"], status["failed"]) for one in status.get("conditions", []) if one["type"] == "Failed"]

    assert cluster.wait_until(failure, "the Job to fail", seconds=120) == [("PodFailurePolicy", 1)]


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [CONFIGURE, PROTECT, SEPARATE], ids=lambda scenario: scenario.arguments[1])
def test_a_job_makes_a_repair_and_another_undoes_it(sandbox, scenario):
    with closing(scenario.set_up(sandbox)) as cluster:
        StartedJob(cluster, *scenario.arguments[1:-1]).wait()
        scenario.applied(cluster)
        StartedJob(cluster, "--rollback").wait()
        scenario.original(cluster)


@pytest.mark.slow
def test_a_job_has_the_rights_to_records_that_are_config_maps(in_config_maps, sandbox):
    with closing(PROTECT.set_up(sandbox)) as cluster:
        everywhere = cluster.migrate(
            "job", "protect-crds", "--release=llmaz", env={"HELM_DRIVER": "configmap"}, expect=3
        )
        assert "list configmaps in the whole cluster" in everywhere.stderr

        StartedJob(cluster, "protect-crds").wait()
        PROTECT.applied(cluster)
        StartedJob(cluster, "--rollback").wait()
        PROTECT.original(cluster)


def upgrade_job(cluster, source, tmp_path):
    packed = cluster.helm("package", source, f"--destination={tmp_path}").stdout.split()[-1]
    (values := tmp_path / "values.yaml").write_text("password: hunter2\n")
    job = StartedJob(cluster, "upgrade", packed, f"--values={values}", "--set=api-server-wait=1.5")
    assert "hunter2" not in job.text and "as much as cluster-admin" in job.text
    cluster.kubectl(*shlex.split(re.search(r"kubectl (create secret .*)", job.text)[1]))
    return job


@pytest.mark.slow
def test_a_jobs_account_carries_out_a_guarded_upgrade_and_another_undoes_it(sandbox, tmp_path):
    with closing(guarded.set_up(sandbox)) as cluster:
        job = upgrade_job(cluster, guarded.HARMLESS, tmp_path)
        job.wait()
        guarded.untouched_at("2.0.0", cluster)
        assert "\ndone trial " in job.logs()[0] and "warning guard" not in job.logs()[0]
        with pytest.raises(Forbidden):
            list(connect(str(job.kubeconfig(tmp_path))).list(kinds.SECRET, "default"))
        StartedJob(cluster, "--rollback").wait()
        guarded.untouched_at("1.0.0", cluster)


@pytest.mark.slow
def test_a_run_that_was_rolled_back_is_not_made_again_by_a_retry(sandbox, tmp_path):
    with closing(guarded.set_up(sandbox)) as cluster:
        job = upgrade_job(cluster, guarded.RESTARTING, tmp_path)

        def failure():
            status = cluster.client.get(job.ref)["status"]
            return [one["reason"] for one in status.get("conditions", []) if one["type"] == "Failed"]

        assert cluster.wait_until(failure, "the Job to fail", seconds=240) == ["PodFailurePolicy"]
        first, second = job.logs()
        assert "3 workloads that nobody changed" in first and "so it is not retried" in second
        assert len(Journal(cluster.client, STATE).runs()) == 1
        guarded.untouched_at("1.0.0", cluster)
