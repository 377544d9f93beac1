"""What a product's plan decides: routes, reviewed versions, conditions, and an upgrade that has no way back."""

import json
import os
import re
import shlex
from contextlib import closing

import pytest
from packaging.version import Version

from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.check_codes import CODES
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.kinds.upgrade.actions.patterns import matches
from llmaz_migrate.kinds.upgrade.actions.verbs import Delete
from llmaz_migrate.kinds.upgrade.cases import _Listed
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans
from llmaz_migrate.kinds.upgrade.route import Router
from llmaz_migrate.kinds.upgrade.situation import with_flags
from llmaz_migrate.kinds.validation import load_checked
from llmaz_migrate.model import kinds
from llmaz_migrate.sources.source import ChartVersion
from tests.as_helm import app
from tests.crash.tool import run
from tests.guard.scenarios import RESTARTING, WAIT, guards, set_up
from tests.releases.scenarios import (
    GROUP,
    HOME,
    ROLLBACK,
    chart,
    chart_version,
    crd,
    custom,
    folder_of,
    installed,
    settings,
)
from tests.upgrade.scenarios import found, proposal, unwrapped

ORDERS = {"api_version": [f"{GROUP}/v2", f"{GROUP}/v1"], "kind": ["Order", "Refund"]}
NO_ROLLBACK = {"why": "it rewrites its data"}
EACH_MINOR = {"through": "minor", "required": False, "why": "only that is tested"}


def product(**fields):
    head = {"format": 1, "kind": "product", "name": "shop", "reviewed_from": "1.0.0", "reviewed_to": "2.1.0"}
    return folder_of({"shop.yaml": head | fields})


@pytest.fixture
def known(monkeypatch):
    def of(about=None, **fields):
        monkeypatch.setenv(loader.PLANS_VARIABLE, os.fspath(product(**fields)))
        return ChartPlans.of({"name": "shop"} | (about or {}))

    return of


def versions(text):
    return list(map(Version, text.split()))


@pytest.mark.parametrize(
    ("value", "pattern", "result"),
    [
        (None, {"$not": None}, False),
        (False, {"$not": None}, True),
        ("b", {"$or": ["a", "b"]}, True),
        ([{"a": 1}, {"b": 2}], {"$some": {"a": 1, "b": 2}}, False),
        ({"x": {"a": 1}}, {"$some": {"a": 1}}, True),
        ("ab", {"$some": "a"}, False),
        (None, {"$regex": "null|None"}, False),
        ({"args": ["--old"]}, {"$regex": "--old"}, True),
        ("3.10.0", {"$version": "<3.9"}, False),
        ("host1:5000/app2:v0.2.0-fips@sha256:99", {"$version": "==0.2.0"}, True),
        ("example.com/app2", {"$version": ">0"}, False),
        (1024, {"$version": "<2048"}, True),
        (None, {"$version": "<1"}, False),
        ({"a": 1, "b": 2}, {"a": 1, "$not": {"b": 2}}, False),
    ],
)
def test_a_pattern_matches_by_its_operators(value, pattern, result):
    assert matches(value, pattern) is result


def test_a_condition_sees_the_values_of_set_flags():
    given = (("--set", "a.on=true,n=3,args={x,y},gone=null"), ("--set-string", "s=true"), ("--set-json", 'j={"k":[1]}'))
    wanted = {"a": {"on": True, "kept": 1}, "n": 3, "args": ["x", "y"], "gone": None, "s": "true", "j": {"k": [1]}}
    assert with_flags({"a": {"kept": 1}, "gone": 1}, given) == wanted


@pytest.mark.parametrize(
    ("about", "is_product"),
    [
        ({}, True),
        ({"home": "https://Shop.example.com/docs"}, True),
        ({"sources": ["https://shop.example.com"]}, True),
        ({"home": "https://other.example.org", "sources": ["https://shop.example.com"]}, False),
        ({"dependencies": [{"name": "shop"}]}, False),
    ],
)
def test_another_makers_chart_of_the_same_name_gets_no_plans(known, about, is_product):
    plans = known(about, homes=["shop.example.com"], no_rollback=NO_ROLLBACK, versions=[{"version": "2.0.0"}])
    ends = versions("1.0.0 2.0.0")
    assert (bool(plans.plans), bool(plans.irreversible(*ends)), not plans.unreviewed(*ends)) == (is_product,) * 3


@pytest.mark.parametrize(
    ("ends", "line"),
    [("1.0.0 2.1.0", "^$"), ("2.0.0 2.1.1", "up to v2.1.0, not v2.1.1"), ("0.9.0 1.0.0", "from v1.0.0")],
)
def test_versions_outside_the_reviewed_ones_are_named(known, ends, line):
    assert re.search(line, known().unreviewed(*versions(ends)))


@pytest.mark.parametrize(
    ("ends", "available", "stops"),
    [
        ("1.0.0 1.1.5", "1.0.9 1.1.0", ""),
        ("1.0.0 2.0.0", "1.1.0 1.1.4 1.2.1 1.2.2 2.0.0", "1.1.4 1.2.1!"),
        ("1.2.0 2.0.0", "1.2.1 1.2.2 1.2.3", "1.2.3!"),
        ("1.2.0 2.0.0", "1.3.0 1.3.1 1.4.0", "1.3.1! 1.4.0"),
        ("1.2.1 2.4.0", "", "2.0.0 2.2.0 2.3.0"),
        ("1.0.0 1.3.0", "", "1.1.0 1.2.3"),
        ("2.0.0 1.0.0", "1.1.0", ""),
    ],
)
def test_a_route_has_the_newest_usable_patch_of_each_minor_version(known, ends, available, stops):
    entries = [
        {"version": "1.1.0"},
        {"version": "1.2.2", "skip": {"version": "1.2.3", "why": "it crashes"}},
        {"version": "2.0.0", "pass_through": {"version": "1.2.1", "why": "it converts"}},
    ]
    route = known(route=EACH_MINOR, versions=entries).stops(*versions(ends), versions(available))
    assert " ".join(f"{each.version}{'!' * each.required}" for each in route) == stops


def hops(start, target, live=None):
    release = ReleaseSummary("shop", HOME, "deployed", "shop", start.version, start.app_version)
    return list(Router(live, release, {"name": "shop"}, {}).hops(start, target, []))


def test_a_route_shows_that_its_last_version_is_to_be_skipped(known):
    known(versions=[{"version": "2.0.0", "skip": {"version": "2.0.1", "why": "it crashes"}}])
    (hop,) = hops(ChartVersion("1.0.0"), ChartVersion("2.0.0"))
    assert [(each.code, each.severity) for each in hop.findings] == [("version-to-skip", "error")]


@pytest.mark.parametrize(("app_version", "codes"), [("v1", []), ("v2", ["restarts"])])
def test_a_route_tells_of_restarts_only_for_a_new_operator(known, app_version, codes):
    known(restarts=[tell({})])
    live = _Listed([custom("Order", "v1").new("one", HOME)], "1.35.0")
    (hop,) = hops(ChartVersion("1.0.0", "v1"), ChartVersion("1.0.1", app_version), live)
    assert [each.code for each in hop.findings] == codes


def test_a_field_may_begin_with_a_dollar():
    orders = Delete(api_version="a/v1", kind="Order", name="a", where={"spec": {"$ref": "a", "$schema": None}})
    assert [orders.matches({"spec": {"$ref": each}}) for each in "ab"] == [True, False]


def test_one_version_can_have_no_way_back(known):
    plans = known(versions=[{"version": "2.0.0", "no_rollback": NO_ROLLBACK}])
    assert [bool(plans.irreversible(*versions(ends))) for ends in ("1.0 1.9", "1.0 2.1", "2.0 2.1")] == [0, 1, 0]


def test_only_the_plan_of_the_chart_at_hand_is_read(monkeypatch):
    read, load = [], loader.reader.load
    monkeypatch.setattr(loader.reader, "load", lambda path, **how: read.append(path) or load(path, **how))
    loader._built_in.cache_clear()
    loader._built_in_plan.cache_clear()

    assert ChartPlans.of({"name": "longhorn"}).product
    assert [path.stem for path in read if path.parent == loader.PRODUCTS] == ["longhorn"]


def tell(where, **more):
    return {"tell": "Mind these.", "when": {"objects": ORDERS | {"where": where}}, **more}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"before": [tell({"spec": {"$regexp": "a"}})]}, "Did you mean '$regex'?"),
        ({"before": [tell({"spec": {"$regex": "("}})]}, "not a regular expression"),
        ({"before": [tell({"spec": {"$version": "3.9"}})]}, "not a range of versions"),
        ({"before": [tell({"spec": {"$or": "a"}})]}, "$or takes a list"),
        ({"before": [{"tell": "a", "when": {}}]}, "it needs `objects`"),
        ({"before": [{"config_map": {"name": "a", "key": "a", "value": "a"}, "why": "a"}]}, "only `tell` and"),
        ({"restarts": [{"tell": "a"}]}, "needs `tell` and `when.objects`"),
        ({"versions": [{"version": "2.0.0"}, {"version": "1.5.0"}]}, "oldest first"),
        ({"versions": [{"version": "3.0.0"}]}, "reviewed_to: it is before 3.0.0"),
        ({"before": [tell({"spec": {"$exists": True}})]}, "$exists is not one of"),
        ({"numbered_by": "app"}, "needs at least one entry"),
        ({"checks": ["a"]}, "has no `checks`"),
        ({"before": [tell({"a": 1}, cases={"passes": [{"object": {"a": 1}}]})]}, "passes.0: the action fires"),
        (
            {"versions": [{"version": "2.0.0", "before": [tell({"a": 1}, cases={"fires": [{"object": {}}]})]}]},
            "versions.0.before.0.cases.fires.0: the action does not fire",
        ),
    ],
)
def test_validate_names_the_fault_in_a_products_plan(fields, cause):
    with pytest.raises(BadInput) as refusal:
        load_checked(str(product(**fields) / "shop.yaml"), CODES)
    assert "shop.yaml:1" in refusal.value.cause and cause in refusal.value.cause


def shop(version):
    return chart(version, crds=[crd("Order", "v1")])


ORDERED = [custom("Order", "v1").new(name, HOME, spec={"size": size}) for name, size in (("small", 1), ("large", 9))]


@pytest.mark.slow
def test_conditions_name_only_the_objects_that_they_affect(sandbox):
    large = {"spec": {"size": {"$version": ">5"}}}
    entry = {
        "version": "2.0.0",
        "kubernetes": "<=1.20",
        "source": "https://shop.example.com/2",
        "before": [
            tell(large),
            tell({"spec": {"size": 5}}),
            {"require": {"absent": ORDERS | {"where": large}}, "when": {"values": {"strict": True}}, "why": "Split."},
        ],
        "after": [{"tell": "Never shown.", "when": {"installed": "<1"}}],
    }
    described = product(
        route=EACH_MINOR, restarts=[tell({"spec": {"size": 1}})], versions=[{"version": "1.1.0"}, entry]
    )
    with closing(installed(sandbox, shop("1.0.0"), objects=ORDERED)) as cluster:
        shown = proposal(cluster, shop("2.0.0"), f"--plans={described}")
        (told,) = found(shown, "action-required")
        assert "Affected: Order shop/large.\n" in told and told.endswith("Source: https://shop.example.com/2")
        assert "warning: Mind these.\nAffected: Order shop/small." in found(shown, "restarts")[0]
        assert "warning: shop should pass through 1.1 " in found(shown, "version-skipped")[0]
        assert found(shown, "kubernetes-unsupported") and "Never shown" not in json.dumps(shown)

        said = run(cluster, "upgrade", shop("2.0.0"), f"--plans={described}", "--", "--set", "strict=true", expect=3)
        assert "must change before the upgrade: Order shop/large." in unwrapped(said)


@pytest.mark.slow
def test_a_plan_saved_before_its_chart_had_plans_is_stale_and_its_command_saves_it_again(sandbox, tmp_path):
    described, saved = f"--plans={product(no_rollback=NO_ROLLBACK)}", tmp_path / "saved.json"
    with closing(installed(sandbox, shop("1.0.0"))) as cluster:
        run(cluster, "upgrade", shop("2.0.0"), "--adopt", "--out", saved)
        said = unwrapped(run(cluster, "apply", saved, described, "--yes", expect=3))
        command = re.search(r"is stale.*?llmaz-migrate (upgrade .* --adopt --out \S+)", said)[1]

        assert "NO WAY BACK" in run(cluster, *shlex.split(command), described)
        run(cluster, "apply", saved, described, "--yes", "--until=protect")
        run(cluster, *ROLLBACK)  # Helm has not run yet
        assert chart_version(cluster) == "1.0.0"


@pytest.mark.slow
def test_with_no_way_back_a_failed_trial_stops_and_rollback_refuses(sandbox):
    described = f"--plans={product(no_rollback=NO_ROLLBACK)}"
    with closing(set_up(sandbox)) as cluster:
        said = unwrapped(run(cluster, "upgrade", RESTARTING, WAIT, described, "--yes", expect=1))
        assert said.index("NO WAY BACK") < said.index("tried to restart 3 workloads")
        assert "To finish the upgrade" in said and "llmaz-migrate rollback" not in said
        assert chart_version(cluster) == "2.0.0" and guards(cluster)

        said = unwrapped(run(cluster, *ROLLBACK, expect=3))
        assert "no-rollback" in said and "from v2.0.0 to v1.0.0: it rewrites its data" in said
        said = unwrapped(run(cluster, "upgrade", RESTARTING, described, "--yes", "--", "--set=a=b", expect=3))
        assert "other values" in said and "llmaz-migrate rollback" not in said

        said = run(cluster, "upgrade", RESTARTING, WAIT, described, "--allow-restarts", "--yes")
        assert "llmaz-migrate rollback" not in said and not guards(cluster)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "stop", "code"), [("No_Name", [], 1), ("wrong", ["--until=helm"], 0)])
def test_with_no_way_back_a_runs_values_are_corrected_with_helm(sandbox, name, stop, code):
    hook = settings("{{ .Values.hook }}")  # with an invalid name, it fails once the manifest is applied
    hook["metadata"]["annotations"] = {"helm.sh/hook": "post-upgrade"}
    second = chart("2.0.0", settings("own", a="{{ .Values.hook }}"), hook, values={"hook": "fine"})
    described = f"--plans={product(no_rollback=NO_ROLLBACK)}"
    with closing(installed(sandbox, chart("1.0.0", settings("own")))) as cluster:
        failing = ("--skip-check=rejected", "--skip-check=hook-blocked", "--yes", *stop, "--", f"--set=hook={name}")
        said = unwrapped(run(cluster, "upgrade", second, described, *failing, expect=code))
        assert "--skip-check helm-changed" in said and "rolled back from v2.0.0" in said
        assert "no-rollback" in run(cluster, *ROLLBACK, expect=3)

        cluster.helm("upgrade", "shop", second, f"--namespace={HOME}", "--set=hook=right")
        assert "helm-changed" in run(cluster, "apply", "--yes", expect=3)
        run(cluster, "apply", "--skip-check=helm-changed", "--yes")
        assert cluster.client.get(kinds.CONFIG_MAP.ref("own", HOME))["data"] == {"a": "right"}
        assert chart_version(cluster) == "2.0.0"


@pytest.mark.slow
def test_no_way_back_holds_for_a_run_that_had_no_plan_and_after_a_failed_helm_upgrade(sandbox):
    described, second = f"--plans={product(no_rollback=NO_ROLLBACK)}", chart("2.0.0", settings("own", a="2"))
    with closing(installed(sandbox, chart("1.0.0", settings("own")))) as cluster:
        run(cluster, "upgrade", second, "--yes")
        assert "from v2.0.0 to v1.0.0" in unwrapped(run(cluster, *ROLLBACK, described, expect=3))

        cluster.helm("upgrade", "shop", chart("2.1.0", settings("No_Name")), f"--namespace={HOME}", expect=1)
        said = unwrapped(run(cluster, "upgrade", second, described, "--yes", expect=3))
        assert "cannot be downgraded from v2.1.0 to v2.0.0" in said


@pytest.mark.slow
def test_with_no_way_back_llmaz_helm_neither_undoes_nor_downgrades(sandbox, tmp_path):
    variables = {loader.PLANS_VARIABLE: os.fspath(product(name="app", no_rollback=NO_ROLLBACK))}
    first, second = app.chart(tmp_path, "1.0.0"), app.chart(tmp_path, "2.0.0")
    with closing(app.Apps(sandbox, 3)) as apps:
        apps.install(first)
        apps.theirs("upgrade", "app", second)
        for words in (("rollback", "app", "1"), ("upgrade", "app", first)):
            assert "cannot be downgraded" in unwrapped(apps.ours(*words, env=variables, expect=1).stderr)

        crashing = (app.chart(tmp_path, "2.1.0"), "--set=pods=true,image=example.com/crash:1", "--atomic")
        said = apps.ours("upgrade", "app", *crashing, "--timeout=5s", env=variables, expect=1).stderr
        assert "To finish the upgrade" in unwrapped(said) and apps.numbers() == [1, 2, 3]
