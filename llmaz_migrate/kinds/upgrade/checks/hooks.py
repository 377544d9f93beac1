"""Whether a chart's upgrade hooks can run."""

from llmaz_migrate.helm.hooks import pod_template
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import some


def check(survey: Survey) -> Findings:
    if not (hooks := survey.desired.hooks):
        return
    for need in (need for need in hooks.needs if need.body is None):
        # Another hook's Job, or a controller of the release, may make a Secret or a ConfigMap in time.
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
            f"A subchart is new to the release, and only an install runs its {some(skipped)}. An upgrade does not.",
            "If the subchart needs that work, take the hook from `helm template`, and create it yourself.",
        )
