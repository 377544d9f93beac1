"""A fake kubelet and kube-proxy. It is one process, and a pod's program is a thread in it."""

from llmaz_migrate.model.kinds import NODE
from llmaz_migrate.model.objects import Obj

NAME = "sandbox"
CPU = "64"
ADDRESS = "198.19.255.255"  # only a name, like those of its pods
TRAFFIC = "sandbox.llmaz.io/traffic"  # on a Namespace: "hang" or "close" breaks every connection into it
KILL_ALL = "KILL"  # a request to the node's socket that ends every program


def node_object(cpu: str = CPU) -> Obj:
    room = {"cpu": cpu, "memory": "256Gi", "pods": "250"}
    return NODE.new(
        NAME,
        metadata={"labels": {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}},
        status={
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": ADDRESS}],
        },
    )
