"""What the observer is to watch, and what it saw. None always means "not watched", and never "none"."""

from dataclasses import dataclass

from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Ref

MOST_LISTED = 50  # of one thing, so that the journal has room


@dataclass(frozen=True, slots=True)
class Scope:
    """Some controllers, with their webhooks, Leases and workloads."""

    deployments: tuple[Ref, ...] | None = ()  # None: all. Else each under every name that they have during the run
    leases: tuple[Ref, ...] = ()
    groups: frozenset[str] = frozenset()  # of the custom resources that own the workloads


class Span(Frozen):
    subject: str
    began: float
    """Seconds since the epoch, on the observer's clock."""
    ended: float
    detail: str = ""

    @property
    def seconds(self) -> float:
        return round(self.ended - self.began, 1)


class Requests(Frozen):
    sent: int
    refused: int
    failing: tuple[Span, ...] = ()
    """By Service, with the first cause."""
    unanswered: tuple[Span, ...] = ()
    """The API server said nothing of the webhook."""
    probed: tuple[str, ...] = ()


class Leadership(Frozen):
    """Each span's subject is a Lease's name."""

    terms: tuple[Span, ...]
    gaps: tuple[Span, ...]
    overlaps: tuple[Span, ...]


class Workloads(Frozen):
    pods: int
    """Those that ran at the start."""
    restarted: int
    """Of those, how many were gone at the end, by whatever cause."""
    owners: tuple[str, ...] = ()


class Stretch(Frozen):
    """What one process saw. A run has one for each command that worked on it."""

    who: str
    server: str
    began: float
    ended: float
    requests: Requests | None = None
    unprobed: tuple[str, ...] = ()
    leadership: Leadership | None = None
    workloads: Workloads | None = None
    steps: tuple[Span, ...] = ()
    """With the direction as the detail."""
    from_rest: bool = True
    """Whether nothing was under way when it began."""
    to_rest: bool = False
    """Whether it watched until the work was done."""
    failure: str = ""
    left: tuple[str, ...] | None = None
