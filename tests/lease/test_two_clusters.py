"""The real kube-scheduler contends for the Lease, from one API server's cluster in another's."""

import shlex
import time

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, name_of
from llmaz_migrate.sandbox.node.container import ASKS_THE_PROGRAM
from tests.crash.harness import check_sample
from tests.crash.relay import relayed, write_of
from tests.crash.tool import run
from tests.docs.pages import blocks
from tests.kube.relays import pass_on, reset
from tests.lease.scenarios import TWO_CLUSTERS
from tests.lease.tenancy import ACCOUNT, DEPLOYMENT, FLAG, MANAGEMENT, NEW, OLD, arguments, both, container_of


def assert_handed_over(seen, old, new):
    assert seen.harm == []
    assert [term.lease.partition("/")[0] for term in (seen.terms[0], seen.terms[-1])] == [old, new]
    events = seen.events
    last_fence = len(events) - 1 - events[::-1].index((old, "fenced"))
    assert events[:2] == [(old, "led"), (new, "fenced")]
    assert {place for place, _ in events[2:last_fence]} <= {old}
    assert events[last_fence:] == [(old, "fenced"), (new, "open"), (new, "led"), (old, "gone")]


def ready_only_as_leader(spec):
    container_of(spec)["readinessProbe"] = {"httpGet": {"path": ASKS_THE_PROGRAM, "port": 80}}


def test_the_lease_moves_within_the_tenant_cluster_and_back(make_tenancy):
    (script,) = blocks("docs/moving-leases.md", "sh")
    there, back = (shlex.split(line)[1:] for line in script.replace("\\\n", "").splitlines())
    tenancy = make_tenancy(lambda spec: spec.update(replicas=2))
    spec, before, writes = tenancy.client.get(DEPLOYMENT)["spec"], tenancy.in_tenant(), []

    def note(exchange):
        if exchange.server.cluster == "tenant" and exchange.command != "GET":
            writes.append(f"{exchange.path} {exchange.body}")
        return pass_on(exchange, exchange.ask_upstream())

    with relayed(tenancy.kubeconfig, note) as kubeconfig:
        with tenancy.witness() as seen:
            output = run(tenancy, *there, "--yes", kubeconfig=kubeconfig)
        assert_handed_over(seen, OLD, NEW)
        assert f"ServiceAccount {OLD}/{ACCOUNT['name']}" in output
        assert tenancy.in_tenant() == tenancy.after_the_move(before)
        assert str(tenancy.client.get(DEPLOYMENT)["spec"]) == str(spec).replace(f"{FLAG}={OLD}", f"{FLAG}={NEW}")
        assert "already" in run(tenancy, "apply", *arguments(), "--yes")
        run(tenancy, "verify", *arguments())

        with tenancy.witness() as seen:
            run(tenancy, *back, "--yes", kubeconfig=kubeconfig)
    assert_handed_over(seen, NEW, OLD)
    assert tenancy.in_tenant() == before
    assert tenancy.client.get(DEPLOYMENT)["spec"] == spec
    assert writes and not [write for write in writes if MANAGEMENT in write]
    run(tenancy, "verify", *arguments(), expect=1)


@pytest.mark.slow
def test_an_operator_moves_in_its_own_cluster_while_its_lease_moves_in_the_tenant(make_tenancy):
    tenancy = make_tenancy()
    before, move = tenancy.in_tenant(), (*arguments("move-operator", flag=None), "--to-namespace=operators")
    for code, mistake in (("management-namespace", "operators"), ("no-lease-namespace", "nowhere")):
        assert code in run(tenancy, "plan", *move, f"--set=lease-namespace={mistake}", expect=3)

    with tenancy.witness() as seen:
        run(tenancy, "apply", *move, "--yes")
    assert_handed_over(seen, OLD, NEW)
    assert {Ref.of(pod).namespace for pod in tenancy.pods()} == {"operators"}
    assert tenancy.in_tenant() == tenancy.after_the_move(before)
    run(tenancy, "verify", *move)
    mistaken = both(tenancy.sandbox, tenancy.sandbox, "mistaken")
    assert "other-lease-cluster" in run(tenancy, "rollback", "--yes", kubeconfig=mistaken, expect=3)

    with tenancy.witness() as seen:
        run(tenancy, "rollback", "--yes")
    assert_handed_over(seen, NEW, OLD)
    assert {Ref.of(pod).namespace for pod in tenancy.pods()} == {MANAGEMENT}
    assert tenancy.in_tenant() == before


@pytest.mark.slow
def test_a_run_outlasts_either_cluster_being_briefly_away_and_knows_its_tenant(make_tenancy):
    tenancy = make_tenancy()
    away_until = {"tenant": 0, "sandbox": 0}

    def away_after_each_step_of_the_hand_over(exchange):
        if time.monotonic() < away_until[exchange.server.cluster]:
            return reset(exchange)
        response, write = exchange.ask_upstream(), write_of(exchange)
        if "/replicasets/" in write or write.startswith(f"PATCH {OLD}/leases"):
            away_until["tenant" if "/replicasets/" in write else "sandbox"] = time.monotonic() + 1
        return pass_on(exchange, response)

    with tenancy.witness() as seen, relayed(tenancy.kubeconfig, away_after_each_step_of_the_hand_over) as flaky:
        run(tenancy, "apply", *arguments(), "--yes", "--until=stage")
        mistaken = both(tenancy.sandbox, tenancy.sandbox, "mistaken")
        for command in ("apply", "rollback"):
            assert "other-lease-cluster" in run(tenancy, command, "--yes", kubeconfig=mistaken, expect=3)
        run(tenancy, "apply", "--yes", kubeconfig=flaky)
        assert all(away_until.values()) and tenancy.leading_namespaces() == [NEW]
        run(tenancy, "rollback", "--yes", kubeconfig=flaky)
    assert seen.harm == []
    assert list(tenancy.leases()) == tenancy.leading_namespaces() == [OLD]


def test_pods_that_turn_ready_only_as_leader_are_handed_over_to(make_tenancy):
    def edit(spec):
        ready_only_as_leader(spec)
        container = container_of(spec)
        container["command"] += container["args"].pop(1).split("=")

    tenancy = make_tenancy(edit)
    with tenancy.witness() as seen:
        run(tenancy, "apply", *arguments(ready_wait=2), "--yes")
    assert_handed_over(seen, OLD, NEW)
    assert container_of(tenancy.client.get(DEPLOYMENT)["spec"])["command"] == ["kube-scheduler", f"--{FLAG}", NEW]


def test_a_deployment_that_recreates_never_has_old_and_new_pods_at_once(make_tenancy):
    tenancy = make_tenancy(lambda spec: spec.update(strategy={"type": "Recreate"}))
    old = list(map(name_of, tenancy.pods()))
    with tenancy.witness() as seen:
        run(tenancy, "apply", *arguments(), "--yes", "--until=reroute")
        assert list(map(name_of, tenancy.pods())) == old
        run(tenancy, "apply", "--yes")
    assert_handed_over(seen, OLD, NEW)
    assert tenancy.client.get(DEPLOYMENT)["spec"]["strategy"] == {"type": "Recreate"}


@pytest.mark.slow
def test_mistakes_are_refused_or_undone_while_the_old_leader_leads_on(make_tenancy):
    tenancy = make_tenancy(ready_only_as_leader)
    holders, spec, before = tenancy.leases(), tenancy.client.get(DEPLOYMENT)["spec"], tenancy.in_tenant()
    for code, mistake in {
        "no-lease": {"lease_context": None},
        "no-lease-namespace": {"lease_namespace": "nowhere"},
        "management-namespace": {"lease_namespace": MANAGEMENT},
        "flag-mismatch": {"flag": "leader-elect-resource-name"},
        "flag-unclear": {"container": "other"},
    }.items():
        assert code in run(tenancy, "apply", *arguments(**mistake), "--yes", expect=3)
    stranger = kinds.LEASE.new(tenancy.lease_name, NEW, spec={"holderIdentity": "stranger"})
    tenancy.tenant.client.create(stranger)
    assert "lease-taken" in run(tenancy, "plan", *arguments(), expect=3)
    tenancy.tenant.client.delete(kinds.LEASE.ref(tenancy.lease_name, NEW))

    unknown_flag = arguments(flag="no-such-flag")
    output = run(tenancy, "apply", *unknown_flag, "--yes", expect=1)
    assert "CrashLoopBackOff" in output and "rolled back" in output
    assert (tenancy.leases(), tenancy.client.get(DEPLOYMENT)["spec"], tenancy.in_tenant()) == (holders, spec, before)


@pytest.mark.slow
def test_the_plan_warns_when_no_role_binding_shows_who_holds_the_lease(make_tenancy):
    tenancy = make_tenancy()
    client = tenancy.tenant.client
    everything = {"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": "cluster-admin"}
    binding = client.create(kinds.CLUSTER_ROLE_BINDING.new("everything", roleRef=everything, subjects=[ACCOUNT]))
    try:
        client.delete(kinds.ROLE_BINDING.ref("remote-election", OLD))
        assert "identity-unknown" in run(tenancy, "plan", *arguments())
    finally:
        client.delete(Ref.of(binding))  # the tenant cluster outlives the test


@pytest.mark.slow
@pytest.mark.parametrize("down", ["tenant", "sandbox"])
@pytest.mark.parametrize(("command", "place"), [("apply", NEW), ("rollback", OLD)])
def test_a_run_goes_on_after_an_api_server_was_down(make_tenancy, down, command, place):
    tenancy = make_tenancy()
    plane = getattr(tenancy, down)
    with tenancy.witness() as seen:
        run(tenancy, "apply", *arguments(), "--yes", "--until=drain")
        plane.stop_api_server()
        try:
            run(tenancy, command, "--yes", "--timeout=2", expect=1)
        finally:
            plane.start_api_server()
        run(tenancy, command, "--yes")
    assert seen.harm == []
    assert list(tenancy.leases()) == tenancy.leading_namespaces() == [place]


@pytest.mark.slow
def test_a_killed_run_is_finished_by_either_command(sandbox):
    check_sample(TWO_CLUSTERS, sandbox, seed=1)
