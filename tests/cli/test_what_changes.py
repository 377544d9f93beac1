"""The diff and the change request say what changes, and hold no secret."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.redaction import redacted, with_changes_marked
from llmaz_migrate.release import differences, schema_changes
from tests.releases.scenarios import SIZED, binding, chart, crd, installed, pods, settings

TEXT = {"type": "string"}


def role(*rules):
    return kinds.ROLE.new("r", rules=[{"apiGroups": [""], "resources": on, "verbs": verbs} for verbs, on in rules])


@pytest.mark.parametrize(
    ("after", "said"),
    [
        (crd("Order", "v1"), []),
        (crd("Order", "v1", description="Ours"), ["v1: only descriptions change"]),
        (crd("Order", "v2", "v1"), ["v2 is added, and is the storage version", "v1: no longer the storage version"]),
        (crd("Order", "v1", required=["size"]), ["v1: spec.size is required"]),
        (
            crd("Order", "v1", fields={"size": SIZED["size"], "box": {"properties": {"lid": TEXT}}}),
            ["v1: removes spec.colour", "v1: adds spec.box"],
        ),
    ],
)
def test_a_schema_change_names_its_fields(after, said):
    assert list(schema_changes.between(crd("Order", "v1"), after)) == said


def test_permissions_are_compared_however_the_rules_are_grouped():
    before = role((["get", "list"], ["pods", "nodes"]))
    after = role((["get", "list"], ["pods"]), (["get"], ["nodes", "secrets"]))
    assert differences.rbac_changes(before, after) == (["get on secrets"], ["list on nodes"])
    assert differences.rbac_changes(None, binding("edit")) == (["ClusterRole edit to ServiceAccount default"], [])


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (["-v", "--token=a"], ["--token=b"], ["--token=(hidden, new)"]),
        (["-v", "--token=a"], ["--token=a"], ["--token=(hidden)"]),
        (
            [{"name": "TOKEN", "value": "a"}],
            [{"name": "TOKEN", "value": "b"}],
            [{"name": "TOKEN", "value": "(hidden, new)"}],
        ),
        ("n: 1\ntoken: a\nsecret: a", "n: 2\ntoken: b\nsecret: a", "n: 2\ntoken: (hidden, new)\nsecret: (hidden)"),
    ],
)
def test_a_masked_value_that_changes_is_shown_to(before, after, shown):
    assert with_changes_marked(before, after, redacted(before), redacted(after)) == shown


def test_an_upgrades_change_request_has_its_images_values_crds_and_rbac(sandbox):
    def version(number, fields, verbs):
        workload = json.dumps(pods(kinds.DEPLOYMENT, "web", {"app": "web"}), indent=1).replace(
            "idle:1", f"idle:{number}"
        )
        objects = workload, crd("Order", "v1", fields=fields), role((verbs, ["pods"]))
        values = {"unrendered": {"tag": f"tag-{number}"}, "password": f"sesame{number}"}
        return chart(f"{number}.0.0", *objects, settings("a", HF_TOKEN="{{ .Values.password }}"), values=values)

    with closing(installed(sandbox, version(1, SIZED, ["get"]))) as cluster:
        new = version(2, SIZED | {"weight": TEXT}, ["get", "delete"])
        page = cluster.migrate("upgrade", new, "--set=word=sesame3", "--dry-run", "-o", "markdown").stdout
        diff = cluster.migrate("upgrade", new, "--diff").stdout
    for each in ("example.com/idle:2", "tag-1", "tag-2", "adds spec.weight", "delete on pods", "(hidden, new)"):
        assert each in page and each in diff
    assert "+  HF_TOKEN: (hidden, new)" in diff and "sesame" not in page + diff and "| crds | wait until" not in page
