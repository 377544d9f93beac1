"""The old leader stops only when the new pods can lead, and counts as stopped only on proof."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover.gates.leader import FenceWatched, MayLead, StoppedLeading
from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.handover.gates.pods import PodsTerminated
from llmaz_migrate.model import kinds
from llmaz_migrate.model.leases import FENCE_HOLDER
from llmaz_migrate.model.objects import Ref, name_of
from llmaz_migrate.operators.leases import duration_of
from tests.checks.helpers import CONTROLLER, NEW, OLD
from tests.crash.tool import Tool, run
from tests.support.widgets import HOME, NAME
from tests.support.widgets.cluster import MOVE, WidgetCluster
from tests.support.widgets.manifest import deployment, manifest
from tests.upgrade.scenarios import slow, unwrapped

ELECTION_RIGHTS = kinds.ROLE_BINDING.ref("lws-leader-election-rolebinding", NEW)
LEASE_MOVE = ("move-lease", f"--from-namespace={HOME}", f"--set=deployment={NAME}", "--set=flag=lease-namespace")


def test_new_pods_that_may_not_lead_are_found_before_the_old_leader_stops(cluster):
    run(cluster, "apply", "--yes", "--until=stage")
    leader = name_of(cluster.leader())
    cluster.client.delete(ELECTION_RIGHTS)

    said = unwrapped(run(cluster, "apply", "--yes", expect=1))

    assert "may not get and update Lease" in said and "was rolled back" in said
    assert name_of(cluster.leader()) == leader


@pytest.mark.slow
def test_a_wait_with_no_leader_ends_by_the_leases_terms_and_not_by_the_gate_timeout(cluster):
    run(cluster, "apply", "--yes", "--until=stage")
    run(cluster, "apply", "--yes", "--until=recreate-webhooks")
    with Tool(cluster, "apply", "--yes", "--until=drain") as tool:
        tool.wait()
    cluster.client.delete(ELECTION_RIGHTS)

    said = unwrapped(run(cluster, "apply", "--yes", "--set=gate-timeout=1h", expect=1))

    assert "after 20 s" in said and "was rolled back" in said
    assert cluster.leading_namespaces() == [OLD]


def test_a_leader_that_was_unready_and_then_deleted_by_force_does_not_count_as_stopped(cluster):
    live, client = ClusterLive(Clusters(str(cluster.kubeconfig), None)), cluster.client
    since, (forced, ended) = live.bookmark(kinds.POD, OLD), cluster.lws_pods()
    statuses = [each | {"ready": False} for each in forced["status"]["containerStatuses"]]
    unready = {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": statuses}
    client.patch(Ref.of(forced), {"status": unready}, subresource="status")

    client.delete(Ref.of(forced), grace=0)
    client.delete(Ref.of(ended))
    cluster.wait_until(lambda: not client.get(Ref.of(ended)))

    def state(pod, waited):
        return StoppedLeading(CONTROLLER, f"{name_of(pod)}_id", since, 15).check(live, waited).state

    assert (state(ended, 0), state(forced, 0), state(forced, 15)) == ("done", "waiting", "done")


def test_a_gate_that_passes_without_proof_says_so(cluster):
    live, absent = ClusterLive(Clusters(str(cluster.kubeconfig), None)), kinds.DEPLOYMENT.ref("absent", OLD)
    (lease,) = map(Ref.of, cluster.client.list(kinds.LEASE, OLD))
    since, holder = live.bookmark(kinds.POD, OLD), f"{name_of(cluster.leader())}_id"

    def said(gate):
        verdict = gate.check(live, 15)
        assert verdict.state == "done"
        return verdict.detail

    assert f"2 pods of {CONTROLLER} did not terminate" in said(PodsTerminated(CONTROLLER, 15))
    assert "still being deleted" in said(Gone(CONTROLLER, 15))
    assert "was not seen to terminate" in said(StoppedLeading(CONTROLLER, holder, since, 15))
    assert "cannot be checked" in said(MayLead((CONTROLLER, lease), (absent, lease)))
    assert "has been acquired" in said(FenceWatched(lease, 15))
    proven = (PodsTerminated(absent, 15), Gone(absent, 15), MayLead((CONTROLLER, lease), (CONTROLLER, lease)))
    assert list(map(said, proven)) == ["", "", ""]


@pytest.mark.parametrize(
    ("holder", "flags", "seconds"),
    [
        ("pod_id", [], 1),
        ("", [], 15),
        (FENCE_HOLDER, [], 15),
        ("", ["--leader-elect-lease-duration=2m17s"], 137),
        ("", ["--lease-duration", "40s"], 40),
    ],
)
def test_only_a_lease_that_a_pod_holds_tells_the_operators_term(holder, flags, seconds):
    operator = deployment(NAME, HOME, "widgets:1")
    operator["spec"]["template"]["spec"]["containers"][0]["args"] = flags
    assert duration_of({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 1}}, operator) == seconds


@pytest.mark.parametrize("plan", [MOVE, slow((*LEASE_MOVE, "--lease-namespace=default"))], ids=["move", "lease"])
@pytest.mark.slow
def test_an_election_that_ignores_the_fence_is_found_before_anything_depends_on_it(sandbox, plan):
    objects = manifest("rotated")
    objects.container["args"].append("--old-client=true")
    with closing(WidgetCluster.holding(sandbox, objects)) as cluster:
        before = sorted(map(name_of, cluster.pods(HOME)))

        said = unwrapped(cluster.tool("apply", *plan, "--yes", "--set=fence-wait=60", expect=1))

        assert "despite the fence" in said and "--strategy recreate" in said and "was rolled back" in said
        assert sorted(map(name_of, cluster.pods(HOME))) == before
        cluster.assert_only_in(HOME)


@pytest.mark.slow
def test_an_election_that_respects_the_fence_passes_the_whole_trial(sandbox):
    with closing(WidgetCluster.holding(sandbox, manifest("rotated"))) as cluster:
        assert "no new pod has acquired Lease" in cluster.moved("--set=fence-wait=60")


def test_status_says_that_nobody_leads_and_that_a_killed_run_has_stopped(cluster):
    with Tool(cluster, "apply", "--yes", "-v", "--set=api-server-wait=100") as tool:
        cluster.wait_until(lambda: "to see the switch" in tool.output, "the switch", seconds=120)
        assert "has stopped" not in run(cluster, "status")
    cluster.scale(0)  # as far as drain comes with its first write

    said = cluster.wait_until(lambda: "No leader" in (text := unwrapped(run(cluster, "status"))) and text)

    assert "This run has stopped" in said and "llmaz-migrate apply" in said
    assert "held by" not in said and "pid" not in said
    assert not json.loads(run(cluster, "status", "--output=json"))["lock_holder"]
