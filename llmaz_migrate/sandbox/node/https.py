"""A JSON-over-HTTPS server for pod programs."""

import json
import socket
import ssl
import tempfile
from collections.abc import Callable
from functools import lru_cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import BaseServer
from urllib.parse import urlsplit

from llmaz_migrate.kube.session import decode
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.sandbox.node.container import Handler
from llmaz_migrate.sandbox.pki import KeyPair

Routes = dict[str, Callable[[Obj], Obj]]


def https(
    folder: Path,
    certificate: Callable[[], KeyPair],
    routes: Routes,
    text_at: Callable[[str], str | None] = lambda _: None,
) -> Handler:
    """Answers by `routes` or `text_at`, or else with 404. Each connection gets the certificate of the moment."""

    class Requests(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            route = routes.get(urlsplit(self.path).path)
            if (text := text_at(urlsplit(self.path).path)) is not None:
                self._reply(200, "text/plain", text.encode())
            elif route is None:
                self._reply(404, "text/plain", b"404 page not found\n")
            else:
                self._reply(200, "application/json", json.dumps(route(decode(body))).encode())

        do_GET = do_POST

        def _reply(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response_only(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    @lru_cache(maxsize=1)
    def context(pair: KeyPair) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile(dir=folder) as pem:
            pem.write(pair.certificate + b"\n" + pair.key)
            pem.flush()
            tls.load_cert_chain(pem.name)
        return tls

    def handle(connection: socket.socket) -> None:
        with context(certificate()).wrap_socket(connection, server_side=True) as secured:
            Requests(secured, ("", 0), BaseServer(("", 0), Requests))

    return handle
