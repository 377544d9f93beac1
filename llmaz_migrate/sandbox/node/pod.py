"""The life of one pod on the node."""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.errors import Conflict, NotFound
from llmaz_migrate.model.kinds import CONFIG_MAP, EVENT, SECRET
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.sandbox.node.container import ASKS_THE_PROGRAM, Container
from llmaz_migrate.sandbox.node.host import Host
from llmaz_migrate.sandbox.node.programs import program_for
from llmaz_migrate.sandbox.node.status import PodStatus, now

_KILLED = 137
_LONGEST_BACK_OFF_S = 5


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
            for kind, field, key in ((SECRET, "secret", "secretName"), (CONFIG_MAP, "configMap", "name")):
                name = dig(volume, field, key)
                if name and not volume[field].get("optional") and not self._exists(kind.ref(name, self.ref.namespace)):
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
            self._host.client.create(event | {"lastTimestamp": now(), "source": {"component": "kubelet"}})

    def _write_with_retries(self, write: Callable[[], object]) -> None:
        """Retries across a restart of the API server, for as long as the pod exists."""
        while not self._silent:
            try:
                with suppress(NotFound, Conflict):
                    write()
                return
            except MigrateError:
                time.sleep(0.25)
