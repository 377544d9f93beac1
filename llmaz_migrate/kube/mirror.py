"""A local copy of all objects of one kind, kept current by a watch."""

import threading
from collections.abc import Callable
from typing import Any

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.objects import Kind, Obj, Ref

Listener = Callable[[Obj, bool], None]  # the object, and whether it was deleted


class Mirror:
    def __init__(
        self,
        client: Client,
        kind: Kind,
        *listeners: Listener,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        kept: Callable[[Obj], Obj] = lambda obj: obj,
    ) -> None:
        """`kept` reduces each object to the fields that are needed, to save memory."""
        self._client, self._kind, self._namespace, self._kept = client, kind, namespace, kept
        self._selectors: dict[str, Any] = {"labels": labels, "fields": fields}
        self._objects: dict[Ref, Obj] = {}
        self._closed = threading.Event()
        self.listeners = set(listeners)
        self.synced = threading.Event()
        self.forbidden = False  # then `synced` says only that there is nothing to wait for
        threading.Thread(target=self._follow, daemon=True).start()

    def get(self, name: str, namespace: str = "") -> Obj | None:
        return self._objects.get(self._kind.ref(name, namespace))

    def all(self) -> list[Obj]:
        return list(self._objects.values())

    def close(self) -> None:
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                self._list_and_watch()
            except Forbidden:
                self.forbidden = True
                self.synced.set()
                self._closed.wait(5)
            except MigrateError:  # the API server is down, or the kind's CRD is not there yet
                self._closed.wait(0.25)

    def _list_and_watch(self) -> None:
        kind, namespace, selectors = self._kind, self._namespace, self._selectors
        versions: list[str] = []
        found = self._client.list(kind, namespace, note_version=versions.append, **selectors)
        listed = list(map(self._kept, found))
        uids = {obj["metadata"]["uid"] for obj in listed}
        for obj in self.all():
            if obj["metadata"]["uid"] not in uids:
                self._update(obj, gone=True)
        for obj in listed:
            self._update(obj, gone=False)
        self.synced.set()
        for event, obj in self._client.watch(kind, namespace, resource_version=versions[0], seconds=60, **selectors):
            if self._closed.is_set():
                return
            self._update(self._kept(obj), gone=event == "DELETED")

    def _update(self, obj: Obj, *, gone: bool) -> None:
        if gone:
            self._objects.pop(Ref.of(obj), None)
        else:
            self._objects[Ref.of(obj)] = obj
        for listener in list(self.listeners):
            listener(obj, gone)
