"""`list` against real repositories and a real registry on loopback."""

import json
import re
from contextlib import ExitStack, closing
from functools import partial

import pytest
import yaml

from llmaz_migrate.model import kinds
from tests.releases.scenarios import apply, chart, installed, plans, settings
from tests.sources.repository import Repository, added, files_of
from tests.support.registry import running_registry

PASSWORD = "s3cr3t-of-the-user"


def shop(version, name="shop", maker="us", **options):
    return chart(version, settings("{{ .Release.Name }}", maker=maker), name=name, **options)


def listed(cluster, *flags, expect=0, env=None):
    done = cluster.migrate("list", "--output=json", *flags, expect=expect, env=env)
    assert PASSWORD not in done.stdout + done.stderr
    return {each["name"]: each for each in json.loads(done.stdout)["releases"]}


def brief(release):
    return release["state"], release["source"], [hop["version"] for hop in release["route"]]


@pytest.mark.parametrize("major", [3, pytest.param(4, marks=pytest.mark.slow)])
def test_a_source_counts_only_if_it_has_the_installed_chart(sandbox, tmp_path, major):
    with ExitStack() as stack:
        ours = stack.enter_context(Repository(shop("1.0.0"), shop("1.0.0", "current"), password=PASSWORD))
        theirs = [shop(version, name, maker="them") for version in ("1.0.0", "9.0.0") for name in ("shop", "local")]
        decoy, unrelated = (stack.enter_context(Repository(*each)) for each in (theirs, [shop("1.0.0", "other")]))
        env = added(tmp_path, decoy=decoy, ours=ours, unrelated=unrelated)
        before = files_of(tmp_path)
        ours.publish(shop("1.1.0"), shop("2.0.0-rc.1"))
        cluster = stack.enter_context(closing(installed(sandbox, shop("1.0.0"), major=major)))
        for name in ("current", "local"):
            cluster.helm("install", name, shop("1.0.0", name))

        found = listed(cluster, "--check", expect=4, env=env)
        assert brief(found["shop"]) == ("behind", "ours/shop", ["1.1.0"])
        assert found["shop"]["next"] == "llmaz-migrate upgrade shop -n shop"
        assert brief(found["current"]) == ("up to date", "ours/current", [])
        assert brief(found["local"]) == ("unknown", None, []) and "templates/0.yaml differs" in found["local"]["detail"]
        assert not unrelated.requests and files_of(tmp_path) == before

        ours.requests.clear()
        assert {each["state"] for each in listed(cluster, "--offline", env=env).values()} == {"offline"}
        assert not ours.requests

        ours.password = "changed"
        found = listed(cluster, "--check", expect=1, env=env)
        assert found["current"]["state"] == "unreachable" and "401" in found["current"]["detail"]


@pytest.mark.slow
def test_a_repository_that_hangs_costs_only_its_own_releases(sandbox, tmp_path):
    with (
        Repository(shop("1.0.0"), shop("1.1.0")) as quick,
        Repository(shop("1.0.0", "slow")) as slow,
        closing(installed(sandbox, shop("1.0.0"))) as cluster,
    ):
        cluster.helm("install", "slow", shop("1.0.0", "slow"))
        slow.hanging = True
        table = cluster.migrate("list", "--timeout=8", env=added(tmp_path, slow=slow, quick=quick)).stdout
    assert re.search(r"shop +1.0.0 +1.1.0 +1.1.0 +llmaz-migrate upgrade shop", table)
    assert re.search(r"slow +1.0.0 +source unreachable", table) and "no response within" in table


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
@pytest.mark.parametrize("v", ["", "v"])
def test_a_plan_names_a_registry_and_the_next_run_finds_it_in_the_journal(sandbox, tmp_path, major, v):
    with running_registry() as address, closing(installed(sandbox, shop(f"{v}1.0.0"), major=major)) as cluster:
        for version in ("1.0.0", "1.1.0", "1.1.4", "1.2.0", "2.0.0", "2.1.0-rc.1"):
            cluster.helm("package", shop(v + version), f"--destination={tmp_path}")
            cluster.helm("push", tmp_path / f"shop-{v}{version}.tgz", f"oci://{address}/charts", "--plain-http")
        place = f"oci://{address}/charts/shop"
        release = {"product": "shop", "version": "2.0.0", "chart": place}
        ours = plans(release=release, pass_through={"version": "1.1.0", "why": "it converts the orders"})

        assert brief(listed(cluster, ours, "--plain-http")["shop"]) == ("behind", place, [f"{v}1.1.4", f"{v}2.0.0"])

        cluster.migrate("upgrade", "shop", "--version=1.1.4", ours, "--plain-http", "--yes")
        found = listed(cluster)["shop"]
        assert (found["source_from"], *brief(found)) == ("journal", "behind", place, [f"{v}2.0.0"])


@pytest.mark.slow
def test_the_last_runs_source_is_neither_trusted_for_a_fork_nor_replaced_by_a_mirror(sandbox, tmp_path):
    second = shop("1.1.0", values={"replicas": 1})
    with (
        Repository(second, shop("1.2.0")) as ours,
        Repository(second) as mirror,
        closing(installed(sandbox, shop("1.0.0"))) as cluster,
    ):
        env, by_helm = added(tmp_path, mirror=mirror), partial(cluster.helm, "upgrade", "shop", "--namespace=shop")
        cluster.migrate("upgrade", "shop", "shop", f"--repo={ours.url}", "--version=1.1.0", "--yes", "--set=replicas=2")
        ours.requests.clear()
        assert listed(cluster)["shop"]["state"] == "behind" and ours.requests == ["/charts/index.yaml"]

        by_helm(second, "--reuse-values")
        assert listed(cluster)["shop"]["state"] == "behind"
        ours.password = "changed"
        assert listed(cluster, env=env)["shop"]["state"] == "unreachable"

        ours.password = None
        by_helm(shop("1.1.0", maker="them"))
        assert listed(cluster)["shop"]["state"] == "unknown"


def any_fields(group, kind, plural, version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    return kinds.CRD.new(f"{plural}.{group}", spec=spec)


@pytest.mark.slow
def test_a_gitops_owner_names_the_source_and_no_other_is_asked(sandbox, tmp_path):
    crds = [
        any_fields("helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases", "v2"),
        any_fields("source.toolkit.fluxcd.io", "HelmRepository", "helmrepositories", "v1"),
        any_fields("argoproj.io", "Application", "applications", "v1alpha1"),
    ]
    with (
        Repository(shop("1.0.0"), shop("1.1.0"), password=PASSWORD) as named,
        Repository(shop("1.0.0"), shop("9.0.0")) as other,
        closing(installed(sandbox, shop("1.0.0"), objects=crds)) as cluster,
    ):
        url = named.url.replace("://", f"://user:{PASSWORD}@")
        of_flux = {"chart": "shop", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
        of_argo = {
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
            "source": {"repoURL": url, "chart": "shop", "targetRevision": "1.1.0"},
        }
        status = {"sync": {"status": "OutOfSync", "revision": "1.1.0"}, "history": [{"revision": "1.0.0"}]}
        repository = {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository", "spec": {"url": url}}
        apply(
            cluster,
            repository | {"metadata": {"name": "charts", "namespace": "shop"}},
            kinds.HELM_RELEASES[0].new("shop", "shop", spec={"chart": {"spec": of_flux}}),
            kinds.APPLICATION.new("by-argo", "default", spec=of_argo, status=status),
        )
        found = listed(cluster, env=added(tmp_path, other=other))
    for name in ("shop", "by-argo"):
        assert (found[name]["source_from"], *brief(found[name])) == (
            "owner",
            "behind",
            f"shop in {named.url}",
            ["1.1.0"],
        )
    assert found["by-argo"]["next"].endswith("--apply-objects") and not other.requests


@pytest.mark.slow
def test_a_fleet_gets_one_table_and_each_index_is_read_once(sandbox, tmp_path):
    with Repository(shop("1.0.0"), shop("1.1.0")) as ours, closing(installed(sandbox, shop("1.0.0"))) as cluster:
        config = yaml.safe_load(cluster.kubeconfig.read_text())
        context = config["contexts"][0]["context"]
        contexts = {"eu": context, "broken": context | {"cluster": "none"}, "us": context}
        config["contexts"] = [{"name": name, "context": each} for name, each in contexts.items()]
        (fleet := tmp_path / "kubeconfig").write_text(json.dumps(config))
        flags, env = ("list", "--all-contexts", f"--kubeconfig={fleet}"), added(tmp_path, ours=ours)

        table = cluster.migrate(*flags, "--check", expect=4, env=env).stdout
        assert ours.requests.count("/charts/index.yaml") == 1
        for name in ("eu", "us"):
            assert re.search(
                rf"^{name} +shop .* 1.1.0 +llmaz-migrate upgrade shop -n shop --context {name}$", table, re.M
            )
        assert "broken cannot be read" in table
        cluster.migrate(*flags, "--check", "--offline", "--release=other", expect=1, env=env)
