"""Charts from an OCI registry, which is where llmaz publishes them."""

import os
import re
import shlex
from contextlib import closing

import pytest

from llmaz_migrate.sandbox import binaries
from tests.crash.tool import run
from tests.support.registry import running_registry
from tests.upgrade.scenarios import ROLLBACK, chart, llmaz_is, slow, unwrapped, values, without_lws

OVER_HTTP = ("--yes", "--", "--plain-http")


@pytest.fixture
def registry():
    with running_registry() as address:
        yield f"oci://{address}/inftyai"


def push(cluster, registry, version, folder, *flags):
    """Returns the digest."""
    cluster.helm("package", chart(version), f"--destination={folder / version}", *flags)
    (archive,) = (folder / version).iterdir()
    done = cluster.helm("push", archive, registry, "--plain-http")
    return re.search(r"Digest: (\S+)", done.stdout + done.stderr)[1]


@pytest.mark.parametrize(
    ("major", "form", "reached"),
    [
        slow(3, "llmaz --version=0.0.9", "0.1.3"),
        (3, "llmaz:0.0.9", "0.1.3"),
        slow(3, "llmaz@{digest}", "0.1.3"),
        slow(3, "llmaz", "0.1.4"),
        slow(4, "llmaz --version=0.0.9", "0.1.3"),
        slow(4, "llmaz:0.0.9", "0.1.3"),
        slow(4, "llmaz@{digest}", "0.1.3"),
        slow(4, "llmaz", "0.1.4"),
    ],
)
def test_an_upgrade_takes_its_chart_from_a_registry_and_is_rolled_back(
    registry, sandbox, tmp_path, major, form, reached
):
    with closing(without_lws(sandbox, major)) as cluster:
        digest = push(cluster, registry, "0.1.3", tmp_path)
        push(cluster, registry, "0.1.4", tmp_path)

        run(cluster, "upgrade", *f"{registry}/{form.format(digest=digest)}".split(), *OVER_HTTP)
        llmaz_is(reached, cluster)
        run(cluster, *ROLLBACK)
        llmaz_is("0.1.2", cluster)
        assert values(cluster) == {"leaderWorkerSet": {"enable": False}}


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_a_chart_that_the_registry_lacks_is_bad_input(registry, sandbox, tmp_path, major):
    with closing(without_lws(sandbox, major)) as cluster:
        push(cluster, registry, "0.1.3", tmp_path)
        said = unwrapped(run(cluster, "upgrade", f"{registry}/llmaz", "--version=0.0.10", *OVER_HTTP, expect=2))
        assert "Helm cannot read the chart" in said and "not found" in said
        llmaz_is("0.1.2", cluster)


def test_what_helm_says_of_a_pull_is_not_taken_for_the_chart(registry, sandbox, tmp_path):
    """From 4.2.1 on, Helm says it on stdout. A script gives the sandbox's Helm that habit."""
    (script := tmp_path / "helm").write_text(f'#!/bin/sh\nexec {shlex.quote(str(binaries.helm(4)))} "$@" 2>&1\n')
    script.chmod(0o755)
    with closing(without_lws(sandbox, 4)) as cluster:
        push(cluster, registry, "0.1.3", tmp_path, "--version=0.0.9+ours")  # of a plus it says still more
        path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"

        run(cluster, "upgrade", f"{registry}/llmaz", "--version=0.0.9+ours", *OVER_HTTP, PATH=path)
        llmaz_is("0.1.3", cluster)
        run(cluster, *ROLLBACK, PATH=path)
        llmaz_is("0.1.2", cluster)
