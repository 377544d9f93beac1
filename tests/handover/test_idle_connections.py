"""A connection that an API server opens between a Service's switch and the redial. See docs/limits.md."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.crash.harness import Case, trapped
from tests.crash.tool import run
from tests.handover.scenarios import ANOTHER_CONTROLLER, runs, set_up
from tests.support.widgets import HOME, NAME, WIDGET

UPGRADE = ANOTHER_CONTROLLER.arguments
REDIAL = Case("apply", "before", f"PATCH mutatingwebhookconfigurations/{NAME}", 1, "apply")
STAND_IN_STOPS = Case("apply", "before", f"PATCH {HOME}/deployments/{NAME}-stand-in-1", 1, "apply")


def burst(cluster):
    """The pods that admit it."""

    def admitted_by(_):
        widget = WIDGET.new("tried", "default", spec={})
        return cluster.client.fork().create(widget, dry_run=True, retry=False)["spec"]["defaulted"]

    with ThreadPoolExecutor(16) as pool:
        return set(pool.map(admitted_by, range(64)))


@pytest.mark.slow
@pytest.mark.parametrize(("pause", "stays_connected"), [(0, True), (100, False)])
def test_it_leads_to_the_stand_in_as_that_stops_unless_the_upgrade_has_paused(sandbox, pause, stays_connected):
    with closing(set_up(sandbox)) as cluster:
        trapped(cluster, UPGRADE, REDIAL)
        assert any("stand-in" in pod for pod in burst(cluster))
        run(cluster, *UPGRADE, "--until=stand-in")
        time.sleep(pause)

        trapped(cluster, UPGRADE, STAND_IN_STOPS)

        assert any("stand-in" in pod for pod in burst(cluster)) == stays_connected
        run(cluster, *UPGRADE)
        runs("0.1.3", cluster)
