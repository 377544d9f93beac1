"""What is read from Helm's manifests and versions, with no cluster."""

import pytest

from llmaz_migrate.helm import manifest, notes
from llmaz_migrate.helm.keep import is_kept
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.releases import chart_number, is_downgrade

A, B = ("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}" % name for name in "ab")  # noqa: UP031


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"{{apiVersion: v1, kind: List, items: [{A}, {B}]}}", ["a", "b"]),
        (f"{{apiVersion: v1, kind: List, metadata: {{name: rules}}, items: [{A}]}}", ["a"]),
        (f"{{apiVersion: v1, kind: List, items: [{{apiVersion: v1, kind: List, items: [{A}]}}, {B}]}}", ["a", "b"]),
        ("{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}", ["a"]),
        ("{apiVersion: v1, kind: List, metadata: {name: rules}, items: null}", []),
        (f"{A}\n--- # the second\n{B}", ["a", "b"]),
    ],
)
def test_a_list_is_read_item_by_item_and_stays_so_when_it_is_written(text, names):
    documents = manifest.parse(f"---\n# Source: shop/templates/all.yaml\n{text}\n")
    for each in (documents, manifest.parse(manifest.render(list(documents)))):
        assert [str(one.ref("shop")) for one in each if one.obj] == [f"ConfigMap shop/{name}" for name in names]
        assert each[0].source == "shop/templates/all.yaml"


def test_a_custom_kind_that_ends_in_list_is_an_object():
    (document,) = manifest.parse("{apiVersion: example.com/v1, kind: AccessList, metadata: {name: a}, spec: {}}")
    assert str(document.ref("")) == "AccessList a"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("1.2.0-1", "1.2.0"),
        ("v1.2.0-rc.1", "v1.2.0"),
        ("1.2.0-rc.9", "1.2.0-rc.10"),
        ("1.2.0-alpha", "1.2.0-nightly"),
        ("1.9", "1.10"),
        ("2024.09.01", "2024.10.01"),
    ],
)
def test_versions_have_semvers_order(earlier, later):
    assert is_downgrade(later, earlier) and not is_downgrade(earlier, later)


@pytest.mark.parametrize("pair", [("0.9.0+f3a9c1e", "0.9.0"), ("1.2.0+f3", "1.2.0+b0"), ("latest", "1.0.0")])
def test_build_metadata_and_text_have_no_order(pair):
    assert not is_downgrade(*pair) and not is_downgrade(*reversed(pair))


def test_a_suffix_does_not_put_a_chart_past_the_plan_for_its_version():
    assert chart_number("1.2.0-1") == chart_number("1.2.0+f3a9c1e") == chart_number("1.2.0")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Log in with s3cr3t-value", "Log in with (hidden)"),
        ("  Admin password: Xk3v9Qw2", "  Admin password: (hidden)"),
        ("export PASSWORD=$(kubectl get secret db)", "export PASSWORD=$(kubectl get secret db)"),
        ("\x1b[2JDone", "[2JDone"),
    ],
)
def test_a_charts_notes_show_commands_and_no_password(text, shown):
    record = Record({"info": {"notes": text}, "config": {"auth": {"password": "s3cr3t-value"}}})
    assert notes.shown(record) == shown


@pytest.mark.parametrize(
    ("password", "last"), [("Xk3v9Qw2", "-u admin -p(hidden)"), ("admin", "-u (hidden) -p(hidden)")]
)
def test_a_user_name_or_a_plain_password_garbles_no_command(password, last):
    data = f"{{admin-user: admin, admin-password: {password}}}"
    secret = f"{{apiVersion: v1, kind: Secret, metadata: {{name: grafana}}, stringData: {data}}}"
    command = "kubectl get secret grafana --as cluster-admin -o jsonpath={.data.admin-password}; login "
    record = Record({"info": {"notes": f"{command}-u admin -p{password}"}, "manifest": secret})
    assert notes.shown(record) == command + last


def test_the_items_of_a_list_that_helm_keeps_are_kept():
    marks = "{annotations: {helm.sh/resource-policy: keep}}"
    (document,) = manifest.parse(f"{{apiVersion: v1, kind: List, metadata: {marks}, items: [{A}]}}")
    assert is_kept(document.obj)
