"""A whole local cluster: the control plane, its controllers and the node."""

import socket
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

import llmaz_migrate
from llmaz_migrate.model.kinds import NODE, SERVICE, SERVICE_ACCOUNT
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox import node
from llmaz_migrate.sandbox.control_plane import EGRESS_SOCKET, ControlPlane
from llmaz_migrate.sandbox.sweep import Sweeper


class Sandbox(ControlPlane):
    def __init__(self, programs: Mapping[str, str] | None = None) -> None:
        """`programs` maps the end of an image's name to MODULE:FUNCTION; see node/programs.py."""
        self._programs = [f"{image}={program}" for image, program in (programs or {}).items()]

    def set_cpu(self, cpu: str) -> None:
        self.client.patch(NODE.ref(node.NAME), {"status": node.node_object(cpu)["status"]}, subresource="status")

    def reset(self, keep: Collection[Ref] = ()) -> None:
        """Deletes all that was created since the start, except `keep`."""
        self.recover()
        self._sweeper.sweep(self._stop_programs, keep)
        self.client.replace(node.node_object())
        self.set_cpu(node.CPU)

    def _start(self) -> None:
        super()._start()
        self.start_controllers()
        # The node must import this copy of the package, and whatever else the owner can.
        path = [str(Path(llmaz_migrate.__file__).parent.parent), *(str(Path(each).absolute()) for each in sys.path)]
        command = (sys.executable, "-m", node.__name__, str(self.folder), *self._programs)
        self.processes.start("node", *command, PYTHONPATH=":".join(path))
        awaited = (NODE.ref(node.NAME), SERVICE_ACCOUNT.ref("default", "default"), SERVICE.ref("kubernetes", "default"))
        self.wait_for(lambda: all(self.client.get(ref) for ref in awaited), "the node and the controllers")
        self._sweeper = Sweeper(self.client)

    def _stop_programs(self) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(self.folder / EGRESS_SOCKET))
            connection.sendall(f"{node.KILL_ALL} /\r\n\r\n".encode())
            connection.recv(64)
