"""The first step, which keeps Helm from deleting what holds data and lets it go on from a dead revision."""

from collections.abc import Sequence

from llmaz_migrate.helm import records, revisions
from llmaz_migrate.helm.keep import is_kept, keep
from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.operators.gitops import NEVER_PRUNED


def protect(snapshot: ReleaseSnapshot, run_id: str, forward: bool, live: Live) -> Actions:
    if forward or snapshot.has_operator:
        yield from keep(live, snapshot.protected, NEVER_PRUNED if snapshot.applied and snapshot.owners else {})
    if snapshot.release:
        yield from revisions.recover(live, snapshot.release, run_id, forward)


def on_request(history: Sequence[records.Revision], old: Manifest, new: Manifest) -> tuple[Ref, ...]:
    """The CRDs that the plan protect-crds has annotated. Helm would take that off, since the chart does not have it."""
    marked = [ref for ref in new.refs if ref.kind == kinds.CRD and is_kept(old.obj(old.same(ref)))]
    losing = tuple(ref for ref in marked if not is_kept(new.obj(ref)))
    said = (records.read(old.live, each)[1].description for each in reversed(history))
    last = next((each for each in said if each.startswith("protect-crds")), "") if losing else ""
    return losing if last and "rolled back" not in last else ()


def needless_after_rollback(snapshot: ReleaseSnapshot) -> tuple[Ref, ...]:
    """Those that the run annotated. A move leaves its own, and a GitOps owner may yet sync the later version."""
    stays = snapshot.has_operator or (snapshot.applied and snapshot.owners)
    return snapshot.inventory.unmarked if snapshot.inventory and not stays else ()
