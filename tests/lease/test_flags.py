import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.operators.flags import Flag
from llmaz_migrate.operators.lease_rbac import BoundRole, grant

FLAG = Flag("main", "ns")


def pod(command="", args=""):
    words = {"command": command.split(), "args": args.split()}
    return {
        "containers": [{"name": "other", "args": ["--ns=x"]}, {"name": "main"} | {k: v for k, v in words.items() if v}]
    }


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        (pod("run", "--ns=a -v"), "a", pod("run", "--ns=b -v")),
        (pod("run", "--ns a -v"), "a", pod("run", "--ns b -v")),
        (pod("run -ns=a"), "a", pod("run -ns=b")),
        (pod("run --ns", "a -v"), "a", pod("run --ns", "b -v")),
        (pod("", "--ns=first --ns=a"), "a", pod("", "--ns=first --ns=b")),
        (pod("", "--ns=$(POD_NAMESPACE)"), "$(POD_NAMESPACE)", pod("", "--ns=b")),
        (pod("", "--ns="), "", pod("", "--ns=b")),
        (pod("run"), None, pod("run", "--ns=b")),
        (pod("", "--ns-suffix=a ns"), None, pod("", "--ns-suffix=a ns --ns=b")),
    ],
)
def test_a_flag_changes_in_the_form_that_it_has_and_back_again(before, value, after):
    assert FLAG.value(before) == value
    assert FLAG.with_value(before, "b") == after
    assert FLAG.with_value(after, value) == before


def test_a_flag_with_a_separate_value_is_taken_out_whole():
    assert FLAG.with_value(pod("run --ns", "a -v"), None) == pod("run", "-v")


@pytest.mark.parametrize(
    ("spec", "obstacle"),
    [(pod(), "image's own"), (pod("/bin/sh -ec", "run"), "shell"), (pod("bash start.sh"), ""), (pod("run -c x"), "")],
)
def test_a_command_line_that_would_not_take_the_flag_is_named(spec, obstacle):
    assert obstacle in FLAG.obstacle(spec) and bool(obstacle) == bool(FLAG.obstacle(spec))


@pytest.mark.parametrize(
    ("rule", "verbs"),
    [
        ({"resources": ["leases"], "resourceNames": ["lock"], "verbs": ["*"]}, [["get", "update", "patch"]]),
        ({"resources": ["leases"], "verbs": ["get", "create", "update"]}, [["get", "update"], ["create"]]),
        ({"resources": ["*"], "verbs": ["*"]}, [["get", "update", "patch"], ["create"], ["create", "patch"]]),
    ],
)
def test_the_new_role_allows_nothing_that_the_old_one_did_not(rule, verbs):
    role, _ = grant(kinds.LEASE.ref("lock", "new"), (), [BoundRole({}, [rule | {"apiGroups": ["*"]}])], "run")
    assert [each["verbs"] for each in role["rules"]] == verbs
    assert role["rules"][0]["resourceNames"] == ["lock"]
