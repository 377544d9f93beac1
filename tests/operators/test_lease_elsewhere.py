"""move-operator when the Lease does not simply follow the pods."""

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import name_of
from tests.crash.harness import check_sample, comparable
from tests.operators.scenarios import MOVE_OPERATOR
from tests.support.widgets import HOME, LEASE, NAME, TARGET
from tests.support.widgets.cluster import MOVE
from tests.support.widgets.manifest import grant, manifest

GRANT = f"llmaz-migrate-{LEASE}"


def electing_in(namespace):
    objects = manifest("rotated")
    objects.container["args"].remove("--rotate=true")  # which leaves a static Secret that holds its CA's key
    objects.container["args"].append(f"--lease-namespace={namespace}")
    if namespace != HOME:
        objects += grant(namespace, ["leases"])
    return objects


def assert_copy_holds(cluster, namespace):
    lease = cluster.client.get(kinds.LEASE.ref(LEASE, namespace))
    assert lease["spec"]["holderIdentity"].partition("_")[0] in map(name_of, cluster.pods(TARGET))
    return lease


@pytest.mark.slow
@pytest.mark.parametrize(
    ("namespace", "options"),
    [pytest.param("default", (), marks=pytest.mark.slow), (HOME, (f"--lease-namespace={HOME}",))],
)
def test_a_lease_that_stays_is_left_to_its_own_election(install, namespace, options):
    cluster = install(electing_in(namespace))
    uid = cluster.client.get(kinds.LEASE.ref(LEASE, namespace))["metadata"]["uid"]

    cluster.moved(*options)

    assert assert_copy_holds(cluster, namespace)["metadata"]["uid"] == uid
    bound = cluster.client.get(kinds.ROLE_BINDING.ref(GRANT if options else NAME, namespace))["subjects"]
    assert [subject["namespace"] for subject in bound] == [TARGET]


@pytest.mark.slow
def test_a_lease_in_a_third_namespace_joins_the_pods_and_goes_back(install):
    cluster = install(electing_in("default"))
    before = comparable(cluster.dump(), "original")
    assert "no-lease-namespace" in cluster.findings("--lease-namespace=nowhere")
    assert "--lease-namespace" in cluster.tool("plan", *MOVE, "--set=flag=lease-namespace", expect=2)

    cluster.moved(f"--lease-namespace={TARGET}")

    assert_copy_holds(cluster, TARGET)
    assert cluster.client.get(kinds.ROLE_BINDING.ref(GRANT, TARGET))["subjects"][0]["namespace"] == TARGET
    assert "move-lease" in cluster.tool("plan", *MOVE, "--lease-namespace=default", expect=3)
    cluster.rolled_back()
    assert comparable(cluster.dump(), "original") == before


@pytest.mark.slow
def test_a_killed_run_is_finished_by_either_command(sandbox):
    check_sample(MOVE_OPERATOR, sandbox, seed=1)
