"""`upgrade --check`: plans an upgrade with no write, and with read permissions alone if need be."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any, NoReturn

from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.proposer import Proposer, graded
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.api.review import LiveObjects, Review
from llmaz_migrate.crds.versions import kind_in
from llmaz_migrate.engine import permissions, state
from llmaz_migrate.engine.dry_run import NO_PERMISSION
from llmaz_migrate.engine.journal import Journal
from llmaz_migrate.engine.needs import NotedReading
from llmaz_migrate.engine.read_only import ReadOnlyPastForbidden, ReadOnlyReading
from llmaz_migrate.errors import BadInput, MigrateError
from llmaz_migrate.kinds.procedure import Outline
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.new_notes import NewNotes

_EXAMPLES = 3
_ABOUT_THE_CHECK = ("schema-only", "forbidden-read", "unchecked", "conditions-unread", "pods-unchecked")
_DENIAL = re.compile(r'is forbidden: User "[^"]*" cannot (.*)')
_POD_LOG = re.compile(r"the log of \S+ ends: .*")
_OF_AN_INSTALL = "Whether Helm can install it. The release does not exist, so the chart was only rendered."
_OPTIONAL_COMMANDS = ("llmaz-migrate rollback", "llmaz-migrate verify")


class Checker(Migrator):
    """A Migrator that writes nothing. Its proposals are for `review`, and cannot be applied."""

    _is_journal_unread = False

    def review(self, proposal: Proposal) -> Review:
        if not (work := proposal.work):
            return Review(proposal, unchecked=(*[_OF_AN_INSTALL] * proposal.installs, *self._unread_journal()))
        reading, diff, outline = work.reading, work.diff, proposal.outline
        assert isinstance(reading, ReadOnlyReading)
        previous_notes, notes = work.dry_run_result.notes if work.dry_run_result else ("", "")
        new_notes = NewNotes.between(previous_notes, notes)
        own = graded((*self._of_journal(work), *to_read(outline, new_notes)), work.procedure)
        undecided = [each for each in proposal.findings if _is_undecided(each, reading)]
        live_objects = dict(_live_objects(reading, diff)) if diff else {}
        unchecked = (outline.unreviewed, *_unchecked(work, reading, undecided), *self._unread_journal())
        return Review(
            proposal,
            findings=tuple(each for each in (*proposal.findings, *own) if each not in undecided),
            afterwards=tuple(each for each in outline.afterwards if not each.command.startswith(_OPTIONAL_COMMANDS)),
            unchecked=tuple(filter(None, unchecked)),
            diff=diff,
            live_objects=live_objects,
            notes=notes,
            new_notes=new_notes,
        )

    def apply(self, proposal: Proposal, **_: Any) -> NoReturn:
        raise BadInput("A check changes nothing.", "Plan the upgrade again without --check.")

    def _remove_leftovers(self) -> None:
        """The next upgrade deletes them."""

    def _proposer(self, runs: list[Run] | None = None) -> Proposer:
        try:
            usual = super()._proposer(runs)
        except Forbidden:  # the journal holds keys, so few may read it
            usual, self._is_journal_unread = super()._proposer([]), True
        return _ReadOnlyProposer(**{field.name: getattr(usual, field.name) for field in fields(usual)})

    def _unread_journal(self) -> Iterator[str]:
        if self._is_journal_unread:
            yield f"Whether an earlier run is unfinished: no permission to list secrets in {self._state_namespace}."

    def _of_journal(self, work: Work) -> Findings:
        if not work.is_new:
            cause = f"Run {work.run.id} of this upgrade is unfinished."
            yield warning("run-unfinished", cause, "The same command without --check finishes it.")
        elif permissions.is_admin(work.reading, [""]):
            journal = Journal(self._clusters.home, self._state_namespace)
            for trial in state.trials(self._clusters, journal, work.run):
                if trial.result == "rejected":
                    yield error("rejected", f"The API server rejects {trial.change.target}.", trial.detail)


@dataclass(frozen=True)
class _ReadOnlyProposer(Proposer):
    def _permitted(self, propose: Callable[[NotedReading], Proposal]) -> Proposal:
        """A denied read is a failure of the check, and no refusal of the upgrade."""
        try:
            return propose(ReadOnlyReading(self.clusters))
        except Forbidden as refusal:
            reading = ReadOnlyPastForbidden(self.clusters)
            with suppress(MigrateError):  # such as "not installed", which was concluded from a denied read
                propose(reading)
            # The Secrets of other namespaces are optional, and nobody should be told to grant them.
            others = sorted(str(each) for each in reading.denied if each.resource != "secrets" or each.namespace)
            raise MigrateError(
                f"A read is denied: {refusal.message}." + f"\nNo permission to {some(others, 50)}." * bool(others),
                "Grant the RBAC rules under 'Checking a pull request' in docs/reports.md, and give -n NAMESPACE.",
            ) from refusal


def to_read(outline: Outline, new_notes: NewNotes) -> Findings:
    """What refuses no upgrade, but a reviewer must know."""
    if outline.no_way_back:
        yield warning("irreversible", outline.no_way_back, "Take a backup first.")
    if new_notes.warns:
        yield warning("chart-notes", "The chart's notes have a new warning.", "Read what is new in them.")


def _is_undecided(finding: Finding, reading: ReadOnlyReading) -> bool:
    """Whether it follows from what the check may not do, and says nothing of the upgrade."""
    if finding.code == "required":  # a plan requires an object, which cannot be seen
        return any(f"needs a {kind.name}" in finding.cause for kind in reading.unlisted)
    return finding.code in _ABOUT_THE_CHECK or is_denial(finding.cause)


def is_denial(cause: str) -> bool:
    """Whether the check itself was denied a request. A denial in a pod's log is a fault of the cluster."""
    own = _POD_LOG.sub("", cause)
    return "You may not " in own or bool(_DENIAL.search(own))


def _unchecked(work: Work, reading: ReadOnlyReading, undecided: Sequence[Finding]) -> Iterator[str]:
    for each in (each for each in undecided if each.code != "conditions-unread"):
        # Such a finding takes the denial for a fault of the cluster, so its own text would mislead.
        denial = _DENIAL.search(each.cause)
        yield f"The check `{each.code}`: no permission to {denial[1]}." if denial else each.cause
    if reading.unlisted:
        resources = sorted({f"{reading.plural(kind)}.{kind.group}".rstrip(".") for kind in reading.unlisted})
        yield f"Whether the live objects fit the new CRDs and the plans: no permission to list {some(resources, 10)}."
    trials = work.dry_run_result.trials if work.dry_run_result else ()
    if unsent := sum(each.detail == NO_PERMISSION for each in trials):
        yield f"Whether the API server accepts {counted(unsent, 'write')}: a dry run needs permission to write."
    if reading.unprobed:
        yield "Whether the webhooks respond: no permission to create pods/proxy."
    if reading.denied:
        denied = sorted(f"{each}{' cluster-wide' * (not each.namespace)}" for each in reading.denied)
        yield f"Whatever needs permission to {some(denied, 10)}."
    if not permissions.is_admin(reading, [""]):
        yield "Whether the user who upgrades has the permissions for it."


def _live_objects(reading: ReadOnlyReading, diff: Diff) -> Iterator[tuple[str, LiveObjects]]:
    for ref in (each.object for each in diff.objects if each.object.kind == kinds.CRD):
        if (crd := reading.get(ref)) and (kind := kind_in(crd)) and reading.serves(kind):
            number = reading.count(kind)
            examples = islice(reading.scan(kind, metadata_only=True), _EXAMPLES) if number else ()
            yield ref.name, LiveObjects(None if kind in reading.unlisted else number, tuple(map(Ref.of, examples)))
