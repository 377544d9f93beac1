"""What earlier releases stored. If a sample no longer reads, mend the reader and leave the sample."""

import base64
import gzip
import json
import uuid

import pytest

from llmaz_migrate.api import BadInput, SavedPlan, load
from llmaz_migrate.catalog import loader
from llmaz_migrate.engine import lock
from llmaz_migrate.engine.journal import Journal, snapshot_of
from llmaz_migrate.handover import probes, stand_in
from llmaz_migrate.kinds.procedure import Setting, procedure_for
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.leases import is_lasting_fence
from llmaz_migrate.model.redaction import scrubbed
from tests.formats.freeze import SAMPLES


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
def test_a_journal_is_found_and_can_be_resumed_or_rolled_back(control_plane, path):
    stored, journal = json.loads(path.read_text()), Journal(control_plane.client, f"formats-{uuid.uuid4().hex[:8]}")
    journal.make_namespace()
    # Spelled out, since the Secret's name, label and packing are part of the format.
    label, packed = "llmaz-migrate.io/journal", base64.b64encode(gzip.compress(path.read_bytes())).decode()
    fields = {"metadata": {"labels": {label: "true"}}, "type": label, "data": {"run": packed}}
    control_plane.client.create(kinds.SECRET.new(f"run-{stored['id']}", journal.namespace, **fields))

    (run,) = journal.runs()
    plan = loader.from_stored(run.plan)
    procedure = procedure_for(plan, Setting(run.id, run.parameters))
    snapshot = snapshot_of(run, procedure.snapshot_type)

    parts = {"plan": plan.model_dump(mode="json"), "snapshot": snapshot.model_dump(mode="json")}
    assert lost(stored, run.model_dump(mode="json") | parts) == []
    assert run.checkpoint in [step.name for step in procedure.steps(snapshot, run.direction)]
    assert procedure.steps(snapshot, "backward") and procedure.outline(snapshot, "backward").title
    journal.save(run.towards("backward"))
    assert [run.state for run in journal.runs()] == ["rolling back"]


@each("saved-plan.json")
def test_a_saved_plan_reads(path):
    saved = load(str(path))
    assert isinstance(saved, SavedPlan)
    assert lost(json.loads(path.read_text()), saved.model_dump(mode="json")) == []


@each("plan.yaml")
def test_a_plan_file_means_what_it_meant_to_the_run_that_used_it(path):
    used = json.loads(path.with_name("journal.json").read_text())["plan"]
    assert lost(used, load(str(path)).model_dump(mode="json")) == []


@pytest.mark.parametrize(("name", "key"), [("saved-plan.json", '"format": '), ("plan.yaml", "format: ")])
def test_a_later_format_is_refused_as_such(tmp_path, name, key):
    (later := tmp_path / name).write_text((SAMPLES / "move-1" / name).read_text().replace(f"{key}1", f"{key}2", 1))
    with pytest.raises(BadInput, match=r"later (llmaz-migrate|version)"):
        load(str(later))


@each("*")
def test_a_sample_holds_no_key(path):
    assert scrubbed(path.read_text()) == path.read_text()


def test_the_marks_of_an_unfinished_run_are_recognised():
    """A later release may have to finish the run, so these are part of the journal's format."""
    fence = {"spec": {"holderIdentity": "llmaz-migrate-fence", "leaseDurationSeconds": 315360000}}
    assert is_lasting_fence(fence)
    assert (lock.NAME, probes.CONFIGURATION.name) == ("lock", "0-llmaz-migrate-probe")
    found = [marks.MADE_BY_RUN, marks.FORMER_HOLDER, marks.PINNED, marks.PROBE, stand_in.LABEL]
    assert found == [f"llmaz-migrate.io/{name}" for name in ("run", "former-holder", "serving", "probe", "stand-in")]
