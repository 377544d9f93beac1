"""What has changed since an upgrade began that bears on resuming it, or on rolling it back."""

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.helm import records
from llmaz_migrate.kinds.upgrade import installed
from llmaz_migrate.kinds.upgrade.applied.earlier import Applied, images_in
from llmaz_migrate.kinds.upgrade.attempts import Attempts
from llmaz_migrate.kinds.upgrade.checks import crds
from llmaz_migrate.kinds.upgrade.checks.chart import git_change, restart_care
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, release_plans
from llmaz_migrate.kinds.upgrade.restarts import exposed
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot, Restarting
from llmaz_migrate.kinds.upgrade.steps.crds import EarlierCrds
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators import gitops


def check(plan: ReleasePlan, snapshot: ReleaseSnapshot, forward: bool, live: Live, run_id: str) -> Findings:
    operators = installed.deployments(live, plan)[1] if plan.operator and (snapshot.move or snapshot.succession) else []
    change = git_change(snapshot) if forward else "put back the chart's version and values from before the upgrade"
    yield from gitops.check(
        live,
        filter(None, (*map(live.get, [snapshot.controller] if snapshot.controller else snapshot.awaited), *operators)),
        change,
        snapshot.pauses_owners if forward or snapshot.pauses_owners else None,
    )
    if release := snapshot.release:
        yield from _helm_since(Attempts(live, release, run_id), forward)
    elif applied := snapshot.applied:
        yield from _replaced_since(snapshot, applied, live) if not forward else ()
    elif not forward and (version := installed.installed_version(live, release_plans())) and version >= plan.number:
        yield error(
            "image-changed",
            f"{plan.release.product} is at v{version} by now, and this run prepared v{snapshot.path[0]} for it. A "
            "rollback would undo that beneath the new chart.",
            "Go back in Git instead. To move the operator first: llmaz-migrate apply --to-namespace NS",
        )


def _helm_since(attempts: Attempts, forward: bool) -> Findings:
    release = attempts.release
    if not (since := attempts.foreign()):
        return
    stays = not forward and attempts.at_rest
    if not forward and (other := attempts.other_chart()):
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


def _replaced_since(snapshot: ReleaseSnapshot, applied: Applied, live: Live) -> Findings:
    running = filter(None, map(live.get, snapshot.awaited))
    earlier = (each for each in applied.earlier if each["kind"] == kinds.DEPLOYMENT.name)
    known = {*applied.images, *(image for each in earlier for image in images_in(each))}
    if other := sorted({image for each in running for image in images_in(each)} - known):
        yield error(
            "image-changed",
            f"Somebody has applied another version since this run: {some(other)}. A rollback would undo that too.",
            "Go back in Git instead. To go on anyway: --skip-check image-changed",
        )


def restarts(snapshot: ReleaseSnapshot, forward: bool, live: Live) -> Findings:
    """Going back is never refused for them, since a failed upgrade must be undone."""
    foretold = {each.ref for each in snapshot.restarts} if forward else set()
    if not (found := [each for each in exposed(live, snapshot.restart_causes) if each.ref not in foretold]):
        return
    listed = "\n".join(map(fate, found))
    if not forward:
        yield warning(
            "restarts",
            f"Going back restarts {counted(len(found), snapshot.workload)}:\n{listed}",
            restart_care(snapshot),
        )
        return
    late = f"Since this run began, {counted(len(found), snapshot.workload)} appeared that it restarts:\n{listed}"
    if snapshot.allow_restarts:
        yield warning("restarts", late, restart_care(snapshot))
    else:
        yield error(
            "restarts", late, f"{restart_care(snapshot)} Then run `llmaz-migrate upgrade` again with --allow-restarts."
        )


def misfits(snapshot: ReleaseSnapshot, attempts: Attempts | None, live: Live) -> Findings:
    """The objects that do not fit the CRDs to which a rollback goes back."""
    try:
        earlier = EarlierCrds(snapshot, records.read(live, attempts.earlier())[1] if attempts else records.Record({}))
    except StepFailed:  # the steps say that there is no way back
        return
    names = dict.fromkeys((*snapshot.crds, *(() if attempts and attempts.at_rest else earlier.templated)))
    yield from crds.on_the_way_back(snapshot, live, names, earlier.get)


def fate(model: Restarting) -> str:
    how = "GOES DOWN until it has loaded again, having a single replica"
    if model.replicas > 1:
        how = f"restarts its {counted(model.replicas, 'replica')}"
    return f"{model.ref} {how}: {model.cause}."
