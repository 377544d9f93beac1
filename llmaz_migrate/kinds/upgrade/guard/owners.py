"""Whether a user has changed a custom resource since the run began, and whether its pods are restarting."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.upgrade.guard.policy import WORKLOADS, Guard, OwnerState
from llmaz_migrate.kube.errors import Forbidden, NotFound
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, is_terminating, owner_reference_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import container_statuses
from llmaz_migrate.model.workloads import ROLLING

POD_READS = (
    Permission("list", "", "pods"),
    *(Permission("list", "apps", each) for each in ("replicasets", *WORKLOADS)),
)
_UID_CHARACTERS = 8
_DEEPEST = 10  # owner references can form a cycle


def with_owner_states(live: Live, guard: Guard) -> Guard:
    """The guard with the current state of every custom resource that owns a workload, directly or not."""
    owners: dict[str, OwnerState] = {}
    unread, done = [], set[Kind]()
    due = {owners_kind(obj) for kind in ROLLING for obj in live.find(kind, metadata_only=True)}
    due.update(guard.pod_owners)
    while kind := next((each for each in due if each and each.is_custom and each not in done), None):
        done.add(kind)
        try:
            for obj in live.scan(kind):
                owners[uid_of(obj)] = state_of(obj)
                due.add(owners_kind(obj))
        except MigrateError:
            unread.append(kind.name)
    return guard.model_copy(update={"owners": owners, "unread": tuple(unread)})


def chain(live: Live, workload: Ref) -> list[Obj]:
    """The workload and its owners, as far up as they can be read."""
    found = list(filter(None, [live.get(workload)]))
    with suppress(Forbidden, NotFound):
        while 0 < len(found) < _DEEPEST and (kind := owners_kind(found[-1])):
            name = dig(owner_reference_of(found[-1]), "name")
            if not (parent := live.get(kind.ref(name, workload.namespace * live.namespaced(kind)))):
                break
            found.append(parent)
    return found


def is_requested(guard: Guard, owned: Sequence[Obj]) -> bool:
    """Whether a user has edited the top of a `chain` since the run began, apart from its number of replicas."""
    *below, top = owned
    if not Ref.of(top).kind.is_custom or top["kind"] in guard.unread:
        return False
    if not (before := guard.owners.get(uid_of(top))):
        return True
    now = state_of(top)
    if now.digest == before.digest and now.replicas != before.replicas:
        return False
    # A field manager of its status, or of an object that it owns, is a controller.
    writers = (*(each for obj in below for each in _entries(obj)), *filter(_is_of_status, _entries(top)))
    controllers = {each["manager"] for each in writers if not each["manager"].startswith("kubectl")}
    controllers.add(marks.FIELD_MANAGER)
    if newer := [each for each in _edits(top) if each.get("time", "") > before.edited]:
        return any(each["manager"] not in controllers and _is_more_than_scale(each) for each in newer)
    # Removing a field leaves no managedFields entry. A new default or version does not change the generation.
    return now.generation != before.generation and now.digest != before.digest and now.replicas == before.replicas


def is_changed(guard: Guard, owned: Sequence[Obj]) -> bool:
    """Like `is_requested`, but scaling and deletion count too, and so does an edit that an owner has passed on."""
    top = owned[-1]
    if any(map(is_terminating, owned)) or is_requested(guard, owned):
        return True
    if not (before := guard.owners.get(uid_of(top))):
        return False
    now = state_of(top)
    is_passed_on = bool(owner_reference_of(top)) and now.digest != before.digest
    return now.generation != before.generation and (now.replicas != before.replicas or is_passed_on)


def restarting(live: Live, since: str) -> set[str]:
    """The UIDs of all direct and indirect owners of the pods that are terminating, are new, or have crashed."""
    found: set[str] = set()
    level: Iterable[Obj] = (pod for pod in live.scan(kinds.POD) if _is_restarting(pod, since))
    while due := {
        owner["uid"]: Kind(owner["apiVersion"], owner["kind"])
        for owner in map(owner_reference_of, level)
        if owner and owner["uid"] not in found
    }:
        found.update(due)
        level = [obj for kind in set(due.values()) for obj in _with_uids(live, kind, due)]
    return found


def _with_uids(live: Live, kind: Kind, uids: Collection[str]) -> Iterator[Obj]:
    """One list, since there may be thousands to get."""
    with suppress(Forbidden, NotFound):
        yield from (obj for obj in live.scan(kind, metadata_only=True) if obj["metadata"]["uid"] in uids)


def _is_restarting(pod: Obj, since: str) -> bool:
    states = (each.get(state) for each in container_statuses(pod) for state in ("state", "lastState"))
    exits = (dig(state, "terminated", "finishedAt", default="") for state in states)
    return is_terminating(pod) or any(time > since for time in (pod["metadata"]["creationTimestamp"], *exits))


def state_of(obj: Obj) -> OwnerState:
    spec = json.dumps(merged(obj.get("spec"), {"replicas": None}), sort_keys=True)
    return OwnerState(
        obj["metadata"].get("generation", 0),
        hashlib.sha256(spec.encode()).hexdigest()[:6],
        str(dig(obj, "spec", "replicas", default="")),
        max((each.get("time", "") for each in _edits(obj)), default=""),
    )


def _entries(obj: Obj) -> list[Obj]:
    return list(dig(obj, "metadata", "managedFields", default=[]))


def _edits(obj: Obj) -> Iterator[Obj]:
    return (each for each in _entries(obj) if not each.get("subresource"))


def _is_of_status(entry: Obj) -> bool:
    return entry.get("subresource") == "status"


def _is_more_than_scale(entry: Obj) -> bool:
    """An operator may copy labels and annotations to the pods."""
    spec, metadata = (dig(entry, "fieldsV1", part, default={}).keys() for part in ("f:spec", "f:metadata"))
    return bool(spec - {".", "f:replicas"} or metadata & {"f:labels", "f:annotations"})


def owners_kind(obj: Obj) -> Kind | None:
    owner = owner_reference_of(obj)
    return Kind(owner["apiVersion"], owner["kind"]) if owner else None


def uid_of(obj: Obj) -> str:
    return str(obj["metadata"]["uid"])[:_UID_CHARACTERS]
