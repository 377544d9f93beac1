"""Runs the pods that the scheduler binds to the Node."""

import ipaddress
import itertools
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.errors import Conflict, NotFound
from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model.kinds import CONFIG_MAP, EVENT, POD, SECRET
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.words import in_utc
from llmaz_migrate.sandbox.node import NAME
from llmaz_migrate.sandbox.node.container import ASKS_THE_PROGRAM, Container, Host
from llmaz_migrate.sandbox.node.programs import program_for

_KILLED = 137
_LONGEST_BACK_OFF_S = 5


# Endpoints may not be loopback. These addresses are reserved for benchmarks, and nothing connects to them.
_POD_NETWORK = ipaddress.ip_network("198.18.0.0/15")


def _now() -> str:
    return in_utc(time.time())


@dataclass(slots=True)
class PodStatus:
    """All containers of a pod share the fate of the first, which is the only one that runs."""

    containers: list[Obj]
    address: str
    phase: str = "Pending"
    state: Obj = field(default_factory=dict)
    last_state: Obj = field(default_factory=dict)
    restarts: int = 0
    probe_passes: bool = True
    started: str = field(default_factory=_now)

    def waiting(self, reason: str, message: str = "") -> None:
        self._enter({"waiting": {"reason": reason, "message": message}})

    def running(self) -> None:
        self.restarts += self.phase == "Running"
        self.phase = "Running"
        self._enter({"running": {"startedAt": _now()}})

    def terminated(self, code: int, *, for_good: bool) -> None:
        began = self.state.get("running", {}).get("startedAt")
        reason = "Error" if code else "Completed"
        self._enter({"terminated": {"exitCode": code, "reason": reason, "startedAt": began, "finishedAt": _now()}})
        if for_good:
            self.phase = "Failed" if code else "Succeeded"

    def as_json(self) -> Obj:
        started = "running" in self.state
        ready = started and self.probe_passes
        conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
        shared = {"ready": ready, "started": started, "restartCount": self.restarts, "imageID": ""}
        return {
            "phase": self.phase,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self.started,
            "conditions": [
                {"type": name, "status": str(holds), "lastTransitionTime": _now()} for name, holds in conditions.items()
            ],
            "containerStatuses": [
                {"name": each["name"], "image": each["image"], "state": self.state, "lastState": self.last_state}
                | shared
                for each in self.containers
            ],
        }

    def _enter(self, state: Obj) -> None:
        if "terminated" in self.state:
            self.last_state = self.state
        self.state = state


class RunningPod:
    def __init__(self, host: Host, pod: Obj, address: str, programs: dict[str, str]) -> None:
        self._host, self._pod, self._programs = host, pod, programs
        self._uid = pod["metadata"]["uid"]
        self._status = PodStatus(pod["spec"]["containers"], address)
        self._wake = threading.Event()
        self._deleted = threading.Event()
        self._removed = False  # from the API
        self._silent = False
        self.ref = Ref.of(pod)
        self.address = address
        self.container: Container | None = None
        self.thread = threading.Thread(target=self._live, daemon=True)

    def observe(self, pod: Obj, gone: bool) -> None:
        self._removed = gone
        self._silent = self._silent or gone
        grace = dig(pod, "metadata", "deletionGracePeriodSeconds")
        if (grace is None and not gone) or self._deleted.is_set():
            return
        self._end()
        if container := self.container:
            # Nobody waits for a force-deleted pod, so take the worst case: it works on for its whole grace period.
            if grace and not gone:
                container.stopping.set()
            seconds = grace or self._pod["spec"]["terminationGracePeriodSeconds"]
            threading.Thread(target=container.kill_after, args=(seconds,), daemon=True).start()

    def kill(self) -> None:
        """Kills the pod's program and reports no more status, as when a node loses power."""
        self._silent = True
        self._end()
        if container := self.container:
            container.kill()

    def is_over(self) -> bool:
        return self._removed and not self.thread.is_alive()

    def _end(self) -> None:
        self._deleted.set()
        self._wake.set()

    def _live(self) -> None:
        if self._await_start():
            self._run_and_restart()
        self._deleted.wait()
        if self._status.phase not in ("Succeeded", "Failed"):
            self._status.terminated(_KILLED, for_good=True)
            self._report()
        self._write_with_retries(lambda: self._host.client.delete(self.ref, uid=self._uid, grace=0))

    def _await_start(self) -> bool:
        told = None
        with self._host.waking(self._wake, SECRET, CONFIG_MAP):
            while not self._deleted.is_set() and (obstacle := self._obstacle()):
                if obstacle != told:
                    state, reason, message = told = obstacle
                    self._status.waiting(state, message if state == "ErrImagePull" else "")
                    self._report()
                    self._warn(reason, message)
                self._wake.wait()
                self._wake.clear()
        return not self._deleted.is_set()

    def _obstacle(self) -> tuple[str, str, str] | None:
        """The container's waiting reason, with the reason and message of the Event."""
        for volume in self._pod["spec"].get("volumes", []):
            for kind, source, key in ((SECRET, "secret", "secretName"), (CONFIG_MAP, "configMap", "name")):
                name = dig(volume, source, key)
                if name and not volume[source].get("optional") and not self._exists(kind.ref(name, self.ref.namespace)):
                    missing = f'{kind.name.lower()} "{name}" not found'
                    message = f'MountVolume.SetUp failed for volume "{volume["name"]}" : {missing}'
                    return "ContainerCreating", "FailedMount", message
        for container in self._pod["spec"]["containers"]:
            if "missing" in container["image"]:
                return "ErrImagePull", "Failed", f'Failed to pull image "{container["image"]}": not found'
        return None

    def _exists(self, ref: Ref) -> bool:
        if self._host.mirror(ref.kind).get(ref.name, ref.namespace):
            return True
        with suppress(MigrateError):  # the watch may be behind
            return self._host.client.get(ref) is not None
        return False

    def _run_and_restart(self) -> None:
        policy = self._pod["spec"]["restartPolicy"]
        while True:
            code = self._run_once()
            again = not self._deleted.is_set() and (policy == "Always" or (policy == "OnFailure" and code != 0))
            self._status.terminated(code, for_good=not again)
            self._report()
            if not again:
                return
            if self._status.restarts:
                self._status.waiting("CrashLoopBackOff", "back-off restarting failed container")
                self._report()
            if self._deleted.wait(min(0.25 * 2**self._status.restarts, _LONGEST_BACK_OFF_S)):
                return

    def _run_once(self) -> int:
        self.container = container = Container(self._host, self._pod, self._turn_ready)
        try:
            if self._deleted.is_set():  # from here on, a deletion finds the container and signals it
                return _KILLED
            self._status.probe_passes = dig(container.spec, "readinessProbe", "httpGet", "path") != ASKS_THE_PROGRAM
            self._status.running()
            self._report()
            if container.killed.is_set():
                return _KILLED
            code = program_for(container.spec["image"], self._programs)(container)
            return _KILLED if container.killed.is_set() else code
        except Exception:  # a program's crash is its exit
            traceback.print_exc()
            return 2
        finally:
            container.remove()

    def _turn_ready(self) -> None:
        self._status.probe_passes = True
        self._report()

    def _report(self) -> None:
        patch = {"metadata": {"uid": self._uid}, "status": self._status.as_json()}
        self._write_with_retries(lambda: self._host.client.patch(self.ref, patch, subresource="status"))

    def _warn(self, reason: str, message: str) -> None:
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": self.ref.namespace, "name": self.ref.name}
        event = EVENT.new(f"{self.ref.name}.{time.time_ns():x}", self.ref.namespace, type="Warning", count=1)
        event |= {"involvedObject": about | {"uid": self._uid}, "reason": reason, "message": message}
        with suppress(MigrateError):
            self._host.client.create(event | {"lastTimestamp": _now(), "source": {"component": "kubelet"}})

    def _write_with_retries(self, write: Callable[[], object]) -> None:
        """Retries across a restart of the API server, for as long as the pod exists."""
        while not self._silent:
            try:
                with suppress(NotFound, Conflict):
                    write()
                return
            except MigrateError:
                time.sleep(0.25)


class Kubelet:
    def __init__(self, host: Host, programs: dict[str, str]) -> None:
        self._host, self._programs = host, programs
        self._pods: dict[str, RunningPod] = {}
        self._starting = threading.Lock()
        self._addresses = (str(_POD_NETWORK[1 + n % (_POD_NETWORK.num_addresses - 2)]) for n in itertools.count())
        Mirror(host.client, POD, self._observe)

    def pods(self) -> list[RunningPod]:
        return [pod for pod in list(self._pods.values()) if pod.thread.is_alive()]

    def log_at(self, path: str) -> str | None:
        """The log for the path /containerLogs/NAMESPACE/POD/CONTAINER."""
        named = (pod for pod in self.pods() if path.startswith(f"/containerLogs/{pod.ref.namespace}/{pod.ref.name}/"))
        return next(("".join(f"{line}\n" for line in pod.container.log) for pod in named if pod.container), None)

    def kill_all(self) -> None:
        with self._starting:
            pods = self.pods()
        for pod in pods:
            pod.kill()
        for pod in pods:
            pod.thread.join(timeout=10)

    def _observe(self, pod: Obj, gone: bool) -> None:
        uid = pod["metadata"]["uid"]
        if known := self._pods.get(uid):
            known.observe(pod, gone)
        elif dig(pod, "spec", "nodeName") == NAME and not gone:
            running = RunningPod(self._host, pod, next(self._addresses), self._programs)
            running.observe(pod, gone)
            with self._starting:
                running.thread.start()
                self._pods[uid] = running
        if gone:
            self._pods = {key: each for key, each in self._pods.items() if not each.is_over()}
