"""What the users of Helm and kubectl type does what they mean, or the message has the command that does."""

import json
import shlex

import pytest
import typer
from typer.testing import CliRunner

from llmaz_migrate.cli.app import app
from llmaz_migrate.helm import flags
from tests.crash.tool import run
from tests.upgrade.scenarios import chart, unwrapped, values, without_lws

ROOT = typer.main.get_command(app)


def parsed(line):
    """The command, and its parameters that are not at their defaults."""
    with pytest.MonkeyPatch.context() as patch:
        seen = []
        for command in ROOT.commands.values():
            patch.setattr(command, "callback", lambda _name=command.name, **given: seen.append((_name, given)))
        ROOT.main(shlex.split(line), standalone_mode=False)
    ((name, given),) = seen
    defaults = {each.name: each.default for each in ROOT.commands[name].params}
    return name, {
        key: list(map(str, value)) if isinstance(value, list | tuple) else value
        for key, value in given.items()
        if value and value != defaults[key]
    }


def refusal(line):
    result = CliRunner().invoke(app, shlex.split(line), env={"KUBECONFIG": "/dev/null"})
    assert result.exit_code == 2, result.output
    return result.output


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("llmaz ./c", {"release": "llmaz"}),
        ("-i llmaz ./c -nai --atomic", {"release": "llmaz", "namespace": "ai", "helm_flags": ["-i", "--atomic"]}),
        ("./c --set a.b=c", {"helm_flags": ["--set=a.b=c"]}),
        ("./c --set gate-timeout=60", {"timings": ["gate-timeout=60"]}),
        ("./c --set gate-timout=60", {"timings": ["gate-timout=60"]}),
        ("./c -- --set gate-timeout=60", {"timings": ["gate-timeout=60"]}),
        ("./c --set to-namespace=ai", {"to_namespace": "ai"}),
        (
            r"./c --set 'a={x,gate-timeout=1},lock-duration=2,b=y\,gate-timeout=3'",
            {"timings": ["lock-duration=2"], "helm_flags": [r"--set=a={x,gate-timeout=1},b=y\,gate-timeout=3"]},
        ),
        ("--set-string a=1 ./c --wait -- --set a=2", {"helm_flags": ["--set-string=a=1", "--wait", "--set=a=2"]}),
        ("./c --password --yes", {"helm_flags": ["--password=--yes"]}),
        ("./c --timeout 9m -- --timeout 1m", {"timeout": "9m", "helm_flags": ["--timeout=1m"]}),
        ("./c -- -yv --dry-run -f a.yaml", {"yes": True, "verbose": 1, "dry_run": True, "values": ["a.yaml"]}),
        ("./c -- --kube-context prod --version=1", {"contexts": ["prod"], "version": "1"}),
        ("./c -f=a.yaml,b.yaml -o table", {"values": ["a.yaml", "b.yaml"]}),
        ("./c --dry-run=server --debug", {"dry_run": True, "verbose": 1}),
        ("./c --dry-run=none", {}),
        ("-- ./c --wait", {"helm_flags": ["--wait"]}),
    ],
)
def test_upgrade_takes_helms_command_line(typed, meant):
    assert parsed(f"upgrade {typed}") == ("upgrade", {"chart": "./c"} | meant)


def test_each_flag_that_helm_is_given_may_stand_before_the_dashes():
    for name, takes_value in flags.accepted().items():
        flag = f"{name} a=b" if takes_value else name
        assert name == "--timeout" or parsed(f"upgrade {flag} ./c") == parsed(f"upgrade ./c -- {flag}")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--context prod list", "list --context prod"),
        ("--context list --kubeconfig=k -ojson status", "status --context list --kubeconfig k -o json"),
        ("--kube-context prod -n ai upgrade ./c -- --wait", "upgrade ./c --context prod --namespace ai --wait"),
        ("apply -f plan.yaml --dry-run=client -v=6", "apply plan.yaml --dry-run -vv"),
        ("rollback -- --yes", "rollback --yes"),
        ("apply --set keep=a,b,gate-timeout=9", "apply --set keep=a,b --set gate-timeout=9"),
    ],
)
def test_every_command_takes_kubectls_spellings(typed, meant):
    assert parsed(typed) == parsed(meant)
    assert parsed(meant)[1]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("upgrade llmaz 'my chart' --force --color never --yes", "upgrade llmaz 'my chart' --yes"),
        ("upgrade ./c --force -- --timeout 1m", "upgrade ./c -- --timeout=1m"),
        ("-A --context 'a b' status", "status '--context=a b'"),
    ],
)
def test_a_flag_that_cannot_work_gets_the_command_without_it(typed, offered):
    assert f"Run: llmaz-migrate {offered}\n" in refusal(typed)
    assert parsed(offered)[0] == offered.split()[0]


@pytest.mark.parametrize(
    "typed",
    [
        "./c --force --password s3cret --set a=s3cret,s3cret --set-literal a=b,s3cret=c",
        "https://me:s3cret@example.com/c.tgz?sig=s3cret --force",
        "./c --force -- --password half s3cret",
        "./c --force --pasword s3cret",
        "./c --kube-token s3cret",
    ],
)
def test_a_refusal_shows_no_secret(typed):
    assert "s3cret" not in refusal(f"upgrade {typed}")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("upgrade a ./c --release b", "names another release"),
        ("upgrade ./c --dry-run=maybe", "does not accept this value"),
        ("upgrade ./c --yse", "Did you mean '--yes'"),
        ("upgrade ./c --password ''", "needs a value"),
        ("upgrade --wait", "Missing argument"),
        ("--as admin list", "give --context NAME"),
        ("--context prod", "Missing command"),
        ("--context prod lsit", "No such command 'lsit'"),
    ],
)
def test_what_is_unclear_is_refused(typed, said):
    assert said in refusal(typed)


def test_a_refusal_is_json_where_that_was_asked():
    assert json.loads(refusal("upgrade ./c -o json -- --force"))["exit_code"] == 2


def test_a_line_copied_from_helm_upgrades_only_in_the_releases_namespace(sandbox):
    cluster = without_lws(sandbox, 3)
    line = ("upgrade", "llmaz", chart("0.1.3"), "--atomic", "--set", "a.b=c,gate-timeout=60")

    assert "is in llmaz-system, not in ai" in unwrapped(run(cluster, *line, "-n", "ai", "--yes", expect=3))
    run(cluster, *line, "--install", "-n", "llmaz-system", "--", "--yes")

    assert values(cluster)["a"] == {"b": "c"} and "gate-timeout" not in values(cluster)
    cluster.close()
