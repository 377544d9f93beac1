"""Who led and when, told from Leases and Pods alone, so that it holds for the real lws too."""

import datetime as dt
import math
import time
from dataclasses import dataclass
from itertools import combinations

from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model.kinds import LEASE, POD
from llmaz_migrate.model.objects import Obj, dig, name_of
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.lws.election import Timings
from llmaz_migrate.sandbox.wait import wait_until


@dataclass(slots=True)
class _Reign:
    namespace: str
    pod: str
    first_version: int
    first: float  # renewals, by the holder's clock
    last: float


class Leaders:
    """Two watches arrive in no common order, so events are ordered by resourceVersion, which one etcd counts up."""

    def __init__(self, client: Client) -> None:
        self._reigns: dict[str, _Reign] = {}
        self._timings: dict[str, Timings] = {}
        self._exits: dict[tuple[str, int], int] = {}  # of a pod's nth run: the version that first told of it
        self._renewals: list[tuple[float, str]] = []
        self._mirrors = (
            Mirror(client, POD, self._see_pod, labels="control-plane=controller-manager"),
            Mirror(client, LEASE, self._see_lease, fields=f"metadata.name={lws.LEASE_NAME}"),
        )
        wait_until(lambda: all(mirror.synced.is_set() for mirror in self._mirrors), "the Leases and Pods")

    def close(self) -> None:
        for mirror in self._mirrors:
            mirror.close()

    def renewals(self, since: float) -> list[float]:
        """When we saw a pod, and not a fence, renew."""
        return [when for when, pod in list(self._renewals) if when > since and pod in self._timings]

    def latest_namespace(self) -> str:
        reigns = (reign for reign in list(self._reigns.values()) if reign.pod in self._timings)
        return max(reigns, key=lambda reign: reign.last).namespace

    def overlaps(self, since: float) -> list[tuple[str, str]]:
        """A leader may act until its container ends, or for its renew deadline after its last renewal."""
        active = {pod for when, pod in list(self._renewals) if when > since and pod in self._timings}
        reigns = sorted((each for each in list(self._reigns.values()) if each.pod in self._timings), key=_first)
        return [
            (f"{old.namespace}/{old.pod}", f"{new.namespace}/{new.pod}")
            for old, new in combinations(reigns, 2)
            if new.pod in active and old.pod != new.pod and new.first < old.last + self._afterlife(old, new)
        ]

    def _afterlife(self, old: _Reign, new: _Reign) -> float:
        exits = (version for (pod, _), version in list(self._exits.items()) if pod == old.pod)
        ended = min((version for version in exits if version > old.first_version), default=math.inf)
        return 0 if ended < new.first_version else self._timings[old.pod].renew_deadline

    def _see_pod(self, pod: Obj, gone: bool) -> None:
        self._timings[name_of(pod)] = Timings.of(pod["spec"]["containers"][0])
        for status in dig(pod, "status", "containerStatuses", default=[])[:1]:
            # Some nodes report no exit: they only turn the container unready, and then remove the pod.
            runs_ended = status["restartCount"] + ("terminated" in status["state"] or (gone and not status["ready"]))
            if runs_ended:
                self._exits.setdefault((name_of(pod), runs_ended), int(pod["metadata"]["resourceVersion"]))

    def _see_lease(self, lease: Obj, gone: bool) -> None:
        holder, stamp = dig(lease, "spec", "holderIdentity"), dig(lease, "spec", "renewTime")
        if gone or not holder or not stamp:
            return
        pod, renewed = holder.partition("_")[0], dt.datetime.fromisoformat(stamp).timestamp()
        metadata = lease["metadata"]
        fresh = _Reign(metadata["namespace"], pod, int(metadata["resourceVersion"]), renewed, -math.inf)
        reign = self._reigns.setdefault(holder, fresh)
        if renewed > reign.last:
            reign.last = renewed
            self._renewals.append((time.monotonic(), pod))


def _first(reign: _Reign) -> int:
    return reign.first_version
