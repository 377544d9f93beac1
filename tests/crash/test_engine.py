"""The engine with steps of our own, on an API server with no operator."""

import json
import threading
import time
import uuid
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.dry_run import dry_run
from llmaz_migrate.engine.events import EventRecorder
from llmaz_migrate.engine.executor import Executor, Stopped
from llmaz_migrate.engine.journal import Journal, encode
from llmaz_migrate.engine.lock import Lock, LockLost
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.engine.writes import write
from llmaz_migrate.errors import MigrateError, Refused, StepFailed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Step, create, delete
from llmaz_migrate.model.events import Event
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.run import Run
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token
from llmaz_migrate.sandbox.wait import wait_until
from tests.crash.relay import relayed
from tests.kube.relays import answer, forward, lose_reply, reset

RUN = Run(
    id="0123abcd", number=1, title="A test", started_at="2025-01-01T00:00:00Z", plan={}, parameters={}, snapshot={}
)


@pytest.fixture
def engine(control_plane, tmp_path):
    """Its context `far` is a second way to the same server. `faults` are for requests about ConfigMaps."""
    config, faults = json.loads(control_plane.kubeconfig.read_text()), {"sandbox": [], "far": []}
    config["clusters"].append(config["clusters"][0] | {"name": "far"})
    config["contexts"].append({"name": "far", "context": {"cluster": "far", "user": "sandbox"}})
    (both := tmp_path / "both").write_text(json.dumps(config))

    def treat(exchange):
        due = faults[exchange.server.cluster] if "/configmaps" in exchange.path else []
        (due.pop(0) if due else forward)(exchange)

    with relayed(both, treat) as kubeconfig:
        clusters, namespace = Clusters(str(kubeconfig), None), f"engine-{uuid.uuid4().hex[:8]}"
        journal, lock = Journal(clusters.home, namespace), Lock(clusters.home, namespace, 600)
        journal.make_namespace()
        lock.acquire(lambda _: None)

        def execute(*changes, listener=lambda _: None):
            def actions(live):
                return (change for change in changes if not live.get(change.target))

            executor = Executor(clusters, journal, lock, listener, made.stop, 60)
            return executor.execute(RUN, [Step("only", actions)])

        made = SimpleNamespace(
            client=control_plane.client,
            clusters=clusters,
            namespace=namespace,
            journal=journal,
            lock=lock,
            faults=faults,
            stop=threading.Event(),
            execute=execute,
            new=lambda name, cluster="": create(kinds.CONFIG_MAP.new(name, namespace), "a test", cluster),
            written=lambda: (
                {name_of(each) for each in control_plane.client.list(kinds.CONFIG_MAP, namespace)}
                - {"kube-root-ca.crt"}
            ),
        )
        yield made
        lock.release()


def test_a_second_cluster_that_is_briefly_away_is_waited_for(engine):
    engine.faults["far"] += [forward, reset, reset, answer(503), reset, lose_reply]
    assert engine.execute(engine.new("there", "far"), engine.new("here")).finished
    assert (engine.faults["far"], engine.written()) == ([], {"there", "here"})


def test_a_server_that_has_not_read_its_roles_yet_does_not_fail_the_step(engine):
    engine.faults["sandbox"] += [forward, reset, answer(403), answer(401), answer(401)]
    assert engine.execute(engine.new("a")).finished


def test_a_refusal_fails_the_step(engine):
    engine.faults["sandbox"] += [forward, answer(403, {"message": "a policy says no"})]
    with pytest.raises(StepFailed, match="a policy says no"):
        engine.execute(engine.new("a"))


def test_a_delete_whose_reply_was_lost_does_not_start_the_step_over(engine):
    """A step that makes and removes a probe would never end."""
    made = engine.client.create(kinds.CONFIG_MAP.new("probe", engine.namespace))
    engine.faults["sandbox"] += [lose_reply]
    write(engine.clusters, delete(made, "a test"))
    assert engine.written() == set()


def test_conflicts_count_for_each_object_and_not_for_the_step(engine):
    names = [f"c{number}" for number in range(14)]
    for done in range(len(names)):  # each round reads what is done, and then conflicts once with the next
        engine.faults["sandbox"] += [forward] * (done + 1 + bool(done)) + [answer(409)]
    assert engine.execute(*map(engine.new, names)).finished
    assert (engine.faults["sandbox"], engine.written()) == ([], set(names))


def test_endless_conflicts_end(engine):
    engine.faults["sandbox"] += [forward, answer(409)] * 12
    with pytest.raises(StepFailed, match="409"):
        engine.execute(engine.new("a"))


def test_a_closed_pipe_does_not_end_a_run_between_writes_that_belong_together(engine):
    def closed(event):
        if event.kind == "write":
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        engine.execute(replace(engine.new("first"), defers_stop=True), engine.new("second"), listener=closed)
    assert engine.written() == {"first", "second"}


def test_a_stop_comes_before_the_next_write(engine):
    with pytest.raises(Stopped):
        engine.execute(engine.new("a"), engine.new("b"), listener=lambda e: e.kind == "write" and engine.stop.set())
    assert engine.written() == {"a"}
    assert Journal(engine.client, engine.namespace).runs() == [RUN]


def test_a_run_that_slept_through_the_loss_of_its_lock_writes_nothing(engine, monkeypatch):
    def sleep_after_a_write(event):
        if event.kind == "write":
            engine.client.patch(kinds.LEASE.ref("lock", engine.namespace), {"spec": {"holderIdentity": "another"}})
            later = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 3600)
            monkeypatch.setattr("llmaz_migrate.engine.lock.time", later)

    with pytest.raises(LockLost, match="another"):
        engine.execute(engine.new("a"), engine.new("b"), listener=sleep_after_a_write)
    assert engine.written() == {"a"}


def test_a_journal_that_somebody_else_rewrote_is_not_overwritten(engine):
    engine.journal.save(RUN)
    theirs = RUN.towards("backward")
    engine.client.patch(engine.journal.ref(RUN), {"data": {"run": encode(theirs)}})
    with pytest.raises(MigrateError, match="Somebody else changed the journal"):
        engine.journal.save(RUN.model_copy(update={"checkpoint": "only"}))
    assert engine.journal.runs() == [theirs]


@pytest.mark.parametrize(
    ("stored", "told"),
    [("AAAA", "is damaged"), (encode(RUN.model_copy(update={"format": 99})), "a newer llmaz-migrate")],
)
def test_a_journal_that_cannot_be_read_is_never_taken_for_none(engine, stored, told):
    engine.journal.save(RUN)
    engine.client.patch(engine.journal.ref(RUN), {"data": {"run": stored}})
    with pytest.raises(Refused, match=told):
        engine.journal.runs()


def test_a_dry_run_does_not_judge_a_binding_whose_role_it_only_pretended_to_make(engine, control_plane, tmp_path):
    """The server looks the role up, unless the user may bind any."""
    role = kinds.ROLE.new("new", engine.namespace)
    reference = {"apiGroup": kinds.ROLE.group, "kind": "Role", "name": "new"}
    binding = kinds.ROLE_BINDING.new("new", engine.namespace, roleRef=reference)
    preview = StepPreview("only", (create(role, "a test"), create(binding, "a test")))
    client, namespace = engine.client, engine.namespace
    client.create(kinds.SERVICE_ACCOUNT.new("user", namespace))
    rule = {"apiGroups": [kinds.ROLE.group], "resources": ["roles", "rolebindings"], "verbs": ["create"]}
    client.create(kinds.ROLE.new("user", namespace, rules=[rule]))
    user = {"kind": "ServiceAccount", "name": "user", "namespace": namespace}
    client.create(kinds.ROLE_BINDING.new("user", namespace, roleRef=reference | {"name": "user"}, subjects=[user]))
    token = client.request("POST", client.path(kinds.SERVICE_ACCOUNT, namespace, "user") + "/token", {"spec": {}})
    confined = Clusters(
        str(kubeconfig_with_token(control_plane.kubeconfig, token["status"]["token"], tmp_path / "user")), None
    )

    def results(clusters):
        return [trial.result for trial in dry_run(clusters, [preview])]

    wait_until(lambda: results(confined)[0] == "accepted", "its rights")
    assert results(confined) == ["accepted", "not sent"]
    assert results(engine.clusters) == ["accepted", "accepted"]


def test_steps_and_failures_are_posted_as_events(engine):
    def posted():
        events = engine.client.list(kinds.EVENT, engine.namespace, fields="involvedObject.name=run-0123abcd")
        return [(event["type"], event["reason"]) for event in sorted(events, key=name_of)]

    with closing(EventRecorder(engine.clusters.home, engine.journal.ref(RUN), lambda _: None)) as announce:
        engine.execute(engine.new("a"), listener=announce)
        announce(Event("rollback", "", "a gate failed"))
        announce.failure("x" * 5000)
        wait_until(lambda: len(posted()) == 4, "the Events")
    assert posted() == [
        ("Normal", "StepStarted"),
        ("Normal", "StepFinished"),
        ("Warning", "RollingBack"),
        ("Warning", "Stopped"),
    ]
