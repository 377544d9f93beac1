"""Changes since an upgrade began that affect resuming it or rolling it back."""

from collections.abc import Iterable

from packaging.version import Version

from llmaz_migrate.gitops.applier import images_in
from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.helm import records
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans
from llmaz_migrate.kinds.upgrade.checks.workloads import restart_care
from llmaz_migrate.kinds.upgrade.owners import change_in_git
from llmaz_migrate.kinds.upgrade.restarts import exposed
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.applied import Applied
from llmaz_migrate.release.history import ReleaseState, RunHistory


def check(
    snapshot: UpgradeSnapshot, forward: bool, live: Live, history: RunHistory | None, managed: Iterable[Obj]
) -> Findings:
    """`managed` are live objects, beside the release's Deployments, that show its GitOps owner."""
    change = change_in_git(snapshot) if forward else "restore the chart's version and values from before the upgrade"
    deployments = filter(None, map(live.get, snapshot.required or snapshot.awaited))
    pausing = snapshot.options.pause_owner
    yield from check_owners(live, (*deployments, *managed), change, pausing if forward or pausing else None)
    if history:
        yield from _helm_since(history, forward)
    elif snapshot.applied and not forward:
        yield from _replaced_since(snapshot, snapshot.applied, live)


def past_return(
    snapshot: UpgradeSnapshot, target: Version, state: ReleaseState, history: RunHistory | None
) -> Findings:
    if not state.is_previous and (why := snapshot.irreversible or _irreversible(target, history)):
        yield error(
            "no-rollback",
            why,
            "Stay on the new version, or restore a backup into a new installation. To correct the values of an "
            "unfinished run, run `helm upgrade` with the new chart, then `llmaz-migrate apply --skip-check "
            "helm-changed`. Only if no pod of the new version has ever run, add --skip-check no-rollback.",
        )


def _irreversible(target: Version, history: RunHistory | None) -> str:
    """For a run that began before its chart had a plan."""
    if not (history and (found := records.deployed_as_of(history.all(), history.release.revision))):
        return ""
    about = records.read(history.live, found)[1].chart_metadata
    known = ChartPlans.of(about)
    return known.irreversible(known.number(about.get("version"), about.get("appVersion")), target)


def _helm_since(history: RunHistory, forward: bool) -> Findings:
    release = history.release
    if not (forward or records.history(history.live, release)):
        yield error(
            "helm-not-deployed",
            f"The release {release.name} has no release Secret, as after `helm uninstall`, so it cannot roll back.",
            "Install the previous chart with Helm. To undo only the run's other steps: --skip-check helm-not-deployed",
        )
    if not (since := history.foreign()):
        return
    stays = not forward and history.state.is_previous
    if not forward and (other := history.other_chart()):
        yield error(
            "image-changed",
            f"Revision {other.number} of the release {release.name} has a chart that somebody else installed since "
            "this run began. A rollback would keep that chart, but undo the run's other steps.",
            "Undo that revision first. Or finish the upgrade, with `llmaz-migrate apply --skip-check helm-changed`."
            if stays
            else "Stay on this version. `llmaz-migrate status` says whether the upgrade has to be finished.",
        )
    yield error(
        "helm-changed",
        f"Revision {since[-1].number} of the release {release.name} was written by somebody else since this run began.",
        f"To continue and {'keep' if stays else 'lose'} what it changed, add --skip-check helm-changed.",
    )


def _replaced_since(snapshot: UpgradeSnapshot, applied: Applied, live: Live) -> Findings:
    running = filter(None, map(live.get, snapshot.awaited))
    previous = (each for each in applied.previous if each["kind"] == kinds.DEPLOYMENT.name)
    known = {*applied.images, *(image for each in previous for image in images_in(each))}
    if other := sorted({image for each in running for image in images_in(each)} - known):
        yield error(
            "image-changed",
            f"Somebody has applied another version since this run: {some(other)}. A rollback would undo that too.",
            "Roll back in Git instead. To continue anyway: --skip-check image-changed",
        )


def restarts(snapshot: UpgradeSnapshot, forward: bool, live: Live) -> Findings:
    """Restarts never refuse a rollback, since a failed upgrade must be undone."""
    known = {each.ref for each in snapshot.restarts} if forward else set()
    if not (found := [each for each in exposed(live, snapshot.restart_causes) if each.ref not in known]):
        return
    number, listed = counted(len(found), snapshot.workload_noun), "\n".join(map(str, found))
    late, care = f"This run also restarts {number} created since it began:\n{listed}", restart_care(snapshot)
    if not forward:
        yield warning("restarts", f"The rollback restarts {number}:\n{listed}", care)
    elif snapshot.options.allow_restarts:
        yield warning("restarts", late, care)
    else:
        yield error("restarts", late, f"{care} Then run `llmaz-migrate upgrade` again with --allow-restarts.")
