"""Helm 4 applies on the server, and stops at a field that a hand-over has written."""

from contextlib import closing

import pytest

from tests.crash.harness import Case, trapped
from tests.crash.tool import run
from tests.handover.scenarios import ANOTHER_CONTROLLER, runs, set_up
from tests.upgrade import scenarios as llmaz

RECORD = f"PUT {llmaz.HOME}/secrets/sh.helm.release.v1.llmaz.vN"


@pytest.mark.slow
def test_a_rollback_follows_an_upgrade_that_left_no_revision_deployed(sandbox):
    with closing(set_up(sandbox, major=4)) as cluster:
        trapped(cluster, ANOTHER_CONTROLLER.arguments, Case("apply", "after", RECORD, 1, "rollback"))
        assert "deployed" not in {each["status"] for each in llmaz.history(cluster)}
        run(cluster, *llmaz.ROLLBACK)
        runs("0.1.2", cluster)
