"""The totals of one or more observations."""

from collections.abc import Sized
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import TypeVar

from llmaz_migrate.model.observed import HealthCount, Leadership, Observation, Requests, Span, Workloads
from llmaz_migrate.model.run import Run

UNKNOWN = "unknown"
_BLIND_SECONDS = 3
_Figure = TypeVar("_Figure", int, float)


@dataclass(frozen=True)
class Evidence:
    """A figure is None if it is 0 but part of the run was not observed."""

    observations: tuple[Observation, ...]
    missed_start: float | None = None  # when the work began, if that was before the first observation

    @property
    def unwatched(self) -> list[tuple[float, float | None]]:
        """The start and end of each unobserved period. With no end, the run continued after the last observation."""
        observations = self.observations
        first = observations[0].began if observations else None
        spans = [] if self.missed_start is None else [(self.missed_start, first)]
        spans += [(a.ended, b.began) for a, b in pairwise(observations) if not (a.to_rest and b.from_rest)]
        return spans + [(each.ended, None) for each in observations[-1:] if not each.to_rest]

    @property
    def requests(self) -> int | None:
        return sum(each.sent for each in self._requests) if self._requests else None

    @property
    def refused(self) -> int | None:
        return self._if_known(sum(each.refused for each in self._requests), self._requests, self._is_blind)

    @property
    def failing(self) -> list[Span]:
        return [span for each in self._requests for span in each.failing]

    @property
    def failing_window(self) -> float | None:
        """From the first refusal to the last."""
        if not self.failing:
            return self.refused
        return round(max(each.ended for each in self.failing) - min(each.began for each in self.failing), 1)

    @property
    def unanswered(self) -> list[Span]:
        return [span for each in self._requests for span in each.unanswered]

    @property
    def terms(self) -> list[Span]:
        return [span for each in self._leadership for span in each.terms]

    @property
    def gaps(self) -> list[Span]:
        return [span for each in self._leadership for span in each.gaps]

    @property
    def longest_gap(self) -> float | None:
        return self._if_known(max((each.seconds for each in self.gaps), default=0), self._leadership, self._is_blind)

    @property
    def overlaps(self) -> list[Span]:
        return [span for each in self._leadership for span in each.overlaps]

    @property
    def two_leaders(self) -> float | None:
        return self._if_known(round(sum(each.seconds for each in self.overlaps), 1), self._leadership, self._is_blind)

    @property
    def pods(self) -> int | None:
        return max((each.pods for each in self._workloads), default=None)

    @property
    def restarted(self) -> int | None:
        return self._if_known(sum(each.restarted for each in self._workloads), self._workloads, blind=False)

    @property
    def restarted_workloads(self) -> list[str]:
        return sorted({name for each in self._workloads for name in each.owners})

    @property
    def health(self) -> tuple[HealthCount, ...]:
        """The counts of the last trial that read conditions."""
        return next((each.health for each in reversed(self.observations) if each.health), ())

    @property
    def is_harmed(self) -> bool:
        return bool(self.refused or self.two_leaders or self.restarted)

    @property
    def facts(self) -> dict[str, str]:
        least, both = "at least " * bool(self.unwatched), self.two_leaders
        refused = f"{least}{self.refused} of {self.requests}"
        if self.refused is None:
            refused = UNKNOWN + (f" (none of {self.requests} while it watched)" if self.requests else "")
        return {
            "Requests refused": refused,
            "Longest with no leader": UNKNOWN if self.longest_gap is None else f"{least}{self.longest_gap:.1f} s",
            "Two leaders": UNKNOWN if both is None else f"for {least}{both} s" if both else "never",
            "Workload pods restarted": UNKNOWN if self.restarted is None else f"{least}{self.restarted} of {self.pods}",
        }

    @property
    def line(self) -> str:
        alarm = "REQUESTS WERE REFUSED. " * bool(self.refused)
        return f"Seen: {alarm}{'; '.join(f'{label.lower()}: {fact}' for label, fact in self.facts.items())}."

    def _if_known(self, figure: _Figure, parts: Sized, blind: bool) -> _Figure | None:
        """A figure of 0 counts only if the whole run was watched."""
        whole = 0 < len(parts) == len(self.observations) and not self.unwatched
        return figure if figure or (whole and not blind) else None

    @property
    def _is_blind(self) -> bool:
        """Whether the API server was unreachable for long. One lost response hides no more than the probe interval."""
        return any(each.seconds > _BLIND_SECONDS for each in self.unanswered)

    @property
    def _requests(self) -> list[Requests]:
        return [each.requests for each in self.observations if each.requests]

    @property
    def _leadership(self) -> list[Leadership]:
        return [each.leadership for each in self.observations if each.leadership]

    @property
    def _workloads(self) -> list[Workloads]:
        return [each.workloads for each in self.observations if each.workloads]


def of_run(run: Run) -> Evidence:
    first = next(iter(run.observations), None)
    from_start = first and first.from_rest and all(step.detail == "forward" for step in first.steps[:1])
    return Evidence(run.observations, None if from_start else datetime.fromisoformat(run.started_at).timestamp())


def of_last_leg(run: Run) -> Evidence:
    """The evidence since the run last started from rest: for a rollback, without the upgrade that it reverts."""
    starts = [at for at, each in enumerate(run.observations) if each.from_rest]
    return Evidence(run.observations[starts[-1] :]) if starts else of_run(run)
