"""Whether the users' workloads are the ones that were there before."""

import hashlib

from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Kind, Ref, is_terminating
from llmaz_migrate.model.words import some


class Workload(Frozen):
    """Objects that the operator's users own, and that must stay as they are."""

    api_version: str
    kind: str
    labels: str = ""
    """A label selector."""


class Census(Frozen):
    """A constant-size summary of the objects of one kind, from which a change can be detected."""

    workload: Workload
    count: int
    digest: str
    newest: str


def take(live: Live, workload: Workload) -> Census:
    return _walk(live, workload, "~")[0]


def change_since(live: Live, before: Census) -> str:
    """Describes what changed. Empty if nothing did."""
    now, new = _walk(live, before.workload, before.newest)
    if now.digest == before.digest:
        return ""
    named = f"; new: {some(f'{ref.namespace}/{ref.name}' for ref in new)}" if new else ""
    return f"{before.workload.kind}s changed since the run began: {before.count} before, {now.count} now{named}."


def _walk(live: Live, workload: Workload, since: str) -> tuple[Census, list[Ref]]:
    kind = Kind(workload.api_version, workload.kind)
    count, digest, newest, new = 0, 0, "", []
    for obj in find_if_served(live, kind, labels=workload.labels, metadata_only=True):
        if not is_terminating(obj):
            created = obj["metadata"]["creationTimestamp"]
            count, newest = count + 1, max(newest, created)
            digest ^= int.from_bytes(hashlib.sha256(obj["metadata"]["uid"].encode()).digest()[:16])
            if created > since:
                new.append(Ref.of(obj))
    return Census(workload=workload, count=count, digest=f"{digest:032x}", newest=newest), new
