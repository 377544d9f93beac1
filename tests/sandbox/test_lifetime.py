import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.sandbox import binaries
from llmaz_migrate.sandbox.control_plane import ControlPlane
from llmaz_migrate.sandbox.wait import wait_until
from tests.support.cluster import ROOT
from tests.support.processes import members_of

OWNER = """
import sys
from llmaz_migrate.sandbox.processes import ProcessGroup
group = ProcessGroup()
group.start("child", "sleep", "600")
if sys.argv[1] == "keep":
    group.keep()
print(group.id, group.folder, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def owner():
    groups = []

    def start(mode):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, "-c", OWNER, mode], cwd=ROOT, text=True, **pipes)
        group, folder = process.stdout.readline().strip().split(maxsplit=1)
        groups.append(int(group))
        return process, int(group), Path(folder)

    yield start
    for group in filter(members_of, groups):
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_killed_owner(owner, how):
    process, group, folder = owner("own")
    assert "sleep" in members_of(group)

    process.send_signal(how)
    process.communicate()

    wait_until(lambda: not members_of(group))
    assert not folder.exists()


def test_a_kept_sandbox_lives_until_the_one_printed_process_is_ended(owner):
    process, group, folder = owner("keep")
    process.communicate()
    wait_until(lambda: members_of(group).count("sleep") == 2, "the guard to settle down beside the child")
    assert folder.exists()

    os.kill(group, signal.SIGTERM)

    wait_until(lambda: not members_of(group))
    assert not folder.exists()


def test_a_broken_binary_is_named_with_its_last_words_and_nothing_is_left(tmp_path, monkeypatch):
    broken = tmp_path / "kube-apiserver"
    broken.write_text("#!/bin/sh\necho unknown flag\nexit 1\n")
    broken.chmod(0o755)
    (tmp_path / "etcd").symlink_to(binaries.binary("etcd"))
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    plane = ControlPlane()

    with pytest.raises(MigrateError, match="kube-apiserver ended:\nunknown flag"), plane:
        pass

    assert members_of(plane.processes.id) == []
    assert not plane.folder.exists()


def test_without_the_demo_extra_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setitem(sys.modules, "rattler", None)

    with pytest.raises(MigrateError) as failure:
        binaries.binary("etcd")

    assert "pip install '.[demo]'" in failure.value.remedy
