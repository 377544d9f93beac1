"""Flux adds build metadata to a chart's version, which many charts put in their pods' labels."""

import re
from contextlib import ExitStack, closing

import pytest

from llmaz_migrate.model.objects import Kind, labels_of
from llmaz_migrate.model.pods import template_of
from tests.checks.test_gitops import HELM_RELEASE, serve
from tests.crash.tool import run
from tests.gitops.scenarios import SHOP
from tests.releases.scenarios import HOME, NAME, ROLLBACK, chart, installed
from tests.support.registry import running_registry
from tests.support.widgets.manifest import deployment
from tests.upgrade.scenarios import unwrapped

REPOSITORY = Kind("source.toolkit.fluxcd.io/v1", "OCIRepository").ref(NAME, HOME)
HELM_CHART = Kind("source.toolkit.fluxcd.io/v1", "HelmChart").ref(f"{HOME}-{NAME}", HOME)
FROM_REPOSITORY = {"chartRef": {"kind": "OCIRepository", "name": NAME}}
OLD_DIGEST, OTHER_DIGEST = f"sha256:{'a' * 64}", f"sha256:{'b' * 64}"
PAUSING = ("--pause-owner", "--yes")


def shop(version, label="{{ .Chart.Version | replace `+` `_` }}"):
    pods = deployment("shop", "", f"shop:{version[0]}", {"app": "shop"})
    template_of(pods)["metadata"]["labels"] = {"app": "shop", "chart": label}
    return chart(version, pods)


def label(cluster):
    return labels_of(template_of(cluster.client.get(SHOP)))["chart"]


def verified(cluster, expect=0):
    return unwrapped(run(cluster, "verify", expect=expect))


def fetch(cluster, version, digest, is_pinned=False):
    """Plays the change in Git, and source-controller."""
    ref = {"tag": version, "digest": digest if is_pinned else None}
    found = cluster.client.patch(REPOSITORY, {"spec": {"ref": ref}})
    artifact = {"revision": digest if is_pinned else f"{version}@{digest}"}
    artifact["metadata"] = {"org.opencontainers.image.version": version}
    # This CRD has no status subresource, so the patch adds a generation.
    status = {"artifact": artifact, "observedGeneration": found["metadata"]["generation"] + 1}
    cluster.client.patch(REPOSITORY, {"status": status})


@pytest.fixture
def url():
    with running_registry() as address:
        yield f"oci://{address}/charts/{NAME}"


@pytest.fixture
def under_flux(sandbox, url):
    def install(version, spec, major=3, **status):
        cluster = stack.enter_context(closing(installed(sandbox, shop(version), major=major)))
        serve(cluster, HELM_RELEASE, REPOSITORY.kind, HELM_CHART.kind)
        cluster.client.create(REPOSITORY.kind.new(NAME, HOME, spec={"url": url, "insecure": True}))
        fetch(cluster, "1.0.0", OLD_DIGEST)
        status["lastAttemptedRevision"] = version
        cluster.client.create(HELM_RELEASE.new(NAME, HOME, spec=spec, status=status))
        origin = {f"{HELM_RELEASE.group}/name": NAME, f"{HELM_RELEASE.group}/namespace": HOME}
        cluster.client.patch(SHOP, {"metadata": {"labels": origin}})
        return cluster

    with ExitStack() as stack:
        yield install


def push(cluster, url, folder):
    """Returns the digest of version 2.0.0."""
    cluster.helm("package", shop("2.0.0"), f"--destination={folder}")
    done = cluster.helm("push", folder / "shop-2.0.0.tgz", url.removesuffix(f"/{NAME}"), "--plain-http")
    return re.search(r"Digest: (\S+)", done.stdout + done.stderr)[1]


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_the_resume_of_a_release_from_an_oci_repository_replaces_no_pod(under_flux, url, tmp_path, major):
    cluster = under_flux("1.0.0+aaaaaaaaaaaa", FROM_REPOSITORY, major, lastAttemptedRevisionDigest=OLD_DIGEST)
    digest = push(cluster, url, tmp_path)
    arguments = ("upgrade", url, "--version=2.0.0", *PAUSING, "--", "--plain-http")

    run(cluster, *arguments)

    assert label(cluster) == f"2.0.0_{digest[7:19]}"
    assert "at v2.0.0 already" in run(cluster, *arguments)
    cluster.client.patch(REPOSITORY, {"spec": {"ref": {"tag": "2.0.0"}}})
    assert "has not fetched 2.0.0" in verified(cluster, expect=1)
    fetch(cluster, "2.0.0", OTHER_DIGEST)  # the tag was pushed again
    assert "will render the chart as 2.0.0+bbbbbbbbbbbb" in verified(cluster, expect=1)
    fetch(cluster, "2.0.0", digest)
    assert "Agrees, and is safe to resume" in verified(cluster)
    before = template_of(cluster.client.get(SHOP))
    cluster.helm("upgrade", NAME, shop(f"2.0.0+{digest[7:19]}"), f"--namespace={HOME}")  # as Flux does
    assert template_of(cluster.client.get(SHOP)) == before


@pytest.mark.slow
def test_a_local_chart_gets_the_registrys_digest_and_a_pinned_digest_changes_in_git(under_flux, url, tmp_path):
    cluster = under_flux("1.0.0+aaaaaaaaaaaa", FROM_REPOSITORY)
    fetch(cluster, "1.0.0", OLD_DIGEST, is_pinned=True)
    digest = push(cluster, url, tmp_path)

    said = run(cluster, "upgrade", shop("2.0.0"), *PAUSING)

    assert label(cluster) == f"2.0.0_{digest[7:19]}" and f"+    digest: {digest}" in said
    fetch(cluster, "2.0.0", digest, is_pinned=True)
    assert "Agrees, and is safe to resume" in verified(cluster)
    run(cluster, *ROLLBACK)
    assert label(cluster) == "1.0.0_aaaaaaaaaaaa"
    cluster.client.patch(REPOSITORY, {"spec": {"ref": {"tag": "1.0.0"}}})
    assert "has the digest of 2.0.0" in verified(cluster, expect=1)


@pytest.mark.slow
def test_an_unknown_digest_is_refused_only_where_pods_depend_on_it(under_flux):
    cluster = under_flux("1.0.0+aaaaaaaaaaaa", FROM_REPOSITORY)

    refusal = unwrapped(run(cluster, "upgrade", shop("2.0.0"), *PAUSING, expect=3))
    assert "digest-unknown" in refusal and f"would replace the pods of {SHOP}" in refusal

    run(cluster, "upgrade", shop("2.0.0", label="fixed"), *PAUSING)
    fetch(cluster, "2.0.0", OTHER_DIGEST)
    assert "Agrees, and is safe to resume" in verified(cluster)

    run(cluster, "upgrade", shop("2.0.0"), *PAUSING)
    assert label(cluster) == "2.0.0_bbbbbbbbbbbb"


@pytest.mark.slow
def test_with_digest_tracking_disabled_the_version_is_the_charts_own(under_flux):
    cluster = under_flux("1.0.0", FROM_REPOSITORY, lastAttemptedRevisionDigest=OLD_DIGEST)
    fetch(cluster, "2.0.0", OTHER_DIGEST)
    run(cluster, "upgrade", shop("2.0.0"), *PAUSING)
    assert label(cluster) == "2.0.0" and "Agrees, and is safe to resume" in verified(cluster)


@pytest.mark.slow
def test_with_values_files_the_version_has_the_helm_charts_next_generation(under_flux):
    source = {"version": "1.0.0", "valuesFiles": ["values.yaml"], "sourceRef": {"kind": "HelmRepository"}}
    cluster = under_flux("1.0.0+1", {"chart": {"spec": source}}, helmChart=f"{HOME}/{HELM_CHART.name}")
    cluster.client.create(HELM_CHART.kind.new(HELM_CHART.name, HOME, spec=source))

    run(cluster, "upgrade", shop("v2.0.0"), *PAUSING)

    assert label(cluster) == "2.0.0_2"
    cluster.client.patch(HELM_RELEASE.ref(NAME, HOME), {"spec": {"chart": {"spec": {"version": "v2.0.0"}}}})
    assert "Agrees, and is safe to resume" in verified(cluster)
