"""A Proposal as Markdown: a page for a change request, or a comment on a pull request."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from textwrap import indent

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.api.review import LiveObjects, Review
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.engine.journal import DEFAULT_NAMESPACE
from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.kinds.procedure import Outline
from llmaz_migrate.model import kinds
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import ChecksFailed, Finding
from llmaz_migrate.model.redaction import scrubbed
from llmaz_migrate.model.words import counted, roughly, some
from llmaz_migrate.report import diffs, views
from llmaz_migrate.report.markdown import bullets, code, document, folded, listing, literal, prose, table
from llmaz_migrate.report.views import VERDICTS, named, totals

Rows = Sequence[Sequence[str]]
_LONGEST_VALUE = 200
_LONGEST_TEXT = 600  # of a comment's cell, or of a line of its lists
_OPEN_ROWS = 6
# GitHub takes 65,536 characters. A comment has one list of findings, and at most 12 other parts of a varying size.
_ROOM_FOR_FINDINGS = 14_000
_ROOM = 4_000
_ALL_OF_IT = "For all of it, run the check with `-o json`."
_SEVERITIES = ("error", "warning", "skipped")


def page(proposal: Proposal, command: Sequence[str], where: Sequence[str], trials: Sequence[Trial]) -> str:
    """`command` runs the proposal, and `where` are the flags that select its cluster and journal."""
    outline = proposal.outline
    if not proposal.has_work:
        return document([f"# Nothing to do: {prose(outline.title)}", f"Cluster: {literal(named(proposal.cluster))}"])

    def typed(*words: str) -> str:
        return shlex.join(["llmaz-migrate", words[0], *where, *words[1:]])

    if proposal.installs:
        facts = table(("", ""), ({"Cluster": named(proposal.cluster)} | outline.facts).items())
        return document(
            [f"# {prose(outline.title)}", facts, "## Commands", code(typed(*command)), *_uninstall(proposal, "##")]
        )
    takes = {"Takes": f"{roughly(outline.seconds)}, or longer if images must be pulled"}
    work = proposal.work
    diff = work.diff if work else None
    return document(
        [
            f"# {prose(outline.title)}",
            "**The checks refuse this change. See its risks.**" * proposal.refused,
            table(("", ""), ({"Cluster": named(proposal.cluster)} | outline.facts | takes).items()),
            "## The change",
            table(("Step", "Does"), views.step_lines(proposal.steps, most=10).items()),
            f"Dry run of its writes: {totals(each.result for each in trials)}." if trials else "",
            *(_contents(diff, None, _Section.whole) if diff else ()),
            "## Risks",
            bullets(_risks(proposal, trials)) or "The checks found none.",
            "## Commands",
            code(typed(*command)),
            "Each step ends in a checkpoint. To pause after a step, and to resume after a pause or a kill:",
            code(f"{typed(command[0], '--until=STEP', *command[1:])}\n{typed('apply')}"),
            "## How to check",
            code(f"{typed('report')}  # requests refused, gaps in leadership, workloads restarted\n{typed('status')}"),
            "## Rollback",
            _rollback(outline, typed("rollback")),
        ]
    )


def comment(review: Review, state_namespace: str) -> str:
    """The result of `upgrade --check`, with the verdict first. Many may read it, so it has no server's address."""
    proposal, outline = review.proposal, review.proposal.outline
    unchecked = _list("Not checked", (_item(each) for each in review.unchecked if each != outline.unreviewed))
    if not proposal.has_work:
        return document([f"## Nothing to do: {_line(outline.title)}", unchecked])
    if proposal.installs:
        facts = _Section("Details", ("", ""), list(outline.facts.items())).brief()
        return document(
            [f"## {VERDICTS['ready']}: {_line(outline.title)}", facts, unchecked, *_uninstall(proposal, "###")]
        )
    release = proposal.release
    journal = f" --state-namespace {state_namespace}" * (state_namespace != DEFAULT_NAMESPACE)
    rollback = f"llmaz-migrate rollback {release.flags}{journal}"
    context = f", context {proposal.cluster.context}" * bool(proposal.cluster.context)
    about = (
        "The checks found nothing to do." * (review.verdict == "ready"),
        outline.unreviewed,
        f"Release {release.release} in {release.namespace}{context}. The run takes {roughly(outline.seconds)}.",
    )
    steps = [*outline.facts.items(), *views.step_lines(proposal.steps).items()]
    said_elsewhere = [each for each in (outline.no_way_back, outline.unreviewed) if each]
    notices = (each for each in outline.notices if not any(said in each for said in said_elsewhere))
    return document(
        [
            f"## {VERDICTS[review.verdict]}: {_line(outline.title)}",
            _line(" ".join(about)),
            _findings(review.findings),
            _list("To do afterwards", (_item(f"{each.text}\n{each.command}") for each in review.afterwards)),
            f"### New in the chart's notes\n\n{_notes(review.new_notes.text)}" if review.new_notes.text else "",
            *(_contents(review.diff, review.live_objects, _Section.brief) if review.diff else ()),
            _list("During the upgrade", map(_item, notices)),
            f"### Rollback\n\n{_rollback(outline, rollback)}",
            unchecked,
            _Section("Details", ("", ""), (), steps, "The chart, the plans and the steps").brief(),
            folded("The chart's notes", _notes(review.notes) if review.notes else ""),
        ]
    )


def failure(error: MigrateError) -> str:
    """The comment where no upgrade could be planned."""
    title = VERDICTS["refused"] if isinstance(error, Refused) else "The upgrade could not be checked"
    if isinstance(error, ChecksFailed):
        return document([f"## {title}", _findings(error.findings)])
    return document([f"## {title}", _item(error.cause, error.remedy)])


def _uninstall(proposal: Proposal, level: str) -> Iterator[str]:
    yield f"{level} Rollback"
    yield "An install has none. To remove the release and all that its templates created:"
    yield code(f"helm uninstall {proposal.release.release} -n {proposal.release.namespace}")


def _rollback(outline: Outline, command: str) -> str:
    if outline.no_way_back:
        return f"**None.** {_line(outline.no_way_back)}"
    how = "From any step, or after the run. A failure rolls back automatically, unless only final steps are left."
    return f"{how}\n\n{code(command)}"


@dataclass(frozen=True)
class _Section:
    title: str
    columns: Sequence[str]
    rows: Rows
    minor: Rows = ()  # a comment folds these
    minor_title: str = "More"

    def whole(self) -> str:
        return f"### {self.title}\n\n{table(self.columns, [*self.rows, *self.minor])}"

    def brief(self) -> str:
        """The first rows, then folded those that have room."""
        cells = ([_short(cell, _LONGEST_TEXT) for cell in row] for row in (*self.rows, *self.minor))
        head, rule, *lines = table(self.columns, cells).split("\n")
        (shown, left_out), opened = _fitting(lines, _ROOM), min(len(self.rows), _OPEN_ROWS)
        first, rest = ("\n".join([head, rule, *part]) if part else "" for part in (shown[:opened], shown[opened:]))
        summary = f"{len(shown) - opened} more" if self.rows[opened:] else self.minor_title
        return "\n\n".join(filter(None, (f"### {self.title}", first, folded(summary, rest), left_out)))


def _contents(
    diff: Diff, live_objects: Mapping[str, LiveObjects] | None, shown: Callable[[_Section], str]
) -> Iterator[str]:
    rbac = [(str(each.object), "; ".join(each.added), "; ".join(each.removed)) for each in diff.rbac]
    sections = (
        _images(diff),
        _values(diff),
        _crds(diff, live_objects),
        _Section("RBAC", ("Object", "Added", "Removed"), rbac),
        _other_objects(diff),
    )
    yield from (shown(each) for each in sections if each.rows or each.minor)
    if unchanged := [each.title for each in sections if not (each.rows or each.minor)]:
        yield f"**No change:** {', '.join(unchanged)}."


def _images(diff: Diff) -> _Section:
    users = defaultdict(list)
    for each in diff.images:
        users[tuple(diffs.before_and_after(each))].append(f"{each.object.kind.name} {each.object.name}")
    rows = [(*map(_short, pair), some(dict.fromkeys(names))) for pair, names in users.items()]
    return _Section("Images", ("Before", "After", "Used by"), rows)


def _values(diff: Diff) -> _Section:
    rows = defaultdict(list)
    for each in diff.values:
        rows[each.source].append((diffs.key_of(each), *map(_short, diffs.before_and_after(each))))
    return _Section("Values", ("Key", "Before", "After"), rows["value"], rows["default"], "The chart's defaults")


def _crds(diff: Diff, live_objects: Mapping[str, LiveObjects] | None) -> _Section:
    rows = diffs.of_crds(diff, live_objects or {})
    if live_objects is None:
        return _Section("CRDs", ("Name", "Change"), [row[:2] for row in rows])
    used, unused = ([row for row in rows if (row[2] == diffs.NO_OBJECTS) == which] for which in (False, True))
    return _Section("CRDs", ("Name", "Change", "Live objects"), used, unused, "With no live objects")


def _other_objects(diff: Diff) -> _Section:
    refs = defaultdict(list)
    for each in (each for each in diff.objects if each.object.kind != kinds.CRD):
        refs[each.verb].append(each.object)
    changed = [(f"change {len(its)}", some(its, 50))] if (its := refs.pop("change", [])) else []
    rows = [(f"{verb} {len(its)}", some(its, 50)) for verb, its in refs.items()]
    return _Section("Other objects", ("Change", "Objects"), rows, changed, "Changed in place")


def _findings(findings: Iterable[Finding]) -> str:
    ordered = sorted(findings, key=lambda each: _SEVERITIES.index(each.severity))
    items = (
        _item(
            each.cause, each.remedy * (each.severity != "skipped"), f"**{each.severity.capitalize()}** `{each.code}`: "
        )
        for each in ordered
    )
    return _list("Findings", items, _ROOM_FOR_FINDINGS)


def _item(text: str, remedy: str = "", lead: str = "") -> str:
    """A bullet. The lines after the first of `text` name objects, and keep their line breaks."""
    first, _, details = text.strip().partition("\n")
    if not details:
        return f"- {lead}{_line(first)} {_line(remedy)}".rstrip()
    return (
        f"- {lead}{_line(first)}\n"
        + indent(f"{listing(_short(details, 2 * _LONGEST_TEXT))}\n{_line(remedy)}", "  ").rstrip()
    )


def _list(title: str, items: Iterable[str], room: int = _ROOM) -> str:
    shown, left_out = _fitting(list(items), room)
    return "\n\n".join(filter(None, (f"### {title}", "\n".join(shown), left_out))) if shown or left_out else ""


def _notes(text: str) -> str:
    block = listing(_short(text, _ROOM - 100))
    return block if len(block) <= _ROOM else _ALL_OF_IT  # a fence is as long as the longest run of backticks


def _fitting(lines: Sequence[str], room: int) -> tuple[Sequence[str], str]:
    """The first lines that fit in `room` characters, and a sentence on any others."""
    number = sum(size <= room for size in accumulate(len(line) + 1 for line in lines))
    left = len(lines) - number
    return lines[:number], f"{counted(left, 'more line')} did not fit. {_ALL_OF_IT}" if left else ""


def _line(text: str) -> str:
    return prose(_short(text, _LONGEST_TEXT))


def _short(text: str, most: int = _LONGEST_VALUE) -> str:
    text = scrubbed(text)  # first, since a part of a secret would not be recognized
    return text if len(text) <= most else f"{text[:most]}..."


def _risks(proposal: Proposal, trials: Sequence[Trial]) -> Iterator[str]:
    for each in proposal.findings:
        yield f"{each.severity.capitalize()} `{each.code}`: {each.cause} {each.remedy}"
    yield from (f"Rejected: {each.change.target}: {each.detail}" for each in trials if each.result == "rejected")
    yield from proposal.outline.notices
    yield from (f"Left unchanged: {each}" for each in proposal.outline.left)
