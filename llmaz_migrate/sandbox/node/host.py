"""What all pods of the node share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llmaz_migrate.kube.client import connect
from llmaz_migrate.kube.mirror import Mirror
from llmaz_migrate.model.objects import Kind, Obj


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
