"""Every failure that a user can meet: a cause, a next step and an exit code."""

from typing import ClassVar


class MigrateError(Exception):
    """The run failed, or the cluster is unreachable."""

    exit_code: ClassVar[int] = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


class BadInput(MigrateError):
    """A flag or a file is wrong."""

    exit_code = 2


class Refused(MigrateError):
    """It would not be safe to start. Nothing was written outside the state namespace."""

    exit_code = 3


class StepFailed(MigrateError):
    """A step cannot succeed, though the API server is reachable. By default the run rolls back."""
