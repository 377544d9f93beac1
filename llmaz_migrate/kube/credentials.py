"""Keep a kubeconfig user's credentials fresh."""

import base64
import threading
import time
from collections.abc import Callable
from functools import partial

from llmaz_migrate.kube.errors import NoCredentials
from llmaz_migrate.kube.identity import Identity, bearer
from llmaz_migrate.kube.kubeconfig import Entry
from llmaz_migrate.kube.oidc import OidcProvider
from llmaz_migrate.kube.plugin import run_plugin

_REREAD_SECONDS = 60


class Credentials:
    """Caches one identity for all threads. `source` gets a timeout in seconds, and returns a new identity."""

    def __init__(self, source: Callable[[float], Identity]) -> None:
        self._source = source
        self._identity: Identity | None = None
        self._lock = threading.Lock()

    def current(self, seconds: float) -> Identity:
        give_up = time.monotonic() + seconds
        if not self._lock.acquire(timeout=seconds):
            raise NoCredentials("Signing in took too long.", "Check that kubectl works with the same context.")
        try:
            identity = self._identity
            if identity is None or identity.expires <= time.time():
                identity = self._identity = self._source(max(give_up - time.monotonic(), 0))
            return identity
        finally:
            self._lock.release()

    def reject(self, identity: Identity) -> None:
        if self._identity is identity:
            self._identity = None


def credentials_of(user: Entry, cluster: Entry) -> Credentials:
    given = _from_kubeconfig(user)
    if not given.authorization and (provider := user.part("auth-provider").text("name")):
        if provider != "oidc":
            raise user.wrong(f"the auth-provider {provider!r} must become an exec plugin, as kubectl also requires")
        oidc = OidcProvider(user)
        return Credentials(lambda seconds: Identity(bearer(oidc.token(seconds)), given.certificate, given.key))
    if not (given.authorization or given.certificate) and user.part("exec").fields:
        return Credentials(partial(run_plugin, user.part("exec"), cluster))
    return Credentials(lambda _: _from_kubeconfig(user))


def _from_kubeconfig(user: Entry) -> Identity:
    """The credentials in the kubeconfig, or in files that it names. Those are read each time, since they rotate."""
    certificate, key = user.pem("client-certificate"), user.pem("client-key")
    if certificate and not key:
        raise user.wrong("the client certificate has no client-key")
    authorization = bearer(_token(user))
    if not authorization and user.text("username"):
        authorization = (
            "Basic " + base64.b64encode(f"{user.text('username')}:{user.text('password')}".encode()).decode()
        )
    return Identity(authorization, certificate, key, time.time() + _REREAD_SECONDS)


def _token(user: Entry) -> str:
    file = user.path("tokenFile")
    if file is None:
        return user.text("token")
    try:
        token, problem = file.read_text(errors="replace").strip(), "it is empty"
    except OSError as error:
        token, problem = "", str(error.strerror)
    if not token and not user.text("token"):
        raise NoCredentials(f"The token file {file} cannot be used: {problem}.", "Restore it, or correct tokenFile.")
    return token or user.text("token")
