"""Kubernetes objects as plain JSON, and how to name one."""

from dataclasses import dataclass
from typing import Any

Obj = dict[str, Any]


@dataclass(frozen=True, slots=True, order=True)
class Kind:
    api_version: str
    name: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def is_custom(self) -> bool:
        """Whether the group has a dot, as a CRD's must. Built-in groups with a dot own no workload."""
        return "." in self.group

    def ref(self, name: str, namespace: str = "", cluster: str = "") -> "Ref":
        return Ref(self, namespace, name, cluster)

    def new(self, name: str, namespace: str = "", **fields: Any) -> Obj:
        metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **fields.pop("metadata", {})}
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **fields}


@dataclass(frozen=True, slots=True, order=True)
class Ref:
    kind: Kind
    namespace: str  # empty for a cluster-scoped object
    name: str
    cluster: str = ""  # a kubeconfig context; empty for the cluster that the run is about

    @staticmethod
    def of(obj: Obj, cluster: str = "") -> "Ref":
        metadata = obj["metadata"]
        return Ref(Kind(obj["apiVersion"], obj["kind"]), metadata.get("namespace") or "", metadata["name"], cluster)

    def __str__(self) -> str:
        path = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind.name} {path}" + (f" (in {self.cluster})" if self.cluster else "")


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where any part of it is missing or null."""
    for key in path:
        if not isinstance(value, dict):
            return default
        value = value.get(key)
    return default if value is None else value


def name_of(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def labels_of(obj: Obj) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotations_of(obj: Obj) -> dict[str, str]:
    return dict(dig(obj, "metadata", "annotations", default={}))


def is_terminating(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def owner_reference_of(obj: Obj) -> Obj | None:
    """The controller's owner reference, or else the first one."""
    owners: list[Obj] = dig(obj, "metadata", "ownerReferences", default=[])
    return next((owner for owner in owners if owner.get("controller")), next(iter(owners), None))
