"""A new CRD is judged by the live objects, and stored objects follow its versions."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from llmaz_migrate.crds.schemas import faults_by_schema, pruned, stricter_parts
from llmaz_migrate.engine.writes import _PAGE
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of
from tests.crash.relay import relayed, write_of
from tests.crash.tool import Tool, run
from tests.kube.relays import pass_on, reset
from tests.releases.scenarios import (
    GROUP,
    HOME,
    ITEM,
    ROLLBACK,
    SIZED,
    apply,
    chart,
    crd,
    crd_ref,
    custom,
    installed,
    plans,
    stored,
    uids,
)
from tests.upgrade.scenarios import found, proposal

ORDER = custom("Order", "v1")
ORDERS = (ORDER.new("big", HOME, spec={"size": 9}), ORDER.new("red", HOME, spec={"size": 1, "colour": "hunter2"}))
SMALL = {"x-kubernetes-validations": [{"rule": "self.size < 5", "message": "too big"}]}


def later(**options):
    return chart("2.0.0", crds=[crd("Order", "v1", **options)])


def scratch_crds(cluster):
    return list(cluster.client.list(kinds.CRD, labels="llmaz-migrate.io/scratch"))


def killed_at(cluster, is_the_write, *arguments):
    """Just after that write. Returns all that it made."""
    made = []

    def treat(exchange):
        if made and is_the_write(made[-1]):
            return reset(exchange)
        response = exchange.ask_upstream()
        made.extend(filter(None, [write_of(exchange)]))
        if made and is_the_write(made[-1]):
            tool.kill()
        return pass_on(exchange, response)

    with relayed(cluster.kubeconfig, treat) as kubeconfig, Tool(cluster, *arguments, kubeconfig=kubeconfig) as tool:
        tool.wait(None)
    return made


def test_only_a_change_that_touches_a_live_object_is_refused_and_it_names_the_object_and_the_field(sandbox):
    with closing(installed(sandbox, chart("1.0.0", crd("Order", "v1"), crd("Item", "v1")), objects=ORDERS)) as cluster:
        proposed = proposal(cluster, later(fields={"size": SIZED["size"]}, **SMALL), expect=3)
        assert f"Order {HOME}/red: spec.colour" in found(proposed, "fields-pruned")[0]
        (invalid,) = found(proposed, "objects-invalid")
        assert f"Order {HOME}/big: spec: too big" in invalid and "red" not in invalid

        listed = later(fields=SIZED | {"colour": {"type": "string", "enum": ["red"]}})
        killed_at(cluster, lambda write: "scratch" in write, "upgrade", listed, "--dry-run")
        assert scratch_crds(cluster)
        said = run(cluster, "upgrade", listed, "--dry-run", expect=3)
        assert f"Order {HOME}/red: spec.colour: supported values" in said and "hunter2" not in said
        cluster.wait_until(lambda: not scratch_crds(cluster), "the scratch CRDs to go")

        # The plan moves the field that would be pruned. Both CRDs leave the templates, and stay.
        rule = {"api_version": f"{GROUP}/v1", "kind": "Order", "rename": [{"old": "spec.colour", "new": "spec.color"}]}
        run(
            cluster,
            "upgrade",
            later(fields=ITEM, required=["size"]),
            plans(after=[{"patch": rule, "why": "renamed"}]),
            "--yes",
        )
        assert cluster.client.get(ORDER.ref("red", HOME))["spec"] == {"size": 1, "color": "hunter2"}
        assert cluster.client.get(crd_ref("Item"))
        apply(cluster, ORDER.new("blue", HOME, spec={"size": 1, "color": "blue"}))
        assert f"Order {HOME}/blue: spec.color" in run(cluster, *ROLLBACK)
        assert cluster.client.get(ORDER.ref("red", HOME))["spec"] == ORDERS[1]["spec"]


@pytest.mark.slow
def test_without_the_right_to_make_a_crd_the_schema_judges_and_a_new_cel_rule_is_refused(sandbox, tmp_path):
    with closing(installed(sandbox, chart("1.0.0", crds=[crd("Order", "v1")]), objects=ORDERS)) as cluster:
        cluster.kubectl("create", "clusterrole", "reader", "--verb=get,list,watch,patch", "--resource=*.*")
        cluster.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
        config = json.loads(cluster.kubectl("config", "view", "--raw", "--output=json").stdout)
        config["users"][0]["user"]["as"] = "reader"
        (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))
        source = later(fields=SIZED | {"size": {"type": "integer", "maximum": 5}})
        proposed = proposal(cluster, source, expect=3, kubeconfig=kubeconfig)
        assert f"Order {HOME}/big: spec.size" in found(proposed, "objects-invalid")[0]
        assert not found(proposed, "schema-only")
        (untried,) = found(proposal(cluster, later(**SMALL), expect=3, kubeconfig=kubeconfig), "schema-only")
        assert untried.startswith("error") and f"{crd_ref('Order')}: spec" in untried


@pytest.mark.slow
def test_a_crd_that_somebody_else_installed_is_left_alone(sandbox):
    with closing(installed(sandbox, chart("1.0.0"), objects=[crd("Order", "v1")])) as cluster:
        assert "crd-shared" in run(cluster, "upgrade", later(fields=ITEM), "--yes")
        assert "color" not in json.dumps(cluster.client.get(crd_ref("Order"))["spec"])


@pytest.mark.slow
def test_a_rewrite_that_is_killed_goes_on_from_its_last_page(sandbox):
    old, number = custom("Order", "v1beta1"), _PAGE + 5
    first, second = chart("1.0.0", crd("Order", "v1beta1", "v1")), chart("2.0.0", crd("Order", "v1"))
    with closing(installed(sandbox, first, objects=[old.new("0000", HOME, spec={"size": 0})])) as cluster:
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    cluster.client.create, (old.new(f"{at:04}", HOME, spec={"size": at}) for at in range(1, number))
                )
            )
        before = uids(cluster, ORDER)
        killed_at(cluster, lambda write: f"orders/{number - 3}" in write, "upgrade", second, "--yes")
        assert stored(cluster, "Order")[1] == ["v1beta1", "v1"]

        assert annotations_of(cluster.client.get(crd_ref("Order")))["llmaz-migrate.io/rewritten"].endswith(
            f"{HOME}/0999"
        )
        again = killed_at(cluster, lambda _: False, "upgrade", second, "--yes")
        assert 0 < len([write for write in again if "/orders/" in write]) <= 5
        assert stored(cluster, "Order") == (["v1"], ["v1"]) and uids(cluster, ORDER) == before
        apply(cluster, ORDER.new("0000", HOME, spec={"size": 1}))  # fails while an entry names the lost version


def schema(**spec):
    return {"type": "object", "properties": {"spec": {"type": "object", **spec}}}


def test_the_schema_alone_minds_defaults_and_quotes_no_value():
    fields = {"a": {"type": "string", "maxLength": 2}, "b": {"type": "string", "default": "x"}, "c": {"type": "string"}}
    (causes,) = faults_by_schema(schema(properties=fields, required=["b", "c"]), [{"spec": {"a": "hunter2"}}])
    assert sorted(each["field"] for each in causes) == ["spec.a", "spec.c"] and "hunter2" not in str(causes)


def test_a_note_names_only_what_a_schema_takes_away():
    old = schema(properties={"a": {"type": "integer", "maximum": 5}, "b": {"type": "string", "enum": ["x"]}, "c": {}})
    wider = schema(
        properties={
            "a": {"type": "integer", "maximum": 9},
            "b": {"type": "string", "enum": ["x", "y"]},
            "c": {},
            "d": {},
        }
    )
    assert list(stricter_parts(old, wider)) == []
    assert list(stricter_parts(wider, old)) == [
        "spec.a has a stricter maximum",
        "spec.b has a stricter enum",
        "spec.d is removed",
    ]


def test_an_empty_mapping_is_in_use_unless_it_is_a_default():
    now = schema(properties={"selfSigned": {"type": "object"}, "limits": {"type": "object", "default": {}}})
    assert pruned({"spec": {"selfSigned": {}, "limits": {}}}, now, schema(properties={})) == {"spec.selfSigned"}


@pytest.mark.slow
def test_an_object_that_the_storage_versions_rules_keep_from_a_write_is_stored_through_another(sandbox):
    first, second = crd("Item", "v1beta1", "v1"), crd("Item", "v1", "v1beta1")
    strict = crd("Item", "v1", **{"x-kubernetes-validations": [{"rule": "self.size != oldSelf.size"}]})
    second["spec"]["versions"][0] = strict["spec"]["versions"][0]
    item = custom("Item", "v1beta1").new("one", HOME, spec={"size": 1})
    with closing(installed(sandbox, chart("1.0.0", first), objects=[item])) as cluster:
        run(cluster, "upgrade", chart("2.0.0", second), "--yes")
        assert stored(cluster, "Item") == (["v1", "v1beta1"], ["v1"])
