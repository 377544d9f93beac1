"""Timed waits."""

from dataclasses import dataclass
from typing import ClassVar

from llmaz_migrate.model.actions import DONE, Gate, Verdict, waiting
from llmaz_migrate.model.live import Live


@dataclass(frozen=True)
class Elapsed(Gate):
    is_timed: ClassVar[bool] = True
    seconds: float
    purpose: str

    @property
    def reason(self) -> str:
        return f"{self.purpose} ({self.seconds:g} s)"

    def check(self, live: Live, waited: float) -> Verdict:
        return DONE if waited >= self.seconds else waiting("")
