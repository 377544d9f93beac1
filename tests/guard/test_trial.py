"""The trial's verdicts and the policy's rules, on an API server with no node. The tests give the gate its clock."""

import uuid
from dataclasses import dataclass
from functools import partial

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive, answer_to
from llmaz_migrate.kinds.upgrade.guard import conditions, policy, steps
from llmaz_migrate.kinds.upgrade.guard.policy import Baseline, Guard
from llmaz_migrate.kinds.upgrade.guard.trial import OnTrial
from llmaz_migrate.kube.client import Client, connect
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import live_pods
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token
from llmaz_migrate.sandbox.wait import wait_until
from tests.releases.scenarios import pods
from tests.upgrade.scenarios import crd

SECONDS = 15
READY, UNREADY = ({"type": "Ready", "status": status} for status in ("True", "False"))


@dataclass
class Farm:
    """A namespace, and a kind of its own."""

    client: Client
    live: ClusterLive
    name: str
    kind: Kind

    def add(self, *names, state=READY, **metadata):
        made = (self.kind.new(name, self.name, metadata=metadata, spec={"replicas": 1}) for name in names)
        created = list(map(self.client.create, made))
        self.report(state, *names)
        return created

    def report(self, state, *names):
        for name in names:
            status = {"status": {"conditions": [state]}}
            self.client.patch(self.kind.ref(name, self.name), status, subresource="status", manager="operator")

    def edit(self, name, **spec):
        self.client.patch(self.kind.ref(name, self.name), {"spec": spec}, manager="user")

    def pod(self, name, owner, state=(READY,), **more):
        spec = {"containers": [{"name": "main", "image": "example.com/model:1"}]}
        pod = kinds.POD.new(name, self.name, metadata=owned_by(owner) if owner else {}, spec=spec)
        ref = Ref.of(self.client.create(merged(pod, more)))
        return self.client.patch(ref, {"status": {"conditions": list(state)}}, subresource="status")

    def guard(self, **fields):
        watched = {f"flocks.{self.kind.group}": Baseline()}
        empty = Guard(controllers=(), accounts=(), images=("example.com/idle:1",), allowed_by="", watched=watched)
        return steps.at_start(self.live, empty.model_copy(update=fields))

    def trial(self, guard=None):
        """A trial that has begun at 0 s."""
        guard = guard or self.guard()
        trial = OnTrial(guard, self.name, SECONDS, False, [conditions.KindWatch(guard, crd) for crd in guard.watched])
        assert not self.has_ended(trial, 0)
        return trial

    def has_ended(self, trial, waited):
        return trial.check(self.live, waited).state == "done"


def owned_by(owner):
    named = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner)}
    return {"ownerReferences": [named | {"uid": owner["metadata"]["uid"]}]}


@pytest.fixture
def farm(control_plane):
    name, client = f"farm-{uuid.uuid4().hex[:8]}", control_plane.client
    kind = Kind(f"{name}.example.com/v1", "Flock")
    definition = crd(kind.name, kind.group)
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    made = [client.create(each) for each in (kinds.NAMESPACE.new(name), definition)]
    wait_until(lambda: client.serves(kind) and client.get(kinds.SERVICE_ACCOUNT.ref("default", name)), "the farm")
    yield Farm(client, ClusterLive(Clusters(str(control_plane.kubeconfig), None)), name, kind)
    for each in made:
        client.delete(Ref.of(each))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (READY, {"type": "Ready", "status": "Unknown"}),
        ({"type": "Available", "status": "True"}, {"type": "Available", "status": "False"}),
        (READY, {"type": "Stalled", "status": "True"}),
    ],
)
def test_most_of_a_kind_must_stay_unhealthy_to_fail(farm, before, after):
    farm.add("a", "b", "c", state=before)
    farm.add("never-ready", state=UNREADY)
    farm.add("odd", state="Ready")
    trial = farm.trial()
    farm.report(after, "a", "b")

    assert [farm.has_ended(trial, at) for at in (15, 29, 30)] == [False, False, True]
    (watch,) = trial.watches
    assert watch.is_failing and (watch.count.before, watch.count.after, len(watch.count.unhealthy)) == (3, 1, 2)


def test_a_recovery_is_waited_for_and_a_few_are_only_named(farm):
    farm.add(*"abcde")
    trial = farm.trial()
    farm.report(UNREADY, *"abcde")
    assert not farm.has_ended(trial, 15)
    farm.report(READY, "a")
    assert [farm.has_ended(trial, at) for at in (25, 35)] == [False, False]
    farm.report(READY, "b", "c")

    assert [farm.has_ended(trial, at) for at in (36, 38)] == [False, True]
    assert not trial.watches[0].is_failing and f"Flock {farm.name}/e (Ready=False)" in trial.watches[0].finding


def test_what_users_edit_scale_delete_or_create_does_not_count(farm):
    (parent,) = farm.add("edited", "scaled", "deleted")[:1]
    farm.add("finalizing", finalizers=["example.com/wait"])
    farm.add("child", **owned_by(parent))
    trial = farm.trial()
    farm.edit("edited", size=2)
    farm.edit("scaled", replicas=0)
    farm.client.patch(farm.kind.ref("child", farm.name), {"spec": {"size": 2}}, manager="operator")
    for name in ("deleted", "finalizing"):
        farm.client.delete(farm.kind.ref(name, farm.name))
    farm.add("new")
    farm.report(UNREADY, "edited", "scaled", "finalizing", "child", "new")

    assert farm.has_ended(trial, 15) and trial.watches[0].finding == ""
    farm.client.patch(farm.kind.ref("finalizing", farm.name), {"metadata": {"finalizers": None}})


def test_an_object_whose_pod_was_replaced_or_crashed_is_only_named(farm):
    replaced, crashed = farm.add("replaced", "crashed")
    guard = farm.guard()
    farm.pod("worker", farm.pod("leader", replaced))
    exited = {"name": "main", "lastState": {"terminated": {"exitCode": 1, "finishedAt": "2999-01-02T00:00:00Z"}}}
    farm.client.patch(
        Ref.of(farm.pod("old", crashed)), {"status": {"containerStatuses": [exited]}}, subresource="status"
    )
    farm.report(UNREADY, "replaced", "crashed")

    for began, excused in (("2000-01-01T00:00:00Z", 2), ("2999-01-01T00:00:00Z", 1)):
        trial = farm.trial(guard.model_copy(update={"began": began}))
        assert farm.has_ended(trial, 15) == (excused == 2)
        assert not trial.watches[0].is_failing and f"{excused} of them" in trial.watches[0].finding


def test_of_too_many_objects_a_sample_is_compared_and_all_are_counted(farm, monkeypatch):
    monkeypatch.setattr(conditions, "_MOST_COMPARED", 2)
    farm.add(*"abcde")
    trial = farm.trial()
    farm.report(UNREADY, *"abcde")

    assert [farm.has_ended(trial, at) for at in (15, 30)] == [False, True]
    (watch,) = trial.watches
    assert watch.is_failing and (len(trial.guard.owners), watch.count.before, watch.count.after) == (2, 5, 0)


@pytest.mark.parametrize(("image", "ends_at"), [("example.com/idle:1", 5), ("example.com/other:1", 15)])
def test_the_trial_counts_from_when_the_new_version_acquired_the_lease(farm, image, ends_at):
    deployment = merged(pods(kinds.DEPLOYMENT, "operator", {"app": "operator"}), {"metadata": {"namespace": farm.name}})
    controller = Ref.of(farm.client.create(deployment))
    (pod,) = wait_until(lambda: live_pods(farm.live, controller), "its pod")
    times = {"acquireTime": "2001-01-01T00:00:00.000000Z", "renewTime": "2001-01-01T00:00:10.000000Z"}
    lease = farm.client.create(kinds.LEASE.new("lead", farm.name, spec={"holderIdentity": name_of(pod), **times}))

    trial = farm.trial(farm.guard(controllers=(controller,), leases=(Ref.of(lease),), images=(image,)))

    assert [farm.has_ended(trial, at) for at in (ends_at - 0.1, ends_at)] == [False, True]


def test_the_policy_denies_only_the_new_version_the_removal_of_a_serving_pod(farm, control_plane, tmp_path):
    client, (flock,), account = farm.client, farm.add("flock"), kinds.SERVICE_ACCOUNT.ref("default", farm.name)
    role = {"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": account.kind.name, "name": account.name}]
    client.create(kinds.ROLE_BINDING.new("all", farm.name, roleRef=role, subjects=subjects))

    def calling_as(pod):
        bound = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod)}}}
        token = client.request("POST", f"{client.path(account.kind, farm.name, account.name)}/token", bound)["status"]
        return connect(str(kubeconfig_with_token(control_plane.kubeconfig, token["token"], tmp_path / name_of(pod))))

    def denied(request):
        answer = answer_to(request)
        named = [ref.name for ref in policy.denied_in(answer.message, farm.name)]
        assert answer.ok or (answer.status == 403 and named), answer
        return named

    previous = calling_as(farm.pod("previous", None))
    guard = farm.guard(accounts=(account,), pod_owners=(farm.kind,))
    installed = [client.create(each.after) for each in policy.install(farm.live, guard, farm.name, False)]
    new, path = calling_as(farm.pod("new", None)), client.path(kinds.POD, farm.name)
    wait_until(lambda: denied(partial(new.delete, Ref.of(farm.pod(uuid.uuid4().hex, flock)))), "the policy")
    serving = farm.pod("serving", flock, metadata={"labels": {"serves": "yes"}})
    terminating = farm.pod("terminating", flock, metadata={"finalizers": ["example.com/wait"]})
    client.delete(Ref.of(terminating))
    ordinary = [
        terminating,
        farm.pod("unready", flock, [UNREADY]),
        farm.pod("pending", flock, []),
        farm.pod("unowned", None),
        farm.pod("acme-solver", flock, spec={"restartPolicy": "OnFailure"}),
        farm.pod("preempted-by-kueue", flock, [READY, {"type": "TerminationTarget", "status": "True"}]),
        farm.pod("lws-leader", flock, metadata={"annotations": {policy.LWS_GROUP_SIZE: "2"}}),
    ]
    eviction = Kind("policy/v1", "Eviction").new("serving", farm.name)

    assert [name for pod in ordinary for name in denied(partial(new.delete, Ref.of(pod)))] == []
    assert denied(partial(new.delete, Ref.of(serving))) == ["serving"]
    assert denied(partial(new.request, "DELETE", path, query={"labelSelector": "serves"})) == ["serving"]
    assert denied(partial(new.request, "POST", f"{path}/serving/eviction", eviction)) == ["serving"]
    assert denied(partial(previous.delete, Ref.of(serving))) == []
    client.patch(Ref.of(terminating), {"metadata": {"finalizers": None}})
    for each in installed:
        client.delete(Ref.of(each))
