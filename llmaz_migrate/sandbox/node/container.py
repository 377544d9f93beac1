"""One run of a pod's program, and all that the program may use."""

import base64
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import durationpy

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client, connect
from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model.kinds import CONFIG_MAP, SECRET
from llmaz_migrate.model.objects import Kind, Obj, dig
from llmaz_migrate.sandbox.control_plane import kubeconfig_with_token

Handler = Callable[[socket.socket], None]
ASKS_THE_PROGRAM = "/sandbox-ready"


class Host:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.client = connect(str(folder / "kubeconfig"))
        self._mirrors: dict[Kind, Mirror] = {}
        self._lock = threading.Lock()

    def mirror(self, kind: Kind) -> Mirror:
        with self._lock:
            if kind not in self._mirrors:
                self._mirrors[kind] = Mirror(self.client, kind)
            return self._mirrors[kind]

    @contextmanager
    def waking(self, wake: threading.Event, *kinds: Kind) -> Iterator[None]:
        """Set `wake` at every change to an object of these kinds. One watch a kind serves all pods."""

        def listener(_obj: Obj, _gone: bool) -> None:
            wake.set()

        for kind in kinds:
            self.mirror(kind).listeners.add(listener)
        try:
            yield
        finally:
            for kind in kinds:
                self.mirror(kind).listeners.discard(listener)


class Container:
    """A program takes one of these and returns its exit code. It must return at once when `killed` is set."""

    def __init__(self, host: Host, pod: Obj, turn_ready: Callable[[], None]) -> None:
        self.host = host
        self.pod = pod
        self.turn_ready = turn_ready  # needed only where the readiness probe's path is ASKS_THE_PROGRAM
        self.name: str = pod["metadata"]["name"]
        self.namespace: str = pod["metadata"]["namespace"]
        self.spec: Obj = pod["spec"]["containers"][0]
        self.stopping = threading.Event()  # SIGTERM; a kill sets it too
        self.killed = threading.Event()  # SIGKILL; also set once the program has returned
        self.ports: dict[int, Handler] = {}  # a program listens by adding to this
        self.log: list[str] = []  # the lines that `kubectl logs` shows
        self._connections: set[socket.socket] = set()
        self._files: dict[str, dict[str, bytes]] = {}
        self._folder = tempfile.TemporaryDirectory(dir=host.folder, prefix="pod-")
        self.folder = Path(self._folder.name)

    @cached_property
    def kubeconfig(self) -> Path:
        """With the token of the pod's ServiceAccount, so that it has only that ServiceAccount's permissions."""
        path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/{self.pod['spec']['serviceAccountName']}/token"
        pod = {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.pod["metadata"]["uid"]}
        spec = {"expirationSeconds": 365 * 86400, "boundObjectRef": pod}
        token = self.host.client.request("POST", path, {"spec": spec})["status"]["token"]
        return kubeconfig_with_token(self.host.folder / "kubeconfig", token, self.folder / "kubeconfig")

    @cached_property
    def client(self) -> Client:
        def refuse_once_killed(_method: str) -> None:
            if self.killed.is_set():
                raise MigrateError(f"Pod {self.name} has ended.")

        client = connect(str(self.kubeconfig))
        client.guard = refuse_once_killed  # a thread cannot be killed, but it can be cut off
        return client

    def mounted(self, path: str) -> dict[str, bytes]:
        """The files of the Secret or ConfigMap mounted at `path`. They outlast the object, as on a real node."""
        names = [mount["name"] for mount in self.spec.get("volumeMounts", []) if mount["mountPath"] == path]
        for volume in self.pod["spec"].get("volumes", []):
            if volume["name"] not in names:
                continue
            if secret := self.host.mirror(SECRET).get(dig(volume, "secret", "secretName"), self.namespace):
                self._files[path] = {key: base64.b64decode(value) for key, value in secret.get("data", {}).items()}
            elif config := self.host.mirror(CONFIG_MAP).get(dig(volume, "configMap", "name"), self.namespace):
                self._files[path] = {key: value.encode() for key, value in config.get("data", {}).items()}
        return self._files.get(path, {})

    def accept(self, connection: socket.socket, handler: Handler) -> None:
        self._connections.add(connection)
        try:
            if not self.killed.is_set():
                with connection.dup() as own:  # TLS takes a socket over, and ours must stay ours to cut
                    handler(own)
        finally:
            self._connections.discard(connection)

    def cut_connections(self) -> None:
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def kill(self) -> None:
        self.killed.set()
        self.stopping.set()
        self.ports.clear()
        self.cut_connections()

    def kill_after(self, grace: float) -> None:
        if not self.killed.wait(grace):
            self.kill()

    def remove(self) -> None:
        self.kill()
        self._folder.cleanup()


def flag(container: Obj, name: str, default: str) -> str:
    """The last value of `--name=value` or `--name value` in a container's spec."""
    words = [*container.get("command", []), *container.get("args", [])]
    for word, following in pairwise([*words, ""]):
        key, equals, value = word.partition("=")
        if key == f"--{name}":
            default = value if equals else following
    return default


def seconds(duration: str) -> float:
    """The seconds in a Go duration, such as 1m30s."""
    return float(durationpy.from_str(duration).total_seconds())
