"""A full ResourceQuota lets an upgrade through if the new pods fit in place of the old ones."""

from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.workloads import max_unavailable
from llmaz_migrate.operators.quotas import requested_in
from tests.checks.helpers import quota
from tests.crash.tool import run
from tests.releases.scenarios import HOME, ROLLBACK, chart, chart_version, installed, pods
from tests.upgrade.scenarios import unwrapped

RECREATE = {"type": "Recreate"}
ONE_DOWN = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}


def web(version, strategy=None, *sidecars, replicas=2, tag=None, **resources):
    resources = resources or {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}
    main = {"name": "main", "image": f"example.com/idle:{tag or version}", "resources": resources}
    spec = {"replicas": replicas, "strategy": strategy, "template": {"spec": {"containers": [main, *sidecars]}}}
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


def test_a_new_pod_must_fit_in_place_of_an_old_one_that_stops_first(sandbox):
    def is_refused(new):
        done = cluster.migrate("upgrade", new, "--dry-run", expect=None)
        assert done.returncode == 0 or "exceeded quota" in unwrapped(done.stdout + done.stderr)
        return done.returncode == 3

    with closing(installed(sandbox, web("1.0.0"), "--wait")) as cluster:
        full = quota(cluster, "full", {"pods": "2", "requests.cpu": "900m"}, HOME)
        assert not is_refused(web("2.0.0", ONE_DOWN))
        assert not is_refused(web("2.0.0", replicas=1, tag="1.0.0"))
        assert is_refused(web("2.0.0"))
        assert is_refused(web("2.0.0", ONE_DOWN, replicas=3))
        assert is_refused(web("2.0.0", ONE_DOWN, tag="1.0.0", limits={"cpu": "500m"}))  # now its request too

        defaults = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "400m"}}]}
        cluster.client.create(Kind("v1", "LimitRange").new("defaults", HOME, spec=defaults))
        assert is_refused(web("2.0.0", ONE_DOWN, {"name": "side", "image": "example.com/idle:1"}))

        cluster.client.patch(full, {"spec": {"hard": {"requests.cpu": "150m"}}})
        assert is_refused(web("2.0.0", ONE_DOWN, requests={"cpu": "50m"}))  # the old pods could not come back


def test_a_refusal_tells_the_size_of_the_admitted_pod():
    refusal = "exceeded quota: full, requested: limits.memory=1Gi,pods=1, used: limits.memory=2Gi,pods=2, limited: x=1"
    assert requested_in(refusal) == {"limits.memory": 2**30, "pods": 1}


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [RECREATE, ONE_DOWN])
def test_a_deployment_that_fills_its_quota_upgrades_and_rolls_back(sandbox, strategy):
    with closing(installed(sandbox, web("1.0.0", strategy), "--wait")) as cluster:
        quota(cluster, "full", {"pods": "2"}, HOME)
        run(cluster, "upgrade", web("2.0.0", strategy), "--yes")
        assert chart_version(cluster) == "2.0.0"
        run(cluster, *ROLLBACK)
        assert chart_version(cluster) == "1.0.0"
