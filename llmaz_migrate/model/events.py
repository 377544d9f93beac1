"""The progress events of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from llmaz_migrate.model.observed import HealthCount

EventKind = Literal["step", "write", "task", "wait", "waited", "note", "checkpoint", "rollback"]


@dataclass(frozen=True, slots=True)
class Event:
    kind: EventKind
    step: str
    text: str
    detail: str = ""
    seconds: float = 0.0  # how long the wait or the step has taken
    unproven: bool = False  # a wait that ended without seeing its condition; `text` says why
    health: tuple[HealthCount, ...] = ()  # of a note


Listener = Callable[[Event], None]
