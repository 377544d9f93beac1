"""Whether the release's GitOps owner is suspended, and whether this run renders what it would."""

from llmaz_migrate.gitops import flux_version
from llmaz_migrate.gitops.declared import Declared
from llmaz_migrate.gitops.owners import TRACKING_ID, check_owners
from llmaz_migrate.helm import flags
from llmaz_migrate.kinds.upgrade.owners import change_in_git
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, labels_of
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.model.words import some


def paused(survey: Survey) -> Findings:
    snapshot = survey.snapshot
    managed = [*survey.installed.managed, *(each.body for each in snapshot.adopted)]
    return check_owners(survey.live, managed, change_in_git(snapshot), snapshot.options.pause_owner)


def renders_the_same(survey: Survey) -> Findings:
    if not (declared := survey.installed.owner):
        return
    chart, objects = survey.request.chart, survey.request.archive.objects
    if len(chart.values) < len(unread := survey.desired.unread_files):
        yield error(
            "values-unread",
            f"{declared.ref} has values in files that cannot be read: {some(map(without_credentials, unread), 20)}.",
            "Give each of them with -f, in that order, before any other.",
        )
    given = {key for key, _ in flags.values_set(chart.flags)}
    if (settings := list(declared.unfollowed(given))) and not any(map(_is_built, objects)):
        yield error(
            "owner-renders-otherwise",
            f"{declared.ref} has {some(settings, 20)}, which this run cannot reproduce.",
            "Give the output of `flux build kustomization` or `argocd app manifests` for the new version as a file.\n"
            "A parameter can also be given after --, with --set or --set-file.",
        )
    yield from _digest_is_known(survey, declared)


def _digest_is_known(survey: Survey, declared: Declared) -> Findings:
    desired, repository, version = survey.desired, declared.oci_repository, survey.request.chart.version
    if not (repository and desired.lacks_digest):
        return
    if rolled := desired.rolled_by_digest:
        harm = f"Flux adds the digest to the chart's version, so its resume would replace the pods of {some(rolled)}."
    elif flux_version.pinned_digest(declared):
        harm = "The change for Git needs the digest."
    else:
        return
    yield error(
        "digest-unknown",
        f"Helm cannot pull {version} from the registry of {Ref.of(repository)}, so its digest is unknown. {harm}",
        f"Run `helm registry login`. Or suspend {declared.ref}, and update the OCIRepository in Git first.",
    )


def _is_built(obj: Obj) -> bool:
    """Whether `flux build` or `argocd app manifests` produced it."""
    keys = annotations_of(obj) | labels_of(obj)
    return TRACKING_ID in keys or "kustomize.toolkit.fluxcd.io/name" in keys
