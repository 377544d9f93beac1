"""Choose the cluster that kubectl would, and say how to reach it.

The `kubernetes` package's own loader is not used for this: it takes the last current-context of
several files, drops impersonation, and carries on without credentials when a plugin fails.
"""

import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube import overrides
from llmaz_migrate.kube.credentials import Credentials, credentials_of
from llmaz_migrate.kube.kubeconfig import CHECK_IT, Entry, merged
from llmaz_migrate.model.words import suggest

IN_CLUSTER = "in-cluster"
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True, slots=True)
class Endpoint:
    context: str
    server: str
    credentials: Credentials = field(repr=False, compare=False)
    authority: bytes = field(default=b"", repr=False)  # empty: the system's own trust store
    tls_server_name: str = ""
    insecure: bool = False
    compress: bool = True
    proxy: str = field(default="", repr=False)  # may hold a password
    impersonation: tuple[tuple[str, str], ...] = ()


def contexts(kubeconfig: str | None = None) -> list[str]:
    return sorted(merged(kubeconfig).contexts)


def load(kubeconfig: str | None = None, context: str | None = None) -> Endpoint:
    config = merged(kubeconfig)
    name = context or config.current
    known = f"The contexts are: {', '.join(sorted(config.contexts))}." if config.contexts else ""
    if not name:
        if overrides.current.server:
            return _endpoint("", Entry(), Entry())
        if overrides.current:  # by which of them are set, Helm chooses between the pod's cluster and localhost:8080
            raise BadInput(
                "A --kube-* flag or HELM_KUBE* variable is set, but no cluster is named.",
                "Add --kube-apiserver, or choose a kubeconfig context with --kube-context.",
            )
        if os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").is_file():
            return _in_cluster()
        if known:
            raise BadInput("The kubeconfig has no current context.", f"Choose one with --context. {known}")
        raise BadInput(
            "No cluster is configured: no kubeconfig with a context was found.",
            "Pass --kubeconfig or set KUBECONFIG. To try the tool with no cluster, run `llmaz-migrate demo`.",
        )
    if name not in config.contexts:
        raise BadInput(
            f"The kubeconfig has no context {name!r}.{suggest(name, config.contexts)}",
            f"Choose one with --context. {known}" if known else "Pass --kubeconfig or set KUBECONFIG.",
        )
    chosen = config.contexts[name]
    if chosen.text("cluster") not in config.clusters:
        raise chosen.wrong(f"the cluster {chosen.text('cluster')!r} is not defined")
    return _endpoint(name, config.clusters[chosen.text("cluster")], config.users.get(chosen.text("user"), Entry()))


def _in_cluster() -> Endpoint:
    # Imported here because it takes longer than a whole `plan`.
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    found, token = Configuration(), SERVICE_ACCOUNT / "token"
    try:
        InClusterConfigLoader(str(token), str(SERVICE_ACCOUNT / "ca.crt")).load_and_set(found)
    except (ConfigException, OSError) as error:
        raise BadInput(
            f"This pod's ServiceAccount cannot be used: {error}", "Mount its token, or pass --kubeconfig."
        ) from None
    cluster = Entry(IN_CLUSTER, token, {"server": found.host, "certificate-authority": found.ssl_ca_cert})
    return _endpoint(IN_CLUSTER, cluster, Entry(IN_CLUSTER, token, {"tokenFile": str(token)}))


def _endpoint(context: str, cluster: Entry, user: Entry) -> Endpoint:
    cluster, user = overrides.current.cluster(cluster), overrides.current.user(user)
    authority, insecure = cluster.pem("certificate-authority"), cluster.flag("insecure-skip-tls-verify")
    if authority and insecure:
        raise cluster.wrong("a certificate authority is given, so insecure-skip-tls-verify must be removed")
    server = cluster.text("server").rstrip("/")
    if "://" not in server:
        has_tls = authority or insecure or user.pem("client-certificate")
        server = f"{'https' if has_tls else 'http'}://{server}"
    if not _is_url(server, "http", "https"):
        raise cluster.wrong("server is not an http or https address")
    proxy = cluster.text("proxy-url") or proxy_from_environment(server)
    if proxy and not _is_url(proxy, "http", "https", "socks5", "socks5h"):
        raise BadInput(
            f"The proxy for context {context!r} is not an http, https or socks5 address.",
            CHECK_IT if cluster.text("proxy-url") else "Correct HTTPS_PROXY or HTTP_PROXY.",
        )
    return Endpoint(
        context=context,
        server=without_password(server),
        # As with kubectl, credentials never travel in the clear.
        credentials=credentials_of(user if urlsplit(server).scheme == "https" else Entry(), cluster),
        authority=authority,
        tls_server_name=cluster.text("tls-server-name"),
        insecure=insecure,
        compress=not cluster.flag("disable-compression"),
        proxy=proxy,
        impersonation=_impersonation(user),
    )


def _is_url(text: str, *schemes: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in schemes and bool(url.hostname) and url.port != 0 and len(text.split()) == 1
    except ValueError:
        return False


def _impersonation(user: Entry) -> tuple[tuple[str, str], ...]:
    extra = user.part("as-user-extra")
    headers = [
        ("Impersonate-User", user.text("as")),
        ("Impersonate-Uid", user.text("as-uid")),
        *(("Impersonate-Group", str(group)) for group in user.shaped("as-groups", list) or []),
        *(
            (f"Impersonate-Extra-{quote(key, safe='')}", str(value))
            for key in extra.fields
            for value in extra.shaped(key, list) or []
        ),
    ]
    if not all(value.isprintable() for _, value in headers):
        raise user.wrong("a name to impersonate holds a control character")
    return tuple((name, value) for name, value in headers if value)


def proxy_from_environment(server: str) -> str:
    """By Go's rules, which differ from Python's."""
    url = urlsplit(server)
    proxy = _variable(f"{url.scheme}_proxy")
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    address = _address(host)
    if not proxy or host == "localhost" or (address and address.is_loopback):
        return ""
    if any(_exempts(rule.strip().lower(), host, port) for rule in _variable("no_proxy").split(",")):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def without_password(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2]


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def _exempts(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    address = _address(host)
    if "/" in rule:
        try:
            return address is not None and address in ipaddress.ip_network(rule, strict=False)
        except ValueError:
            return False
    if ":" in rule and not _address(rule):
        rule, _, only_port = rule.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    if address:
        return address == _address(rule)
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))
