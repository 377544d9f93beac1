"""Resuming is running a step again, so a step that has run must find nothing left to change."""

from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmaz_migrate.api import Migrator
from llmaz_migrate.api.proposer import prepared
from llmaz_migrate.catalog import loader
from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.engine.rehearsal import Rehearsal
from llmaz_migrate.handover.probes import CONFIGURATION as PROBE
from llmaz_migrate.kinds.procedure import RunOptions
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Step, create
from llmaz_migrate.sandbox import lws
from tests.checks.helpers import account, role_ref
from tests.crash.harness import STATE_NAMESPACE
from tests.crash.moves import SURGE
from tests.support.cluster import QUICK
from tests.support.seeded import seeded

TARGETS = ("llmaz-system", "default", "brand-new")
choices = st.fixed_dictionaries(
    {"to-namespace": st.sampled_from(TARGETS), "strategy": st.sampled_from(("surge", "recreate"))}
)
accounts = st.builds(account, st.sampled_from((lws.DEPLOYMENT_NAME, "other")), st.sampled_from((lws.HOME, *TARGETS)))
bindings = st.tuples(st.sampled_from(("", "default", lws.HOME)), st.lists(accounts, min_size=1, max_size=4))
callers = st.lists(st.sampled_from((lws.SERVICE_NAME, "other")), min_size=1, max_size=3)


def made_by_others(bindings, callers):
    for number, (namespace, subjects) in enumerate(bindings):
        kind = kinds.ROLE_BINDING if namespace else kinds.CLUSTER_ROLE_BINDING
        yield kind.new(f"theirs-{number}", namespace, roleRef=role_ref("ClusterRole", "view"), subjects=subjects)
    for number, services in enumerate(callers):
        configs = ({"service": {"namespace": lws.HOME, "name": name}} for name in services)
        webhooks = [{"name": f"w{index}.example.com", "clientConfig": each} for index, each in enumerate(configs)]
        yield kinds.VALIDATING_WEBHOOKS.new(f"theirs-{number}", webhooks=webhooks)


def test_in_any_installation_a_step_that_was_cut_anywhere_and_run_again_leaves_no_change_to_make(cluster):
    """Rehearsed over one reading of the cluster, with others' objects laid on it. The turn back comes at any step."""
    reading, plan = Migrator(str(cluster.kubeconfig)).reading(), loader.load("move-lws")

    @settings(seeded, max_examples=30)
    @given(choices, st.lists(bindings, max_size=3), st.lists(callers, max_size=2), st.integers(1, 8), st.data())
    def holds(given, bindings, callers, turn, data):
        live, procedure = Rehearsal(reading), prepared(plan, given, RunOptions("0123abcd", {}))

        def changes(actions):
            return [change for change in live.play([Step("", actions)])[0].changes if change.target != PROBE]

        changes(lambda _: (create(obj, "") for obj in made_by_others(bindings, callers)))
        snapshot, made = procedure.discover(live), 0
        for step in (*procedure.steps(snapshot, "forward")[:turn], *procedure.steps(snapshot, "backward")):
            cut = data.draw(st.integers(0, 15), label=f"{step.name} is cut after")
            made += len(changes(lambda live, step=step, cut=cut: islice(step.actions(live), cut)))
            made += len(changes(step.actions))
            assert changes(step.actions) == [], step.name
            assert not live.get(PROBE)
        assert made

    holds()


@pytest.mark.slow
def test_on_the_server_too_a_step_run_twice_writes_only_its_probe(sandbox, monkeypatch):
    """The server fills in defaults, and controllers act meanwhile. A rehearsal shows neither."""
    monkeypatch.setenv("LLMAZ_MIGRATE_SET", QUICK)
    cluster, events = SURGE.set_up(sandbox), []
    migrator, journal = (
        Migrator(str(cluster.kubeconfig), on_event=events.append),
        Journal(cluster.client, STATE_NAMESPACE),
    )

    for propose in (migrator.plan, migrator.plan_rollback):
        checkpoint = None
        for step in propose().steps:
            migrator.apply(propose(), until=step.name)
            (run,) = journal.runs()
            journal.save(run.model_copy(update={"checkpoint": checkpoint, "finished": False}))
            events.clear()
            migrator.apply(propose(), until=step.name)
            assert [event.step for event in events if event.kind == "checkpoint"] == [step.name]
            assert [event.text for event in events if event.kind == "write" and PROBE.name not in event.text] == []
            checkpoint = step.name
    SURGE.original(cluster)
    cluster.close()
