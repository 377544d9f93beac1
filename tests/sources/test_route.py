"""`upgrade RELEASE`, with no chart."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from llmaz_migrate.api.routes import Route
from llmaz_migrate.cli import route
from llmaz_migrate.cli.options import Common
from llmaz_migrate.cli.route import names_release
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.kinds.charts import Hop
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.sources.source import Source
from tests.crash.tool import Tool
from tests.releases.scenarios import HOME, apply, chart, chart_version, folder_of, installed, settings
from tests.sources.repository import Repository, added

VERSIONS = ("1.0.0", "1.1.0", "1.1.2", "1.2.1", "1.3.0")
ROUTE = ["1.1.2", "1.2.1", "1.3.0"]
NO_MD5 = {"require": {"absent": {"api_version": "v1", "kind": "ConfigMap", "name": "md5"}}, "why": "Use SHA-256."}


def shop(version):
    return chart(version, settings("shop", version=version))


def one_minor_at_a_time():
    def plan(version, stop, **more):
        head = {"format": 1, "kind": "release", "name": f"shop-v{version}", "version": "1.0.0", "description": "Ours"}
        through = {"version": stop, "why": "it converts the orders"}
        return head | {"release": {"product": "shop", "version": version}, "pass_through": through} | more

    files = {"a.yaml": plan("1.2.0", "1.1.0", before=[NO_MD5]), "b.yaml": plan("1.3.0", "1.2.0")}
    return f"--plans={folder_of(files)}"


@pytest.fixture
def user(sandbox, tmp_path):
    """A cluster at 1.0.0, and the variables of a user whose cache of the repository has only that version."""
    with Repository(shop("1.0.0"), password="pw") as ours, closing(installed(sandbox, shop("1.0.0"))) as cluster:
        env = added(tmp_path, ours=ours)
        ours.publish(*map(shop, VERSIONS[1:]))
        yield cluster, env


def runs(cluster):
    return [each["state"] for each in json.loads(cluster.migrate("status", "-o", "json").stdout)["runs"]]


@pytest.mark.parametrize(
    ("word", "release", "flags", "expected"),
    [
        ("shop", None, [], True),
        ("shop", "shop", ["--wait"], True),
        ("shop", "other", [], False),
        ("shop", None, ["--repo=https://example.com"], False),
        ("only-values", None, [], True),
        *((word, None, [], False) for word in ("folder", "overlay", "file")),
        *((word, None, [], False) for word in ("ours/shop", "oci://example.com/shop", "shop-1.tgz", "shop.yaml")),
    ],
)
def test_a_word_that_could_be_a_chart_stays_one(tmp_path, monkeypatch, word, release, flags, expected):
    for path in ("folder/Chart.yaml", "overlay/kustomization.yaml", "only-values/values.yaml", "file"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).touch()
    monkeypatch.chdir(tmp_path)
    assert names_release(word, Common(release=release), flags) == expected


def test_a_route_stops_at_a_refusal_that_it_has_shown_and_the_same_command_continues(user):
    (cluster, env), command = user, ("upgrade", "shop", one_minor_at_a_time(), "--yes")
    apply(cluster, settings("md5", HOME))

    said = cluster.migrate(*command, expect=3, env=env).stderr
    assert said.index("ConfigMap shop/md5") < said.index("upgrade 1 of 3: 1.1.2 > 1.2.1 > 1.3.0")
    assert "runs up to 1.1.2 are applied" in said and chart_version(cluster) == "1.1.2"

    cluster.kubectl("delete", "configmap", "md5", f"--namespace={HOME}")
    piped = ("--values=/dev/stdin", "--reset-values")
    tool = (sys.executable, "-m", "llmaz_migrate")
    done = json.loads(cluster.run(*tool, *command, *piped, "--output=json", env=env, input="ours: 1").stdout)
    assert json.loads(cluster.helm("get", "values", "shop", f"--namespace={HOME}", "-ojson").stdout) == {"ours": 1}
    assert [(hop["version"], hop["outcome"]["result"]) for hop in done["route"]] == [(v, "applied") for v in ROUTE[1:]]
    assert chart_version(cluster) == "1.3.0"


def test_a_signal_that_comes_too_late_to_stop_a_run_stops_the_route(monkeypatch):
    release, source = ReleaseSummary("shop", HOME, "deployed", "shop", "1.0.0"), Source("oci://a/shop", None, "plan")
    monkeypatch.setattr(route, "route_for", lambda *_: Route(release, source, tuple(map(Hop, ROUTE))))
    current, taken = route.RouteSession(Common(), None), []
    current.unchecked_migrator = SimpleNamespace(stop=lambda: None)

    def upgrade(session, chart, version, flags):
        with session.stopping_safely():
            signal.raise_signal(signal.SIGTERM)
        taken.append(version)

    with pytest.raises(MigrateError, match="Stopped on request"):
        current.take(Selection("shop"), None, [], upgrade, only_first=False)
    assert taken == ROUTE[:1]


@pytest.mark.slow
def test_a_route_asks_once(user):
    cluster, env = user
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(b"y\n")
        command = [sys.executable, "-m", "llmaz_migrate", "upgrade", "shop", one_minor_at_a_time()]
        done = subprocess.run(command, env=cluster.environment(**env), stdin=stdin, capture_output=True, timeout=120)
    assert done.returncode == 0 and done.stderr.count(b"Go ahead?") == 1, done.stderr
    assert runs(cluster) == ["applied"] * 3


@pytest.mark.slow
def test_the_same_command_finishes_after_a_kill_in_the_second_hop(user):
    (cluster, env), command = user, ("upgrade", "shop", one_minor_at_a_time(), "--yes", "-v")
    with Tool(cluster, *command, **env) as tool:
        cluster.wait_until(lambda: "\nhelm\n" in tool.output.partition("upgrade 2 of 3")[2], "the second hop's Helm")
    assert runs(cluster) == ["applied", "applying"]

    assert "is unfinished" in cluster.migrate(*command, "--version=1.1.2", expect=3, env=env).stderr
    cluster.migrate(*command, env=env)
    assert runs(cluster) == ["applied"] * 3 and chart_version(cluster) == "1.3.0"
    assert "at v1.3.0 already" in cluster.migrate(*command, env=env).stdout


@pytest.mark.slow
def test_a_preview_or_a_mistake_changes_nothing(user):
    (cluster, env), ours = user, one_minor_at_a_time()
    apply(cluster, settings("md5", HOME))
    before = cluster.dump()
    for code, text, *words in [
        (0, "upgrade 1 of 3", "shop", "--dry-run"),
        (0, "upgrade 1 of 2: 1.1.2 > 1.2.1", "shop", "--version=~1.2", "--diff"),
        (3, "For 1.2.1: ", "shop", "--check"),
        (2, "Add --yes", "shop"),
        (2, "Did you mean 'shop'?", "shpo"),
        (2, "ours/shop has no version 7.0.0", "shop", "--version=7.0.0"),
        (2, "--password would be sent to ours/shop", "shop", "--password=mine"),
    ]:
        done = cluster.migrate("upgrade", *words, ours, expect=code, env=env)
        assert text in done.stdout + done.stderr
    assert (
        "is unknown"
        in cluster.migrate("upgrade", "shop", expect=2, env=env | {"HELM_REPOSITORY_CONFIG": os.devnull}).stderr
    )
    assert cluster.dump() == before
