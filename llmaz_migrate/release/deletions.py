"""What is lost when Helm deletes an object, since a rollback has only the release record."""

from collections.abc import Iterator

from llmaz_migrate.helm.pins import PEM
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.release.diff import ObjectPlan
from llmaz_migrate.release.manifest import is_custom
from llmaz_migrate.release.passwords.search import texts_of
from llmaz_migrate.release.user_edits import ObjectEdits

_VOLUMES = tuple(Kind("v1", name) for name in kinds.VOLUMES)
_WORKLOADS = (*ROLLING, kinds.POD)
_TOKEN = "kubernetes.io/service-account-token"


def lost_with(live: Live, plan: ObjectPlan, is_requested: bool) -> Iterator[str]:
    """Each loss in words. A user who turns off a part of the chart expects to lose its workloads, not its data."""
    found, recorded = plan.found or {}, plan.recorded or {}
    if plan.ref.kind in (kinds.SECRET, kinds.CONFIG_MAP):
        if keys := list(_unrecorded(found, recorded, plan.wanted)):
            yield f"has data that is not in the release Secret: {some(keys)}"
    elif is_custom(live, plan.ref.kind):
        undone = ObjectEdits(found, recorded, recorded, set()).undone_by(plan.wanted or recorded)
        if edits := [".".join(each.field) for each in undone if each.origin == "edit" and each.field[0] != "metadata"]:
            yield f"has edits that are not in the release Secret: {some(edits)}"
        at_risk = (*_VOLUMES, *(() if is_requested else _WORKLOADS))
        if owned := [ref for ref in _dependents(live, found) if ref.kind in at_risk]:
            yield f"owns {some(owned)}"
        elif finalizers := dig(found, "metadata", "finalizers"):
            yield f"has the finalizer {some(finalizers)}, so its controller may delete other resources"


def _unrecorded(found: Obj, recorded: Obj, successor: Obj | None) -> Iterator[str]:
    """The keys that no manifest has, except a token or a certificate that a controller would fill in again."""
    managers = [each["manager"] for each in dig(found, "metadata", "managedFields", default=[])]
    by_hand = any(manager.startswith("kubectl") for manager in managers)
    before, after = texts_of(recorded), texts_of(successor)
    for place, text in texts_of(found).items() if found.get("type") != _TOKEN else ():
        is_safe = any(place in side and side[place].value == text.value for side in (before, after))
        is_filled_in = not by_hand and PEM.search(text.value)
        if place[0] in ("data", "binaryData") and text.value and not (is_safe or is_filled_in):
            yield text.name


def _dependents(live: Live, owner: Obj) -> list[Ref]:
    """The objects that the garbage collector deletes with `owner`."""
    if namespace := Ref.of(owner).namespace:
        others = live.contents(namespace)[0]
    else:
        lists = (live.find_if_readable(kind, metadata_only=True) for kind in (*_VOLUMES, *_WORKLOADS))
        others = [each for found in lists for each in found or ()]
    dependents, uids = [], [owner["metadata"].get("uid")]
    for uid in uids:
        for each in others:
            owners = [one["uid"] for one in dig(each, "metadata", "ownerReferences", default=[])]
            if uid in owners and each["metadata"]["uid"] not in uids:
                uids.append(each["metadata"]["uid"])
                dependents.append(Ref.of(each))
    return dependents
