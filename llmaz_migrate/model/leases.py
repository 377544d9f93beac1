"""Facts about Leases and fences.

A fence is a Lease whose holder is not a pod, with a lease duration of years. It needs no renewal.
"""

from datetime import datetime, timedelta

from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.pods import is_holder, live_pods

FENCE_HOLDER = "llmaz-migrate-fence"
FENCE_SECONDS = 10 * 365 * 24 * 3600
_TO_SECONDS = len("2000-01-01T00:00:00")


def holder_of(lease: Obj | None) -> str:
    return str(dig(lease, "spec", "holderIdentity", default=""))


def renewal_of(lease: Obj | None) -> str:
    return str(dig(lease, "spec", "renewTime", default=""))


def is_expired(live: Live, lease: Obj | None, slack_seconds: int = 0) -> bool:
    """Whether the Lease has expired. This compares two machines' clocks, so use it only for reports and checks."""
    renewed, seconds = renewal_of(lease), dig(lease, "spec", "leaseDurationSeconds", default=0)
    return not renewed or live.now() - datetime.fromisoformat(renewed) > timedelta(seconds=seconds + slack_seconds)


def is_fence(lease: Obj | None) -> bool:
    return holder_of(lease) == FENCE_HOLDER


def has_no_leader(live: Live, lease: Obj | None) -> bool:
    """Whether the Lease is a fence, has no holder, or has expired. Only for reports."""
    return is_fence(lease) or not holder_of(lease) or is_expired(live, lease)


def is_lasting_fence(lease: Obj | None) -> bool:
    return is_fence(lease) and bool(dig(lease, "spec", "leaseDurationSeconds") == FENCE_SECONDS)


def leader(live: Live, deployment: Ref, lease: Ref | None) -> Obj | None:
    """The live pod of `deployment` that holds `lease`."""
    found = live.get(lease) if lease else None
    return next((pod for pod in live_pods(live, deployment) if holds(pod, found)), None)


def holds(pod: Obj, lease: Obj | None) -> bool:
    """Under `hostNetwork` the holder is named after the node, so another program there may hold an unknown Lease."""
    holder, spec = holder_of(lease), pod.get("spec", {})
    if not (spec.get("hostNetwork") and holder.startswith(f"{spec.get('nodeName')}_")):
        return is_holder(pod, holder)
    acquired, started = dig(lease, "spec", "acquireTime", default=""), dig(pod, "status", "startTime", default="")
    return bool(acquired[:_TO_SECONDS] >= started[:_TO_SECONDS])


def timestamp(live: Live) -> str:
    return live.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
