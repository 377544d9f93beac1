"""Waiting with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

from llmaz_migrate.errors import MigrateError

T = TypeVar("T")


class WaitTimedOut(MigrateError):
    """A wait timed out."""


def wait_until(condition: Callable[[], T | None], what: str = "a condition", seconds: float = 60) -> T:
    """The first true value of `condition`."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise WaitTimedOut(
                f"Timed out after {seconds:g} s waiting for {what}.", "The machine may be too busy. Run it again."
            )
        time.sleep(pause)
        pause = min(pause * 1.3, 0.15)
    return value
