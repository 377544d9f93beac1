"""Why the API server could not call a webhook. Each cause has its own remedy."""

from llmaz_migrate.model.actions import Verdict, waiting

_USUAL_START_SECONDS = 20
_CAUSES = {
    "x509": "x509: the API server does not trust the certificate",
    "timeout": "timeout: something drops the traffic, such as a NetworkPolicy or a firewall",
    "deadline exceeded": "timeout: something drops the traffic, such as a NetworkPolicy or a firewall",
    "eof": "EOF: the connection was closed, as a sidecar that requires mutual TLS does",
    "connection reset": "EOF: the connection was closed, as a sidecar that requires mutual TLS does",
    "connection refused": "refused: nothing listens there yet",
    "no endpoints": "the Service has no ready pod",
}


def diagnosed(message: str) -> str:
    # The URL in the server's message ends in "?timeout=10s", whatever went wrong.
    text = message.lower().replace("?timeout=", "")
    cause = next((cause for sign, cause in _CAUSES.items() if sign in text), None)
    return f"{cause} ({message})" if cause else message


def with_follower_hint(verdict: Verdict, waited: float) -> Verdict:
    """For a slow wait on pods whose Lease is fenced."""
    if verdict.state != "waiting" or waited < _USUAL_START_SECONDS:
        return verdict
    hint = "an operator that serves only once it leads cannot run beside the old copy; use --strategy recreate"
    return waiting(f"{verdict.detail}. These pods cannot lead yet: {hint}")
