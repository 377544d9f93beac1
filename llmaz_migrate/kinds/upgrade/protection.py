"""The first step: it annotates CRDs and Namespaces with `keep`, and clears a stale pending revision."""

from llmaz_migrate.gitops.owners import NEVER_PRUNED
from llmaz_migrate.helm import records, revisions
from llmaz_migrate.helm.keep import is_kept, keep
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.release.manifest import Manifest


def protect(snapshot: UpgradeSnapshot, run_id: str, forward: bool, live: Live) -> Actions:
    if forward or snapshot.wrapping:
        yield from keep(live, snapshot.protected, NEVER_PRUNED if snapshot.applied and snapshot.owners.refs else {})
    if snapshot.release:
        yield from revisions.recover(live, snapshot.release, run_id, forward)


def on_request(installed: Installed, new: Manifest) -> tuple[Ref, ...]:
    """The CRDs that the plan protect-crds has annotated. Helm would remove that, since the chart does not have it."""
    annotated = [ref for ref in new.of_kind(kinds.CRD) if is_kept(installed.manifest.obj(ref))]
    losing = tuple(ref for ref in annotated if not is_kept(new.obj(ref)))
    descriptions = (records.read(installed.live, each)[1].description for each in reversed(installed.history))
    last = next((each for each in descriptions if each.startswith(revisions.PROTECTED)), "") if losing else ""
    return losing if last and "rolled back" not in last else ()


def needless_after_rollback(snapshot: UpgradeSnapshot) -> tuple[Ref, ...]:
    """The objects to unannotate. None under a wrapper, or if a GitOps owner may still sync the new version."""
    stays = snapshot.wrapping or (snapshot.applied and snapshot.owners.refs)
    return snapshot.inventory.unannotated if not stays else ()
