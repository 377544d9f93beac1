"""The clusters that a run talks to: its own, and any that a Ref names by context."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

from llmaz_migrate.kube.client import Client, connect
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.kinds import NAMESPACE
from llmaz_migrate.model.objects import dig


@dataclass(frozen=True, slots=True)
class ClusterIdentity:
    context: str
    server: str
    uid: str  # of kube-system, which lasts as long as the cluster


class Clusters:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self.kubeconfig = kubeconfig
        self.home = connect(kubeconfig, context)
        self._others: dict[str, Client] = {}

    def __getitem__(self, context: str) -> Client:
        if not context:
            return self.home
        if context not in self._others:
            self._others[context] = connect(self.kubeconfig, context)
        other = self._others[context]
        other.deadline, other.guard = self.home.deadline, self.home.guard
        return other

    def fork(self, patience: float) -> "Clusters":
        """A copy on the same connections, with no deadline and no guard."""
        fork = copy(self)
        fork.home = self.home.fork(patience=patience)
        fork._others = {name: each.fork() for name, each in self._others.items()}
        return fork

    def limit(self, deadline: float | None, guard: Callable[[str], None] = lambda _: None) -> None:
        self.home.deadline, self.home.guard = deadline, guard

    def identity(self) -> ClusterIdentity:
        try:
            uid = dig(self.home.get(NAMESPACE.ref("kube-system")), "metadata", "uid", default="")
        except Forbidden:  # the permission check reports it, together with the rest
            uid = ""
        return ClusterIdentity(self.home.endpoint.context, self.home.endpoint.server, uid)
