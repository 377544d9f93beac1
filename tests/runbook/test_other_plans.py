from contextlib import closing

import pytest

from tests.crash.tool import run
from tests.repairs import scenarios
from tests.repairs.scenarios import CONFIGURE, PROTECT
from tests.support.widgets import HOME, TARGET
from tests.support.widgets.cluster import MOVE, WidgetCluster
from tests.support.widgets.manifest import manifest


@pytest.mark.parametrize(
    "scenario", [pytest.param(CONFIGURE, id="config"), pytest.param(PROTECT, id="protect", marks=pytest.mark.slow)]
)
def test_a_repair_is_made_and_undone_by_hand(sandbox, person, scenario):
    with closing(scenario.set_up(sandbox)) as cluster:
        reader = person(cluster, *scenario.arguments[1:-1])

        reader.follow(reader.forward)
        scenario.applied(cluster)
        reader.follow(reader.back)
        scenario.original(cluster)


@pytest.mark.slow
@pytest.mark.parametrize("helm_major", [3, 4])
def test_a_page_writes_records_that_are_config_maps(in_config_maps, sandbox, person, helm_major):
    with closing(scenarios.installed(sandbox, helm_major)) as cluster:
        reader = person(cluster, *CONFIGURE.arguments[1:-1])
        assert "H4sI" not in reader.page  # how every packed record begins

        reader.follow(reader.forward)
        CONFIGURE.applied(cluster)
        reader.follow(reader.back)
        CONFIGURE.original(cluster)


@pytest.mark.slow
def test_another_operator_is_moved_and_brought_back_by_hand(sandbox, person):
    with closing(WidgetCluster.holding(sandbox, manifest("rotated"))) as cluster:
        reader = person(cluster, *MOVE)
        for blocks, namespace in ((reader.forward, TARGET), (reader.back, HOME)):
            with cluster.witness() as seen:
                reader.follow(blocks)
            assert seen.harm == []
            cluster.assert_only_in(namespace)


@pytest.mark.slow
def test_there_is_no_page_where_a_step_cannot_be_written_down(sandbox):
    with closing(scenarios.installed(sandbox, shared=True)) as cluster:
        assert "no runbook for this run" in run(cluster, "runbook", "separate-services", expect=3)
    with closing(WidgetCluster.holding(sandbox, manifest("cert-manager"))) as cluster:
        assert "no runbook for this run" in run(cluster, "runbook", *MOVE, expect=3)
    with closing(WidgetCluster.holding(sandbox, manifest("rotated"), helm=True)) as cluster:  # its key is in the chart
        assert "may hold a secret" in " ".join(run(cluster, "runbook", *MOVE, expect=3).split())
