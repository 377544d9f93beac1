"""A Helm repository on loopback, and a user who has added some."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

from llmaz_migrate.helm.chart import Archive


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Repository(ThreadingHTTPServer):
    """`requests` has the path of each request. While `hanging` is set, none gets a response."""

    request_queue_size = 64

    def __init__(self, *charts, password=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/charts"
        self.password, self.requests, self.hanging, self.closed = password, [], False, threading.Event()
        self.served, self.entries = {}, {}
        self.publish(*charts)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, *charts):
        for archive in (Archive.of(files_of(each)) for each in charts):
            about = archive.chart.metadata
            self.served[name := f"{about['name']}-{about['version']}.tgz"] = archive.content
            self.entries.setdefault(about["name"], []).append(about | {"urls": [name]})
        self.served["index.yaml"] = yaml.safe_dump({"apiVersion": "v1", "entries": self.entries}).encode()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.hanging:
            server.closed.wait()
            return
        expected = "Basic " + base64.b64encode(f"user:{server.password}".encode()).decode()
        if server.password and self.headers["Authorization"] != expected:
            self.send_error(401)
        elif body := server.served.get(self.path.removeprefix("/charts/")):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        else:
            self.send_error(404)

    def log_message(self, *_):
        pass


def added(folder, **repositories):
    """Helm's variables after `helm repo add` of each. What is published later is not in its cache."""
    (cache := folder / "cache").mkdir(parents=True)
    entries = []
    for name, each in repositories.items():
        credentials = {"username": "user", "password": each.password} if each.password else {}
        entries.append({"name": name, "url": each.url} | credentials)
        (cache / f"{name}-index.yaml").write_bytes(each.served["index.yaml"])
        (cache / f"{name}-charts.txt").write_text("\n".join(each.entries))
    (folder / "repositories.yaml").write_text(json.dumps({"repositories": entries}))
    return {"HELM_REPOSITORY_CONFIG": str(folder / "repositories.yaml"), "HELM_REPOSITORY_CACHE": str(cache)}
