"""The kubeconfig's `auth-provider: oidc`. The `kubernetes` package talks to the identity provider."""

import ssl
import threading
from contextlib import suppress

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.errors import NoCredentials
from llmaz_migrate.kube.kubeconfig import Entry
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import reader
from llmaz_migrate.text.plain import load_plain
from llmaz_migrate.text.splice import splice
from llmaz_migrate.text.writer import write_atomically

_EXPIRED_TOKEN = "e30.eyJleHAiOjF9.e30"  # {"exp":1}: the library refreshes only an expired token
_TOKENS = ("id-token", "refresh-token")
_SIGN_IN = "Sign in to your identity provider again, and check that kubectl works with the same context."


class OidcProvider:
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
        thread = threading.Thread(target=_refresh, args=(config, failures), daemon=True)
        thread.start()
        thread.join(seconds)
        if thread.is_alive() or config["id-token"] == _EXPIRED_TOKEN:
            why = "no answer" if thread.is_alive() else "".join(failures) or "refused"
            raise NoCredentials(f"{self._config.text('idp-issuer-url')} gave no new OIDC token ({why}).", _SIGN_IN)
        return {key: config[key] for key in _TOKENS}

    def _save(self) -> None:
        """As kubectl does: a refresh token may work only once, and losing the next would sign the user out."""
        if not (file := self._user.file).is_file():
            return
        text = reader.read_text(file)
        document = load_plain(text)
        for item in document.get("users") or []:
            if str(item.get("name")) == self._user.name:
                item["user"]["auth-provider"]["config"] |= {key: self._config.text(key) for key in _TOKENS}
        with suppress(BadInput):  # as with kubectl, the kubeconfig may be read-only
            write_atomically(file, splice(text, document).encode())


def _system_authority() -> str:
    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()


def _refresh(config: Obj, failures: list[str]) -> None:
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
