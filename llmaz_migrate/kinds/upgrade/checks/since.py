"""What has changed since an upgrade began that bears on resuming it, or on rolling it back."""

from collections.abc import Iterable

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.gitops.applier import images_in
from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.helm import records
from llmaz_migrate.kinds.upgrade.checks import crds
from llmaz_migrate.kinds.upgrade.checks.workloads import restart_care
from llmaz_migrate.kinds.upgrade.owners import change_in_git
from llmaz_migrate.kinds.upgrade.restarts import exposed
from llmaz_migrate.kinds.upgrade.snapshot import Restarting, UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps.crds import EarlierCrds
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.applied import Applied
from llmaz_migrate.release.history import RunHistory


def check(snapshot: UpgradeSnapshot, forward: bool, live: Live, run_id: str, managed: Iterable[Obj]) -> Findings:
    """`managed` are live objects, beside the release's Deployments, that show its GitOps owner."""
    change = change_in_git(snapshot) if forward else "put back the chart's version and values from before the upgrade"
    deployments, pausing = (
        filter(None, map(live.get, snapshot.required or snapshot.awaited)),
        snapshot.options.pause_owner,
    )
    yield from check_owners(live, (*deployments, *managed), change, pausing if forward or pausing else None)
    if snapshot.release:
        yield from _helm_since(RunHistory(live, snapshot.release, run_id), forward)
    elif snapshot.applied and not forward:
        yield from _replaced_since(snapshot, snapshot.applied, live)


def _helm_since(history: RunHistory, forward: bool) -> Findings:
    release = history.release
    if not (since := history.foreign()):
        return
    stays = not forward and history.state.is_previous
    if not forward and (other := history.other_chart()):
        yield error(
            "image-changed",
            f"Revision {other.number} of the release {release.name} has a chart that somebody else installed since "
            "this run began. A rollback would keep that chart, and undo the run's other steps beneath it.",
            "Undo that revision first. Or finish the upgrade, with `llmaz-migrate apply --skip-check helm-changed`."
            if stays
            else "Stay on this version. `llmaz-migrate status` says whether the upgrade has to be finished.",
        )
    yield error(
        "helm-changed",
        f"Revision {since[-1].number} of the release {release.name} was written by somebody else since this run began.",
        f"To go on and {'keep' if stays else 'lose'} what it changed, add --skip-check helm-changed.",
    )


def _replaced_since(snapshot: UpgradeSnapshot, applied: Applied, live: Live) -> Findings:
    running = filter(None, map(live.get, snapshot.awaited))
    earlier = (each for each in applied.previous if each["kind"] == kinds.DEPLOYMENT.name)
    known = {*applied.images, *(image for each in earlier for image in images_in(each))}
    if other := sorted({image for each in running for image in images_in(each)} - known):
        yield error(
            "image-changed",
            f"Somebody has applied another version since this run: {some(other)}. A rollback would undo that too.",
            "Go back in Git instead. To go on anyway: --skip-check image-changed",
        )


def restarts(snapshot: UpgradeSnapshot, forward: bool, live: Live) -> Findings:
    """Going back is never refused for them, since a failed upgrade must be undone."""
    foretold = {each.ref for each in snapshot.restarts} if forward else set()
    if not (found := [each for each in exposed(live, snapshot.restart_causes) if each.ref not in foretold]):
        return
    listed = "\n".join(map(restart_in_words, found))
    if not forward:
        yield warning(
            "restarts",
            f"Going back restarts {counted(len(found), snapshot.workload_noun)}:\n{listed}",
            restart_care(snapshot),
        )
        return
    late = f"Since this run began, {counted(len(found), snapshot.workload_noun)} appeared that it restarts:\n{listed}"
    if snapshot.options.allow_restarts:
        yield warning("restarts", late, restart_care(snapshot))
    else:
        yield error(
            "restarts", late, f"{restart_care(snapshot)} Then run `llmaz-migrate upgrade` again with --allow-restarts."
        )


def misfits(snapshot: UpgradeSnapshot, history: RunHistory | None, live: Live) -> Findings:
    """The objects that do not fit the CRDs to which a rollback goes back."""
    try:
        earlier = EarlierCrds(snapshot, records.read(live, history.previous())[1] if history else records.Record({}))
    except StepFailed:  # the steps say that there is no way back
        return
    names = dict.fromkeys(
        (*snapshot.crds.digests, *(() if history and history.state.is_previous else earlier.templated))
    )
    yield from crds.on_the_way_back(snapshot, live, names, earlier.get)


def restart_in_words(workload: Restarting) -> str:
    how = "GOES DOWN until it has loaded again, having a single replica"
    if workload.replicas > 1:
        how = f"restarts its {counted(workload.replicas, 'replica')}"
    return f"{workload.ref} {how}: {workload.cause}."
