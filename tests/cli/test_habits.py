"""What users expect of any tool that stands beside kubectl."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from llmaz_migrate import __version__
from llmaz_migrate.cli.app import app
from llmaz_migrate.sandbox import binaries

BIN = Path(sys.executable).parent
TOOL = BIN / "llmaz-migrate"
NO_CLUSTER = {"PATH": f"{BIN}:/usr/bin:/bin", "KUBECONFIG": os.devnull}


def output(*command, expect=0, **env):
    done = subprocess.run(command, env=NO_CLUSTER | env, capture_output=True, text=True, timeout=120)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def on_a_terminal(*arguments, env, typed=""):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm"} | env
    with subprocess.Popen([TOOL, *arguments], env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return process.returncode, shown.decode().replace("\r", "")


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_each_help_has_examples(name):
    assert re.search(rf"Examples:\n +llmaz-migrate {name}\b", CliRunner().invoke(app, [name, "--help"]).output)


def test_help_leads_with_upgrade():
    assert "Commands:\n  upgrade " in CliRunner().invoke(app, ["--help"]).output


def test_help_loads_nothing_heavy():
    imported = output(sys.executable, "-X", "importtime", "-m", "llmaz_migrate", "--help")
    assert not re.findall(r"\| +(pydantic|urllib3|yaml|cryptography|kubernetes)$", imported, re.MULTILINE)


def test_it_is_a_kubectl_plugin():
    assert output(binaries.binary("kubectl"), "llmaz-migrate", "--version") == f"llmaz-migrate {__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("ro", "rollback"), ("apply --to-n", "--to-namespace"), ("apply move-lw", "move-lws")]
)
def test_the_shell_completes(typed, offered):
    words = {"COMP_WORDS": f"llmaz-migrate {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert output(TOOL, _LLMAZ_MIGRATE_COMPLETE="complete_bash", **words).split() == [offered]


def test_colour_is_for_terminals_that_want_it():
    coloured = re.compile(r"\x1b\[[\d;]*3\dm")
    assert coloured.search(on_a_terminal("plan", "nothing", env=NO_CLUSTER)[1])
    assert not coloured.search(on_a_terminal("plan", "nothing", env=NO_CLUSTER | {"NO_COLOR": "1"})[1])
    assert "\x1b" not in output(TOOL, "plan", "nothing", expect=2)


def test_a_reader_that_leaves_early_causes_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([TOOL, "list"], env=NO_CLUSTER, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.stderr == ""


def test_a_plan_is_validated_with_no_cluster():
    assert "is a valid plan" in output(TOOL, "validate", "move-operator")
    assert "needs from-namespace" in output(TOOL, "validate", "move-operator", "--set=deployment=x", expect=2)
    assert json.loads(output(TOOL, "validate", __file__, "-o", "json", expect=2))["kind"] == "error"


def test_the_summary_is_short_wraps_on_a_narrow_screen_and_no_means_no(cluster):
    before = cluster.dump()
    plain = cluster.environment(TERM="dumb")

    usual = on_a_terminal("plan", "--check", env=plain | {"COLUMNS": "80", "LINES": "24"})[1].splitlines()
    code, narrow = on_a_terminal("apply", env=plain | {"COLUMNS": "50", "LINES": "24"}, typed="n\n")

    assert 10 < len(usual) <= 32
    assert max(map(len, narrow.partition("Go ahead?")[0].splitlines())) <= 50
    assert (code, cluster.dump()) == (3, before)


@pytest.mark.parametrize(
    ("words", "named"),
    [(["apply", "", "--yes"], "PLAN"), (["rollback", ""], "RUN"), (["apply", "--context="], "--context")],
)
def test_an_unset_shell_variable_is_not_taken_for_the_default(words, named):
    assert re.search(f"{named}.*: it is empty", output(TOOL, *words, expect=2))
