"""What steps, gates, checks and discovery may ask of a cluster. None of it changes anything."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, TypedDict, Unpack

from llmaz_migrate.model.objects import Kind, Obj, Ref


@dataclass(frozen=True, slots=True)
class Answer:
    status: int  # 0: no answer in time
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
        """None only where the server says that it does not exist."""

    def find(self, kind: Kind, namespace: str = "", *, cluster: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
        """List a kind. CRDs come without their schemas; `get` has those."""

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> Iterable[Obj]:
        """A list of the whole cluster that may be too long to keep, so it is read anew each time."""

    def server_version(self) -> str: ...

    def served_kinds(self) -> list[Kind]:
        """In every version, as far as discovery answers."""

    def find_if_readable(self, kind: Kind, **filters: Unpack[Filters]) -> list[Obj] | None:
        """A list of the whole cluster that a run can do without, so no permission to ask for. None if it fails."""

    def read_ahead(self, reads: "Iterable[Callable[[Live], object]]") -> None:
        """A hint that these reads will follow, so that they can share their round trips. Their results are dropped."""

    def count(self, kind: Kind) -> int: ...

    def serves(self, kind: Kind) -> bool: ...

    def plural(self, kind: Kind) -> str: ...

    def namespaced(self, kind: Kind) -> bool: ...

    def contents(self, namespace: str) -> tuple[list[Obj], list[str]]:
        """The metadata of everything in a namespace, and what could not be listed."""

    def now(self) -> datetime: ...

    def allowed(self, permission: Permission) -> bool: ...

    def account_may(self, account: Ref, permission: Permission) -> bool | None:
        """Whether a ServiceAccount has it. None if we may not ask, which no run needs to."""

    def try_create(self, obj: Obj) -> Answer:
        """A server-side dry run."""

    def ask_pod(self, pod: Ref, port: int, path: str, body: Obj) -> Answer:
        """Have the API server itself POST to one pod, over TLS."""

    def log(self, pod: Ref, container: str, lines: int) -> str | None:
        """Its last lines. None if it cannot be read, which no run needs to."""

    def metrics(self) -> str | None:
        """Of the API server that answers. None likewise."""

    def bookmark(self, kind: Kind, namespace: str) -> str:
        """A point in the cluster's history, for `history`."""

    def history(self, kind: Kind, namespace: str, since: str) -> Iterable[tuple[str, Obj]]:
        """The watch events since a bookmark, as far as the server remembers."""


def find_if_served(live: Live, kind: Kind, namespace: str = "", **filters: Unpack[Filters]) -> Iterable[Obj]:
    """Of a kind that an add-on may or may not have brought."""
    return live.find(kind, namespace, **filters) if live.serves(kind) else ()


Cause = dict[str, str]  # why an object is invalid, as the API server says it: a `field` and a `message`
Judge = Callable[[Obj, Sequence[Obj]], list[list[Cause]]]  # from a schema and objects to the causes for each
