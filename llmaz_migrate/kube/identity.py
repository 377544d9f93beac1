"""The credentials of a request."""

import math
from dataclasses import dataclass

from llmaz_migrate.kube.errors import NoCredentials


# Compared by `is`: a 401 renews only the identity that was rejected.
@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Identity:
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = math.inf  # seconds since the epoch


def bearer(token: str) -> str:
    token = token.strip()
    # Checked here because http.client would quote the token in its own error.
    if not (token.isascii() and token.isprintable()):
        raise NoCredentials("The token holds a line break or a character that is not ASCII.", "Get a new token.")
    return f"Bearer {token}" if token else ""
