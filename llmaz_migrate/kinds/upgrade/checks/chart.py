"""Whether the chart, as it renders with these values, can replace the installed one without harm."""

from collections.abc import Iterator

from packaging.version import Version

from llmaz_migrate.crds.versions import kind_in
from llmaz_migrate.helm import checks
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.upgrade import claims
from llmaz_migrate.kinds.upgrade.applied import checks as applied_checks
from llmaz_migrate.kinds.upgrade.applied.survey import AppliedSurvey
from llmaz_migrate.kinds.upgrade.checks import crds, hooks, losses, operator, plans
from llmaz_migrate.kinds.upgrade.guard import survey as guard_survey
from llmaz_migrate.kinds.upgrade.losses import Losses
from llmaz_migrate.kinds.upgrade.operator_survey import OperatorSurvey
from llmaz_migrate.kinds.upgrade.owner import checks as owner_checks
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators import gitops


def restart_care(snapshot: ReleaseSnapshot) -> str:
    return f"Give a {snapshot.workload} with one replica a second one first, or choose a quiet hour."


def check(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    for said in snapshot.warnings:
        yield warning("values", said, "To change a value, add --set KEY=VALUE.")
    yield from gitops.check(
        survey.live,
        [*survey.managed, *(each.body for each in snapshot.adopted)],
        git_change(snapshot),
        snapshot.pauses_owners,
    )
    if isinstance(survey, AppliedSurvey):
        yield from applied_checks.check(survey)
    if survey.declared and survey.installs:
        yield from owner_checks.check(survey, survey.declared)
    if snapshot.release:
        yield from checks.alive(survey.live, snapshot.release)
    if isinstance(survey, OperatorSurvey):
        yield from operator.check(survey, snapshot)
    yield from plans.check(survey, snapshot)
    yield from _other_chart(survey, snapshot)
    yield from _deletions(survey, snapshot)
    yield from _kinds(survey)
    yield from crds.check(survey, snapshot)
    yield from hooks.check(survey)
    yield from losses.check(Losses(survey, snapshot))
    yield from losses.claims(snapshot.replaced)
    yield from claims.check(snapshot.grown)
    yield from not_handed_over(snapshot)
    yield from _restarts(snapshot)
    yield from guard_survey.check(survey.live, snapshot.guard, snapshot.unguarded)


def _restarts(snapshot: ReleaseSnapshot) -> Findings:
    if not snapshot.restarts:
        return
    named = f"{counted(len(snapshot.restarts), snapshot.workload)}: {some(each.ref for each in snapshot.restarts)}"
    due = {each.cause for each in snapshot.restarts}
    later = [Version(each.instead) for each in snapshot.restart_causes if each.instead and each.text in due]
    care = restart_care(snapshot)
    if later:
        care = (
            f"Take version {max(later)} or later in its place, which does not. Otherwise: {care[0].lower()}{care[1:]}"
        )
    if snapshot.allow_restarts:
        yield warning("restarts", f"This upgrade restarts {named}.", care)
    else:
        yield error("restarts", f"This upgrade restarts {named}.", f"{care} Then add --allow-restarts.")


def _other_chart(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    has, wanted = survey.record.chart_metadata.get("name"), survey.request.plan.release.product
    if not snapshot.controller and has != wanted:
        yield error(
            "other-chart",
            f"The release {survey.name} has the chart {has}, and this is the chart {wanted}.",
            "Check the release's name and the chart. If the chart was renamed, add --skip-check other-chart.",
        )


def not_handed_over(snapshot: ReleaseSnapshot) -> Findings:
    for why in snapshot.rolled:
        yield warning(
            "no-hand-over",
            f"{why} Its requests may be refused for a moment, and it has no leader until its Lease runs out.",
            "Remove the cause, or choose a quiet hour.",
        )
    for each in (each for each in snapshot.controllers if each.new_paths):
        yield warning(
            "new-webhook",
            f"Only the later chart calls {each.operator} at {some(each.new_paths)}. Its stand-in runs the earlier "
            "version, so those requests fail for a few seconds around Helm's run.",
            "Choose a time when nobody writes the objects that this webhook sees.",
        )


def git_change(snapshot: ReleaseSnapshot) -> str:
    if snapshot.git:
        return f"make the change that this run prints at its end, for {snapshot.git.product} {snapshot.git.version}"
    settings = f", and set {', '.join(snapshot.settings)}" if snapshot.settings else ""
    if not snapshot.controller:
        return f"change the chart's version to {snapshot.chart.version}{settings}"
    return (
        f"change the chart's version to {snapshot.chart.version}, rewrite its values with "
        f"`llmaz-migrate values FILE --to v{snapshot.path[-1]} --write`{settings}"
    )


def _deletions(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    live = survey.live
    left_by_move = snapshot.move.snapshot.original.namespace if snapshot.move else None
    crds = {Ref.of(crd): crd for crd in live.find(kinds.CRD)}
    still_brought = {name_of(document.obj) for document in survey.rendering.crds}
    for ref in survey.dropped():
        if (crd := crds.get(ref)) and ref.name not in still_brought:
            if (kind := kind_in(crd)) and (number := live.count(kind)):
                cause = f"The chart no longer renders {ref}, which holds {counted(number, 'object')}."
                if snapshot.controller:
                    remedy = "Turn on the part of the chart that renders it. With this check skipped, the CRD is kept."
                    yield error("crd-dropped", cause, remedy)
                else:
                    yield warning(
                        "crd-dropped", cause, "It is kept, with its objects. Check that something still acts on them."
                    )
        elif snapshot.controller and ref.name != left_by_move and (others := list(_contents(survey, ref))):
            yield error(
                "namespace-dropped",
                f"The chart no longer renders {ref}, which holds {some(others)}.",
                "Move those elsewhere. With this check skipped, the namespace is kept.",
            )


def _contents(survey: UpgradeSurvey, namespace: Ref) -> Iterator[str]:
    """What neither the release nor the cluster has put there."""
    objects, unreadable = survey.live.contents(namespace.name) if namespace.kind == kinds.NAMESPACE else ([], [])
    yield from (f"{what} (not listed)" for what in unreadable)
    for obj in objects:
        derived = dig(obj, "metadata", "ownerReferences") or obj["kind"] in ("Endpoints", kinds.LEASE.name)
        if not (
            derived
            or (obj["kind"], name_of(obj)) in kinds.IN_EVERY_NAMESPACE
            or owner_of(obj) == (survey.name, survey.namespace)
        ):
            yield f"{obj['kind']} {name_of(obj)}"


def _kinds(survey: UpgradeSurvey) -> Findings:
    early = survey.rendering.crds if survey.release else (*survey.rendering.crds, *survey.rendering.documents)
    brought = {(dig(each.obj, "spec", "group"), dig(each.obj, "spec", "names", "kind")) for each in early}
    used = dict.fromkeys(document.ref("").kind for document in survey.rendering.documents)
    if unknown := [kind for kind in used if (kind.group, kind.name) not in brought and not survey.live.serves(kind)]:
        yield error(
            "unknown-kind",
            f"The chart renders {some(f'{kind.name} ({kind.api_version})' for kind in unknown)}, "
            "which the cluster does not serve.",
            "Install those CRDs, or turn off that part of the chart in your values.",
        )
