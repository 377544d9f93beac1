"""A run that an earlier release paused or finished is resumed or rolled back by today's code."""

import subprocess
from contextlib import closing
from functools import partial

import pytest

from llmaz_migrate.api import Migrator
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, name_of
from tests.crash.moves import SURGE
from tests.crash.tool import run
from tests.formats.freeze import command_of, python_of
from tests.formats.journals import SAMPLES, pause, put_in_place, sample, stored_journal
from tests.gitops.scenarios import MANIFESTS, UNDER_FLUX
from tests.guard.scenarios import GUARDED
from tests.handover.scenarios import ANOTHER_CONTROLLER
from tests.lease.scenarios import MOVE_LEASE
from tests.operators.scenarios import MOVE_OPERATOR
from tests.releases.scenarios import EVERY_STEP, HOME
from tests.releases.test_unbundling import IN_PLACE
from tests.repairs.scenarios import CONFIGURE, PROTECT, SEPARATE
from tests.support.cluster import ROOT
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
# Today's code starts no stand-in, so the release itself pauses these runs.
BY_RELEASE = {"guarded": "62bca99", "manifests": "62bca99", "release": "62bca99"}
BY_RELEASE |= dict.fromkeys(("release-paused-1", "release-paused-2"), "bc3fe17")
# That release's `upgrade` has no --until.
UNTIL = """
import sys
from llmaz_migrate.api import Migrator
(migrator := Migrator()).apply(migrator.plan_upgrade(sys.argv[1]), until=sys.argv[2])
"""
PAUSED_SAMPLES = sorted(folder.name for folder in SAMPLES.glob("*-paused-*"))


def release_that_wrote(name, cluster, folder):
    if not (commit := BY_RELEASE.get(name) or BY_RELEASE.get(name.partition("-")[0])):
        return partial(run, cluster)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    if commit != "bc3fe17":
        return command_of(folder, cluster)
    return lambda _, chart, *words: python_of(folder, cluster)("-c", UNTIL, chart, words[-1].removeprefix("--until="))


def assert_ends_without_harm(scenario, cluster, placed, *, forward):
    with scenario.watch(cluster) as seen:
        run(cluster, *(scenario.arguments if forward else scenario.rollback))

    assert not seen.harm
    (scenario.applied if forward else scenario.original)(cluster)
    (ended,) = Migrator(str(cluster.kubeconfig)).runs()
    assert (ended.id, ended.started_at) == (placed["id"], placed["started_at"])
    assert ended.state == ("applied" if forward else "rolled back")


@pytest.mark.slow
@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("name", PAUSED_SAMPLES)
def test_a_paused_run_ends_in_either_direction(sandbox, tmp_path, name, direction):
    frozen, scenario = sample(name), PAUSED[name.partition("-")[0]]
    with closing(scenario.set_up(sandbox)) as cluster:
        pause(release_that_wrote(name, cluster, tmp_path), scenario, cluster, frozen["checkpoint"])
        placed = put_in_place(frozen, cluster)

        assert_ends_without_harm(scenario, cluster, placed, forward=direction == "forward")


@pytest.mark.slow
@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("step", ["move-stage", "move-drain", "helm"])
def test_a_move_to_a_stand_in_ends_in_either_direction(sandbox, tmp_path, step, direction):
    with closing(TO_0_1_4.set_up(sandbox)) as cluster:
        pause(release_that_wrote("release", cluster, tmp_path), TO_0_1_4, cluster, step)

        assert_ends_without_harm(TO_0_1_4, cluster, stored_journal(cluster), forward=direction == "forward")


def test_a_stand_in_is_the_old_side_of_the_hand_over(sandbox):
    frozen = sample("guarded-paused-1")
    (controller,) = frozen["snapshot"]["controllers"]
    with closing(GUARDED.set_up(sandbox)) as cluster:
        pause(partial(run, cluster), GUARDED, cluster, "crds")
        placed = put_in_place(frozen, cluster)
        for obj in controller["stand_in"]:
            cluster.client.create(obj)
        cluster.client.patch(kinds.DEPLOYMENT.ref("herder", HOME), {"spec": {"replicas": 0}})
        cluster.wait_until(
            lambda: ["stand-in" in name_of(each) for each in cluster.client.list(kinds.POD, HOME)] == [True]
        )

        assert_ends_without_harm(GUARDED, cluster, placed, forward=True)

        assert not any(cluster.client.get(Ref.of(obj)) for obj in controller["stand_in"])


@pytest.mark.slow
@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_upgrade_is_rolled_back(sandbox, name):
    scenario = FINISHED[name]
    with closing(scenario.set_up(sandbox)) as cluster:
        run(cluster, *scenario.arguments)
        placed = put_in_place(sample(name), cluster)

        assert_ends_without_harm(scenario, cluster, placed, forward=False)
