"""Deleting the objects that have a changed immutable field, just before Helm creates them again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.helm import records
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.upgrade.adoption import controller_of
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, amend, create, delete
from llmaz_migrate.model.bodies import recreatable
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import matches
from llmaz_migrate.release.immutable import KEEP_PODS, Recreated, changed
from llmaz_migrate.release.manifest import in_namespace


def remove(live: Live, snapshot: UpgradeSnapshot, forward: bool) -> Actions:
    held = [each.after.deployment for each in snapshot.controllers if each.is_held]  # the hand-over stops their pods
    for each in snapshot.recreated:
        wanted = each.after if forward else each.before
        found = live.get(each.ref)
        if found and (each.is_as_before(found) == forward or changed(found, recreatable(wanted))):
            if not is_terminating(found):
                orphans = each.ref.kind in KEEP_PODS or each.ref in held
                yield replace(delete(found, "Helm recreates it" + "; its pods keep running" * orphans), orphans=orphans)
            yield Gone(each.ref)
        if each.ref.kind in KEEP_PODS and not live.get(each.ref):
            yield from _relabel(live, each.before if forward else each.after, wanted)


def restore(live: Live, recreated: Sequence[Recreated], release: ReleaseRef, forward: bool) -> Actions:
    """For a run that changed direction after it had deleted the objects, and before Helm had recreated them."""
    for each in recreated:
        if (found := live.get(each.ref)) and is_terminating(found):
            yield Gone(each.ref)
        expires = dig(each.after if forward else each.before, "spec", "ttlSecondsAfterFinished") is not None
        if not (live.get(each.ref) or expires):  # such a Job has run, and must not run again
            wanted = _as_released(live, each, release) if forward else recreatable(each.before)
            if each.ref.kind in KEEP_PODS:
                yield from _relabel(live, each.before if forward else each.after, wanted)
            yield create(wanted, "as the release Secret has it" if forward else "as it was")


def _as_released(live: Live, recreated: Recreated, release: ReleaseRef) -> Obj:
    document = record_edits.recorded_document(live, release, recreated.ref)
    body = in_namespace(live, document.obj, release.namespace) if document else recreated.after
    return dict(merged(body, records.ownership_metadata(release.name, release.namespace)))


def _relabel(live: Live, old: Obj, new: Obj) -> Iterator[Change]:
    """A controller adopts the pods and revisions that its selector matches."""
    ref, labels = Ref.of(old), dig(new, "spec", "selector", "matchLabels", default={})
    for kind in (kinds.POD, kinds.CONTROLLER_REVISION):
        for obj in live.find(kind, ref.namespace, metadata_only=True):
            named = re.fullmatch(rf"{re.escape(ref.name)}-[a-z0-9]+", name_of(obj))
            if named and matches(old["spec"]["selector"], labels_of(obj)) and not controller_of(obj):
                yield from amend(obj, {"metadata": {"labels": labels}}, f"so that the new {ref.kind.name} adopts it")
