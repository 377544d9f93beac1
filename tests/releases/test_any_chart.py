"""`upgrade` on charts that no built-in plan knows."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref, is_terminating, name_of
from llmaz_migrate.model.patches import merged
from tests.crash.harness import check_sample
from tests.crash.tool import run
from tests.releases.scenarios import (
    EVERY_STEP,
    HOME,
    NAME,
    ROLLBACK,
    SECOND,
    apply,
    chart,
    chart_version,
    crd,
    crd_ref,
    custom,
    installed,
    plans,
    pods,
    set_up,
    settings,
    uids,
)
from tests.upgrade.scenarios import found, proposal, slow, unwrapped


@pytest.mark.parametrize("major", [4, slow(3)])
def test_crds_objects_in_the_way_and_a_plans_actions_go_forward_and_back(sandbox, major):
    with closing(set_up(sandbox, major)) as cluster:
        before = cluster.dump()
        said = unwrapped(run(cluster, "upgrade", SECOND, "--yes", expect=3))
        assert f"ConfigMap {HOME}/found, which exists and belongs to no release" in said and "--adopt" in said
        assert "object-in-the-way" in said
        assert "Item is no longer served in v1alpha1" in said
        cluster.wait_until(lambda: cluster.dump() == before, "the scratch CRD to go")

        assert "Warn the cashiers." in run(cluster, *EVERY_STEP.arguments)
        EVERY_STEP.applied(cluster)
        assert "at v2.0.0 already" in run(cluster, *EVERY_STEP.arguments)
        run(cluster, *ROLLBACK)
        EVERY_STEP.original(cluster)


@pytest.mark.slow
def test_a_killed_run_is_finished_by_either_command(sandbox):
    check_sample(EVERY_STEP, sandbox, seed=1)


def test_the_release_is_found_by_its_chart_and_a_doubt_gets_its_cause_and_no_write(sandbox):
    first, second = (chart(version, settings("{{ .Release.Name }}", v=version)) for version in ("1.0.0", "2.0.0"))
    with closing(installed(sandbox, first)) as cluster:
        cluster.helm("install", "twin", first, "--namespace=default")
        before, other = cluster.dump(), chart("3.0.0", name="other")
        for arguments, code, cause in (
            ([second], 3, "Several releases have the chart shop: shop in shop, twin in default."),
            ([second, "--release=twine"], 3, "Did you mean 'twin'?"),
            ([other], 3, "no Helm release of the chart other"),
            ([NAME, chart("0.9.0")], 2, "a downgrade is not supported"),
            ([NAME, chart("2.0.0", '{{ fail "no licence" }}')], 2, "no licence"),
        ):
            assert cause in unwrapped(run(cluster, "upgrade", *arguments, "--yes", expect=code))
        said = unwrapped(run(cluster, "upgrade", NAME, other, "--yes", expect=3))
        assert "other-chart" in said and "has the chart shop, and this is the chart other" in said
        assert cluster.dump() == before

        run(cluster, "upgrade", second, "-n", "default", "--yes")
        assert (chart_version(cluster), chart_version(cluster, "twin", "default")) == ("1.0.0", "2.0.0")
        assert "twin in default" in run(cluster, "status") and "Healthy" in run(cluster, "verify")
        listed = unwrapped(run(cluster, "list", plans()))
        assert (
            "1.0.0 source unknown behind llmaz-migrate upgrade CHART --version 2.0.0 --release shop -n shop" in listed
        )
        assert "twin default shop 2.0.0 source unknown -" in listed and "move-lws" not in listed


def test_a_plan_carries_values_across_and_refuses_what_it_knows_to_be_harmful(sandbox):
    shown = settings("shown", all="{{ toJson .Values | b64enc }}")
    first = chart("1.0.0", shown, values={"old": 1, "gone": 1, "backend": "a", "unread": 1})
    second = chart("2.0.0", shown, values={"new": 1, "backend": "b"})
    values = {
        "renames": [{"old": "old", "new": "new"}],
        "dropped": ["gone"],
        "flipped": [{"key": "backend", "was": "a"}],
    }
    worker = merged(pods(kinds.DEPLOYMENT, "worker", {"app": "worker"}), {"metadata": {"namespace": HOME}})
    objects = [settings("md5", HOME, hash="md5"), worker]
    with closing(installed(sandbox, first, "--set=old=7,gone=7,unread=7", objects=objects)) as cluster:
        config_maps = {"api_version": "v1", "kind": "ConfigMap", "where": {"data": {"hash": "md5"}}}
        needs = [
            {"kubernetes": ">=9.0"},
            {"absent": config_maps},
            {"exists": config_maps | {"name": "none"}},
            {"exists": config_maps},
        ]
        harmful = plans(
            pass_through={"version": "1.5.0", "why": "it converts"},
            skip={"version": "2.0.1", "why": "it crashes"},
            restarts=[{"workload": {"api_version": "v1", "kind": "ConfigMap"}, "cause": "a bug", "fixed_in": "2.0.2"}],
            before=[
                *({"require": each, "why": "Mend it."} for each in needs),
                {"delete": {"api_version": "apps/v1", "kind": "Deployment", "name": "worker"}, "why": "it is obsolete"},
                {"tell": "Close the tills."},
            ],
        )
        proposed = proposal(cluster, second, harmful, expect=3)
        assert "--version 1.5.0" in found(proposed, "version-skipped")[0]
        assert "--version 2.0.1" in found(proposed, "version-to-skip")[0]
        assert "Upgrade to version 2.0.2" in found(proposed, "restarts")[0]
        old, unwanted, lacked = found(proposed, "required")
        assert ">=9.0" in old and f"ConfigMap {HOME}/md5" in unwanted and "ConfigMap none" in lacked
        assert f"Deployment {HOME}/worker" in found(proposed, "pods-deleted")[0]
        assert "Close the tills." in found(proposed, "action-required")[0]

        said = unwrapped(run(cluster, "upgrade", second, plans(values=values), "--yes"))
        assert "no longer reads gone" in said and "unread is set" in said
        given = cluster.helm("get", "values", NAME, f"--namespace={HOME}", "--output=json").stdout
        assert json.loads(given) == {"new": 7, "backend": "a", "unread": 7}


def test_another_releases_object_is_refused_by_name_unless_a_plan_hands_it_over(sandbox):
    shared, second = settings("shared", HOME, a="1"), chart("2.0.0", settings("shared", a="2"))
    with closing(installed(sandbox, chart("1.0.0"))) as cluster:
        cluster.helm("install", "giver", chart("1.0.0", shared, settings("own"), name="giver"), "--namespace=default")
        before = uids(cluster, kinds.CONFIG_MAP, HOME)

        def owner_and_record():
            marks = cluster.client.get(kinds.CONFIG_MAP.ref("shared", HOME))["metadata"]["annotations"]
            recorded = cluster.helm("get", "manifest", "giver", "--namespace=default").stdout
            return marks["meta.helm.sh/release-name"], "shared" in recorded

        assert "belongs to the release giver in default" in unwrapped(
            run(cluster, "upgrade", second, "--adopt", "--yes", expect=3)
        )
        run(cluster, "upgrade", second, plans(takes_over=["giv*"]), "--yes")
        assert owner_and_record() == (NAME, False)
        run(cluster, *ROLLBACK)
        assert owner_and_record() == ("giver", True) and uids(cluster, kinds.CONFIG_MAP, HOME) == before


@pytest.mark.parametrize("major", [3, 4])
@pytest.mark.slow
def test_a_deployment_with_a_new_selector_always_has_a_pod_behind_its_service_and_a_filled_secret_stays(sandbox, major):
    def serving(version, labels):
        service = kinds.SERVICE.new("web", spec={"selector": labels, "ports": [{"port": 80}]})
        return chart(version, pods(kinds.DEPLOYMENT, "web", labels), service, kinds.SECRET.new("tls", data={"key": ""}))

    with closing(installed(sandbox, serving("1.0.0", {"app": "old"}), "--wait", major=major)) as cluster:
        client, secret = cluster.client, kinds.SECRET.ref("tls", HOME)
        cluster.kubectl("patch", "secret", "tls", f"--namespace={HOME}", '--patch={"data": {"key": "a2V5"}}')
        since = client.version_of_list(kinds.ENDPOINT_SLICE, HOME)
        for words, label in ((("upgrade", serving("2.0.0", {"app": "new"}), "--yes"), "new"), (ROLLBACK, "old")):
            run(cluster, *words)
            (deployment,) = client.list(kinds.DEPLOYMENT, HOME)
            assert (name_of(deployment), deployment["spec"]["selector"]["matchLabels"]) == ("web", {"app": label})
            assert client.get(secret)["data"] == {"key": "a2V5"}
        states = [each for _, each in client.watch(kinds.ENDPOINT_SLICE, HOME, resource_version=since, seconds=1)]
        assert states and all(any(one["conditions"]["ready"] for one in each["endpoints"] or []) for each in states)


@pytest.mark.slow
def test_what_holds_data_is_never_replaced(sandbox):
    def frozen(version):
        return chart(version, merged(settings("frozen", v=version), {"immutable": True}))

    with closing(installed(sandbox, frozen("1.0.0"))) as cluster:
        assert "immutable" in found(proposal(cluster, frozen("2.0.0"), expect=3), "rejected")[0]


CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def storing(version, **metadata):
    claims = [{"metadata": {"name": "data"} | metadata, "spec": CLAIM}]
    return chart(version, pods(kinds.STATEFUL_SET, "store", {"app": "store"}, replicas=0, volumeClaimTemplates=claims))


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [({}, {"labels": {"a": "b"}}), ({"labels": {"a": "b"}}, {})])
def test_an_immutable_field_that_only_grows_or_shrinks_is_replaced_and_a_renamed_claim_is_refused(sandbox, old, new):
    with closing(installed(sandbox, storing("1.0.0", **old))) as cluster:
        assert "claim data" in found(proposal(cluster, storing("2.0.0", name="other"), expect=3), "data-dropped")[0]
        for words, wanted in ((("upgrade", storing("2.0.0", **new), "--yes"), new), (ROLLBACK, old)):
            run(cluster, *words)
            (claim,) = cluster.client.get(kinds.STATEFUL_SET.ref("store", HOME))["spec"]["volumeClaimTemplates"]
            assert claim["metadata"].get("labels") == wanted.get("labels")


@pytest.mark.slow
def test_a_rollback_leaves_a_new_volume_and_a_new_crd(sandbox):
    volume = Kind("v1", "PersistentVolumeClaim").new("data", HOME, spec=CLAIM)
    with closing(installed(sandbox, chart("1.0.0"))) as cluster:
        upgrading = ("upgrade", chart("2.0.0", volume, crd("Order", "v1")), "--yes")
        run(cluster, *upgrading)
        apply(cluster, order := custom("Order", "v1").new("one", HOME, spec={"size": 1}))
        said = unwrapped(run(cluster, *ROLLBACK))
        assert f"PersistentVolumeClaim {HOME}/data" in said and crd_ref("Order").name in said
        assert cluster.client.get(Ref.of(order)) and not is_terminating(cluster.client.get(Ref.of(volume)))
        run(cluster, *upgrading)


@pytest.mark.slow
def test_a_rollback_waits_for_a_deployment_that_it_brings_back(sandbox):
    with closing(
        installed(sandbox, chart("1.0.0", pods(kinds.DEPLOYMENT, "web", {"app": "web"})), "--wait")
    ) as cluster:
        run(cluster, "upgrade", chart("2.0.0"), "--yes")
        assert f"ok: the pods of Deployment {HOME}/web are ready" in run(cluster, *ROLLBACK, "-v")


def lost(cluster, refs):
    return [ref for ref in refs if not (obj := cluster.client.get(ref)) or is_terminating(obj)]


@pytest.mark.parametrize("major", [4, slow(3)])
def test_what_holds_data_is_kept_though_only_somebody_elses_revision_has_it(sandbox, major):
    claim = Kind("v1", "PersistentVolumeClaim").new(
        "till", spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    )
    extras = (crd("Order", "v1"), kinds.NAMESPACE.new("archive"), claim, settings("extra"))
    upgrade = ("upgrade", chart("2.0.0", settings("usual"), crd("Item", "v1")), "--yes")
    with closing(installed(sandbox, chart("1.0.0", settings("usual")), major=major)) as cluster:
        run(cluster, *upgrade, "--until=protect")
        cluster.helm("upgrade", NAME, chart("1.1.0", settings("usual"), *extras), f"--namespace={HOME}")
        apply(cluster, custom("Order", "v1").new("first", HOME))
        holders = (custom("Order", "v1").ref("first", HOME), Ref.of(extras[1]), Ref.of(claim).kind.ref("till", HOME))

        run(cluster, *upgrade, "--skip-check=helm-changed")

        assert chart_version(cluster) == "2.0.0" and not cluster.client.get(kinds.CONFIG_MAP.ref("extra", HOME))
        assert lost(cluster, holders) == []


@pytest.mark.slow
def test_a_namespace_that_helm_is_not_shown_is_kept_though_somebody_elses_helm_took_it_in(sandbox):
    archive = kinds.NAMESPACE.new("archive")
    new = chart("2.0.0", settings("usual"), archive)
    with closing(installed(sandbox, chart("1.0.0", settings("usual")), objects=[archive])) as cluster:
        run(cluster, "upgrade", new, "--yes", "--until=protect")
        cluster.helm("upgrade", NAME, new, f"--namespace={HOME}", "--take-ownership")

        run(cluster, "upgrade", new, "--yes", "--skip-check=helm-changed")

        assert lost(cluster, [Ref.of(archive)]) == []


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, slow(4)])
def test_a_rollback_leaves_new_crds_and_namespaces_after_somebody_elses_helm_took_their_mark(sandbox, major):
    new = chart("2.0.0", settings("usual"), settings("extra"), crd("Order", "v1"), kinds.NAMESPACE.new("archive"))
    holders = (custom("Order", "v1").ref("first", HOME), kinds.NAMESPACE.ref("archive"))
    with closing(installed(sandbox, chart("1.0.0", settings("usual")), major=major)) as cluster:
        run(cluster, "upgrade", new, "--yes")
        apply(cluster, custom("Order", "v1").new("first", HOME))
        cluster.helm("upgrade", NAME, new, f"--namespace={HOME}")

        run(cluster, *ROLLBACK, "--skip-check=helm-changed")

        assert chart_version(cluster) == "1.0.0" and not cluster.client.get(kinds.CONFIG_MAP.ref("extra", HOME))
        assert lost(cluster, holders) == []
