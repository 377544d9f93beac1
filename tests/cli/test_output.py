"""What a run prints with no terminal."""

import io
from contextlib import closing

import pytest

from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Elapsed, create, delete
from llmaz_migrate.model.events import Event
from llmaz_migrate.report import progress, views
from llmaz_migrate.report.screen import Screen
from tests.crash.tool import run
from tests.guard.scenarios import GUARDED

SECRET, ROLE, WEB = (kind.new("a", "ns") for kind in (kinds.SECRET, kinds.ROLE, kinds.DEPLOYMENT))
WAIT = Elapsed(5, "it is quiet")


@pytest.mark.parametrize(
    ("actions", "summary", "line"),
    [
        ([], "replace it", None),
        ([create(WEB, "")], "replace it", "replace it"),
        ([create(ROLE, ""), delete(SECRET, ""), WAIT], "", "create Role ns/a; delete Secret ns/a"),
        ([create(each, "") for each in (SECRET, ROLE, WEB)], "", "create Deployment ns/a and 2 more"),
        ([create(SECRET, ""), WAIT, WAIT, delete(SECRET, "")], "", "wait until it is quiet (5 s) (and 1 more wait)"),
    ],
)
def test_the_plan_says_what_a_step_does_to_what(actions, summary, line):
    assert views.step_lines([StepPreview("step", tuple(actions), summary)]).get("step") == line


def test_a_log_has_long_waits_unproven_waits_and_the_writes_of_a_failed_step(monkeypatch):
    log, now = io.StringIO(), 0
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    listener = progress.Progress(Screen(log), as_json=False, verbose=False)
    listener(Event("step", "stage", "stage", "1 of 1"))
    listener(Event("write", "stage", "create Deployment ns/a"))
    for now in range(70):
        listener(Event("wait", "stage", "it is ready", "0 of 1", now))
    assert log.getvalue().splitlines() == [f"stage: waiting until it is ready: 0 of 1 [{at} s]" for at in (30, 60)]

    listener(Event("waited", "stage", "going on, though it is not ready", unproven=True))
    assert log.getvalue().endswith("\nwarning: going on, though it is not ready\n")

    listener(Event("rollback", "", "It timed out."))
    assert "\nstage\n  create Deployment ns/a\n" in log.getvalue()
    assert log.getvalue().endswith("Rolling back. It timed out.\n")


def test_a_routine_upgrade_prints_few_lines_and_verbose_adds_the_writes_and_waits(sandbox):
    with closing(GUARDED.set_up(sandbox)) as cluster:
        brief, verbose = run(cluster, *GUARDED.arguments), run(cluster, "rollback", "--yes", "-v")
    assert len(brief.splitlines()) <= 31 and "\ndone pin [" in brief, brief
    for line in ("\n  patch Deployment shop/herder: ", "\n  ok: "):
        assert line in verbose and line not in brief
