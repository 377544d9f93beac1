import re
import shlex
from contextlib import closing

from tests.cli.test_habits import on_a_terminal
from tests.crash.tool import run
from tests.releases.scenarios import chart, chart_version, installed, settings


def test_a_plan_fits_60_lines_and_its_change_request_runs_as_written(cluster):
    shown = on_a_terminal("plan", env=cluster.environment(TERM="dumb", COLUMNS="80"))[1]
    assert len(shown.splitlines()) <= 60
    assert re.search(r"Steps, about \d+ s in all", shown) and "Deployment llmaz-system/lws-controller-manager" in shown

    page = cluster.migrate("plan", "--to-namespace=ai", "-o", "markdown").stdout
    assert re.findall(r"^## (.*)", page, re.MULTILINE) == [
        "The change",
        "Risks",
        "Commands",
        "How to check",
        "Rollback",
    ]
    assert len(page.splitlines()) <= 70
    _, pausing, _, _, _, back = (
        shlex.split(line)[1:] for line in page.splitlines() if line.startswith("llmaz-migrate ")
    )
    said = run(cluster, *(word.replace("STEP", "protect") for word in pausing), "--yes")
    assert "Paused after protect: Move lws from lws-system to ai" in said
    assert "Done in" in run(cluster, *back, "--yes")


def test_an_upgrades_change_request_holds_no_value_and_a_terminal_shows_no_write(sandbox):
    with closing(installed(sandbox, chart("1.0.0", settings("a", x="1")))) as cluster:
        later = str(chart("2.0.0", settings("a", x="2")))
        page = cluster.migrate("upgrade", later, "--set=db.password=hunter2", "--dry-run", "-o", "markdown").stdout
        assert "-- --set=db.password=HIDDEN" in page and "hunter2" not in page and "Dry run of its writes: " in page
        assert chart_version(cluster) == "1.0.0"

        code, shown = on_a_terminal("upgrade", later, "--yes", env=cluster.environment(TERM="xterm", COLUMNS="100"))
        assert code == 0 and "━" in shown and re.search(r"\d/\d helm", shown)
        assert "patch Secret" not in shown and "requests refused: unknown" in shown
