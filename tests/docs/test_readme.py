"""The README's commands, word for word. A proxy on loopback takes the registry's name to a registry of our own."""

import os
import pty
import subprocess
import sys
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import lws
from tests.docs.pages import blocks
from tests.kube.relays import Proxy, certify
from tests.support.registry import running_registry
from tests.upgrade.scenarios import HOME, installed, runs, slow, with_gateway

HOST = "registry-1.docker.io"


@pytest.fixture
def to_our_registry(tmp_path):
    ca = certify(tmp_path, "ca")
    serving = certify(tmp_path, "registry", ca, [HOST])
    with running_registry(serving) as address, Proxy(int(address.partition(":")[2])) as proxy:
        proxies = {"https_proxy": proxy.url, "http_proxy": proxy.url, "no_proxy": "127.0.0.1"}
        yield proxies | {name.upper(): value for name, value in proxies.items()} | {"SSL_CERT_FILE": str(ca.crt)}


def typed(cluster, line, variables):
    """At a terminal, by a user who answers yes."""
    environment = cluster.environment(**variables)
    environment["PATH"] = f"{sys.prefix}/bin{os.pathsep}{environment['PATH']}"
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(b"y\n")
        done = subprocess.run(["sh", "-c", line], env=environment, stdin=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("major", [3, slow(4)])
def test_its_upgrade_and_rollback_work_on_a_chart_with_a_subchart_and_a_hook(to_our_registry, sandbox, tmp_path, major):
    lines = "".join(blocks("README.md", "sh")).splitlines()
    listing, upgrade, rollback = (line for line in lines if line.startswith("llmaz-migrate "))
    with closing(installed(sandbox, "0.1.2", major)) as cluster:
        cluster.helm("package", with_gateway(tmp_path, "0.1.3"), f"--destination={tmp_path}")
        cluster.helm("push", tmp_path / "llmaz-0.0.9.tgz", f"oci://{HOST}/inftyai", env=to_our_registry)
        assert upgrade.partition(" --version ")[0] in typed(cluster, listing, to_our_registry)

        with cluster.witness() as seen:
            assert "Go ahead?" in typed(cluster, upgrade, to_our_registry)
            runs("0.1.3", HOME, cluster)
            assert cluster.client.get(kinds.JOB.ref("certgen", HOME))["status"]["succeeded"] == 1

            assert "routes.gateway.example.com" in typed(cluster, rollback, to_our_registry)
            runs("0.1.2", lws.HOME, cluster)
        assert seen.requests and not seen.harm
