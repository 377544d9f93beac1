"""A whole local cluster: the control plane, its controllers and the node."""

import socket
import sys
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import llmaz_migrate
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import ApiError, Conflict, NotFound
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import NODE, SERVICE, SERVICE_ACCOUNT
from llmaz_migrate.model.objects import Kind, Obj, Ref, is_terminating, labels_of
from llmaz_migrate.sandbox import node
from llmaz_migrate.sandbox.control_plane import EGRESS_SOCKET, ControlPlane
from llmaz_migrate.sandbox.wait import WaitTimedOut, wait_until

# First delete what could refuse or stall the sweep, then what would create new pods.
_SWEPT_FIRST = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.POLICY_BINDING, kinds.API_SERVICE)
_SWEPT_NEXT = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET)
_SELF_MANAGED = {"ComponentStatus", "Event", "IPAddress", "Node", "FlowSchema", "PriorityLevelConfiguration"}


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
        self._sweeper = _Sweeper(self.client)

    def _stop_programs(self) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(self.folder / EGRESS_SOCKET))
            connection.sendall(f"{node.KILL_ALL} /\r\n\r\n".encode())
            connection.recv(64)


class _Sweeper:
    """Empties a used sandbox without waiting for its controllers. Objects that exist when it is created stay."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._spared: set[Ref] = set()
        self._spared = {Ref.of(obj) for obj in self._leftovers(self._kinds(), ())}

    def sweep(self, stop_programs: Callable[[], None], keep: Collection[Ref]) -> None:
        self._remove_all(_SWEPT_FIRST, keep)
        self._remove_all(_SWEPT_NEXT, keep)
        stop_programs()
        namespaces = list(self._client.list(kinds.NAMESPACE))
        contents = [kind for kind in self._kinds() if kind not in (kinds.NAMESPACE, kinds.CRD)]
        found = self._remove_all(contents, keep)
        self._in_parallel(self._clear, namespaces)
        # Controllers may have added to a namespace until it was gone.
        refilled = {Ref.of(obj).kind for obj in found} | {kinds.POD, kinds.CRD}
        wait_until(lambda: not self._remove_all(refilled, keep), "the last test's objects to go")
        stop_programs()

    def _kinds(self) -> list[Kind]:
        served, _ = self._client.resources()
        usable = (each.kind for each in served if {"list", "delete"} <= each.verbs)
        return [kind for kind in usable if kind.name not in _SELF_MANAGED]

    def _leftovers(self, among: Collection[Kind], keep: Collection[Ref]) -> list[Obj]:
        def listed(kind: Kind) -> list[Obj]:
            try:
                return list(self._client.fork(patience=5).list(kind, metadata_only=True))
            except ApiError as refusal:
                if isinstance(refusal, NotFound) or ("." in kind.group and not kind.group.endswith(".k8s.io")):
                    return []  # its CRD is gone, or cannot convert
                raise

        with ThreadPoolExecutor(4) as pool:
            found = [obj for objects in pool.map(listed, among) for obj in objects]
        return [obj for obj in found if Ref.of(obj) not in keep and not self._is_spared(obj)]

    def _is_spared(self, obj: Obj) -> bool:
        ref = Ref.of(obj)
        if (ref.kind.name, ref.name) in kinds.IN_EVERY_NAMESPACE:
            return kinds.NAMESPACE.ref(ref.namespace) in self._spared
        if ref.namespace == "kube-system" and "apiserver" in ref.name:  # the API server creates these later
            return True
        return ref in self._spared or "kube-aggregator.kubernetes.io/automanaged" in labels_of(obj)

    def _remove_all(self, among: Collection[Kind], keep: Collection[Ref]) -> list[Obj]:
        found = self._leftovers(among, keep)
        self._in_parallel(self._remove, found)
        return found

    def _remove(self, obj: Obj) -> None:
        ref = Ref.of(obj)
        with suppress(NotFound, Conflict):
            if obj["metadata"].get("finalizers") and ref.kind != kinds.CRD:  # a CRD's finalizer removes its objects
                self._client.patch(ref, {"metadata": {"finalizers": None}})
            self._client.delete(ref, uid=obj["metadata"]["uid"], grace=0)

    def _clear(self, namespace: Obj) -> None:
        ref = Ref.of(namespace)
        self._client.request("DELETE", self._client.path(kinds.EVENT, ref.name))
        if ref in self._spared:
            self._client.patch(ref, {"metadata": {"labels": None, "annotations": None}})
            return
        if is_terminating(namespace) and namespace["spec"].get("finalizers") == ["kubernetes"]:
            # The namespace controller is working on it, and would also empty a new namespace of the same name.
            with suppress(WaitTimedOut):
                wait_until(lambda: self._client.get(ref) is None, seconds=8)
        with suppress(NotFound):
            # With no finalizer that controller ignores it. The first delete sets it Terminating, the second removes it.
            bare = kinds.NAMESPACE.new(ref.name, spec={"finalizers": []})
            self._client.request("PUT", self._client.path(kinds.NAMESPACE, name=ref.name) + "/finalize", bare)
            self._client.delete(ref)
            self._client.delete(ref)

    def _in_parallel(self, job: Callable[[Obj], None], objects: list[Obj]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(job, objects))
