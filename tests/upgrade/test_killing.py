import signal
from contextlib import closing, suppress
from pathlib import Path

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import lws
from tests.crash.harness import check_sample
from tests.crash.scenario import light_witness
from tests.crash.tool import Tool, run
from tests.upgrade import scenarios
from tests.upgrade.scenarios import HOME, ROLLBACK, chart, history, installed, runs, slow

# Helm waits for this pod to end, and no pod of the sandbox does.
STALL = """apiVersion: v1
kind: Pod
metadata: {name: stall, annotations: {helm.sh/hook: post-upgrade}}
spec: {restartPolicy: Never, containers: [{name: main, image: "example.com/idle:1"}]}
"""


def helms_of(parent):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words, stat = file.read_bytes().split(b"\0"), file.with_name("stat").read_text()
            if words[0].endswith(b"/helm") and int(stat.rpartition(")")[2].split()[1]) == parent:
                found.append(file)
    return found


def has_ended(command_line):
    try:
        return not command_line.read_bytes()  # empty until it is reaped
    except OSError:
        return True


@pytest.mark.parametrize(
    ("major", "number", "then"),
    [
        (3, signal.SIGKILL, "upgrade"),
        slow(4, signal.SIGKILL, "upgrade"),
        slow(3, signal.SIGKILL, "rollback"),
        slow(4, signal.SIGKILL, "rollback"),
        slow(3, signal.SIGINT, "upgrade"),
    ],
)
def test_helm_ends_with_us_and_its_revision_is_repaired(sandbox, major, number, then):
    here, elsewhere = chart("0.1.4", stall=STALL), chart("0.1.4")
    with closing(installed(sandbox, "0.1.2", major)) as cluster:
        with light_witness(cluster) as seen:
            with Tool(cluster, "upgrade", here, "--yes") as tool:
                cluster.wait_until(lambda: cluster.client.get(kinds.POD.ref("stall", HOME)), seconds=240)
                (helm,) = helms_of(tool.pid)
                tool.signal(number)  # not its group
                tool.wait(None)
            cluster.wait_until(lambda: has_ended(helm), "Helm to end")
            assert history(cluster)[-1]["status"] == ("pending-upgrade" if number == signal.SIGKILL else "failed")

            assert "other values" in run(cluster, "upgrade", here, "--yes", "--", "--set=a=b", expect=3)
            run(cluster, *(ROLLBACK if then == "rollback" else ("upgrade", elsewhere, "--yes")))

        assert seen.harm == []
        runs(*(("0.1.2", lws.HOME) if then == "rollback" else ("0.1.4", HOME)), cluster)


@pytest.mark.parametrize("name", ["WITHOUT_LWS", "TO_0_1_3", "TO_0_1_4", "TO_0_1_4_WITH_HELM_4"])
@pytest.mark.slow
def test_a_killed_upgrade_or_rollback_is_finished_by_either_command(sandbox, name):
    check_sample(getattr(scenarios, name), sandbox, seed=1)
