"""The pods of a Deployment that contend for its new Lease, beside those that still have the old one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from llmaz_migrate.handover.gates.pods import Running, shortfall
from llmaz_migrate.kinds.lease.snapshot import LeaseMove
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, dig, is_terminating, name_of
from llmaz_migrate.model.pods import is_ready
from llmaz_migrate.model.workloads import is_observed


@dataclass(frozen=True)
class StandingBy(Gate):
    """Some operators turn Ready only once they lead, so a pod that has run for `ready_wait` seconds will do."""

    move: LeaseMove
    ready_wait: float | None  # None: every pod must be Ready, since they are about to serve

    @property
    def reason(self) -> str:
        who = "every new pod is ready" if self.ready_wait is None else "a new pod stands by"
        return f"{who} to acquire {self.move.target.lease}"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield from Running(self.move.deployment).needs(live)

    def check(self, live: Live, waited: float) -> Verdict:
        move = self.move
        if not (deployment := live.get(move.deployment)):
            return failed(f"{move.deployment} was deleted")
        if not move.is_for_target(deployment["spec"]["template"]["spec"]):
            return failed(f"somebody has changed {move.snapshot.flag} of {move.deployment}")
        if not is_observed(deployment):
            return waiting("its controller has not observed the change yet")
        if leader(live, move.deployment, move.target.lease):
            return DONE
        pods = [pod for pod in move.handover.new.pods(live) if not is_terminating(pod)]
        pending = [pod for pod in pods if not self._stands_by(pod, live, waited)]
        wanted = deployment["spec"]["replicas"] if self.ready_wait is None else 1
        if len(pods) - len(pending) >= wanted:
            return DONE
        return shortfall(live, deployment["status"], pending, f"{len(pods) - len(pending)} of {wanted} ready", waited)

    def _stands_by(self, pod: Obj, live: Live, waited: float) -> bool:
        if is_ready(pod) or self.ready_wait is None:
            return is_ready(pod)
        statuses = dig(pod, "status", "containerStatuses", default=[])
        starts = [dig(status, "state", "running", "startedAt") for status in statuses]
        if not (starts and all(starts)):
            return False
        return max(waited, (live.now() - datetime.fromisoformat(max(starts))).total_seconds()) >= self.ready_wait


@dataclass(frozen=True)
class OldPodsTerminated(Gate):
    """An old pod that still runs would acquire the old Lease as soon as its fence is deleted."""

    move: LeaseMove

    @property
    def reason(self) -> str:
        return f"no pod is left that contends for {self.move.source.lease}"

    def check(self, live: Live, waited: float) -> Verdict:
        old = self.move.handover.old.pods(live)
        return waiting(f"pod {name_of(old[0])} has not terminated") if old else DONE
