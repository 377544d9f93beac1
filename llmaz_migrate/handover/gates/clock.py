"""Waits that go by the clock."""

from dataclasses import dataclass
from typing import ClassVar

from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.live import Live


@dataclass(frozen=True)
class Elapsed(Gate):
    ends_by_itself: ClassVar[bool] = True
    seconds: float
    purpose: str

    @property
    def reason(self) -> str:
        return f"{self.purpose} ({self.seconds:g} s)"

    def check(self, live: Live, waited: float) -> Verdict:
        return DONE if waited >= self.seconds else waiting("")


@dataclass(frozen=True)
class Within(Gate):
    """A wait during which nobody leads must not last as long as others may."""

    gate: Gate
    seconds: float
    suspicion: str

    @property
    def reason(self) -> str:
        return self.gate.reason

    def check(self, live: Live, waited: float) -> Verdict:
        verdict = self.gate.check(live, waited)
        if verdict.state == "waiting" and waited >= self.seconds:
            return failed(f"after {self.seconds:g} s, {verdict.detail}. {self.suspicion}")
        return verdict
