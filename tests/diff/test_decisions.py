"""What an upgrade decides for each object, from two manifests and the live objects. No cluster."""

import pytest

from llmaz_migrate.helm.manifest import document_of
from llmaz_migrate.helm.records import ownership_metadata
from llmaz_migrate.helm.revisions import ROLLBACK, UPGRADE
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Kind, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.release import rollouts
from llmaz_migrate.release.adjustments import PinnedController
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.history import ReleaseState
from llmaz_migrate.release.manifest import Manifest, Offline

HOME = "ns"
CRD, SPACE = kinds.CRD.new("things.example.com", spec={}), kinds.NAMESPACE.new("other")


def manifest(cluster, objects):
    return Manifest(cluster, list(map(document_of, objects)), HOME)


def diff(old, new, live=None, **more):
    """By default the live objects are as the old manifest has them."""
    cluster = Offline(old if live is None else live, HOME)
    return ReleaseDiff("shop", manifest(cluster, old), manifest(cluster, new), **more)


def config(name, namespace=HOME, **data):
    return kinds.CONFIG_MAP.new(name, namespace, data=data)


def workload(name="web", image="web:1", kind=kinds.DEPLOYMENT, app="web", ready=1, **spec):
    pod = {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "main", "image": image}]}}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": app}}, "template": pod, **spec}
    return kind.new(name, HOME, spec=spec, status={"readyReplicas": ready})


def secret(**data):
    return kinds.SECRET.new("cert", HOME, data=data)


def kept(obj):
    return merged(obj, marks.KEEP_PATCH)


def budget(version):
    return Kind(f"policy/{version}", "PodDisruptionBudget").new("a", HOME)


def names(refs):
    return [ref.name for ref in refs]


@pytest.mark.parametrize(
    ("old", "new", "live", "actions"),
    [
        ([], [config("a")], None, [("create", "a", "a")]),
        ([config("a")], [config("a", key="1")], None, [("update", "a", "a")]),
        ([budget("v1beta1")], [budget("v1")], None, [("update", "a", "a")]),
        ([config("a")], [], None, [("delete", "a", None)]),
        ([config("a")], [], [kept(config("a"))], [("keep", "a", None)]),
        ([CRD, SPACE], [], None, [("keep", "things.example.com", None), ("keep", "other", None)]),
        ([config("a")], [config("shop-a")], None, [("rename", "a", "shop-a")]),
        ([config("a")], [config("a", "other")], None, [("rename", "a", "a")]),
        ([config("a")], [config("b")], None, [("delete", "a", None), ("create", "b", "b")]),
        (
            [config("a")],
            [config("x-a"), config("y-a")],
            None,
            [("delete", "a", None), ("create", "x-a", "x-a"), ("create", "y-a", "y-a")],
        ),
        ([config("a"), config("x-a")], [config("x-a")], None, [("delete", "a", None), ("update", "x-a", "x-a")]),
    ],
)
def test_each_object_gets_one_action(old, new, live, actions):
    plans = diff(old, new, live).objects
    assert [(each.action, each.ref.name, each.successor and each.successor.name) for each in plans] == actions


def test_a_wrapper_names_successors_and_moved_objects():
    old, new = [config("a"), config("b")], [config("z"), config("b", "other")]
    plans = diff(old, new, successors={Ref.of(old[0]): Ref.of(new[0])}, moved=[Ref.of(old[1])]).objects
    assert [(each.action, each.successor) for each in plans] == [("rename", Ref.of(new[0])), ("update", Ref.of(new[1]))]


def test_only_what_exists_and_is_not_kept_is_deleted():
    old = [config("a"), config("gone"), config("kept"), CRD]
    result = diff(old, [], [config("a"), kept(config("kept")), CRD])
    assert names(each.ref for each in result.deleted) == ["a"]
    assert result.protected == [Ref.of(CRD)]


def stateful(size):
    claim = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": size}}}}
    return workload(kind=kinds.STATEFUL_SET, volumeClaimTemplates=[claim])


def binding(role):
    return kinds.ROLE_BINDING.new("a", HOME, roleRef={"kind": "Role", "name": role})


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        (workload(), workload(image="web:2"), ()),
        (workload(), workload(app="shop"), ("spec.selector",)),
        (stateful("1Gi"), stateful("2Gi"), ("spec.volumeClaimTemplates",)),
        (workload(kind=kinds.STATEFUL_SET), workload(kind=kinds.STATEFUL_SET, podManagementPolicy="OrderedReady"), ()),
        (workload(kind=kinds.JOB), workload(image="web:2", kind=kinds.JOB), ("spec.template",)),
        (binding("reader"), binding("writer"), ("roleRef",)),
    ],
)
def test_an_object_is_recreated_only_for_an_immutable_field(old, new, fields):
    assert [each.fields for each in diff([old], [new]).recreated()] == [fields] * bool(fields)


def test_an_object_outside_the_release_is_recreated_only_if_it_is_adopted():
    result = diff([], [binding("writer")], [binding("reader")])
    assert result.added == [Ref.of(binding(""))] and not any(result.recreated())
    assert [each.fields for each in result.recreated(adopted=result.added)] == [("roleRef",)]


@pytest.mark.parametrize(
    ("live", "is_left_out"),
    [
        ([], False),
        ([SPACE], True),
        ([merged(SPACE, ownership_metadata("another", HOME))], True),
        ([merged(SPACE, ownership_metadata("shop", HOME))], False),
    ],
)
def test_somebody_elses_namespace_stays_out_of_the_release(live, is_left_out):
    assert list(diff([], [SPACE], live).new.refs) == [Ref.of(SPACE)] * (not is_left_out)


@pytest.mark.parametrize(
    ("old", "new", "live", "applied"),
    [
        (secret(crt=""), secret(crt=""), secret(crt="eA=="), {}),
        (secret(crt=""), secret(crt=""), secret(crt=""), {"crt": ""}),
        (secret(crt="eA=="), secret(crt=""), secret(crt="eA=="), {"crt": ""}),
        (secret(crt=""), secret(crt="eQ=="), secret(crt="eA=="), {"crt": "eQ=="}),
    ],
)
def test_helm_does_not_empty_what_both_charts_leave_to_a_controller(old, new, live, applied):
    (plan,) = diff([old], [new], [live]).objects
    assert plan.wanted["data"] == applied


@pytest.mark.parametrize(
    ("old", "new", "live", "is_empty"),
    [
        ([config("a", key="1")], [config("a", key="1")], None, True),
        ([config("a", key="1")], [config("a", key="2")], None, False),
        ([config("a")], [config("a"), config("b")], None, False),
        ([config("a")], [config("a"), SPACE], [SPACE], True),
        ([secret()], [secret(crt="")], [secret(crt="eA==")], True),
    ],
)
def test_our_own_edits_are_no_reason_to_upgrade(old, new, live, is_empty):
    assert diff(old, new, live).is_empty == is_empty


def test_a_pinned_controller_keeps_its_replicas_its_digest_and_its_own_service():
    service = kinds.SERVICE.new("web", HOME, spec={"selector": {"app": "web"}})
    image, ref = f"web:1@sha256:{'0' * 64}", Ref.of(workload())
    pinned = PinnedController(deployment=ref, replicas=3, pod_labels={"only": "web"}, running_images=(image,))
    new = diff([], [workload(), service, CRD], pinned=pinned, keep_all=True).new

    spec = new.obj(ref)["spec"]
    assert (spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]) == (3, image)
    assert spec["template"]["metadata"]["labels"] == {"app": "web", "only": "web"}
    assert new.obj(Ref.of(service))["spec"]["selector"] == {"app": "web", "only": "web"}
    assert dig(new.obj(Ref.of(CRD)), "metadata", "annotations") == marks.KEEP


@pytest.mark.parametrize(
    ("deployed", "left", "new", "live", "forward", "backward", "never_deployed"),
    [
        ([workload()], None, [workload()], None, [], [], []),
        ([workload()], None, [workload(image="web:2")], None, ["web"], ["web"], []),
        ([workload()], None, [workload()], [workload(replicas=0)], ["web"], ["web"], []),
        ([workload()], None, [workload("api")], None, ["api"], ["web"], []),
        ([workload()], [workload(image="bad")], [workload(image="bad")], None, ["web"], ["web"], ["web"]),
    ],
)
def test_the_run_waits_for_each_workload_that_changes(deployed, left, new, live, forward, backward, never_deployed):
    result = diff(left or deployed, new, live)
    found = rollouts.find(result, manifest(result.old.cluster, deployed), True, ())
    assert list(map(names, (found.forward, found.backward, found.never_deployed))) == [
        forward,
        backward,
        never_deployed,
    ]


def test_pods_that_were_unready_are_noted_and_a_handed_over_controller_is_left_out():
    old, new = [workload(ready=0), workload("api")], [workload(image="web:2"), workload("api", "api:2")]
    result = diff(old, new)
    found = rollouts.find(result, result.old, True, [Ref.of(old[1])])
    assert (names(found.forward), found.ready_before) == (["web"], {str(Ref.of(old[0])): 0})


@pytest.mark.parametrize(
    ("revisions", "state"),
    [
        ([], "previous"),
        ([("", "deployed")], "previous"),
        ([("", "superseded"), (UPGRADE, "deployed")], "upgraded"),
        ([(UPGRADE, "pending-upgrade")], "interrupted"),
        ([(UPGRADE, "failed")], "interrupted"),
        ([(UPGRADE, "deployed"), (ROLLBACK, "pending-rollback")], "interrupted"),
        ([(UPGRADE, "superseded"), ("", "deployed")], "interrupted"),
        ([(UPGRADE, "failed"), (ROLLBACK, "deployed")], "rolled back"),
        ([(UPGRADE, "superseded"), (ROLLBACK, "superseded"), ("", "deployed")], "previous"),
        ([(UPGRADE, "superseded"), (ROLLBACK, "superseded"), (UPGRADE, "deployed")], "upgraded"),
    ],
)
def test_a_runs_revisions_give_the_releases_state(revisions, state):
    assert ReleaseState.after(revisions) == state
