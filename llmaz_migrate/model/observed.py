"""What the observer watches, and what it saw. None always means "not watched", never "none"."""

from dataclasses import dataclass

from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Ref

MOST_LISTED = 50  # entries in each list, so that the journal has room


@dataclass(frozen=True, slots=True)
class Scope:
    """Some controllers, with their webhooks, Leases and workloads."""

    deployments: tuple[Ref, ...] | None = ()  # under every name that they have during the run; None: all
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
    """The times when a webhook was failing, by Service, with the first cause."""
    unanswered: tuple[Span, ...] = ()
    """The times when the API server's response said nothing about the webhook."""
    probed: tuple[str, ...] = ()


class Leadership(Frozen):
    """Each span's subject is a Lease's name."""

    terms: tuple[Span, ...]
    gaps: tuple[Span, ...]
    overlaps: tuple[Span, ...]


class Workloads(Frozen):
    pods: int
    """How many pods ran at the start."""
    restarted: int
    """How many of those pods were gone at the end, for any reason."""
    owners: tuple[str, ...] = ()


class HealthCount(Frozen):
    """How many objects of a CRD were healthy when the run began, and at the end of the trial."""

    crd: str
    before: int
    after: int
    unhealthy: tuple[str, ...] = ()
    """The objects that became unhealthy though no user changed them, each with its condition."""

    def __str__(self) -> str:
        return f"{self.crd} ({self.before} before, {self.after} after)"


class Observation(Frozen):
    """What one process saw. A run has one for each command that worked on it."""

    who: str
    server: str
    began: float
    ended: float
    requests: Requests | None = None
    unprobed: tuple[str, ...] = ()
    leadership: Leadership | None = None
    workloads: Workloads | None = None
    health: tuple[HealthCount, ...] = ()
    steps: tuple[Span, ...] = ()
    """Each span's detail is the run's direction."""
    from_rest: bool = True
    """Whether the observer began before any work did."""
    to_rest: bool = False
    """Whether the observer watched until the work was done."""
    paused: bool = False
    """Whether it ended at the step that --until named."""
    failure: str = ""
    left: tuple[str, ...] | None = None
