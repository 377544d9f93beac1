"""Which runs a release has, and what advice about one says. No cluster."""

import pytest

from llmaz_migrate.api.advice import Advice, journal_flags
from llmaz_migrate.api.history import History
from llmaz_migrate.engine.journal import decode
from llmaz_migrate.formats.journal import migrated
from llmaz_migrate.model.subject import Selection
from tests.formats.journals import as_secret, sample

RUNS = {
    name: migrated(decode(as_secret(sample(name))))
    for name in ("move-1", "release-3", "protect-1", "release-2", "unbundle-1")
}


def test_a_move_and_a_repair_are_in_the_history_of_their_release():
    history = History(list(RUNS.values()))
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
    advice = Advice(RUNS["release-3"].model_copy(update={"id": "ID"}), Selection("shop", "ns"), "")
    assert advice.text(said) == advice.text(advice.text(said)) == (named or said)


def test_advice_names_the_cluster_and_journal_that_the_user_chose():
    flags = journal_flags("my config", "staging", "ops")
    advice = Advice(RUNS["release-3"].model_copy(update={"id": "ID"}), Selection("shop", "ns"), flags)
    where = "--kubeconfig 'my config' --context staging --state-namespace ops"

    said = advice.text("llmaz-migrate rollback, or llmaz-migrate status")

    assert said == advice.text(said) == f"llmaz-migrate rollback ID {where}, or llmaz-migrate status {where}"
    assert journal_flags(None, None, "llmaz-migrate") == ""
