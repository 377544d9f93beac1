"""The cluster as it is now."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import Unpack
from urllib.parse import quote

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import ApiError, Forbidden, Unreachable
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Answer, Filters, Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, name_of
from llmaz_migrate.model.patches import merged

POD_ANSWER_SECONDS = 5
_AUTHORIZATION = "/apis/authorization.k8s.io/v1"
_NOT_CONTENT = {("", "Event"), ("events.k8s.io", "Event"), ("metrics.k8s.io", "PodMetrics")}


class ClusterLive:
    def __init__(self, clusters: Clusters) -> None:
        self.clusters = clusters
        self._crds: dict[str, Obj] = {}

    def get(self, ref: Ref) -> Obj | None:
        return self.clusters[ref.cluster].get(ref)

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        if kind == kinds.CRD and not (cluster or any(filters.values())):
            return self._crd_outlines()
        return self.clusters[cluster].list(kind, namespace, **filters)

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> Iterable[Obj]:
        return self.clusters.home.list(kind, page=250, **filters)

    def server_version(self) -> str:
        return str(self.clusters.home.request("GET", "/version").get("gitVersion", ""))

    def served_kinds(self) -> list[Kind]:
        return [each.kind for each in self._quick_client().resources(every_version=True)[0]]

    def find_if_readable(self, kind: Kind, **filters: Unpack[Filters]) -> list[Obj] | None:
        try:
            return list(self._quick_client().list(kind, **filters))
        except (ApiError, Unreachable):
            return None

    def _quick_client(self) -> Client:
        return self.clusters.home.fork(deadline=self.clusters.home.deadline, patience=2)

    def _crd_outlines(self) -> list[Obj]:
        """Schemas run to megabytes, so a CRD is read again only when it has changed."""
        client = self.clusters.home
        if not self._crds:
            self._crds = {name_of(crd): _without_schemas(crd) for crd in client.list(kinds.CRD, page=25)}
            return list(self._crds.values())
        current = {}
        for stub in client.list(kinds.CRD, metadata_only=True):
            known = self._crds.get(name_of(stub))
            if known and known["metadata"]["resourceVersion"] == stub["metadata"]["resourceVersion"]:
                current[name_of(stub)] = known
            elif crd := client.get(Ref.of(stub)):
                current[name_of(stub)] = _without_schemas(crd)
        self._crds = current
        return list(current.values())

    def read_ahead(self, reads: Iterable[Callable[[Live], object]]) -> None:
        """Does nothing, since this class has no cache."""

    def count(self, kind: Kind) -> int:
        return self.clusters.home.count(kind)

    def serves(self, kind: Kind) -> bool:
        return self.clusters.home.serves(kind)

    def plural(self, kind: Kind) -> str:
        return self.clusters.home.resource(kind).plural

    def namespaced(self, kind: Kind) -> bool:
        return self.clusters.home.resource(kind).namespaced

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        client = self._quick_client()
        resources, unreadable = client.resources()
        listable = (each for each in resources if each.namespaced and "list" in each.verbs)
        wanted = [each for each in listable if (each.kind.group, each.kind.name) not in _NOT_CONTENT]

        def read(kind: Kind) -> list[Obj] | None:
            with suppress(ApiError, Unreachable):
                return list(client.list(kind, namespace, metadata_only=True))
            return None

        with ThreadPoolExecutor(8) as pool:
            lists = list(pool.map(read, (each.kind for each in wanted)))
        unreadable += (each.plural for each, found in zip(wanted, lists, strict=True) if found is None)
        return [obj for found in lists for obj in found or ()], unreadable

    def now(self) -> datetime:
        return datetime.now(UTC)

    def allowed(self, permission: Permission) -> bool:
        return self._review("selfsubjectaccessreviews", permission, {})

    def service_account_allowed(self, account: Ref, permission: Permission) -> bool | None:
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account.namespace}"]
        who = {"user": f"system:serviceaccount:{account.namespace}:{account.name}", "groups": groups}
        with suppress(Forbidden):
            return self._review("subjectaccessreviews", permission, who)
        return None

    def _review(self, plural: str, permission: Permission, who: Obj) -> bool:
        resource, _, subresource = permission.resource.partition("/")
        attributes = {
            "verb": permission.verb,
            "group": permission.group,
            "resource": resource,
            "subresource": subresource,
            "namespace": permission.namespace,
            "name": permission.name,
        }
        url = {"verb": permission.verb, "path": permission.resource}  # such as /metrics
        what = {"resourceAttributes": attributes} if resource else {"nonResourceAttributes": url}
        reply = self.clusters[permission.cluster].request("POST", f"{_AUTHORIZATION}/{plural}", {"spec": what | who})
        return bool(reply["status"]["allowed"])

    def try_create(self, obj: Obj) -> Answer:
        return answer_to(lambda: self.clusters.home.create(obj, dry_run=True, retry=False))

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        client = self.clusters.home
        url = f"{client.path(kinds.POD, pod.namespace)}/https:{quote(pod.name)}:{port}/proxy{quote(path)}"
        return answer_to(lambda: client.request("POST", url, body, timeout=POD_ANSWER_SECONDS, retry=False))

    def log(self, pod: Ref, container: str, lines: int) -> str | None:
        path = f"{self.clusters.home.path(kinds.POD, pod.namespace, pod.name)}/log"
        return self._text(path, {"container": container, "tailLines": str(lines)})

    def metrics(self) -> str | None:
        return self._text("/metrics", {})

    def _text(self, path: str, query: dict[str, str]) -> str | None:
        with suppress(ApiError, Unreachable):
            reply = self._quick_client().request("GET", path, query=query, accept="*/*")
            return str(reply["text"]) if reply.keys() == {"text"} else json.dumps(reply)  # a log of one JSON line
        return None

    def bookmark(self, kind: Kind, namespace: str) -> str:
        return self.clusters.home.version_of_list(kind, namespace)

    def history(self, kind: Kind, namespace: str, since: str) -> Iterator[tuple[str, Obj]]:
        with suppress(ApiError, Unreachable):  # no evidence: the caller falls back on waiting
            yield from self.clusters.home.watch(kind, namespace, resource_version=since, seconds=1)


class StepLive(ClusterLive):
    """Lists the CRDs once between two waits. Even for their metadata, an API server copies every schema."""

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self._written: set[str] | None = None  # since they were listed

    def expire(self) -> None:
        self._written = None

    def note_write(self, ref: Ref) -> None:
        if ref.kind == kinds.CRD and self._written is not None:
            self._written.add(ref.name)

    def _crd_outlines(self) -> list[Obj]:
        if self._written is None:
            super()._crd_outlines()
        for name in self._written or ():
            crd = self.get(kinds.CRD.ref(name))
            self._crds = self._crds | {name: _without_schemas(crd)} if crd else merged(self._crds, {name: None})
        self._written = set()
        return list(self._crds.values())


def answer_to(request: Callable[[], Obj]) -> Answer:
    try:
        return Answer(200, "", request())
    except ApiError as refusal:
        return Answer(refusal.status, refusal.message, {})
    except Unreachable as silence:
        return Answer(0, silence.cause, {})


def _without_schemas(crd: Obj) -> Obj:
    versions = [merged(version, {"schema": None}) for version in crd["spec"]["versions"]]
    return merged(crd, {"spec": {"versions": versions}})
