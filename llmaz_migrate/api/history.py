"""The journal's runs, by the release that each belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from llmaz_migrate.catalog import loader
from llmaz_migrate.engine.journal import Journal, snapshot_of
from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.formats.journal import FIND_CONTROLLERS, migrated
from llmaz_migrate.handover.probes import CONFIGURATION
from llmaz_migrate.kinds.procedure import AnyProcedure, RunOptions, procedure_for
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import NAMESPACE
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.run import Direction, Run
from llmaz_migrate.model.subject import Selection, Subject


class Unfinished(Refused):
    """A run has to be finished or rolled back first."""

    def __init__(self, run: Run, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.run = run


def reopened(run: Run) -> tuple[AnyProcedure, Frozen]:
    procedure = procedure_for(loader.from_stored(run.plan), RunOptions(run.id, run.parameters))
    return procedure, snapshot_of(run, procedure.snapshot_type)


def in_direction(run: Run, direction: Direction, procedure: AnyProcedure, live: Live) -> Run:
    if direction == run.direction:
        return run
    if FIND_CONTROLLERS in run.deferred and run.finished:
        from llmaz_migrate.formats import controllers  # it imports the whole upgrade

        run = controllers.found(run, live)
    snapshot = procedure.on_reversal(snapshot_of(run, procedure.snapshot_type), run)
    return run.with_snapshot(snapshot).towards(direction)


def stored_runs(journal: Journal) -> list[Run]:
    return list(map(migrated, journal.runs()))


def cluster_scoped(refs: Iterable[Ref]) -> frozenset[str]:
    """The cluster-scoped objects, except Namespaces, which releases share without harm."""
    return frozenset(str(ref) for ref in refs if not ref.namespace and ref.kind != NAMESPACE)


def in_common(one: frozenset[str], other: frozenset[str]) -> list[str]:
    """The shared objects. Each move recreates the probe's webhook configuration, so the lock alone guards it."""
    return sorted(one & other - {str(CONFIGURATION)})


def subject_of(run: Run, procedure: AnyProcedure, snapshot: Frozen) -> Subject:
    subject = procedure.footprint(snapshot).subject
    return replace(subject, shared=subject.shared.union(run.shared, cluster_scoped(subject.objects)))


@dataclass(frozen=True)
class History:
    runs: list[Run]
    """All runs of the cluster, oldest first."""

    def subject(self, run: Run) -> Subject:
        return self._subjects[run.id]

    def selected(self, selection: Selection) -> list[Run]:
        """The selected releases' runs, and those that have no release, as under Argo CD, but the same objects."""
        if not selection:
            return self.runs
        named = [each for each in self._subjects.values() if selection.covers(each)]
        related = [one for one in self._subjects.values() if not one.releases and any(map(one.has_history_of, named))]
        return [run for run in self.runs if self.subject(run) in (*named, *related)]

    def of(self, subject: Subject) -> list[Run]:
        return [run for run in self.runs if subject.has_history_of(self.subject(run))]

    def overlapping(self, subject: Subject) -> list[Run]:
        """The subject's own runs, and those of releases with which it shares an object."""
        others = ((run, self.subject(run)) for run in self.runs)
        return [run for run, its in others if subject.has_history_of(its) or in_common(subject.shared, its.shared)]

    def named(self, run_id: str | None, selection: Selection) -> Run | None:
        """The run with that id. With none, the latest unfinished run, or else the latest."""
        runs = self.selected(selection)
        if run_id is None:
            return next(reversed([run for run in runs if not run.finished] or runs), None)
        if not (found := next((run for run in self.runs if run.id == run_id), None)):
            raise Refused(f"The journal has no run {run_id!r}.", "See its runs: llmaz-migrate status")
        if found not in runs:
            raise Refused(f"Run {run_id} ({found.title}) is not for {selection}.", "Leave out --release and -n.")
        return found

    @cached_property
    def _subjects(self) -> dict[str, Subject]:
        return {run.id: _stored_subject(run) for run in self.runs}


def _stored_subject(run: Run) -> Subject:
    try:
        return subject_of(run, *reopened(run))
    except MigrateError:  # the runs are worth showing even if a journal was edited
        return Subject()
