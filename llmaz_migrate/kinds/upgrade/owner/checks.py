"""Whether this run renders what the owner would."""

from llmaz_migrate.helm import flags
from llmaz_migrate.kinds.upgrade.owner.declared import Declared
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.objects import Obj, annotations_of, labels_of
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import gitops


def check(survey: UpgradeSurvey, declared: Declared) -> Findings:
    chart, objects = survey.request.chart, survey.request.archive.objects
    if len(chart.values) < len(unread := survey.in_git):
        yield error(
            "values-unread",
            f"{declared.ref} has values in files that cannot be read: {some(map(without_credentials, unread), 20)}.",
            "Give each of them with -f, in that order, before any other.",
        )
    given = {key for key, _ in flags.values_set(chart.flags)}
    if (settings := list(declared.unfollowed(given))) and not any(map(_is_built, objects)):
        yield error(
            "owner-renders-otherwise",
            f"{declared.ref} has {some(settings, 20)}, which this run cannot follow.",
            "Give the output of `flux build kustomization` or `argocd app manifests` for the new version as a file.\n"
            "A parameter can also be given after --, with --set or --set-file.",
        )


def _is_built(obj: Obj) -> bool:
    """By the owner's own tool, which leaves its mark."""
    return bool(
        {gitops.TRACKING_ID, "kustomize.toolkit.fluxcd.io/name"} & (annotations_of(obj) | labels_of(obj)).keys()
    )
