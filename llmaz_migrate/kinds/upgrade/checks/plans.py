"""What the release plans between the two versions require of the user and of the cluster."""

import shlex
from collections.abc import Mapping, Sequence

from packaging.version import Version

from llmaz_migrate.crds.schemas import pruned, schema_of
from llmaz_migrate.crds.versions import Versions
from llmaz_migrate.helm import records
from llmaz_migrate.helm.releases import chart_number
from llmaz_migrate.kinds.upgrade import situation
from llmaz_migrate.kinds.upgrade.actions.action import Prepared, deleted_by, patching
from llmaz_migrate.kinds.upgrade.actions.verbs import sourced
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans, to_be_skipped
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Obj, name_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import ROLLING


def known(survey: Survey) -> ChartPlans:
    return ChartPlans.of(survey.request.archive.chart.metadata)


def check(survey: Survey) -> Findings:
    yield from _versions(survey)
    yield from _actions(survey)


def _versions(survey: Survey) -> Findings:
    product, installed, target = survey.request.product, survey.version, survey.request.plan.number
    plans = known(survey)
    # The pods of a revision that failed may have run too.
    failed = (records.read(survey.live, each)[1].chart_metadata for each in survey.installed.unfinished)
    reached = max([installed, *(plans.number(each.get("version"), each.get("appVersion")) for each in failed)])
    if rule := plans.no_rollback(target, reached):
        cause = f"{plans.title} cannot be downgraded from v{reached} to v{target}: {rule.why}."
        remedy = f"Stay on v{reached}, or restore a backup into a new installation."
        remedy += " Only if none of its pods has ever run, add --skip-check no-rollback." * (reached > installed)
        yield error("no-rollback", cause, sourced(remedy, rule.source))
    if (route := plans.product and plans.product.route) and (skipped := plans.skipped_minors(installed, target)):
        minors = some((f"{major}.{minor}" for major, minor in skipped), 30)
        cause = f"{plans.title} {'must' if route.required else 'should'} pass through {minors} on its way to {target}"
        words = [survey.installed.name, "-n", survey.installed.namespace, "--version", survey.request.chart.version]
        remedy = sourced(f"To take each in turn: llmaz-migrate upgrade {shlex.join(words)}", route.source)
        if route.required:
            yield error("version-skipped", f"{cause}: {route.why}.", remedy)
        else:
            yield warning("version-skipped", f"{cause}: {route.why}.", remedy)
    for plan in survey.path:
        if (stop := plan.pass_through) and survey.version < Version(stop.version):
            yield error(
                "version-skipped",
                f"{product} must pass through {stop.version} on its way to {plan.number}: {stop.why}",
                f"First run: {plan.command_for(stop.version)}",
            )
    yield from to_be_skipped(survey.path, target)


def _actions(survey: Survey) -> Findings:
    snapshot, plans = survey.snapshot, known(survey)
    found = situation.of(survey.desired, survey.version, survey.request.plan.number)
    for each in (*snapshot.before, *(each for each in snapshot.after if each.action.writes)):
        yield from each.action.findings(found)
    yield from plans.of_every_upgrade(found)
    if _changes_operator(survey):
        yield from plans.restarts(found, allowed=snapshot.options.allow_restarts)
    yield from _unfit(survey, snapshot.before, {})
    yield from _unfit(survey, snapshot.after, survey.crds.changed)
    ending = (ref for ref in deleted_by(snapshot.actions) if ref.kind in ROLLING)
    if ended := sorted(map(str, ending)):
        yield warning("pods-deleted", f"A plan deletes {some(ended)} with their pods.", "A rollback recreates them.")


def _changes_operator(survey: Survey) -> bool:
    """A release with no record may not show its appVersion."""
    before, after = survey.installed.summary.app_version, survey.request.archive.chart.metadata.get("appVersion")
    return chart_number(before) != chart_number(str(after)) if before and after else bool(survey.versions[1:])


def _unfit(survey: Survey, actions: Sequence[Prepared], changed: Mapping[str, tuple[Obj, Obj]]) -> Findings:
    """Finds actions that do not match the CRD at the time they run. `changed` has the CRDs that are new by then."""
    names = {(crd["spec"]["group"], crd["spec"]["names"]["kind"]): name_of(crd) for crd in survey.live.find(kinds.CRD)}
    edited = patching(actions)
    for each in actions:
        objects = each.action.patch or each.action.delete
        if not (objects and each.saved and (name := names.get((objects.of_kind.group, objects.kind)))):
            continue
        version = objects.api_version.rpartition("/")[2]
        if name in changed:  # its fields are checked with the live objects
            if version not in (served := Versions.of(changed[name][1]).served):
                cause = f"Under `after`, a plan names {objects.kind} in {version}, which is not served by then."
                yield error("plan-unfit", cause, f"Name {some(served)} in the plan, or put it under `before`.")
        elif each.action.patch and (crd := survey.live.get(kinds.CRD.ref(name))):
            written = (edited(entry["object"]) for entry in each.saved)
            if lost := {field for obj in written for field in pruned(obj, {}, schema_of(crd, version) or {})}:
                cause = f"A plan sets {some(sorted(lost))} in each {objects.kind}, and the CRD would prune that."
                yield error("plan-unfit", cause, "Check the spelling. A field of the new CRD goes under `after`.")
