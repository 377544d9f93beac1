"""Which runs a release has, and what advice about one says. No cluster."""

import json

import pytest

from llmaz_migrate.api.advice import Advice
from llmaz_migrate.api.history import History
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import Selection
from tests.formats.freeze import SAMPLES

RUNS = {path.parent.name: Run.model_validate(json.loads(path.read_text())) for path in SAMPLES.glob("*/journal.json")}
LLMAZ = ("llmaz", "llmaz-system")
RELEASES = {
    "guarded-1": ("shop", "shop"),
    "release-3": ("shop", "shop"),
    "manifests-1": ("model-of-lws", "lws-system"),
    "operator-1": ("widgets", "widgets"),
    "operator-paused-1": ("widgets", "widgets"),
    **dict.fromkeys(("config-1", "config-paused-1", "lease-1", "lease-paused-1", "move-1", "move-paused-1"), LLMAZ),
    **dict.fromkeys(("protect-1", "protect-paused-1", "separate-1", "separate-paused-1", "unbundle-1"), LLMAZ),
    **dict.fromkeys(("release-1", "release-2", "release-paused-1", "release-paused-2"), LLMAZ),
}


@pytest.mark.parametrize("sample", RELEASES)
def test_an_earlier_versions_journal_is_found_under_its_release_and_no_other(sample):
    history, (name, namespace) = History([RUNS[sample]]), RELEASES[sample]
    for selection in (Selection(name), Selection(name, namespace), Selection(None, namespace), Selection()):
        assert history.named(None, selection) is RUNS[sample]
    assert not history.selected(Selection("other")) and not history.selected(Selection(name, "other"))


def test_a_move_and_a_repair_are_in_the_history_of_their_release():
    history = History([RUNS[name] for name in ("move-1", "release-3", "protect-1", "release-2", "unbundle-1")])
    assert history.of(history.subject(RUNS["release-2"])) == [run for run in history.runs if run != RUNS["release-3"]]
    assert history.selected(Selection("lws")) == [RUNS["unbundle-1"]]


@pytest.mark.parametrize(
    ("said", "named"),
    [
        ("Undo it: llmaz-migrate rollback", "Undo it: llmaz-migrate rollback ID"),
        ("`llmaz-migrate apply --skip-check x`.", "`llmaz-migrate apply ID --skip-check x`."),
        ("llmaz-migrate apply, or\nllmaz-migrate report\n", "llmaz-migrate apply ID, or\nllmaz-migrate report ID\n"),
        ("llmaz-migrate verify", "llmaz-migrate verify --release shop -n ns"),
        ("llmaz-migrate apply --to-namespace x", None),
        ("llmaz-migrate apply separate-services", None),
        ("llmaz-migrate rollback 0123abcd", None),
    ],
)
def test_advice_names_its_run(said, named):
    advice = Advice(RUNS["release-3"].model_copy(update={"id": "ID"}), Selection("shop", "ns"), "llmaz-migrate")
    assert advice.text(said) == advice.text(advice.text(said)) == (named or said)
