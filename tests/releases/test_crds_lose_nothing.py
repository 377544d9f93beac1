"""No change of a CRD, in either direction, loses a value, and a rollback restores what the upgrade changed."""

import json
import random
from contextlib import closing

import pytest

from llmaz_migrate.crds import copies, stored
from llmaz_migrate.crds.folder import metadata_changes, undo_metadata, update_crd
from llmaz_migrate.crds.schemas import new_rules, pruned, pruned_paths, subschema, with_field
from llmaz_migrate.crds.versions import Versions, has_webhook
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.writes import write
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.model.objects import annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from tests.crash.tool import run
from tests.handover.scenarios import toggled
from tests.releases.scenarios import (
    GROUP,
    HOME,
    NAME,
    ROLLBACK,
    SIZED,
    apply,
    chart,
    chart_version,
    crd,
    crd_ref,
    custom,
    installed,
    patch,
    plans,
    settings,
)
from tests.releases.test_crds import schema
from tests.upgrade.scenarios import found, proposal, slow

ORDER, ITEM, CART = (custom(kind, "v1") for kind in ("Order", "Item", "Cart"))
TEXT = {"type": "string"}
WIDER = SIZED | {"shape": TEXT, "mode": TEXT | {"default": "usual"}, "tier": TEXT}
ADDRESS = {"service": {"name": "converter", "namespace": HOME, "path": "/convert", "port": 443}}
WEBHOOK = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": ADDRESS}}


def marked(definition, **fields):
    return merged(definition, {"metadata": fields})


def converted(definition):
    return merged(definition, {"spec": {"conversion": WEBHOOK}})


def with_subchart(folder, *crds, listed=True):
    """One that has only crds/."""
    (inner := folder / "charts/crds/crds").mkdir(parents=True)
    (inner.parent / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": "crds", "version": "0.0.0"}))
    for at, each in enumerate(crds):
        (inner / f"{at}.yaml").write_text(json.dumps(each))
    about = json.loads((folder / "Chart.yaml").read_text())
    (folder / "Chart.yaml").write_text(
        json.dumps(about | {"dependencies": [{"name": "crds", "version": "0.0.0"}] * listed})
    )
    return folder


def fields_of(cluster, kind):
    versions = cluster.client.get(crd_ref(kind))["spec"]["versions"]
    return set(subschema(versions[0]["schema"]["openAPIV3Schema"], ("spec",))["properties"])


def generations(cluster, *of_kinds):
    return [cluster.client.get(crd_ref(kind))["metadata"]["generation"] for kind in of_kinds]


def marks_of(cluster, kind):
    definition = cluster.client.get(crd_ref(kind))
    return labels_of(definition), annotations_of(definition)


def spec_after_a_write(cluster, ref):
    return cluster.client.patch(ref, {"metadata": {"labels": {"touched": str(random.random())}}})["spec"]


@pytest.mark.parametrize(("major", "listed"), [(3, True), slow(4, False)])
def test_a_rollback_restores_every_crd_but_for_the_fields_that_users_have_set(sandbox, major, listed):
    def shop(version, fields, *templates, **marks):
        folder = chart(
            version,
            crd("Order", "v1", fields=fields),
            *templates,
            crds=[marked(crd("Item", "v1", fields=fields), **marks)],
        )
        return with_subchart(folder, marked(crd("Cart", "v1", fields=fields), **marks), listed=listed)

    first = shop("1.0.0", SIZED, annotations={"old": "1", "both": "1"})
    own = ORDER.new("of-the-chart", spec={"tier": "gold"})
    second = shop("2.0.0", WIDER, own, annotations={"both": "2", "new": "2"}, labels={"edition": "two"})
    users = [each.new("one", HOME, spec={"size": 1}) for each in (ORDER, ITEM, CART)]
    with closing(installed(sandbox, first, major=major, objects=users)) as cluster:
        cluster.kubectl("annotate", "crd", crd_ref("Item").name, crd_ref("Cart").name, "theirs=1")
        before = marks_of(cluster, "Item"), marks_of(cluster, "Cart")
        said = run(cluster, "upgrade", second, "--yes", "--skip-check=scratch-crd")
        assert "crd-shared" not in said and "scratch" not in said
        for kind in ("Item", "Cart"):
            assert fields_of(cluster, kind) == WIDER.keys()
            assert marks_of(cluster, kind) == ({"edition": "two"}, {"both": "2", "new": "2", "theirs": "1"})

        apply(cluster, *(each.new("one", HOME, spec={"size": 1, "shape": "round"}) for each in (ORDER, ITEM)))
        upgraded = generations(cluster, "Order", "Item")
        said = run(cluster, *ROLLBACK)
        assert "fields-kept" in said and f"Order {HOME}/one: spec.shape" in said and "spec.tier" not in said
        assert generations(cluster, "Order", "Item") == [each + 1 for each in upgraded]  # so never without the field
        assert (marks_of(cluster, "Item"), marks_of(cluster, "Cart")) == before
        assert fields_of(cluster, "Cart") == SIZED.keys()
        for each in (ORDER, ITEM):
            assert fields_of(cluster, each.name) == {*SIZED, "shape"}
            assert spec_after_a_write(cluster, each.ref("one", HOME)) == {"size": 1, "shape": "round"}

        run(cluster, "upgrade", second, "--yes")
        assert cluster.client.get(ORDER.ref("one", HOME))["spec"] == {"size": 1, "shape": "round", "mode": "usual"}


@pytest.mark.slow
@pytest.mark.parametrize("server_side", [True, False])
def test_a_rollback_with_no_helm_keeps_the_fields_too(sandbox, server_side):
    def shop(version, fields):
        return chart(version, settings("flags", HOME, version=version), crds=[crd("Order", "v1", fields=fields)])

    with closing(installed(sandbox, chart("1.0.0", name="other"))) as cluster:
        manifests = [shop("1.0.0", SIZED), shop("2.0.0", WIDER)]
        for each in manifests:
            (each / "all.yaml").write_text(cluster.helm("template", each, "--include-crds").stdout)
        cluster.kubectl("apply", f"--server-side={str(server_side).lower()}", f"--filename={manifests[0]}/all.yaml")
        run(cluster, "upgrade", manifests[1] / "all.yaml", "--yes")
        apply(cluster, ORDER.new("one", HOME, spec={"shape": "round"}))
        run(cluster, *ROLLBACK)
        assert fields_of(cluster, "Order") == {*SIZED, "shape"}
        assert spec_after_a_write(cluster, ORDER.ref("one", HOME)) == {"shape": "round"}


@pytest.mark.slow
def test_a_field_of_a_version_that_the_rollback_drops_is_kept(sandbox):
    both = crd("Order", "v1", fields=WIDER)
    both["spec"]["versions"].append(crd("Order", "v1", "v1beta1")["spec"]["versions"][1])
    with closing(installed(sandbox, chart("1.0.0", crds=[crd("Order", "v1beta1")]))) as cluster:
        run(cluster, "upgrade", chart("2.0.0", crds=[both]), "--yes")
        apply(cluster, ORDER.new("one", HOME, spec={"shape": "round"}))
        run(cluster, *ROLLBACK)
        assert spec_after_a_write(cluster, custom("Order", "v1beta1").ref("one", HOME)) == {"shape": "round"}


@pytest.mark.parametrize("templated", [True, slow(False)])
def test_an_object_that_is_written_after_the_checks_stops_the_run_and_keeps_its_field(sandbox, templated):
    def shop(version, fields):
        definition = crd("Order", "v1", fields=fields)
        return chart(version, definition) if templated else chart(version, crds=[definition])

    upgrade = "upgrade", shop("2.0.0", {"size": SIZED["size"]}), "--yes"
    with closing(installed(sandbox, shop("1.0.0", SIZED))) as cluster:
        run(cluster, *upgrade, "--until=protect")
        apply(cluster, ORDER.new("late", HOME, spec={"colour": "red"}))
        assert "fields-pruned" in run(cluster, *upgrade, expect=1)
        assert chart_version(cluster) == "1.0.0"
        assert spec_after_a_write(cluster, ORDER.ref("late", HOME)) == {"colour": "red"}


def test_what_would_break_another_release_or_could_not_be_undone_is_refused(sandbox):
    old = custom("Order", "v1beta1")
    first, second = (
        chart("1.0.0", crds=[crd("Order", "v1beta1", "v1")]),
        chart("2.0.0", crds=[crd("Order", "v2", "v1")]),
    )
    with closing(installed(sandbox, first, objects=[old.new("one", HOME, spec={"size": 1})])) as cluster:
        for name, kind in (("stale", old), ("fresh", ORDER)):
            cluster.helm("install", name, chart("1.0.0", kind.new(name, spec={}), name=name), "--namespace=default")
        later = plans(after=[patch("v2", set={"spec": {"size": 2}}), patch(kind="Item", set={"spec": {"size": 2}})])
        proposed = proposal(cluster, second, later, f"--release={NAME}", expect=3)
        (refusal,) = (each for each in found(proposed, "version-dropped") if each.startswith("error"))
        assert f"stale in default: Order in {GROUP}/v1beta1" in refusal and "fresh" not in refusal
        (refusal,) = found(proposed, "no-way-back")
        assert refusal.startswith("error") and "Order" in refusal


@pytest.mark.slow
@pytest.mark.parametrize("alike", [True, False])
def test_crds_that_are_larger_than_the_journal_are_restored_or_else_refused(sandbox, alike):
    def large(at, fields):
        prose = random.Random(0 if alike else at).randbytes(150_000).hex()
        return crd(f"Thing{at}", "v1", fields=fields, description=prose)

    first, second = (
        with_subchart(chart(version, settings("flags")), *(large(at, fields) for at in range(5)))
        for version, fields in (("1.0.0", SIZED), ("2.0.0", WIDER))
    )
    assert not copies.fit({str(at): large(at, SIZED) for at in range(5)})
    with closing(installed(sandbox, first)) as cluster:
        said = run(cluster, "upgrade", second, "--yes", expect=0 if alike else 3)
        assert ("no-way-back" in said) != alike and ("shape" in fields_of(cluster, "Thing4")) == alike
        run(cluster, *ROLLBACK)
        assert all(fields_of(cluster, f"Thing{at}") == SIZED.keys() for at in range(5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "templated"), [(("v1beta1",), False), (("v1beta1", "v1alpha1"), False), (("v1beta1", "v1alpha1"), True)]
)
def test_a_new_version_is_served_only_with_its_conversion_webhook(sandbox, earlier, templated):
    def shop(version, definition):
        return chart(version, definition) if templated else chart(version, crds=[definition])

    upgrade = "upgrade", shop("2.0.0", converted(crd("Order", "v1beta1", "v1"))), "--yes"
    with closing(installed(sandbox, shop("1.0.0", crd("Order", *earlier)))) as cluster:
        apply(cluster, custom("Order", "v1beta1").new("one", HOME, spec={"size": 1}))
        before = cluster.client.get(crd_ref("Order"))["spec"]
        for step, converts in (("crds", False), ("helm", True)):
            run(cluster, *upgrade, f"--until={step}")
            now = cluster.client.get(crd_ref("Order"))
            assert ("v1" in Versions.of(now).served, has_webhook(now)) == (converts, converts)
        run(cluster, *ROLLBACK)
        assert cluster.client.get(crd_ref("Order"))["spec"] == before


@pytest.mark.parametrize("earlier", [("v1beta1",), ("v1beta1", "v1alpha1"), ("v1alpha1",)])
def test_the_versions_that_need_a_webhook_wait_for_it(earlier):
    before, wanted = crd("Order", *earlier), converted(crd("Order", "v1beta1", "v1"))
    bridge = stored._bridge(before, wanted)
    assert not has_webhook(bridge) and {*Versions.of(bridge).served} == {*earlier, "v1beta1"}
    (change,) = stored.start_converting(bridge, wanted)
    assert has_webhook(after := merged(bridge, change.after)) and "v1" in Versions.of(after).served


def test_a_webhook_that_goes_first_converts_the_objects_to_the_version_that_is_stored_later():
    before = converted(crd("Order", "v1", "v1beta1")) | {"status": {"storedVersions": ["v1"]}}
    wanted = crd("Order", "v1beta1", "v1")
    bridge = stored._bridge(before, wanted)
    assert stored.needs_migration(before, wanted) and has_webhook(bridge) and Versions.of(bridge).storage == "v1beta1"


def test_no_mark_of_a_redial_stays_on_a_crd_that_no_longer_converts(sandbox):
    callers = WebhookConfigs(HOME, ("converter",), "-1")
    elsewhere = merged(
        converted(crd("Cart", "v1", "v2")),
        {"spec": {"conversion": {"webhook": {"clientConfig": {"service": {"name": "other"}}}}}},
    )
    order, item = (toggled(callers, converted(crd(kind, "v1", "v2"))) for kind in ("Order", "Item"))
    del order["spec"]["conversion"], item["spec"]["versions"][1]
    theirs = toggled(WebhookConfigs(HOME, ("other",), "-1"), elsewhere)
    with closing(installed(sandbox, chart("1.0.0"), objects=[order, item, theirs])) as cluster:
        clusters = Clusters(str(cluster.kubeconfig), None)
        for change in callers.restore(ClusterLive(clusters)):
            write(clusters, change)
        assert [bool(marks_of(cluster, kind)[1]) for kind in ("Order", "Item", "Cart")] == [False, False, True]
        assert cluster.client.get(crd_ref("Item"))["spec"]["conversion"] == WEBHOOK


def test_what_the_api_server_leaves_out_is_no_difference():
    spelled = crd("Order", "v1", fields={"size": {"type": "integer", "nullable": False, "minimum": 0}}, required=[])
    spelled = merged(spelled, {"spec": {"preserveUnknownFields": False, "names": {"shortNames": []}}})
    assert not any(update_crd(crd("Order", "v1", fields={"size": {"type": "integer", "minimum": 0}}), spelled, ""))
    assert any(update_crd(crd("Order", "v1", fields={"size": {"type": "integer"}}), spelled, ""))


@pytest.mark.parametrize(("manager", "stays"), [("helm", False), ("operator", True)])
def test_a_conversion_webhook_goes_with_the_chart_that_brought_it(manager, stays):
    entry = {"manager": manager, "fieldsV1": {"f:spec": {"f:conversion": {"f:strategy": {}}}}}
    before = marked(converted(crd("Order", "v1", "v2")), managedFields=[entry])
    assert any(update_crd(before, crd("Order", "v1", "v2"), "")) != stays


def test_a_rollback_leaves_an_annotation_that_somebody_has_set_since():
    before, wanted = (marked(crd("Order", "v1"), annotations={"a": each, "b": each}) for each in "12")
    changes = tuple(metadata_changes(before, wanted, None))
    (change,) = undo_metadata(marked(wanted, annotations={"b": "3"}), changes)
    assert dig(change.after, "metadata", "annotations") == {"a": "1"}


def struct(**fields):
    return {"type": "object", "properties": fields}


@pytest.mark.parametrize(
    ("value", "wrap"),
    [
        ([{"new": "x"}], lambda inner: {"type": "array", "items": inner}),
        ({"any.key": {"new": "x"}}, lambda inner: {"type": "object", "additionalProperties": inner}),
        ({"new": "x"}, lambda inner: inner),
    ],
)
def test_a_kept_field_has_no_default_and_no_rule(value, wrap):
    new = TEXT | {"default": "y", "x-kubernetes-validations": [{"rule": "true"}]}
    now, then = (schema(properties={"a": wrap(struct(old=TEXT, **more))}) for more in ({"new": new}, {}))
    (path,) = pruned_paths(obj := {"spec": {"a": value}}, now, then)
    wider = with_field(then, path, subschema(now, path))
    assert subschema(wider, path) == TEXT and not pruned(obj, now, wider)


@pytest.mark.parametrize(
    ("rule", "spec", "matters"),
    [
        ("self != 'x'", {"a": "1"}, True),
        ("self != 'x'", {}, False),
        ("self == oldSelf", {"a": "1"}, False),
        ("true", {"a": "1"}, False),
    ],
)
def test_only_a_new_rule_on_a_field_in_use_needs_the_api_server(rule, spec, matters):
    now, then = (
        schema(properties={"a": TEXT | {"x-kubernetes-validations": [{"rule": each}]}}) for each in ("true", rule)
    )
    assert bool(list(new_rules({"spec": spec}, now, then))) == matters


@pytest.mark.slow
def test_a_crd_that_another_release_has_upgraded_further_is_left_as_it_is(sandbox):
    own = settings("{{ .Release.Name }}", x="{{ .Values.x }}")
    first, second = (chart(version, own, crds=[crd("Item", "v1")]) for version in ("1.0.0", "1.5.0"))
    with closing(installed(sandbox, first)) as cluster:
        cluster.helm("install", "twin", first, "--namespace=default")
        run(
            cluster,
            "upgrade",
            NAME,
            chart("2.0.0", own, crds=[crd("Item", "v1", fields=SIZED | {"more": {"type": "string"}})]),
            "--yes",
        )
        upgraded = cluster.client.get(crd_ref("Item"))["spec"]
        for source in (first, second):
            assert "crd-shared" in run(cluster, "upgrade", "twin", source, "--set=x=1", "--yes")
            assert cluster.client.get(crd_ref("Item"))["spec"] == upgraded
