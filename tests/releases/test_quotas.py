"""A full ResourceQuota refuses only an upgrade that could not roll out under Helm either."""

from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.workloads import max_unavailable
from tests.checks.helpers import quota
from tests.crash.tool import run
from tests.releases.scenarios import HOME, ROLLBACK, chart, chart_version, installed, pods
from tests.upgrade.scenarios import unwrapped

RECREATE = {"type": "Recreate"}
ONE_DOWN = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}


def web(version, strategy=None, *, replicas=2, cpu="100m", tag=None):
    main = {"name": "main", "image": f"example.com/idle:{tag or version}", "resources": {"requests": {"cpu": cpu}}}
    spec = {"replicas": replicas, "strategy": strategy, "template": {"spec": {"containers": [main]}}}
    return chart(version, merged(pods(kinds.DEPLOYMENT, "web", {"app": "web"}), {"spec": spec}))


@pytest.mark.parametrize(
    ("replicas", "strategy", "stopped"),
    [
        (3, None, 0),
        (4, None, 1),
        (3, RECREATE, 3),
        (3, ONE_DOWN, 1),
        (3, {"rollingUpdate": {"maxUnavailable": "70%"}}, 2),
        (3, {"rollingUpdate": {"maxSurge": "0%"}}, 1),
    ],
)
def test_how_many_pods_a_rollout_stops_first(replicas, strategy, stopped):
    assert max_unavailable({"spec": {"replicas": replicas, "strategy": strategy}}) == stopped


def test_new_pods_are_counted_in_place_of_those_that_stop_first(sandbox):
    def is_refused(new):
        done = cluster.migrate("upgrade", new, "--dry-run", expect=None)
        assert done.returncode == 0 or "exceeded quota" in unwrapped(done.stdout + done.stderr)
        return done.returncode == 3

    with closing(installed(sandbox, web("1.0.0"), "--wait")) as cluster:
        full = quota(cluster, "full", {"requests.cpu": "200m"}, HOME)
        assert is_refused(web("2.0.0"))
        assert is_refused(web("2.0.0", ONE_DOWN, cpu="101m"))
        assert not is_refused(web("2.0.0", ONE_DOWN))
        assert not is_refused(web("2.0.0", replicas=1, tag="1.0.0"))

        cluster.client.patch(full, {"spec": {"hard": {"requests.cpu": "150m"}}})
        assert is_refused(web("2.0.0", ONE_DOWN))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [RECREATE, ONE_DOWN])
def test_a_deployment_that_fills_its_quota_upgrades_and_rolls_back(sandbox, strategy):
    with closing(installed(sandbox, web("1.0.0", strategy), "--wait")) as cluster:
        quota(cluster, "full", {"pods": "2"}, HOME)
        run(cluster, "upgrade", web("2.0.0", strategy), "--yes")
        assert chart_version(cluster) == "2.0.0"
        run(cluster, *ROLLBACK)
        assert chart_version(cluster) == "1.0.0"
