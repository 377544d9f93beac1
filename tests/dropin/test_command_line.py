"""`llmaz-helm upgrade` reads its command line and environment as Helm does."""

import os

import pytest

from llmaz_migrate.cli.dropin.command_line import CommandLine
from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube import overrides
from llmaz_migrate.kube.config import load
from tests.kube.test_config import kubeconfig
from tests.support import forked


@pytest.fixture(autouse=True)
def nothing_inherited(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("HELM_", "KUBE", "LLMAZ_HELM"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


def line(text):
    return CommandLine.of("upgrade", text.split())


@pytest.mark.parametrize("flags", ["-i -n ns", "-inns", "-in ns", "-i -n=ns", "-n other --install --namespace=ns"])
def test_flags_are_read_as_pflag_reads_them(flags):
    given = line(f"shop {flags} chart")
    assert (given.positional, given.text("--namespace"), given.helm_flags) == (["shop", "chart"], "ns", ["--install"])


def test_a_value_may_look_like_a_flag_and_two_dashes_end_the_flags():
    given = line('--description --help --wait shop -f a,b -f - --values "c,d" --set lock-duration=1 -- --chart')
    assert given.positional == ["shop", "--chart"]
    assert given.helm_flags == ["--description=--help", "--wait", "--set=lock-duration=1"]
    assert given.values == ["a", "b", "-", "c,d"]


@pytest.mark.parametrize(
    ("flags", "mode"),
    [
        ("", ""),
        ("--dry-run", "client"),
        ("--dry-run=true", "client"),
        ("--dry-run=server", "server"),
        ("--dry-run --dry-run=none", ""),
        ("--dry-run=false", ""),
    ],
)
def test_dry_run_takes_all_its_values(flags, mode):
    assert line(flags).dry_run == mode


def test_a_flag_overrides_its_variable_even_if_it_is_empty(monkeypatch):
    monkeypatch.setenv("HELM_KUBECONTEXT", "prod")
    assert [line(flag).text("--kube-context") for flag in ("", "--kube-context=a", "--kube-context=")] == [
        "prod",
        "a",
        "",
    ]


def test_our_options_come_from_the_variable_and_the_command_line(monkeypatch):
    monkeypatch.setenv("LLMAZ_HELM_OPTIONS", "--allow-restarts --adopt\n--skip-check 'no-room'")
    given = line("shop chart --adopt=false --skip-check=restarts --git-file release.yaml")
    assert {name: value for name, value in given.options.items() if value} == {
        "allow_restarts": True,
        "git_file": "release.yaml",
    }
    assert (given.every("--skip-check"), given.helm_flags) == (["no-room", "restarts"], [])


@pytest.mark.parametrize(
    ("words", "variables", "cause"),
    [
        ("upgrade shop", {}, "requires 2 arguments"),
        ("upgrade shop chart --set a=b hunter2", {}, "requires 2 arguments"),
        ("upgrade shop chart --kube-tokn hunter2", {}, "unknown flag: --kube-tokn. Did you mean"),
        ("upgrade shop chart --dry-run=sever", {}, "--dry-run takes only"),
        ("upgrade shop chart --check=maybe", {}, "--check takes only true or false"),
        ("upgrade shop chart -o markdown", {}, "-o markdown needs --check"),
        ("upgrade shop chart --kube-apiserver=hunter2", {}, "is not a URL"),
        ("upgrade shop chart", {"HELM_KUBECAFILE": "/nowhere"}, "/nowhere does not exist"),
        ("upgrade shop chart", {"LLMAZ_HELM_OPTIONS": "--kube-token=hunter2"}, "LLMAZ_HELM_OPTIONS has --kube-token"),
        ("upgrade shop chart", {"LLMAZ_HELM_OPTIONS": "--plans 'a"}, "unclosed quote"),
        ("rollback shop last", {}, "REVISION is not a number"),
        ("rollback shop", {"LLMAZ_HELM_OPTIONS": "--check"}, "--check is only for `upgrade`"),
    ],
)
def test_bad_input_exits_1_with_its_cause_and_no_secret(words, variables, cause):
    done = forked.completed(["-nshop", *words.split()], os.environ | variables, command="llmaz-helm")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr and "hunter2" not in done.stderr


def test_the_kube_flags_override_the_kubeconfig_as_in_client_go(tmp_path, monkeypatch):
    def reached(flags, config=None):
        monkeypatch.setattr(overrides, "current", line(flags).overrides)
        return load(config)

    file = kubeconfig(tmp_path / "config", "a", cluster="certificate-authority-data: b2xk, tls-server-name: old")
    (tmp_path / "ca").write_text("new")
    monkeypatch.setenv("HELM_KUBEASGROUPS", "a,b,")
    same = reached("--kube-as-user=ann", file)
    assert (same.server, same.authority, same.tls_server_name) == ("https://api.cluster.test:6443", b"old", "old")
    assert [value for _, value in same.impersonation] == ["ann", "a", "b"]

    monkeypatch.delenv("HELM_KUBEASGROUPS")
    other = reached(f"--kube-apiserver=https://other.test --kube-ca-file={tmp_path}/ca --kube-token=t", file)
    assert (other.server, other.authority, other.tls_server_name) == ("https://other.test", b"new", "")
    assert other.credentials.current(1).authorization == "Bearer t"

    insecure = reached("--kube-insecure-skip-tls-verify", file)
    assert (insecure.insecure, insecure.authority) == (True, b"")

    assert reached("--kube-apiserver=https://alone.test").server == "https://alone.test"
    with pytest.raises(BadInput, match="no cluster is named"):
        reached("--kube-token=t")
