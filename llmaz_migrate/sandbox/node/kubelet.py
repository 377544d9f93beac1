"""Runs the pods that the scheduler binds to the Node."""

import ipaddress
import itertools
import threading

from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model.kinds import POD
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.sandbox.node import NAME
from llmaz_migrate.sandbox.node.host import Host
from llmaz_migrate.sandbox.node.pod import RunningPod

# Endpoints may not be loopback. These addresses are reserved for benchmarks, and nothing connects to them.
_POD_NETWORK = ipaddress.ip_network("198.18.0.0/15")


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
