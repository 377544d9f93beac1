"""What the harness needs to know about a plan."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.witness import Witness


class LightWitness(Witness):
    """Five requests a second, since a matrix is short of CPU. What a kill breaks stays broken for seconds."""

    def _send_load(self):
        while not self._done.is_set():
            self._request()
            self._done.wait(0.2)


def light_witness(cluster):
    return LightWitness(cluster.client, cluster.sandbox.folder, leader_within=60)


@dataclass(frozen=True)
class Scenario:
    set_up: Callable
    """From a Sandbox to a Cluster in its original state."""
    applied: Callable
    """Asserts that a Cluster is as the plan leaves it."""
    original: Callable
    """Asserts that a Cluster is as a rollback leaves it."""
    arguments: tuple[str, ...] = ("apply", "--yes")
    rollback: tuple[str, ...] = ("rollback", "--yes")
    watch: Callable = light_witness
    """From a Cluster to a context manager whose `harm` must be empty afterwards."""
