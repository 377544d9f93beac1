"""The test of "never two leaders", and proof that it can fail."""

import sys

import pytest

from tests.support.cluster import with_flags

SLOW_TO_END = with_flags("--model-linger=2s")


def two_leaders_during_move(cluster, without=None):
    sabotage = f"fences.{without} = lambda *_: iter(())" if without else ""
    program = f"from llmaz_migrate.handover import fences\n{sabotage}\nfrom llmaz_migrate.cli import main\nmain()"
    with cluster.witness() as seen:
        cluster.run(sys.executable, "-c", program, "apply", "--yes", "--until", "switch-leases")
    return seen.two_leaders


def test_a_leader_that_is_slow_to_end_never_overlaps_its_successor(make_cluster):
    assert two_leaders_during_move(make_cluster(SLOW_TO_END)) == []


@pytest.mark.parametrize("safeguard", [pytest.param("fence", marks=pytest.mark.slow), "await_former_holder"])
def test_the_same_test_sees_two_leaders_when_a_safeguard_is_taken_out(make_cluster, safeguard):
    assert two_leaders_during_move(make_cluster(SLOW_TO_END), without=safeguard) != []


@pytest.mark.slow
def test_an_old_side_that_is_revived_after_drain_cannot_lead(cluster, migrate):
    with cluster.witness() as seen:
        migrate("apply", "--yes", "--until", "drain")
        cluster.scale(2)
        cluster.wait_until(lambda: len(cluster.lws_pods()) == 2 and cluster.leader("llmaz-system"))
        migrate("apply", "--yes")

    assert seen.harm == []
    assert cluster.leading_namespaces() == ["llmaz-system"]
