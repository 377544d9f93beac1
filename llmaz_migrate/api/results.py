"""The values that the API returns."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.kinds.procedure import AnyProcedure, ChartProcedure, DryRunResult, Health, NextStep, Outline
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import ChecksFailed, Finding, errors
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.run import Parameters, Run
from llmaz_migrate.model.subject import Selection, Subject
from llmaz_migrate.observe.evidence import Evidence


@dataclass(frozen=True, slots=True)
class Work:
    """What `apply` needs of a Proposal. Not public: it holds Secrets."""

    run: Run
    procedure: AnyProcedure
    snapshot: Frozen
    reading: Reading
    journal_seen: list[Run]
    subject: Subject
    dry_run_result: DryRunResult | None = None

    @property
    def diff(self) -> Diff | None:
        """Only a new upgrade has one."""
        return self.procedure.diff() if self.is_new and isinstance(self.procedure, ChartProcedure) else None

    @property
    def is_new(self) -> bool:
        return all(run.id != self.run.id for run in self.journal_seen)


class Install(Protocol):
    """What `apply` needs to install a release. An install has no journal, and no rollback."""

    @property
    def subject(self) -> Subject: ...

    @property
    def timings(self) -> Parameters: ...

    @property
    def step(self) -> Step: ...

    def outline(self) -> Outline: ...

    def is_current(self, live: Live) -> bool: ...

    def afterwards(self, live: Live) -> tuple[NextStep, ...]: ...


@dataclass(frozen=True, slots=True)
class Proposal:
    """What a run would do. Creating one changes nothing, except for scratch CRDs that it deletes again."""

    cluster: ClusterIdentity
    outline: Outline
    findings: tuple[Finding, ...] = ()
    steps: tuple[StepPreview, ...] = field(default=(), repr=False)
    work: Work | None = field(default=None, repr=False)
    install: Install | None = field(default=None, repr=False)

    @property
    def has_work(self) -> bool:
        return self.work is not None or self.installs

    @property
    def installs(self) -> bool:
        """Whether --install installs a release that is absent."""
        return self.install is not None

    @property
    def subject(self) -> Subject:
        planned = self.work or self.install
        return planned.subject if planned else Subject()

    @property
    def resumes(self) -> str | None:
        """The run that this continues or rolls back."""
        return self.work.run.id if self.work and not self.work.is_new else None

    @property
    def release(self) -> Selection:
        return Selection.of(self.subject)

    @property
    def continues(self) -> bool:
        """Whether some of its steps are done already."""
        return bool(self.work and self.work.run.checkpoint)

    @property
    def refused(self) -> bool:
        return bool(errors(self.findings))

    def raise_if_refused(self) -> None:
        if self.refused:
            raise ChecksFailed(self.findings)

    def raise_if_unfit_for_dry_run(self) -> None:
        """A rejected write is what a dry run is there to show."""
        if any(finding.code != "rejected" for finding in errors(self.findings)):
            raise ChecksFailed(self.findings)


@dataclass(frozen=True, slots=True)
class Seen:
    """What the observer saw during a run. None is unknown."""

    text: str
    requests: int | None
    refused: int | None
    harmed: bool

    @staticmethod
    def of(seen: Evidence) -> "Seen":
        return Seen(seen.line, seen.requests, seen.refused, seen.is_harmed)


@dataclass(frozen=True, slots=True)
class Report:
    """The report on a run, or on a command that was observed."""

    title: str
    cluster: ClusterIdentity
    result: str
    started_at: str
    evidence: Evidence
    run_id: str | None = None
    versions: tuple[str, str] | None = None  # before and after


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Literal["applied", "rolled back", "paused", "nothing to do"]
    title: str
    run_id: str | None = None
    checkpoint: str | None = None
    seconds: float = 0.0
    afterwards: tuple[NextStep, ...] = ()
    left: tuple[str, ...] = ()
    """What a rollback has not undone."""
    seen: Seen | None = None


@dataclass(frozen=True, slots=True)
class RunSummary:
    id: str
    plan: str
    title: str
    started_at: str
    state: str
    checkpoint: str | None
    release: str | None = None
    namespace: str | None = None
    lock_holder: str = ""
    """The process that is working on it."""


@dataclass(frozen=True, slots=True)
class Status:
    cluster: ClusterIdentity
    runs: tuple[RunSummary, ...]
    lock_holder: str
    health: Health
    afterwards: tuple[NextStep, ...]
