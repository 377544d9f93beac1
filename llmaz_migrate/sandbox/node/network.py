"""The API server's egress proxy. It opens no connection: each one is passed to a pod's program, or refused."""

import random
import socket
import threading
from contextlib import suppress

from llmaz_migrate.model.kinds import ENDPOINT_SLICE, NAMESPACE, SERVICE
from llmaz_migrate.model.objects import Obj, annotations_of, dig, labels_of, name_of
from llmaz_migrate.sandbox.control_plane import EGRESS_SOCKET
from llmaz_migrate.sandbox.node import ADDRESS, KILL_ALL, TRAFFIC
from llmaz_migrate.sandbox.node.container import Host
from llmaz_migrate.sandbox.node.https import https
from llmaz_migrate.sandbox.node.kubelet import Kubelet
from llmaz_migrate.sandbox.node.programs import unrelated_certificate

_OK = b"HTTP/1.1 200 OK\r\n\r\n"
_REFUSED = b"HTTP/1.1 503 connection refused\r\nContent-Length: 0\r\n\r\n"


class Network:
    def __init__(self, host: Host, kubelet: Kubelet) -> None:
        self._kubelet = kubelet
        self._services, self._slices = host.mirror(SERVICE), host.mirror(ENDPOINT_SLICE)
        self._logs = https(host.folder, unrelated_certificate, {}, kubelet.log_at)
        self._faults: dict[str, str | None] = {}
        host.mirror(NAMESPACE).listeners.add(self._observe_namespace)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(host.folder / EGRESS_SOCKET))
        self._listener.listen(256)

    def serve_forever(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            with connection.makefile("rb") as request:  # the client says nothing more until we answer
                method, _, rest = request.readline().decode().partition(" ")
                while request.readline().strip():
                    pass
            if method == KILL_ALL:
                self._kubelet.kill_all()
                connection.sendall(_OK)
            elif not (method == "CONNECT" and self._connect(connection, rest.partition(" ")[0])):
                connection.sendall(_REFUSED)

    def _connect(self, connection: socket.socket, target: str) -> bool:
        address, _, digits = target.rpartition(":")
        if not digits.isdecimal():
            return False
        if address == ADDRESS:
            connection.sendall(_OK)
            self._logs(connection)
            return True
        address, port = random.choice(self._endpoints(address, int(digits)) or [(address, int(digits))])
        for pod in self._kubelet.pods():
            if pod.address == address and (container := pod.container):
                fault = self._faults.get(container.namespace) or ""
                if handler := {"hang": _swallow, "close": _hang_up}.get(fault) or container.ports.get(port):
                    connection.sendall(_OK)
                    container.accept(connection, handler)
                    return True
        return False

    def _endpoints(self, cluster_ip: str, port: int) -> list[tuple[str, int]]:
        return [
            endpoint
            for service in self._services.all()
            if dig(service, "spec", "clusterIP") == cluster_ip
            for each in service["spec"].get("ports", [])
            if each["port"] == port
            for endpoint in self._ready(service, each.get("name", ""))
        ]

    def _ready(self, service: Obj, port_name: str) -> list[tuple[str, int]]:
        return [
            (endpoint["addresses"][0], port["port"])
            for part in self._slices.all()
            if part["metadata"]["namespace"] == service["metadata"]["namespace"]
            and labels_of(part).get("kubernetes.io/service-name") == name_of(service)
            for port in part.get("ports") or []
            if port.get("name", "") == port_name
            for endpoint in part.get("endpoints") or []
            if dig(endpoint, "conditions", "ready", default=True)
        ]

    def _observe_namespace(self, namespace: Obj, gone: bool) -> None:
        name, fault = name_of(namespace), None if gone else annotations_of(namespace).get(TRAFFIC)
        if self._faults.get(name) != fault:
            self._faults[name] = fault
            for pod in self._kubelet.pods():  # or the API server would reuse an open connection
                if pod.ref.namespace == name and pod.container:
                    pod.container.cut_connections()


def _swallow(connection: socket.socket) -> None:
    while connection.recv(65536):
        pass


def _hang_up(connection: socket.socket) -> None:
    connection.recv(65536)  # unread data would turn the EOF into a reset
