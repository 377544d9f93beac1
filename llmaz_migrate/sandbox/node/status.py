"""A pod's status, in the form that a kubelet reports."""

import time
from dataclasses import dataclass, field

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import in_utc


def now() -> str:
    return in_utc(time.time())


@dataclass(slots=True)
class PodStatus:
    """All containers of a pod share the fate of the first, which is the only one that runs."""

    containers: list[Obj]
    address: str
    phase: str = "Pending"
    state: Obj = field(default_factory=dict)
    last_state: Obj = field(default_factory=dict)
    restarts: int = 0
    probe_passes: bool = True
    started: str = field(default_factory=now)

    def waiting(self, reason: str, message: str = "") -> None:
        self._enter({"waiting": {"reason": reason, "message": message}})

    def running(self) -> None:
        self.restarts += self.phase == "Running"
        self.phase = "Running"
        self._enter({"running": {"startedAt": now()}})

    def terminated(self, code: int, *, for_good: bool) -> None:
        began = self.state.get("running", {}).get("startedAt")
        reason = "Error" if code else "Completed"
        self._enter({"terminated": {"exitCode": code, "reason": reason, "startedAt": began, "finishedAt": now()}})
        if for_good:
            self.phase = "Failed" if code else "Succeeded"

    def as_json(self) -> Obj:
        started = "running" in self.state
        ready = started and self.probe_passes
        conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
        shared = {"ready": ready, "started": started, "restartCount": self.restarts, "imageID": ""}
        return {
            "phase": self.phase,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self.started,
            "conditions": [
                {"type": name, "status": str(holds), "lastTransitionTime": now()} for name, holds in conditions.items()
            ],
            "containerStatuses": [
                {"name": each["name"], "image": each["image"], "state": self.state, "lastState": self.last_state}
                | shared
                for each in self.containers
            ],
        }

    def _enter(self, state: Obj) -> None:
        if "terminated" in self.state:
            self.last_state = self.state
        self.state = state
