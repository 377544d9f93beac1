"""A run that an earlier release paused or finished is resumed or rolled back by today's code."""

from contextlib import closing
from functools import partial

import pytest

from llmaz_migrate.api import Migrator
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of
from llmaz_migrate.sandbox import lws
from tests.crash.moves import SURGE
from tests.crash.tool import run
from tests.formats.journals import SAMPLES, pause, put_in_place, sample
from tests.gitops.scenarios import MANIFESTS, UNDER_FLUX
from tests.guard.scenarios import GUARDED
from tests.handover.scenarios import ANOTHER_CONTROLLER
from tests.lease.scenarios import MOVE_LEASE
from tests.operators.scenarios import MOVE_OPERATOR
from tests.releases.scenarios import EVERY_STEP
from tests.releases.test_unbundling import IN_PLACE
from tests.repairs.scenarios import CONFIGURE, PROTECT, SEPARATE
from tests.upgrade.scenarios import TO_0_1_4

PAUSED = {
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
FINISHED = {
    "flux-1": UNDER_FLUX,
    "guarded-1": GUARDED,
    "manifests-1": MANIFESTS,
    "release-3": EVERY_STEP,
    "release-4": TO_0_1_4,
    "release-5": ANOTHER_CONTROLLER,
    "unbundle-1": IN_PLACE,
}
UPGRADES_OF_0_1_0 = ("release-paused-1", "release-paused-2")
REDIALLED = "llmaz-migrate.io/redialled"
IN_CI = ("guarded-paused-1", "forward")
CASES = [
    pytest.param(folder.name, direction, marks=[] if (folder.name, direction) == IN_CI else [pytest.mark.slow])
    for folder in sorted(SAMPLES.glob("*-paused-*"))
    for direction in ("forward", "backward")
]


def forget_the_redial(cluster):
    """0.1.0 toggled the trailing slash, and left no annotation."""
    for ref in (kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME), kinds.VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME)):
        assert REDIALLED in annotations_of(cluster.client.get(ref))
        cluster.client.patch(ref, {"metadata": {"annotations": {REDIALLED: None}}})


def assert_ends_without_harm(scenario, cluster, placed, *, forward):
    with scenario.watch(cluster) as seen:
        run(cluster, *(scenario.arguments if forward else scenario.rollback))

    assert not seen.harm
    (scenario.applied if forward else scenario.original)(cluster)
    (ended,) = Migrator(str(cluster.kubeconfig)).runs()
    assert (ended.id, ended.started_at) == (placed["id"], placed["started_at"])
    assert ended.state == ("applied" if forward else "rolled back")


@pytest.mark.parametrize(("name", "direction"), CASES)
def test_a_paused_run_ends_in_either_direction(sandbox, name, direction):
    frozen, scenario = sample(name), PAUSED[name.partition("-")[0]]
    with closing(scenario.set_up(sandbox)) as cluster:
        pause_after = partial(pause, partial(run, cluster), scenario, cluster)
        if name in UPGRADES_OF_0_1_0:  # its own snapshot must decide how the operator moves
            pause_after("protect")
            put_in_place(frozen | {"checkpoint": "protect"}, cluster)
        pause_after(frozen["checkpoint"])
        placed = put_in_place(frozen, cluster)
        if name in UPGRADES_OF_0_1_0 and frozen["checkpoint"] == "stand-in":
            forget_the_redial(cluster)

        assert_ends_without_harm(scenario, cluster, placed, forward=direction == "forward")


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_upgrade_is_rolled_back(sandbox, name):
    scenario = FINISHED[name]
    with closing(scenario.set_up(sandbox)) as cluster:
        run(cluster, *scenario.arguments)
        placed = put_in_place(sample(name), cluster)

        assert_ends_without_harm(scenario, cluster, placed, forward=False)
