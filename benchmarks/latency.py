"""How many round trips `apply` takes to reach its first step, over a slow link."""

import queue
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import yaml

from benchmarks.timing import TOOL, Row
from tests.support.cluster import Cluster

ROUND_TRIP = 0.3


class SlowLink(socketserver.BaseRequestHandler):
    """Delays bytes, so that the handshakes of TCP and TLS cost their round trips too."""

    def handle(self):
        time.sleep(ROUND_TRIP)
        with socket.create_connection(self.server.upstream) as upstream:
            threading.Thread(target=_carry, args=(self.request, upstream), daemon=True).start()
            _carry(upstream, self.request)


def _carry(source, sink):
    under_way = queue.SimpleQueue()

    def receive():
        with suppress(OSError):
            while data := source.recv(1 << 20):
                under_way.put((time.monotonic() + ROUND_TRIP / 2, data))
        under_way.put(None)

    threading.Thread(target=receive, daemon=True).start()
    with suppress(OSError):
        for due, data in iter(under_way.get, None):
            time.sleep(max(0, due - time.monotonic()))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128


def measure(cluster: Cluster) -> Iterator[Row]:
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    entry = config["clusters"][0]["cluster"]
    with _Server(("127.0.0.1", 0), SlowLink) as link, tempfile.NamedTemporaryFile("w") as file:
        link.upstream = (urlsplit(entry["server"]).hostname, urlsplit(entry["server"]).port)
        threading.Thread(target=link.serve_forever, daemon=True).start()
        entry["server"] = f"https://127.0.0.1:{link.server_address[1]}"
        yaml.safe_dump(config, file)
        began = time.perf_counter()
        words, environment = (
            [TOOL, "apply", "--yes", "-v", "--until=protect"],
            cluster.environment(KUBECONFIG=file.name),
        )
        with subprocess.Popen(
            words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as tool:
            (seconds,) = [time.perf_counter() - began for line in tool.stdout if line == "protect\n"]
        link.shutdown()
    cluster.migrate("rollback", "--yes")
    yield Row("apply: round trips to the first step", f"{seconds:.1f} s / {ROUND_TRIP} s", seconds / ROUND_TRIP, 35)
