"""The gate that watches a new controller: for denied restarts, and for custom resources that become unhealthy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, NoReturn

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.kinds.upgrade.guard import owners, policy
from llmaz_migrate.kinds.upgrade.guard.conditions import KindWatch, list_permission
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, waiting
from llmaz_migrate.model.leases import holder_of, renewal_of
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.pods import is_holder, is_ready, live_pods
from llmaz_migrate.model.words import counted, some

_LOOK_EVERY_SECONDS = 1
_GATHER_SECONDS = 2  # after the first denial, for those of other workloads to appear
_LOG_LINES = 5000


@dataclass
class OnTrial(Gate):
    """Fails if the guard denied a restart that no user requested. Otherwise it ends once `watches` have settled."""

    is_timed: ClassVar[bool] = True
    guard: Guard
    run_id: str
    seconds: float
    is_guarded: bool
    watches: Sequence[KindWatch]
    denied: set[Ref] = field(default_factory=set)
    _unrequested: set[Ref] = field(default_factory=set)  # topmost owners
    _looked_at: float = -math.inf
    _led_at: float = math.inf
    _caught_at: float = math.inf
    _logs_read: bool = False
    _logs_cut: bool = False  # a log may have lost a denial from before this gate began
    _verdict: Verdict = field(default=waiting(""))

    @property
    def reason(self) -> str:
        return (
            f"the new version has been leader for {self.seconds:g} s" + " with no unrequested restart" * self.is_guarded
        )

    def needs(self, live: Live) -> Iterator[Permission]:
        yield from (Permission("list", "", "pods", each.namespace) for each in self.guard.controllers)
        yield from (Permission("get", each.kind.group, "leases", each.namespace) for each in self.guard.leases)
        if self.watches or self.guard.pod_owners:
            yield from owners.POD_READS
        if self.guard.pod_owners:
            yield Permission("get", "", "pods")
        for watch in self.watches:
            yield Permission("get", kinds.CRD.group, "customresourcedefinitions", name=watch.crd)
            yield list_permission(watch.crd)

    def check(self, live: Live, waited: float) -> Verdict:
        if waited >= self._looked_at + _LOOK_EVERY_SECONDS or self._looked_at < self._end <= waited:
            self._looked_at = waited
            self._verdict = self._look(live, waited)
        return self._verdict

    @property
    def _end(self) -> float:
        return min(self._led_at + self.seconds, self._caught_at + _GATHER_SECONDS)

    def _look(self, live: Live, waited: float) -> Verdict:
        pods = [pod for each in self.guard.controllers for pod in live_pods(live, each)]
        if self.is_guarded:
            self._read_logs(live, pods)
            self._caught_at = min(self._caught_at, waited if self._unrequested else math.inf)
        self._led_at = min(self._led_at, self._leading_since(live, pods, waited))
        if waited < self._end:
            denied = f"{counted(len(self.denied), 'restart')} denied" * bool(self.denied)
            return waiting("it does not lead yet" if self._led_at > waited else denied)
        if self._unrequested:
            unknown = any(each.kind.name in self.guard.unread for each in self._unrequested)
            who = "that nobody is known to have changed" if unknown else "that nobody changed"
            named = f"{counted(len(self._unrequested), 'workload')} {who}: {some(sorted(self._unrequested), 50)}"
            self._fail(f"The new version tried to restart {named}.")
        # Conditions are state, so one read at the end covers the whole trial.
        unhealthy = [watch for watch in self.watches if watch.read(live)]
        restarting = owners.restarting(live, self.guard.began) if unhealthy else set()
        if unsettled := [each.crd for each in self.watches if not each.is_settled(restarting, waited, self.seconds)]:
            return waiting(f"unhealthy {some(unsettled)} may still recover")
        if self.is_guarded and not (self.denied and self._logs_read):
            self._count(live)
        return DONE

    def _leading_since(self, live: Live, pods: Sequence[Obj], waited: float) -> float:
        """When the last Lease was acquired, on the scale of `waited`. Infinite while one is still to be acquired."""
        held, is_new_version = [], False
        for lease in map(live.get, self.guard.leases):
            if leader := next((pod for pod in pods if is_holder(pod, holder_of(lease))), None):
                held.append(_held_for(lease))
                is_new_version |= self.guard.is_new_version(leader)
            # With no hand-over, the old Lease must expire first. After two lease durations, assume that it was renamed.
            elif waited < 2 * dig(lease, "spec", "leaseDurationSeconds", default=0):
                return math.inf
            else:
                held.append(0)
        return waited - min(held) if is_new_version and not self._logs_cut else waited

    def _read_logs(self, live: Live, pods: Sequence[Obj]) -> None:
        logs = [live.log(Ref.of(pod), each["name"], _LOG_LINES) for pod in pods for each in pod["spec"]["containers"]]
        self._logs_read = None not in logs
        self._logs_cut = any(len(log.splitlines()) >= _LOG_LINES for log in logs if log)
        new = {ref for log in logs for ref in policy.denied_in(log or "", self.run_id)} - self.denied
        restarting = owners.restarting(live, self.guard.began) if any(ref.kind == kinds.POD for ref in new) else set()
        for ref in sorted(new):
            if (owned := owners.chain(live, ref)) and self._is_unrequested(owned, restarting):
                self._unrequested.add(Ref.of(owned[-1]))
        self.denied |= new

    def _is_unrequested(self, owned: Sequence[Obj], restarting: set[str]) -> bool:
        """A pod's removal counts if it serves one of the release's objects, none of whose pods is restarting."""
        first = owned[0]
        if first["kind"] != kinds.POD.name:
            return not owners.is_requested(self.guard, owned)
        is_serving = is_ready(first) and first["spec"]["restartPolicy"] == "Always"
        is_own = any(Ref.of(each).kind in self.guard.pod_owners for each in owned)
        is_repair = any(each["metadata"]["uid"] in restarting for each in owned)
        return is_serving and is_own and not is_repair and not owners.is_changed(self.guard, owned)

    def _count(self, live: Live) -> None:
        """Falls back on the metrics, for a controller whose log is unreadable or omits its errors."""
        count = policy.denials(live, self.run_id)
        if count is None and not self._logs_read:
            self._fail("The trial has no result: neither the controller's log nor /metrics can be read.")
        if count:
            why = "does not name them" if self._logs_read else "cannot be read"
            self._fail(
                f"The new version tried {counted(count, 'time')} to restart workloads. Its log {why}, so it is not "
                "known which, or whether a user asked for that."
            )

    def _fail(self, cause: str) -> NoReturn:
        raise StepFailed(
            f"{cause} The restart guard denied that, so no pod was restarted.",
            f"Choose a version that has no such restart. To allow the restart, {self.guard.allowed_by}.",
        )


def _held_for(lease: Obj | None) -> float:
    """The seconds that its holder has led. Both times are by the holder's clock."""
    acquired, renewed = dig(lease, "spec", "acquireTime"), renewal_of(lease)
    if not (acquired and renewed):
        return 0
    return max(0, (datetime.fromisoformat(renewed) - datetime.fromisoformat(acquired)).total_seconds())
