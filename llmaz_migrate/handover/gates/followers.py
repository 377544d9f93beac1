"""Waits for pods that cannot lead yet. They add a hint, since some operators serve only once they lead."""

from dataclasses import dataclass, replace

from llmaz_migrate.handover.gates.endpoints import PodsAnswer
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.model.actions import Verdict
from llmaz_migrate.model.live import Live

_USUAL_START_SECONDS = 20
_LEADER_ONLY = "an operator that serves only once it leads cannot run beside the old copy; use --strategy recreate"


@dataclass(frozen=True)
class FollowersRunning(Running):
    def check(self, live: Live, waited: float) -> Verdict:
        return _with_hint(super().check(live, waited), waited)


@dataclass(frozen=True)
class FollowersAnswer(PodsAnswer):
    def check(self, live: Live, waited: float) -> Verdict:
        return _with_hint(super().check(live, waited), waited)


def _with_hint(verdict: Verdict, waited: float) -> Verdict:
    slow = verdict.state == "waiting" and waited >= _USUAL_START_SECONDS
    return replace(verdict, detail=f"{verdict.detail}. These pods cannot lead yet: {_LEADER_ONLY}") if slow else verdict
