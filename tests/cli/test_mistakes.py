"""A mistyped release, the wrong cluster and a change of mind each get a message that says so."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.cli.test_habits import TOOL
from tests.crash.tool import run
from tests.upgrade.scenarios import unwrapped, without_lws


def test_each_command_names_the_releases_that_exist(sandbox):
    cluster = without_lws(sandbox, 3)
    for command in ("list", "plan", "apply", "status", "verify", "rollback", "forget", "job", "runbook", "values"):
        said = run(cluster, command, "--release=lmaz", *(["--to=v0.1.3"] if command == "values" else []), expect=3)
        assert "Did you mean 'llmaz'? Found: llmaz in llmaz-system." in unwrapped(said), command
    assert "Found: llmaz" in run(cluster, "plan", "--check", "--all-contexts", "--release=lmaz", expect=3)
    assert "Installed: llmaz v0.1.2" in run(cluster, "list", "--release=llmaz")
    cluster.close()


def test_an_answer_that_the_wrong_cluster_would_give_names_the_cluster(sandbox):
    cluster = without_lws(sandbox, 3)
    endpoint = cluster.client.endpoint
    for code, *command in [
        (0, "rollback", "--yes"),
        (0, "forget", "--yes"),
        (0, "list"),
        (3, "rollback", "0123abcd"),
        (0, "apply", "--yes"),
        (3, "apply", "move-lws", "--yes"),
        (0, "verify"),
        (3, "verify", "-n", "default"),
    ]:
        assert f"{endpoint.context} ({endpoint.server})" in run(cluster, *command, expect=code), command
        assert json.loads(run(cluster, *command, "-o", "json", expect=code))["cluster"]["server"] == endpoint.server
    assert endpoint.server in run(cluster, "job", "--rollback")
    cluster.close()


def test_leaving_the_prompt_says_that_nothing_was_changed(cluster):
    before = cluster.dump()
    for leave in ("interrupt", "end of input"):
        ours, theirs = pty.openpty()
        with subprocess.Popen(
            [TOOL, "apply"],
            env=cluster.environment(),
            stdin=theirs,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
        ) as process:
            said = b""
            while b"Go ahead?" not in said:
                said += process.stdout.read1() or pytest.fail(said.decode())
            process.send_signal(signal.SIGINT) if leave == "interrupt" else os.write(ours, b"\x04")
            said = process.communicate(timeout=60)[0]
        os.close(ours)
        os.close(theirs)
        assert (process.returncode, b"Cancelled. Nothing was changed." in said) == (1, True), said
    assert cluster.dump() == before
