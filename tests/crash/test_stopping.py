"""Signals, --timeout and credentials that end for good."""

import signal
import threading

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.leases import holder_of, is_lasting_fence
from tests.crash.moves import TARGET, lives_only_in
from tests.crash.relay import relayed, write_of
from tests.crash.scenario import light_witness
from tests.crash.tool import Tool, run
from tests.kube.relays import answer, forward, silence

WAYS_ON = ("To finish it: llmaz-migrate apply", "To undo it: llmaz-migrate rollback")


def signalled(cluster, number, write):
    """The output of an `apply` that gets the signal while that write is on its way, or its first read for ""."""
    started, sent = threading.Event(), threading.Event()

    def treat(exchange):
        started.wait()
        if write_of(exchange) == write and not sent.is_set():
            sent.set()
            tool.signal(number)
        forward(exchange)

    with (
        relayed(cluster.kubeconfig, treat) as kubeconfig,
        Tool(cluster, "apply", "--yes", kubeconfig=kubeconfig) as tool,
    ):
        started.set()
        tool.wait(expect=1)
    assert "Stopped on request" in tool.output
    return tool.output


def failing_from(cluster, write, fault, *arguments, **env):
    """The output of an `apply` for which every request from that write on meets the fault."""
    broken = threading.Event()

    def treat(exchange):
        if write_of(exchange) == write:
            broken.set()
        (fault if broken.is_set() else forward)(exchange)

    with relayed(cluster.kubeconfig, treat) as kubeconfig:
        return run(cluster, "apply", "--yes", *arguments, kubeconfig=kubeconfig, expect=1, **env)


@pytest.mark.slow
def test_every_way_of_stopping_says_what_to_run_and_that_works(cluster):
    before = cluster.dump()
    with light_witness(cluster) as seen:
        for number in (signal.SIGINT, signal.SIGTERM):
            assert "run the same command again" in signalled(cluster, number, "")
        assert cluster.dump() == before

        assert "No step was begun" in signalled(cluster, signal.SIGINT, "take the lock")
        assert not list(cluster.client.list(kinds.SECRET, "llmaz-migrate"))

        said = signalled(cluster, signal.SIGTERM, "POST llmaz-system/secrets/lws-webhook-server-cert")
        assert all(words in said for words in ("after the step protect", *WAYS_ON))
        assert not holder_of(cluster.client.get(kinds.LEASE.ref("lock", "llmaz-migrate")))

        said = failing_from(cluster, "POST llmaz-system/services/lws-webhook-service", answer(401))
        assert all(words in said for words in ("Sign in again", *WAYS_ON))
        assert "Rolling back" not in said

        # Only --timeout can end this one.
        write = "POST llmaz-system/deployments/lws-controller-manager"
        said = failing_from(cluster, write, silence, "--timeout=5s", LLMAZ_MIGRATE_REQUEST_TIMEOUT="86400")
        assert "ran out" in said

        said = signalled(cluster, signal.SIGINT, "PATCH lws-system/deployments/lws-controller-manager")
        assert all(words in said for words in ("after the step recreate-webhooks", *WAYS_ON))
        assert not is_lasting_fence(cluster.lease(TARGET)), "it stopped where nobody would ever lead"
        cluster.wait_until(lambda: cluster.leading_namespaces() == [TARGET], "the new side to lead by itself")

        run(cluster, "apply", "--yes")
    lives_only_in(TARGET, cluster)
    assert seen.harm == []
