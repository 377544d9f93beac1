"""What the release plans on the way ask of the user and of the cluster."""

import shlex

from packaging.version import Version

from llmaz_migrate.kinds.upgrade.plan import OtherVersion, ReleasePlan
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model.findings import Findings, error, warning


def check(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    product = survey.request.plan.release.product
    for plan in survey.path:
        if (stop := plan.pass_through) and survey.version < Version(stop.version):
            yield error(
                "version-skipped",
                f"{product} must pass through {stop.version} on its way to {plan.number}: {stop.why}",
                f"First run: {_to(plan, stop)}",
            )
        if (other := plan.skip) and plan.number == survey.request.plan.number:
            yield error(
                "version-to-skip", f"{product} {plan.number} is to be skipped: {other.why}", f"Run: {_to(plan, other)}"
            )
    for each in (*snapshot.before, *snapshot.after):
        yield from each.action.verb.findings(survey.live, each.action.why)
    for action in (each.action for each in snapshot.before):
        if action.tell:
            yield warning("action-required", action.tell, action.why or "No tool can do this for you.")


def _to(plan: ReleasePlan, other: OtherVersion) -> str:
    return shlex.join(["llmaz-migrate", "upgrade", plan.release.chart, "--version", other.version])
