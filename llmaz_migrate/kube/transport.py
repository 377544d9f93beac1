"""One attempt at one request, over pooled connections, with a deadline."""

import http.client
import math
import os
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions
from urllib3.contrib.socks import SOCKSProxyManager

from llmaz_migrate import __version__
from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.config import Endpoint, without_password
from llmaz_migrate.kube.credentials import Identity
from llmaz_migrate.kube.errors import Fault, Unreachable
from llmaz_migrate.kube.kubeconfig import CHECK_IT

Response = urllib3.BaseHTTPResponse

_CONNECT_SECONDS = 5
_KEPT_CONNECTIONS = 32
_PIECE_BYTES = 1 << 16
_FAILURES = (exceptions.HTTPError, http.client.HTTPException, OSError)
_CHECK_NETWORK = "Check the network or VPN, and that `kubectl get namespaces` works with the same context."
_CHECK_TRUST = "Check the context's certificate-authority and tls-server-name, and this machine's clock."
_FAULTS: tuple[tuple[Any, Fault, str], ...] = (
    (ssl.SSLCertVerificationError, "x509", "its certificate is not trusted (x509)"),
    (socket.gaierror, "dns", "the host name is not known"),
    (ConnectionRefusedError, "refused", "connection refused"),
    ((TimeoutError, exceptions.ReadTimeoutError), "timeout", "timeout: no answer in time"),
    ((ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError), "eof", "the connection was closed or reset (EOF)"),
    (ssl.SSLError, "tls", "TLS failed"),
    (exceptions.ProxyError, "proxy", "the proxy did not connect us"),
    (exceptions.ProtocolError, "eof", "the answer was cut short (EOF)"),
)


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.answered = False
        self.broke_at = -math.inf
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._pools: dict[tuple[bytes, bytes], urllib3.PoolManager] = {}

    def send(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, identity: Identity, until: float
    ) -> Response:
        """The response with its body unread: pass it to `chunks`."""
        sent = urllib3.HTTPHeaderDict({"User-Agent": f"llmaz-migrate/{__version__}", **headers})
        if identity.authorization:
            sent["Authorization"] = identity.authorization
        if body is not None:
            sent["Content-Length"] = str(len(body))
        if self._endpoint.compress:
            sent["Accept-Encoding"] = "gzip"
        for name, value in self._endpoint.impersonation:
            sent.add(name, value.encode().decode("latin-1"))  # http.client sends Latin-1; the server reads UTF-8
        pool, seconds = self._pool(identity), _left(until)
        try:
            response = pool.urlopen(
                method,
                self._endpoint.server + target,
                body=None if body is None else _pieces(body, until),
                headers=sent,
                timeout=urllib3.Timeout(total=seconds, connect=_CONNECT_SECONDS),
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except _FAILURES as error:
            raise self._unreachable(error) from error
        self.answered = True
        return response

    def chunks(self, response: Response, until: float) -> Iterator[bytes]:
        """The body in chunks. A socket's timeout restarts with each byte, so it is shortened before each read."""
        try:
            while True:
                if time.monotonic() >= until:
                    raise TimeoutError
                if sock := getattr(response.connection, "sock", None):
                    sock.settimeout(_left(until))
                if not (chunk := response.read1(1 << 18, decode_content=True)):
                    return
                yield chunk
        except _FAILURES as error:
            raise self._unreachable(error) from error
        finally:
            # A fully read body has released its connection already; any other must not be reused.
            response.close()
            response.release_conn()

    def _pool(self, identity: Identity) -> urllib3.PoolManager:
        pair = (identity.certificate, identity.key)
        with self._lock:
            if pair not in self._pools:
                # Open connections would keep authenticating with the previous certificate.
                self._pools = {pair: _new_pool(self._endpoint, identity)}
            return self._pools[pair]

    def _unreachable(self, error: BaseException) -> Unreachable:
        causes = list(_causes(error))
        fault: Fault = "network"
        words = "the network failed"
        for classes, known, meaning in _FAULTS:
            if any(isinstance(cause, classes) for cause in causes):
                fault, words = known, meaning
                break
        if fault in ("refused", "eof"):
            self.broke_at = time.monotonic()
        detail = next((cause for cause in reversed(causes) if isinstance(cause, OSError)), None)
        if detail and fault in ("x509", "tls", "proxy", "network"):
            words += f": {getattr(detail, 'verify_message', None) or detail.strerror or detail}"
        endpoint = self._endpoint
        route = f" through the proxy {without_password(endpoint.proxy)}" if endpoint.proxy else ""
        return Unreachable(
            f"Cannot reach {endpoint.server} (context {endpoint.context}){route}: {words.rstrip('.')}.",
            _CHECK_TRUST if fault in ("x509", "tls") else _CHECK_NETWORK,
            fault,
        )


def _left(until: float) -> float:
    return max(until - time.monotonic(), 0.001)


def _pieces(body: bytes, until: float) -> Iterator[bytes]:
    """The body in chunks, so that no part is sent after the deadline, even after a slow connect."""
    for start in range(0, len(body), _PIECE_BYTES):
        if time.monotonic() >= until:
            raise TimeoutError
        yield body[start : start + _PIECE_BYTES]


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    inner = [part for part in (error.__cause__, *error.args) if isinstance(part, BaseException)]
    if inner:
        yield from _causes(inner[0])


def _new_pool(endpoint: Endpoint, identity: Identity) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _KEPT_CONNECTIONS}
    if urlsplit(endpoint.server).scheme == "https":
        options |= {"ssl_context": _tls(endpoint, identity), "server_hostname": endpoint.tls_server_name or None}
    if endpoint.insecure:
        options["cert_reqs"] = "CERT_NONE"
        urllib3.disable_warnings(exceptions.InsecureRequestWarning)
    if not endpoint.proxy:
        return urllib3.PoolManager(**options)
    proxy = urlsplit(endpoint.proxy)
    user, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme.startswith("socks"):
        # Go always lets a SOCKS proxy look the name up, which is socks5h here.
        address = f"socks5h://{proxy.netloc.rpartition('@')[2]}"
        return SOCKSProxyManager(address, user or None, password or None, **options)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = _tls(endpoint, Identity())
        options["proxy_ssl_context"].load_default_certs()
    headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
    return urllib3.ProxyManager(without_password(endpoint.proxy), proxy_headers=headers, **options)


def _tls(endpoint: Endpoint, identity: Identity) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it demands key identifiers, which many clusters' chains lack.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate that it is given
    context.hostname_checks_common_name = False
    what = "certificate authority"
    try:
        if endpoint.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif endpoint.authority:
            context.load_verify_locations(cadata=endpoint.authority.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
        what = "client certificate or its key"
        if identity.certificate:
            with _private_file(identity.certificate + b"\n" + identity.key) as path:
                context.load_cert_chain(path, password="")
    except (ssl.SSLError, ValueError) as error:
        raise BadInput(f"The {what} of context {endpoint.context} cannot be used: {error}", CHECK_IT) from None
    return context


@contextmanager
def _private_file(content: bytes) -> Iterator[str]:
    """OpenSSL reads a key only from a path. On Linux it stays in memory, so a killed run leaves no key behind."""
    in_memory = hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")
    handle, name = (os.memfd_create("key"), "") if in_memory else tempfile.mkstemp()
    try:
        os.write(handle, content)
        yield name or f"/proc/self/fd/{handle}"
    finally:
        os.close(handle)
        if name:
            os.unlink(name)
