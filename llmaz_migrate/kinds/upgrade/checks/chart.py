"""Whether this chart, with these values, can replace the installed one."""

from llmaz_migrate.helm import checks
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.words import some
from llmaz_migrate.release.crd_changes import defined_kinds


def values(survey: Survey) -> Findings:
    for said in survey.desired.values.warnings:
        yield warning("values", said, "To change a value, add --set KEY=VALUE.")


def no_pending_revision(survey: Survey) -> Findings:
    if release := survey.installed.release:
        yield from checks.alive(survey.live, release)


def same_chart(survey: Survey) -> Findings:
    if (has := survey.installed.summary.chart) != (wanted := survey.request.product):
        yield error(
            "other-chart",
            f"The release {survey.installed.name} has the chart {has}, and this is the chart {wanted}.",
            "Check the release's name and the chart. If the chart was renamed, add --skip-check other-chart.",
        )


def known_kinds(survey: Survey) -> Findings:
    rendering = survey.desired.rendering
    # Helm cannot build an object whose CRD is among the same templates.
    brought = defined_kinds(rendering.crds if survey.installed.release else (*rendering.crds, *rendering.documents))
    used = dict.fromkeys(ref.kind for ref in survey.diff.rendered.refs)
    if unknown := [kind for kind in used if (kind.group, kind.name) not in brought and not survey.live.serves(kind)]:
        yield error(
            "unknown-kind",
            f"The chart renders {some(f'{kind.name} ({kind.api_version})' for kind in unknown)}, "
            "which the cluster does not serve.",
            "Install those CRDs, or turn off that part of the chart in your values.",
        )
