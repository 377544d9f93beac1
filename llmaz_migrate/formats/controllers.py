"""The one migration that needs the cluster: the controllers that a run of version 0.1.0 did not look for."""

from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.kinds.bundle.snapshot import BundleSnapshot
from llmaz_migrate.kinds.upgrade.hand_over.survey import Found, find_others
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.run import Run
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.history import ReleaseState, RunHistory


def found(run: Run, live: Live) -> Run:
    """Adds those controllers before the rollback of a finished run."""
    snapshot = snapshot_of(run, BundleSnapshot)
    upgrade, release = snapshot.upgrade, snapshot.release
    if release and (history := RunHistory(live, release, run.id)).state == ReleaseState.UPGRADED:
        known = [each.after for each in upgrade.controllers]
        taken = {kinds.SERVICE.ref(name, each.deployment.namespace) for each in known for name in each.selectors}
        taken |= {version.deployment for each in upgrade.controllers for version in (each.before, each.after)}
        now, previous = history.manifest(history.last_upgrade()), history.manifest(history.previous())
        diff = ReleaseDiff(release.name, now, previous)
        backwards = find_others(live, diff, taken, (), Found()).upgrades
        others = (each.model_copy(update={"before": each.after, "after": each.before}) for each in backwards)
        upgrade = upgrade.model_copy(update={"controllers": (*upgrade.controllers, *others)})
    return run.with_snapshot(snapshot.model_copy(update={"upgrade": upgrade})).model_copy(update={"deferred": ()})
