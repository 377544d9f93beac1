"""Listing tags as public registries allow it: with an anonymous token, and in pages."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from llmaz_migrate.sources.tags import tags_of


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        realm = f"http://127.0.0.1:{self.server.server_port}/token"
        if self.path == "/token?service=charts&scope=repository%3Ashop%3Apull":
            self.reply(200, {"token": "anybody"})
        elif self.headers["Authorization"] != "Bearer anybody" or "/shop/" not in self.path:
            challenge = f'Bearer realm="{realm}",service="charts",scope="repository:shop:pull"'
            self.reply(401, {}, ("WWW-Authenticate", challenge))
        elif "last=" in self.path:
            self.reply(200, {"tags": ["v1.1.0"]})
        else:
            self.reply(200, {"tags": ["v1.0.0"]}, ("Link", '</v2/shop/tags/list?last=v1.0.0>; rel="next"'))

    def reply(self, status, body, *headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def test_a_public_repository_has_all_its_tags_and_a_private_one_none(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        found = [tags_of(f"127.0.0.1:{server.server_port}", each, [("--plain-http",)], 30) for each in ("shop", "own")]
        server.shutdown()
    assert found == [["v1.0.0", "v1.1.0"], []]
