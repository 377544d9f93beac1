"""A kubeconfig user's credentials, kept fresh: from the file itself, an exec plugin or an OIDC provider."""

import base64
import json
import math
import os
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.errors import NoCredentials
from llmaz_migrate.kube.kubeconfig import Entry
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import reader
from llmaz_migrate.text.plain import load_plain
from llmaz_migrate.text.splice import splice
from llmaz_migrate.text.writer import write_atomically

_REREAD_SECONDS = 60

_TRY_KUBECTL = "Sign in again, and check that `kubectl get namespaces` works with the same context."

_EXPIRED_TOKEN = "e30.eyJleHAiOjF9.e30"  # {"exp":1}: the library refreshes only an expired token
_OIDC_TOKENS = ("id-token", "refresh-token")
_SIGN_IN = "Sign in to your identity provider again, and check that kubectl works with the same context."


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
        oidc = _OidcProvider(user)
        return Credentials(lambda seconds: Identity(bearer(oidc.token(seconds)), given.certificate, given.key))
    if not (given.authorization or given.certificate) and user.part("exec").fields:
        return Credentials(partial(_run_plugin, user.part("exec"), cluster))
    return Credentials(lambda _: _from_kubeconfig(user))


def _from_kubeconfig(user: Entry) -> Identity:
    """The credentials in the kubeconfig, or in files that it names. Those are read each time, since they rotate."""
    certificate, key = user.pem("client-certificate"), user.pem("client-key")
    if certificate and not key:
        raise user.wrong("the client certificate has no client-key")
    authorization = bearer(_token(user))
    if not authorization and user.text("username"):
        pair = f"{user.text('username')}:{user.text('password')}"
        authorization = f"Basic {base64.b64encode(pair.encode()).decode()}"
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


def _run_plugin(plugin: Entry, cluster: Entry, seconds: float) -> Identity:
    """Runs an exec credential plugin (client.authentication.k8s.io)."""
    command = plugin.text("command")
    if not command or not plugin.text("apiVersion"):
        raise plugin.wrong("exec needs a command and an apiVersion")
    named = f"The credential plugin {command!r}"
    interactive = plugin.text("interactiveMode") != "Never" and os.isatty(0)
    if plugin.text("interactiveMode") == "Always" and not interactive:
        raise NoCredentials(f"{named} needs a terminal.", "Run this in a terminal, or use another --context.")
    program = str(plugin.path("command")) if os.sep in command else command
    try:
        done = subprocess.run(
            [program, *map(str, plugin.shaped("args", list) or [])],
            env=_plugin_environment(plugin, cluster, interactive),
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if os.isatty(2) else subprocess.PIPE,  # a person must see its sign-in prompt
            timeout=seconds,
            check=False,
        )
    except OSError as error:
        hint = plugin.text("installHint").strip() or "Install it, or correct the kubeconfig."
        raise NoCredentials(f"{named} cannot be started: {error.strerror}.", hint) from None
    except subprocess.TimeoutExpired:
        raise NoCredentials(f"{named} gave no answer in {seconds:.0f} s.", _TRY_KUBECTL) from None
    if done.returncode:
        said = (done.stderr or b"").decode(errors="replace").strip()[-500:]
        raise NoCredentials(f"{named} failed with exit code {done.returncode}. {said}".strip(), _TRY_KUBECTL)
    try:
        return _identity_in(json.loads(done.stdout), plugin.text("apiVersion"))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NoCredentials(
            f"{named} printed no {plugin.text('apiVersion')} ExecCredential with a token, or a certificate and key.",
            _TRY_KUBECTL,
        ) from None


def _plugin_environment(plugin: Entry, cluster: Entry, interactive: bool) -> dict[str, str]:
    environment = dict(os.environ)
    for variable in plugin.shaped("env", list) or []:
        if not isinstance(variable, dict) or "name" not in variable:
            raise plugin.wrong("each item of env needs a name and a value")
        environment[str(variable["name"])] = str(variable.get("value") or "")
    spec: Obj = {"interactive": interactive}
    if plugin.flag("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.text("apiVersion"), "kind": "ExecCredential", "spec": spec}
    return environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)}


def _cluster_info(cluster: Entry) -> Obj:
    info: Obj = {key: cluster.text(key) for key in ("server", "tls-server-name", "proxy-url")}
    info |= {key: cluster.flag(key) for key in ("insecure-skip-tls-verify", "disable-compression")}
    info["certificate-authority-data"] = base64.b64encode(cluster.pem("certificate-authority")).decode()
    for extension in cluster.shaped("extensions", list) or []:
        if isinstance(extension, dict) and extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return {key: value for key, value in info.items() if value}


def _identity_in(reply: Obj, api_version: str) -> Identity:
    status = reply["status"]
    names = ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
    token, certificate, key, expiry = (status.get(name) or "" for name in names)
    if reply["apiVersion"] != api_version or not (token or certificate) or bool(certificate) != bool(key):
        raise ValueError
    expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    return Identity(bearer(token), certificate.encode(), key.encode(), expires)


class _OidcProvider:
    """The kubeconfig's `auth-provider: oidc`. The `kubernetes` package talks to the identity provider."""

    def __init__(self, user: Entry) -> None:
        self._user = user
        self._config = user.part("auth-provider").part("config")
        self._rejected = False

    def token(self, seconds: float) -> str:
        """The saved token on the first call. Later calls follow a 401, and refresh the token."""
        fields = self._config.fields
        if self._rejected or not self._config.text("id-token"):
            fields |= self._refreshed(seconds)
            self._save()
        self._rejected = True
        return self._config.text("id-token")

    def _refreshed(self, seconds: float) -> Obj:
        if not self._config.text("refresh-token"):
            raise NoCredentials("The OIDC token is missing or was rejected, and there is no refresh-token.", _SIGN_IN)
        config = {"client-secret": "", **self._config.fields, "id-token": _EXPIRED_TOKEN}
        # Always name a CA: without one, the library would not verify the provider at all.
        config["idp-certificate-authority"] = str(self._config.path("idp-certificate-authority") or _system_authority())
        failures: list[str] = []
        # The library sets no timeout.
        thread = threading.Thread(target=_refresh_oidc, args=(config, failures), daemon=True)
        thread.start()
        thread.join(seconds)
        if thread.is_alive() or config["id-token"] == _EXPIRED_TOKEN:
            why = "no answer" if thread.is_alive() else "".join(failures) or "refused"
            raise NoCredentials(f"{self._config.text('idp-issuer-url')} gave no new OIDC token ({why}).", _SIGN_IN)
        return {key: config[key] for key in _OIDC_TOKENS}

    def _save(self) -> None:
        """As kubectl does: a refresh token may work only once, and losing the next would sign the user out."""
        if not (file := self._user.file).is_file():
            return
        text = reader.read_text(file)
        document = load_plain(text)
        for item in document.get("users") or []:
            if str(item.get("name")) == self._user.name:
                item["user"]["auth-provider"]["config"] |= {key: self._config.text(key) for key in _OIDC_TOKENS}
        with suppress(BadInput):  # as with kubectl, the kubeconfig may be read-only
            write_atomically(file, splice(text, document).encode())


def _system_authority() -> str:
    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()


def _refresh_oidc(config: Obj, failures: list[str]) -> None:
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    kubeconfig = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": {"name": "oidc", "config": config}}}],
    }
    try:
        KubeConfigLoader(kubeconfig).load_and_set(Configuration())
    except Exception as error:  # from any of four libraries, and its text may hold a token
        failures.append(type(error).__name__)
