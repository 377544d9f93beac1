"""A Proposal as a page to paste into a change request."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.model import kinds
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.words import roughly, some
from llmaz_migrate.report import diffs, views
from llmaz_migrate.report.markdown import bullets, code, document, literal, prose, table
from llmaz_migrate.report.views import named, totals

_LONGEST_CELL = 200
_OF_A_CRD = {
    "create": "new",
    "change": "fields outside the schemas; see --diff",
    "keep": "removed from the release, but not deleted",
}


def page(proposal: Proposal, command: Sequence[str], where: Sequence[str], trials: Sequence[Trial]) -> str:
    """`command` runs the proposal, and `where` are the flags that select its cluster and journal."""
    outline = proposal.outline
    if not proposal.has_work:
        return document([f"# Nothing to do: {prose(outline.title)}", f"Cluster: {literal(named(proposal.cluster))}"])

    def typed(*words: str) -> str:
        return shlex.join(["llmaz-migrate", words[0], *where, *words[1:]])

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
            *(_contents(diff) if diff else ()),
            "## Risks",
            bullets(_risks(proposal, trials)) or "The checks found none.",
            "## Commands",
            code(typed(*command)),
            "Each step ends in a checkpoint. To pause after a step, and to resume after a pause or a kill:",
            code(f"{typed(command[0], '--until=STEP', *command[1:])}\n{typed('apply')}"),
            "## How to check",
            code(f"{typed('report')}  # requests refused, gaps in leadership, workloads restarted\n{typed('status')}"),
            "## Rollback",
            "From any step, or after the run. A failure rolls back automatically, unless only final steps are left.",
            code(typed("rollback")),
        ]
    )


def _contents(diff: Diff) -> Iterator[str]:
    crds, others = defaultdict(list), defaultdict(list)
    for each in diff.objects:
        if each.object.kind == kinds.CRD:
            crds["; ".join(each.schema) or _OF_A_CRD[each.verb]].append(each.object.name)
        else:
            others[each.verb].append(each.object)
    images = [(str(each.object), each.container, *map(_short, diffs.before_and_after(each))) for each in diff.images]
    values = [(diffs.key_of(each), *map(_short, diffs.before_and_after(each))) for each in diff.values]
    rbac = [(str(each.object), "; ".join(each.added), "; ".join(each.removed)) for each in diff.rbac]
    yield _section("Images", ("Object", "Container", "Before", "After"), images)
    yield _section("Values", ("Key", "Before", "After"), values)
    yield _section("CRDs", ("Name", "Change"), [(some(names, 50), change) for change, names in crds.items()])
    yield _section("RBAC", ("Object", "Added", "Removed"), rbac)
    yield _section("Other objects", ("Change", "Objects"), [(verb, some(refs, 50)) for verb, refs in others.items()])


def _section(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return f"### {title}\n\n{table(columns, rows) if rows else 'No change.'}"


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."


def _risks(proposal: Proposal, trials: Sequence[Trial]) -> Iterator[str]:
    for each in proposal.findings:
        yield f"{each.severity.capitalize()} `{each.code}`: {each.cause} {each.remedy}"
    yield from (f"Rejected: {each.change.target}: {each.detail}" for each in trials if each.result == "rejected")
    yield from proposal.outline.notices
    yield from (f"Left unchanged: {each}" for each in proposal.outline.left)
