"""Ways in which moving an operator has gone wrong for others."""

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.leases import is_lasting_fence
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import CONTROLLER, NEW, OLD, migrator, move
from tests.support.cluster import STEADY, with_flags


@pytest.mark.slow
def test_slow_pods_beside_a_neighbour_with_their_label_cost_no_request_either_way(make_cluster):
    cluster = make_cluster(with_flags(*STEADY, "--model-serve-delay=1s"))
    client, selector = cluster.client, cluster.client.get(CONTROLLER)["spec"]["selector"]

    with cluster.witness() as forward:
        move(cluster)

    slices = client.list(kinds.ENDPOINT_SLICE, NEW, labels=f"kubernetes.io/service-name={lws.SERVICE_NAME}")
    behind = {end["targetRef"]["name"] for each in slices for end in each["endpoints"]}
    assert behind == {name_of(pod) for pod in cluster.lws_pods(NEW)} and len(behind) == 2
    assert client.get(kinds.DEPLOYMENT.ref(CONTROLLER.name, NEW))["spec"]["selector"] == selector

    with cluster.witness() as backward:
        migrator(cluster).rollback()

    assert forward.harm == backward.harm == []


@pytest.mark.slow
def test_the_fence_of_a_paused_run_holds_with_nobody_to_renew_it(cluster):
    move(cluster, until="stage")
    renewals = set()

    # They take longer than the 9 s after which an ordinary Lease would be free.
    cluster.wait_until(lambda: renewals.add(cluster.lease(OLD)["spec"]["renewTime"]) or len(renewals) > 27, seconds=300)

    assert is_lasting_fence(cluster.lease(NEW)) and cluster.leading_namespaces() == [OLD]
    assert {f"Lease in {OLD}", f"Lease in {NEW}"} <= migrator(cluster).status().health.facts.keys()
