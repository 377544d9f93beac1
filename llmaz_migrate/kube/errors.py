"""Our own errors for a request that failed, so that no caller depends on an HTTP library."""

from typing import Literal

from llmaz_migrate.errors import MigrateError

Fault = Literal["timeout", "refused", "eof", "x509", "tls", "dns", "proxy", "network"]


class ApiError(MigrateError):
    """The API server returned an error status."""

    causes: tuple[dict[str, str], ...] = ()  # of an invalid object: each `field`, with a `message` that may quote it

    def __init__(self, status: int, reason: str, message: str, remedy: str = "", retry_after: float = 0) -> None:
        super().__init__(f"The API server answered {status} {reason}: {message}", remedy)
        self.status = status
        self.reason = reason
        self.message = message
        self.retry_after = retry_after


class NotFound(ApiError):
    """404."""


class Conflict(ApiError):
    """409: the object exists already, or it changed since it was read."""


class Forbidden(ApiError):
    """403: from RBAC, a quota or an admission rule."""


class Unreachable(MigrateError):
    """No complete response arrived. A write may or may not have taken effect."""

    def __init__(self, cause: str, remedy: str = "", fault: Fault = "network") -> None:
        super().__init__(cause, remedy)
        self.fault = fault


class OutOfTime(MigrateError):
    """The client's deadline passed. A write may or may not have taken effect."""


class NoCredentials(MigrateError):
    """A credential plugin, a token file or an identity provider returned no credentials."""
