"""The first step, which keeps Helm from deleting what holds data and lets it go on from a dead revision."""

from llmaz_migrate.helm import revisions
from llmaz_migrate.helm.keep import keep
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.operators.gitops import NEVER_PRUNED


def protect(snapshot: ReleaseSnapshot, run_id: str, forward: bool, live: Live) -> Actions:
    if forward or snapshot.has_operator:
        yield from keep(live, snapshot.protected, NEVER_PRUNED if snapshot.applied and snapshot.owners else {})
    if snapshot.release:
        yield from revisions.recover(live, snapshot.release, run_id, forward)


def needless_after_rollback(snapshot: ReleaseSnapshot) -> tuple[Ref, ...]:
    """Those that the run annotated. A move leaves its own, and a GitOps owner may yet sync the later version."""
    stays = snapshot.has_operator or (snapshot.applied and snapshot.owners)
    return snapshot.inventory.unmarked if snapshot.inventory and not stays else ()
