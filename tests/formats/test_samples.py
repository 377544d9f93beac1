"""What earlier releases stored. If a sample no longer reads, mend the reader and leave the sample."""

import json
import os
from contextlib import closing
from functools import partial

import pytest

from llmaz_migrate.api import BadInput, Migrator, SavedPlan, load
from llmaz_migrate.engine import lock
from llmaz_migrate.handover import probes, stand_in
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.leases import is_lasting_fence
from llmaz_migrate.model.redaction import scrubbed
from llmaz_migrate.sandbox import binaries
from tests.formats.journals import SAMPLES, as_secret, sample
from tests.releases.scenarios import chart, settings
from tests.support.cluster import Cluster

NAMESPACES = {"llmaz": "llmaz-system", "shop": "shop", "widgets": "widgets", "model-of-lws": "lws-system"}
UPGRADE = ["protect", "pin", "helm", "route", "lead", "restore", "crds"]
MOVE = ["protect", "stage", "recreate-webhooks", "drain", "switch-leases", "hand-over", "verify", "clean-up"]
WITH_MOVE = [*UPGRADE, *(f"move-{step}" for step in MOVE)]
# By the sample's name, or else its first word: the release, the versions in the report, and the steps of the rollback.
EXPECTED = {
    "config": ("llmaz", None, ["edit", "record"]),
    "flux": ("shop", ("v1.0.0", "v2.0.0"), ["pause", *UPGRADE, "verify"]),
    "guarded": ("shop", ("v1.0.0", "v2.0.0"), [*UPGRADE, "verify", "guard"]),
    "lease": ("llmaz", None, []),  # refused, since its Deployment is missing
    "manifests": (
        "model-of-lws",
        ("v1.0.0", "v2.0.0"),
        ["protect", "pin", "apply", "route", "lead", "restore", "crds", "verify"],
    ),
    "move": ("llmaz", ("registry.k8s.io/lws/lws:v0.5.0",) * 2, MOVE),
    "operator": ("widgets", ("example.com/widgets:1",) * 2, MOVE),
    "protect": ("llmaz", None, ["protect", "record"]),
    "release": ("llmaz", ("v0.1.2", "v0.1.4"), WITH_MOVE),
    "release-2": ("llmaz", ("v0.1.2", "v0.1.3"), WITH_MOVE),
    "release-3": (
        "shop",
        ("v1.0.0", "v2.0.0"),
        [
            "protect",
            "after",
            "make-way",
            "pin",
            "helm",
            "route",
            "lead",
            "restore",
            "crds",
            "verify",
            "storage",
            "before",
        ],
    ),
    "release-5": ("llmaz", ("v0.1.2", "v0.1.3"), [*UPGRADE, "verify"]),
    "separate": ("llmaz", None, ["select", "label", "record", "verify"]),
    "unbundle": ("llmaz", ("v0.6.1", "v0.6.1"), [*UPGRADE, "verify", "split"]),
}


@pytest.fixture(scope="module")
def bare(sandbox):
    """A cluster with the samples' Helm releases, and none of their workloads."""
    sandbox.reset()
    config = settings("llmaz-global-config", **{"config.data": "scheduler-name: default-scheduler"})
    with closing(Cluster(sandbox.kubeconfig, sandbox)) as cluster:
        for name in ("llmaz", "shop"):
            source = chart("1.0.0", config, name=name)
            cluster.helm("install", name, source, f"--namespace={NAMESPACES[name]}", "--create-namespace")
        yield cluster


def each(name):
    return pytest.mark.parametrize("path", sorted(SAMPLES.glob(f"*/{name}")), ids=lambda path: path.parent.name)


def lost(stored, read, path=""):
    """Where `read` does not say what `stored` says. It may say more."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return [where for key in stored for where in lost(stored[key], read.get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return [where for pair in zip(stored, read, strict=True) for where in lost(*pair, f"{path}[]")]
    return [] if stored == read else [path]


@each("journal.json")
def test_a_journal_gives_its_status_its_report_and_the_plan_of_its_rollback(bare, monkeypatch, path):
    name = path.parent.name
    stored, state = sample(name), f"journal-of-{name}"
    release, versions, steps = EXPECTED.get(name) or EXPECTED[name.partition("-")[0]]
    bare.client.create(kinds.NAMESPACE.new(state))
    bare.client.create(as_secret(stored, state))
    monkeypatch.setenv("PATH", str(binaries.helm(3).parent), prepend=os.pathsep)
    migrator = partial(Migrator, str(bare.kubeconfig), state_namespace=state)

    (run,) = migrator().status().runs
    checkpoint = stored["checkpoint"].replace("stand-in", "pin")
    assert (run.id, run.title, run.checkpoint) == (stored["id"], stored["title"], checkpoint)
    assert run.state == ("applied" if stored["finished"] else "applying")

    report = migrator(release=release, namespace=NAMESPACES[release]).report()
    assert (report.run_id, report.started_at, report.versions) == (run.id, stored["started_at"], versions)
    assert migrator(release="other").runs() == migrator(release=release, namespace="other").runs() == ()

    rollback = migrator().plan_rollback()
    assert (rollback.resumes, [step.name for step in rollback.steps]) == (run.id, steps)


@each("saved-plan.json")
def test_a_saved_plan_reads(path):
    saved = load(str(path))
    assert isinstance(saved, SavedPlan)
    assert lost(json.loads(path.read_text()), saved.model_dump(mode="json")) == []


@each("plan.yaml")
def test_a_plan_file_means_what_it_meant_to_the_run_that_used_it(path):
    used = sample(path.parent.name)["plan"]
    assert lost(used, load(str(path)).model_dump(mode="json")) == []


@pytest.mark.parametrize(("name", "key"), [("saved-plan.json", '"format": '), ("plan.yaml", "format: ")])
def test_a_later_format_is_refused_as_such(tmp_path, name, key):
    (later := tmp_path / name).write_text((SAMPLES / "move-1" / name).read_text().replace(f"{key}1", f"{key}99", 1))
    with pytest.raises(BadInput, match=r"newer llmaz-migrate|later version"):
        load(str(later))


@each("*")
def test_a_sample_holds_no_key(path):
    assert scrubbed(path.read_text()) == path.read_text()


def test_the_marks_of_an_unfinished_run_are_recognised():
    """A later release may have to finish the run, so these are part of the journal's format."""
    fence = {"spec": {"holderIdentity": "llmaz-migrate-fence", "leaseDurationSeconds": 315360000}}
    assert is_lasting_fence(fence)
    assert (lock.NAME, probes.CONFIGURATION.name) == ("lock", "0-llmaz-migrate-probe")
    found = [marks.CREATED_BY_RUN, marks.FORMER_HOLDER, marks.PINNED, marks.PROBE, stand_in.LABEL]
    assert found == [f"llmaz-migrate.io/{name}" for name in ("run", "former-holder", "serving", "probe", "stand-in")]
