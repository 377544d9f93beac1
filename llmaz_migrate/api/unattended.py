"""Applying a command that nobody watches: it waits for other runs, and rolls back one that was left unfinished."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from llmaz_migrate.api.history import Unfinished, reopened
from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.proposer import Proposer
from llmaz_migrate.api.results import Outcome, Proposal, Work
from llmaz_migrate.api.runner import Runner
from llmaz_migrate.catalog.parameters import TIMINGS, resolve
from llmaz_migrate.engine.lock import Busy
from llmaz_migrate.errors import BadInput, MigrateError
from llmaz_migrate.helm import flags, records
from llmaz_migrate.kinds.revisions import upgrade_in
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import Selection, Subject

_ONE_WAY = ("no-rollback", "data-changed")  # the checks which say that the new version may have changed its data


@dataclass
class Unattended:
    migrator: Migrator
    proposer: Callable[[], Proposer]  # each call reads the journal again
    runner: Runner
    selection: Selection
    on_proposal: Callable[[Proposal], None]
    _began: float = field(default_factory=time.monotonic)

    def apply(self, propose: Callable[[], Proposal]) -> Outcome:
        if not (self.selection.release and self.selection.namespace):
            raise BadInput("An unattended run needs the release and its namespace.", "Give both to Migrator.")
        self._await_turn(Subject(((self.selection.release, self.selection.namespace),)))
        while True:
            try:
                proposal = propose()
            except Unfinished as blocked:
                self._settle(blocked)
                continue
            if (outcome := self._attempt(proposal)) and not _may_be_outdated(proposal.work):
                with suppress(MigrateError):  # the run itself is done
                    self._forget_pruned(proposal.work)
                return outcome

    def _attempt(self, proposal: Proposal) -> Outcome | None:
        """None if another run came first, and has ended."""
        if not (proposal.refused and self._is_overtaken(proposal.work)):
            self.on_proposal(proposal)
            with suppress(Busy):
                return self.migrator.apply(proposal)
        self._await_turn(proposal.subject)
        return None

    def _is_overtaken(self, work: Work | None) -> bool:
        """Whether the checks may have seen another run's work."""
        runs = self.proposer().history.overlapping(work.subject) if work else []
        return bool(work and any(run not in work.journal_seen for run in runs))

    def _settle(self, blocked: Unfinished) -> None:
        """Waits for the run. If it stays unfinished, it is rolled back, or finished where that would risk data."""
        self._await_turn(self.proposer().history.subject(blocked.run))
        proposer = self.proposer()
        # If it has advanced, the command is planned again: it may be the same command.
        if not (run := next((run for run in proposer.history.runs if _is_same(run, blocked.run)), None)):
            return
        # Another release's run may have been paused on purpose. A pipeline's was not, and its retry may come after us.
        if run not in proposer.runs and not _is_as_helm(run):
            raise blocked
        proposer = replace(proposer, run_options=replace(proposer.run_options, release=None, namespace=None))
        undo = proposer.rolled_back(run.id, {})
        is_one_way = any(each.code in _ONE_WAY and each.severity != "skipped" for each in undo.findings)
        self._attempt(proposer.resumed(run, {}) if is_one_way and run.direction == "forward" else undo)

    def _await_turn(self, subject: Subject) -> None:
        self.runner.await_turn(float(resolve(TIMINGS, {})["lock-duration"]), subject.claims, self._began)

    def _forget_pruned(self, work: Work | None) -> None:
        """Deletes the journals of runs whose previous revision was pruned, or each sync would add a Secret for good."""
        if not (work and (upgrade := upgrade_in(work.snapshot)) and (release := upgrade.release)):
            return
        kept = {each.number for each in records.history(self.migrator.reading(), release)}
        pruned = []
        for run in (run for run in work.journal_seen if run.finished and run.id != work.run.id):
            old = upgrade_in(reopened(run)[1])
            if old and old.chart.as_helm and old.release and old.release.revision not in kept:
                pruned += [run.id] * self.selection.has((old.release.name, old.release.namespace))
        if pruned:
            self.migrator.forget(pruned)


def _is_same(run: Run, other: Run) -> bool:
    return (run.id, run.state, run.checkpoint) == (other.id, other.state, other.checkpoint)


def _is_as_helm(run: Run) -> bool:
    upgrade = upgrade_in(reopened(run)[1])
    return bool(upgrade and upgrade.chart.as_helm)


def _may_be_outdated(work: Work | None) -> bool:
    """Whether it finishes a run whose post-renderer may have read other files than it would today."""
    upgrade = upgrade_in(work.snapshot) if work and not work.is_new and work.run.direction == "forward" else None
    return bool(upgrade and flags.post_renderer(upgrade.chart.flags))
