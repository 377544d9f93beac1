"""A release plan's actions, and their way back."""

from contextlib import closing

import pytest

from llmaz_migrate.kinds.upgrade.actions.verbs import Objects
from llmaz_migrate.model import kinds
from tests.crash.tool import run
from tests.releases.scenarios import (
    GROUP,
    HOME,
    ITEM,
    ROLLBACK,
    chart,
    crd,
    custom,
    installed,
    patch,
    plans,
    pods,
    settings,
    uids,
)
from tests.upgrade.scenarios import found, proposal, unwrapped

ORDER, TEXT = custom("Order", "v1"), {"type": "string"}


def with_triggers(version, *fields):
    item = {"type": "object", "properties": dict.fromkeys(("type", *fields), TEXT)}
    return chart(version, crds=[crd("Order", "v1", fields={"triggers": {"type": "array", "items": item}})])


def renaming(old, new, **rule):
    return patch(each="spec.triggers", rename=[{"old": old, "new": new}], **rule)


@pytest.mark.slow
def test_patches_of_one_list_build_on_each_other_and_keep_what_the_new_crd_prunes(sandbox, tmp_path):
    triggers = [{"type": "queue", "size": "5"}, {"type": "eye", "least": "1"}, {"type": "cron"}]
    order = ORDER.new("one", HOME, spec={"triggers": triggers})
    with closing(installed(sandbox, with_triggers("1.0.0", "size", "least"), objects=[order])) as cluster:
        second, saved = with_triggers("2.0.0", "value", "target", "password"), tmp_path / "plan.json"
        steps = [
            renaming("size", "value", where={"type": "queue"}, set={"password": "$$hunter2 ${release}"}),
            renaming("least", "lowest"),
            renaming("lowest", "target"),
        ]
        assert "hunter2" not in run(cluster, "upgrade", second, plans(after=steps), "--out", saved)
        assert "other release plans" in unwrapped(run(cluster, "apply", saved, "--yes", expect=3))

        assert "edited" not in run(cluster, "apply", saved, plans(after=steps), "--yes")
        assert cluster.client.get(ORDER.ref("one", HOME))["spec"]["triggers"] == [
            {"type": "queue", "value": "5", "password": "$$hunter2 shop"},
            {"type": "eye", "target": "1"},
            {"type": "cron"},
        ]
        run(cluster, *ROLLBACK)
        assert cluster.client.get(ORDER.ref("one", HOME))["spec"]["triggers"] == triggers


@pytest.mark.slow
def test_an_action_that_the_crd_would_make_void_is_refused(sandbox):
    red = custom("Order", "v1beta1").new("red", HOME, spec={"colour": "red"})
    with closing(installed(sandbox, chart("1.0.0", crd("Order", "v1beta1", "v1")), objects=[red])) as cluster:
        rename = [{"old": "spec.colour", "new": "spec.color"}]
        removal = {"delete": {"api_version": f"{GROUP}/v1beta1", "kind": "Order", "name": "red"}, "why": "a"}
        plan = plans(before=[patch(rename=rename)], after=[removal])
        early, late = found(
            proposal(cluster, chart("2.0.0", crd("Order", "v1", fields=ITEM)), plan, expect=3), "plan-unfit"
        )
        assert "sets spec.color" in early and "v1beta1, which is not served" in late


@pytest.mark.slow
def test_delete_minds_labels_and_leaves_to_the_run_what_that_replaces(sandbox):
    def store(version, service):
        return chart(version, pods(kinds.STATEFUL_SET, "store", {"app": "store"}, serviceName=service))

    with closing(installed(sandbox, store("1.0.0", "old"), "--wait", objects=[settings("mine", HOME)])) as cluster:
        deletions = [
            {"api_version": "v1", "kind": "ConfigMap", "name": "mine", "labels": "made-by=hook"},
            {"api_version": "apps/v1", "kind": "StatefulSet", "name": "store"},
        ]
        before, plan = (
            uids(cluster, kinds.POD, HOME),
            plans(before=[{"delete": each, "why": "a"} for each in deletions]),
        )
        run(cluster, "upgrade", store("2.0.0", "new"), plan, "--yes")
        assert cluster.client.get(kinds.CONFIG_MAP.ref("mine", HOME)) and uids(cluster, kinds.POD, HOME) == before


@pytest.mark.parametrize(
    ("where", "spec", "matches"),
    [
        ({"on": False}, {}, False),
        ({"on": False}, {"on": False}, True),
        ({"on": None}, {}, True),
        ({"on": None}, {"on": False}, False),
        ({"size": 0}, {"size": False}, False),
        ({"tag": "1.10"}, {"tag": "1.1"}, False),
        ({"tls": {}}, {}, False),
        ({"tls": {}}, {"tls": {"a": 1}}, True),
    ],
)
def test_where_asks_for_exactly_these_values(where, spec, matches):
    assert Objects(api_version="v1", kind="Order", where={"spec": where}).matches({"spec": spec}) is matches
