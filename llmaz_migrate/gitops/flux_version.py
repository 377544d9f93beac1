"""The version as which Flux renders a chart.

Flux replaces the version's build metadata, and it upgrades every release that somebody else has changed. Charts put
their version in pod labels and checksums, so a run that renders another version has its pods replaced at the resume.
"""

import semver

from llmaz_migrate.gitops.declared import Declared
from llmaz_migrate.helm.chart import Chart, manifest_digest
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.model.objects import Obj, dig

_VERSION_ANNOTATION = "org.opencontainers.image.version"


def adds_build(declared: Declared) -> bool:
    return _tracks_digest(declared) or _adds_generation(declared)


def rendered(declared: Declared, version: str, digest: str) -> str:
    """`version` with Flux's build metadata. `digest` is the chart's in an OCIRepository, or empty if it is unknown."""
    if digest and _tracks_digest(declared):
        return _with_build(version, _short(digest))
    if _adds_generation(declared) and (helm_chart := declared.chart_source):
        changes = declared.is_from_helm_repository and dig(helm_chart, "spec", "version") != version
        return _with_build(version, str(helm_chart["metadata"]["generation"] + changes))
    return version


def digest_of(declared: Declared, helm: Helm, chart: Chart) -> str:
    """The digest that the OCIRepository has or will get for the chart's version. Empty if that is unknown."""
    if not (repository := declared.oci_repository):
        return ""
    if digest := fetched_digest(repository, chart.version):
        return digest
    url = str(dig(repository, "spec", "url", default="")).rstrip("/")
    if not url.startswith("oci://"):
        return ""
    # The user's credentials are only for the registry that the user has named.
    is_same_registry = chart.reference.split("/")[:3] == url.split("/")[:3]
    own = (("--plain-http",),) if dig(repository, "spec", "insecure") else ()
    return manifest_digest(
        helm, Chart(reference=url, version=chart.version, flags=chart.flags if is_same_registry else own)
    )


def fetched_digest(repository: Obj, version: str) -> str:
    """The digest of an OCIRepository's artifact. Empty unless that is current, and has this version."""
    if dig(repository, "status", "observedGeneration") != repository["metadata"]["generation"]:
        return ""
    artifact = dig(repository, "status", "artifact")
    tag, _, digest = dig(artifact, "revision", default="").rpartition("@")
    has = dig(artifact, "metadata", _VERSION_ANNOTATION, default=tag.replace("_", "+"))
    return str(digest) if has.removeprefix("v") == version.removeprefix("v") else ""


def pinned_digest(declared: Declared) -> str:
    """The OCIRepository's `ref.digest`, which takes precedence over its tag."""
    return str(dig(declared.oci_repository, "spec", "ref", "digest", default=""))


def _tracks_digest(declared: Declared) -> bool:
    """With the feature gate DisableChartDigestTracking, the status has a digest that its version lacks."""
    digest = dig(declared.owner, "status", "lastAttemptedRevisionDigest")
    version = dig(declared.owner, "status", "lastAttemptedRevision", default="")
    return bool(declared.oci_repository) and (not digest or version.endswith(f"+{_short(digest)}"))


def _adds_generation(declared: Declared) -> bool:
    """Whether the build metadata is the HelmChart's generation. A commit in it cannot be known beforehand."""
    spec = declared.chart_spec
    has_commit = spec.get("reconcileStrategy") == "Revision" and not declared.is_from_helm_repository
    return bool(spec.get("valuesFiles")) and not has_commit


def _short(digest: str) -> str:
    return digest.partition(":")[2][:12]


def _with_build(version: str, build: str) -> str:
    """Flux also drops a leading v, and adds missing parts."""
    try:
        parsed = semver.Version.parse(version.removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:  # Helm accepts leading zeros
        return f"{version.removeprefix('v').partition('+')[0]}+{build}"
    return str(parsed.replace(build=build))
