"""A run that a release began and did not finish is finished or undone by today's code."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of
from llmaz_migrate.sandbox import lws
from tests.crash.moves import SURGE
from tests.formats.freeze import SAMPLES
from tests.formats.unfinished import pause, put_in_place, stored_journal
from tests.gitops.scenarios import MANIFESTS
from tests.guard.scenarios import GUARDED
from tests.lease.scenarios import MOVE_LEASE
from tests.operators.scenarios import MOVE_OPERATOR
from tests.repairs.scenarios import CONFIGURE, PROTECT, SEPARATE
from tests.upgrade.scenarios import TO_0_1_4

SCENARIOS = {
    "config": CONFIGURE,
    "guarded": GUARDED,
    "lease": MOVE_LEASE,
    "manifests": MANIFESTS,
    "move": SURGE,
    "operator": MOVE_OPERATOR,
    "protect": PROTECT,
    "release": TO_0_1_4,
    "separate": SEPARATE,
}
REDIALLED = "llmaz-migrate.io/redialled"
IN_CI = {("config-paused-1", "forward"), ("protect-paused-1", "backward"), ("move-paused-1", "forward")}
CASES = [
    pytest.param(folder.name, direction, marks=[] if (folder.name, direction) in IN_CI else [pytest.mark.slow])
    for folder in sorted(SAMPLES.glob("*-paused-*"))
    for direction in ("forward", "backward")
]


def forget_the_redial(cluster):
    """0.1.0 respelled the paths, and left no annotation."""
    for ref in (kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME), kinds.VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME)):
        assert REDIALLED in annotations_of(cluster.client.get(ref))
        cluster.client.patch(ref, {"metadata": {"annotations": {REDIALLED: None}}})


@pytest.mark.parametrize(("sample", "direction"), CASES)
def test_a_paused_run_of_a_release_ends_in_either_direction(sandbox, sample, direction):
    frozen, forward = json.loads((SAMPLES / sample / "journal.json").read_text()), direction == "forward"
    scenario = SCENARIOS[sample.partition("-")[0]]
    with closing(scenario.set_up(sandbox)) as cluster:
        if sample.startswith("release"):  # its own snapshot must decide how the operator moves
            pause(cluster.migrate, scenario, cluster, "protect")
            put_in_place(frozen | {"checkpoint": "protect"}, cluster)
        pause(cluster.migrate, scenario, cluster, frozen["checkpoint"])
        placed = put_in_place(frozen, cluster)
        if sample == "release-paused-2":
            forget_the_redial(cluster)

        with scenario.watch(cluster) as seen:
            cluster.migrate(*(scenario.arguments if forward else scenario.rollback))

        assert not seen.harm
        (scenario.applied if forward else scenario.original)(cluster)
        ended = stored_journal(cluster)
        assert (ended["id"], ended["direction"], ended["finished"]) == (placed["id"], direction, True)
        assert (ended["started_at"], ended["plan"]) == (frozen["started_at"], frozen["plan"])
