"""Every verb but `upgrade` and `rollback` goes to Helm. Here Helm is a script that shows how it was called."""

import shutil
import signal
import subprocess
import sys

import pytest

from llmaz_migrate.helm.program import Helm
from tests.support.launcher import launcher, program

ECHO = '#!/bin/sh\nprintf "[%s]" "$@"; cat; echo warned >&2; exit 7\n'


@pytest.fixture
def call(tmp_path):
    """The PATH has the folder `first`, for what pretends to be Helm, and then `real`."""
    ours = launcher(tmp_path / "ours")
    program(tmp_path / "real/helm", ECHO)
    for tool in ("cat", "sh"):
        (tmp_path / "ours" / tool).symlink_to(shutil.which(tool))
    path = ":".join(str(tmp_path / folder) for folder in ("first", "ours", "real"))

    def called(*words, command=(ours,), **variables):
        environment = {"PATH": path, "HOME": str(tmp_path)} | variables
        return subprocess.run(
            [*command, *words], env=environment, input="in", capture_output=True, text=True, timeout=30
        )

    called.path = path
    return called


def pretend(tmp_path, how):
    ours, helm = tmp_path / "ours/llmaz-helm", tmp_path / "first/helm"
    helm.parent.mkdir()
    if how == "link":
        helm.symlink_to(ours)
    else:
        program(helm, ours.read_text() if how == "copy" else '#!/bin/sh\n"$HELM_BIN" "$@"\n')
    return helm


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["list", "--filter", "a b", ""],
        ["-n", "upgrade", "list"],
        ["--filter", "rollback", "list"],
        ["diff", "upgrade", "shop", "chart"],
        ["--", "upgrade"],
        ["help", "upgrade"],
        ["upgrade", "--help"],
        ["--debug", "rollback", "shop", "-h"],
    ],
    ids=" ".join,
)
def test_helm_gets_the_words_and_streams_and_gives_the_exit_code(call, words):
    done = call(*words)
    assert (done.returncode, done.stdout, done.stderr) == (7, f"[{']['.join(words)}]in", "warned\n")


def test_nothing_of_the_engine_is_imported(call, tmp_path):
    timed = call("upgrade", "--help", command=(sys.executable, "-X", "importtime", tmp_path / "ours/llmaz-helm")).stderr
    imported = {line.rpartition("|")[2].strip() for line in timed.splitlines()}
    ours = {name.removeprefix("llmaz_migrate.") for name in imported if name.startswith("llmaz_migrate.")}
    assert ours == {"cli", "cli.dropin", "helm", "helm.binary"}
    assert not imported & {"typing", "subprocess", "dataclasses"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_a_signal_ends_helm_as_it_would_with_no_python_before_it(call, tmp_path, number):
    program(tmp_path / "real/helm", f"#!/bin/sh\nkill -{number.value} $$\n")
    assert call("list").returncode == -number


@pytest.mark.parametrize("how", ["link", "copy", "wrapper"])
def test_it_finds_the_real_helm_behind_itself(call, tmp_path, monkeypatch, how):
    helm, variables = pretend(tmp_path, how), {"HELM_BIN": "llmaz-helm"}
    assert call("list", **variables).stdout == call("list", command=[helm], **variables).stdout == "[list]in"

    program(tmp_path / "real/helm", '#!/bin/sh\necho "real $*"\n')
    for name, value in (variables | {"PATH": f"{call.path}:/usr/bin:/bin"}).items():
        monkeypatch.setenv(name, value)
    assert Helm(None, None).ask("upgrade", "shop", "chart") == "real upgrade shop chart\n"

    (tmp_path / "real/helm").unlink()
    done = call("list", command=[helm], **variables)
    assert done.returncode == 1 and "is llmaz-helm itself" in done.stderr


def test_a_plugin_that_calls_helm_reaches_the_real_one(call, tmp_path):
    pretend(tmp_path, "link")
    program(tmp_path / "real/helm", '#!/bin/sh\nif [ "$1" = diff ]; then helm get manifest; else echo "real $*"; fi\n')
    assert call("diff").stdout == "real get manifest\n"


def test_the_real_helm_may_have_another_name(call, tmp_path):
    other = program(tmp_path / "real/helm3", "#!/bin/sh\necho three\n")
    assert [call("list", LLMAZ_HELM_BINARY=name).stdout for name in ("helm3", str(other))] == ["three\n"] * 2
