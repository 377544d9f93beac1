"""Whether a user asked for a workload's restart: told from the custom resource at the top of its owners."""

import hashlib
import json
from contextlib import suppress

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, parent_of
from llmaz_migrate.model.patches import merged

_UID_CHARACTERS = 8
_DEEPEST = 10  # owner references can form a ring


def noted(live: Live, guard: Guard) -> Guard:
    """With every custom resource that owns a workload, or owns one that does, as it is now."""
    owners: dict[str, str] = {}
    unread, done = [], set[Kind]()
    due = {_owners_kind(obj) for kind in kinds.ROLLING for obj in live.find(kind, metadata_only=True)}
    while kind := next((each for each in due if each and each.is_custom and each not in done), None):
        done.add(kind)
        try:
            for obj in live.scan(kind):
                owners[_uid(obj)] = f"{obj['metadata'].get('generation')} {_digest(obj)}"
                due.add(_owners_kind(obj))
        except MigrateError:
            unread.append(kind.name)
    return guard.model_copy(update={"owners": owners, "unread": tuple(unread)})


def top(live: Live, workload: Ref) -> Obj | None:
    """Its topmost owner that can be read, or itself."""
    found = live.get(workload)
    with suppress(MigrateError):
        for _ in range(_DEEPEST):
            if not (found and (owner := parent_of(found)) and (kind := _owners_kind(found))):
                break
            if not (parent := live.get(kind.ref(owner["name"], workload.namespace * live.namespaced(kind)))):
                break
            found = parent
    return found


def is_changed(guard: Guard, owner: Obj) -> bool:
    """Since the run began, in more than its number of replicas. A new default or version alone is no change."""
    kind = Ref.of(owner).kind
    if not kind.is_custom or kind.name in guard.unread:
        return False
    generation, _, digest = guard.owners.get(_uid(owner), "").partition(" ")
    return generation != str(owner["metadata"].get("generation")) and digest != _digest(owner)


def _owners_kind(obj: Obj) -> Kind | None:
    owner = parent_of(obj)
    return Kind(owner["apiVersion"], owner["kind"]) if owner else None


def _uid(obj: Obj) -> str:
    return str(obj["metadata"]["uid"])[:_UID_CHARACTERS]


def _digest(obj: Obj) -> str:
    spec = merged(obj.get("spec"), {"replicas": None})
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:6]
