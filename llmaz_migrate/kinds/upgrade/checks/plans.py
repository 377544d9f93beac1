"""What the release plans between the two versions require of the user and of the cluster."""

from collections.abc import Mapping, Sequence

from packaging.version import Version

from llmaz_migrate.crds.schemas import pruned, schema_of
from llmaz_migrate.crds.versions import Versions
from llmaz_migrate.kinds.upgrade.actions.action import Prepared, deleted_by, patching
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Obj, name_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import ROLLING


def check(survey: Survey) -> Findings:
    snapshot, product = survey.snapshot, survey.request.product
    for plan in survey.path:
        if (stop := plan.pass_through) and survey.version < Version(stop.version):
            yield error(
                "version-skipped",
                f"{product} must pass through {stop.version} on its way to {plan.number}: {stop.why}",
                f"First run: {plan.command_for(stop.version)}",
            )
        if (other := plan.skip) and plan.number == survey.request.plan.number:
            cause = f"{product} {plan.number} is to be skipped: {other.why}"
            yield error("version-to-skip", cause, f"Run: {plan.command_for(other.version)}")
    for each in snapshot.actions:
        yield from each.action.verb.findings(survey.live, each.action.why)
    yield from _unfit(survey, snapshot.before, {})
    yield from _unfit(survey, snapshot.after, survey.crds.changed)
    ending = (ref for ref in deleted_by(snapshot.actions) if ref.kind in ROLLING)
    if ended := sorted(map(str, ending)):
        yield warning("pods-deleted", f"A plan deletes {some(ended)} with their pods.", "A rollback recreates them.")
    for action in (each.action for each in snapshot.before):
        if action.tell:
            yield warning("action-required", action.tell, action.why or "Do this yourself before the upgrade.")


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
