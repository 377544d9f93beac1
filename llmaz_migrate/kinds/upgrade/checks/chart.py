"""Whether this chart, with these values, can replace the installed one, and whether its hooks can run."""

from llmaz_migrate.helm import checks
from llmaz_migrate.helm.hooks import pod_template
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import some
from llmaz_migrate.release.crd_changes import defined_kinds


def values(survey: Survey) -> Findings:
    for message in survey.desired.values.warnings:
        yield warning("values", message, "To change a value, add --set KEY=VALUE.")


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
    defined = defined_kinds(rendering.crds if survey.installed.release else (*rendering.crds, *rendering.documents))
    used = dict.fromkeys(ref.kind for ref in survey.diff.rendered.refs)
    if unknown := [kind for kind in used if (kind.group, kind.name) not in defined and not survey.live.serves(kind)]:
        yield error(
            "unknown-kind",
            f"The chart renders {some(f'{kind.name} ({kind.api_version})' for kind in unknown)}, "
            "which the cluster does not serve.",
            "Install those CRDs, or turn off that part of the chart in your values.",
        )


def hooks(survey: Survey) -> Findings:
    if not (hooks := survey.desired.hooks):
        return
    for need in (need for need in hooks.needs if need.body is None):
        # Another hook's Job, or a controller of the release, may create a Secret or a ConfigMap in time.
        certain = need.ref.kind == kinds.SERVICE_ACCOUNT or (need.early and len(hooks.runners) == 1)
        cause = f"The hook {need.hook} needs {need.ref}, which does not exist, and which the chart does not render."
        remedy = "Create it, or turn off that part of the chart in your values."
        yield error("hook-blocked", cause, remedy) if certain else warning("hook-blocked", cause, remedy)
    holders = (Ref.of(each) for each in hooks.existing if each["kind"] in (*kinds.VOLUMES, kinds.NAMESPACE.name))
    if deleted := [ref for ref in holders if ref in hooks.recreated]:
        yield error(
            "data-dropped",
            f"The chart has {some(deleted)} as an upgrade hook, so Helm would delete it with its data.",
            "Turn off that part of the chart, or run no hooks: --no-hooks. To lose the data: --skip-check data-dropped",
        )
    installed = {document.subchart for document in survey.diff.old.documents}
    install_only = (each for each in survey.desired.rendering.hooks if each.on_install and not each.on_upgrade)
    new = (each for each in install_only if each.subchart and each.subchart not in installed)
    if skipped := [hooks.ref(each) for each in new if pod_template(each.obj)]:
        yield warning(
            "hook-skipped",
            f"A subchart is new to the release, and an upgrade does not run its install hooks: {some(skipped)}.",
            "If the subchart needs it, take the hook from `helm template`, and create it yourself.",
        )
