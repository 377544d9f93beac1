"""Fencing a Lease, and releasing the fence."""

from collections.abc import Iterator

from llmaz_migrate.handover.gates.leader import StoppedLeading
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, amend, create
from llmaz_migrate.model.leases import FENCE_HOLDER, FENCE_SECONDS, holder_of, is_fence, is_lasting_fence, timestamp
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of

CLEAR_FORMER_HOLDER = {"metadata": {"annotations": {marks.FORMER_HOLDER: None}}}


def fence(live: Live, lease: Ref) -> Iterator[Change]:
    """Records the overwritten holder in an annotation, since a resumed run must know that it may still lead."""
    found = live.get(lease)
    if is_lasting_fence(found):
        return
    spec = {"holderIdentity": FENCE_HOLDER, "leaseDurationSeconds": FENCE_SECONDS, "renewTime": timestamp(live)}
    why = "fence it, so that no pod can acquire it"
    if not found:
        yield create(kinds.LEASE.new(lease.name, lease.namespace, spec=spec), why, lease.cluster)
    elif holder_of(found) and not is_fence(found):
        noted = {"annotations": {marks.FORMER_HOLDER: holder_of(found)}}
        yield from amend(found, {"metadata": noted, "spec": spec}, why, lease.cluster)
    else:
        yield from amend(found, {"spec": spec}, why, lease.cluster)


def await_former_holder(live: Live, lease: Ref, deployment: Ref, since: str, seconds: float) -> Actions:
    """Waits until the holder that the fence overwrote has stopped leading."""
    while (found := live.get(lease)) and (holder := annotations_of(found).get(marks.FORMER_HOLDER)):
        yield StoppedLeading(deployment, holder, since, seconds)
        if found := live.get(lease):
            yield from amend(found, CLEAR_FORMER_HOLDER, "its former holder has stopped", lease.cluster)
        # A leader that releases the Lease as it exits may overwrite the fence, and a follower may have acquired it.
        yield from fence(live, lease)


def shorten(live: Live, lease: Ref, seconds: int) -> Iterator[Change]:
    found = live.get(lease)
    if found and is_lasting_fence(found):
        spec = {"leaseDurationSeconds": seconds, "renewTime": timestamp(live)}
        yield from amend(found, {"spec": spec}, f"the fence expires in {seconds} s", lease.cluster)


def release(lease: Ref, found: Obj, why: str) -> Iterator[Change]:
    """Releases the Lease as client-go does, so that the next candidate acquires it."""
    return amend(found, {"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}}, why, lease.cluster)
