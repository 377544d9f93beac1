"""Clusters with no room for a second copy."""

import pytest

from tests.move.comparing import users_objects
from tests.support.cluster import lws_deployment


@pytest.fixture
def tight(sandbox, make_cluster):
    def make(replicas):
        def edit(objects):
            deployment = lws_deployment(objects)["spec"]
            deployment["replicas"] = replicas
            deployment["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}

        cluster = make_cluster(edit)
        sandbox.set_cpu(f"{replicas}.5")
        return cluster

    return make


@pytest.mark.parametrize("until", ["stage", "drain", "clean-up"])
@pytest.mark.slow
def test_replicas_are_traded_one_for_one_and_back(tight, until):
    cluster = tight(replicas=2)
    before = users_objects(cluster)

    with cluster.witness() as seen:
        said = cluster.migrate("apply", "--yes", "--until", until, "--set", "api-server-wait=1").stderr
        pods = len(cluster.lws_pods("llmaz-system"))
        cluster.migrate("rollback", "--yes")

    assert "a single pod of lws serves" in said
    assert pods == (2 if until == "clean-up" else 1)
    assert seen.harm == []
    assert users_objects(cluster) == before


@pytest.mark.slow
def test_one_replica_with_no_room_needs_recreate_which_warns_first(tight):
    cluster = tight(replicas=1)
    before = users_objects(cluster)
    assert "--strategy recreate" in cluster.migrate("apply", "--yes", expect=3).stderr

    with cluster.witness() as seen:
        said = cluster.migrate("apply", "--yes", "-v", "--strategy", "recreate").stderr
        moved = cluster.leading_namespaces()
        cluster.migrate("rollback", "--yes")

    assert said.index("WILL BE REFUSED") < said.index("\n  patch Deployment")
    assert moved == ["llmaz-system"]
    assert (seen.two_leaders, seen.lost_workloads) == ([], 0)
    assert users_objects(cluster) == before
