"""The read-only view of a cluster that steps, gates, checks and discovery use."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, TypedDict, Unpack

from llmaz_migrate.model.objects import Kind, Obj, Ref


@dataclass(frozen=True, slots=True)
class Answer:
    status: int  # 0: no response in time
    message: str
    body: Obj

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


@dataclass(frozen=True, slots=True, order=True)
class Permission:
    verb: str
    group: str
    resource: str  # with its subresource: "pods/proxy"
    namespace: str = ""
    name: str = ""
    cluster: str = ""

    def __str__(self) -> str:
        what = ".".join(filter(None, (self.resource, self.group))) + (f" {self.name}" if self.name else "")
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


class Filters(TypedDict, total=False):
    labels: str
    fields: str
    metadata_only: bool


class Live(Protocol):
    def get(self, ref: Ref) -> Obj | None:
        """The object. None only if the API server returns NotFound."""

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        """List a kind. CRDs come without their schemas; `get` has those."""

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> Iterable[Obj]:
        """List a kind in all namespaces, with no caching, since the list may be too long to keep."""

    def server_version(self) -> str: ...

    def served_kinds(self) -> list[Kind]:
        """Every kind in every served version, except in API groups whose discovery fails."""

    def find_if_readable(self, kind: Kind, **filters: Unpack[Filters]) -> list[Obj] | None:
        """List a kind in all namespaces, or None if that fails. A run needs no permission for it."""

    def read_ahead(self, reads: "Iterable[Callable[[Live], object]]") -> None:
        """Start these reads in parallel, to fill the cache. Their results and errors are dropped."""

    def count(self, kind: Kind) -> int: ...

    def serves(self, kind: Kind) -> bool: ...

    def plural(self, kind: Kind) -> str: ...

    def namespaced(self, kind: Kind) -> bool: ...

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        """The metadata of everything in a namespace, and what could not be listed."""

    def now(self) -> datetime: ...

    def allowed(self, permission: Permission) -> bool: ...

    def service_account_allowed(self, account: Ref, permission: Permission) -> bool | None:
        """Whether a ServiceAccount has the permission. None if we may not create a SubjectAccessReview."""

    def try_create(self, obj: Obj) -> Answer:
        """A server-side dry run."""

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        """POST to one pod over TLS, through the API server's `pods/proxy`."""

    def log(self, pod: Ref, container: str, lines: int) -> str | None:
        """The last lines of a container's log. None if it cannot be read."""

    def metrics(self) -> str | None:
        """The `/metrics` of one API server. None if they cannot be read."""

    def bookmark(self, kind: Kind, namespace: str) -> str:
        """The current resourceVersion of a list, for `history`."""

    def history(self, kind: Kind, namespace: str, since: str) -> Iterable[tuple[str, Obj]]:
        """The watch events since a bookmark, if the API server still has them."""


def find_if_served(live: Live, kind: Kind, namespace: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
    """List a kind. Empty if the cluster does not serve it."""
    return live.find(kind, namespace, **filters) if live.serves(kind) else ()


Cause = dict[str, str]  # a StatusCause of an invalid object: a `field` and a `message`
Judge = Callable[[Obj, Sequence[Obj]], list[list[Cause]]]  # validates objects against a schema: causes by object
