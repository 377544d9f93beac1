"""A Proposal as a page to paste into a change request."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.model import kinds
from llmaz_migrate.model.diff import Diff, ImageChange, ValueChange
from llmaz_migrate.model.words import roughly, some
from llmaz_migrate.report import changes
from llmaz_migrate.report.markdown import bullets, code, document, literal, prose, table
from llmaz_migrate.report.views import named

_LONGEST_CELL = 200
_OF_A_CRD = {
    "create": "new",
    "change": "other fields than the schemas; see --diff",
    "keep": "leaves the release, and stays",
}


def page(proposal: Proposal, command: Sequence[str], where: Sequence[str], trials: Sequence[Trial] | None) -> str:
    """`command` carries it out, and `where` are the flags that choose its cluster and journal."""
    outline = proposal.outline
    if not proposal.has_work:
        return document([f"# Nothing to do: {prose(outline.title)}", f"Cluster: {literal(named(proposal.cluster))}"])

    def typed(*words: str) -> str:
        return shlex.join(["llmaz-migrate", words[0], *where, *words[1:]])

    takes = {"Takes": f"{roughly(outline.seconds)}, and longer where images must be pulled"}
    work = proposal.work
    diff = work.procedure.diff(work.snapshot, work.reading) if work and work.is_new else None
    return document(
        [
            f"# {prose(outline.title)}",
            "**The checks refuse this change. See its risks.**" * proposal.refused,
            table(("", ""), ({"Cluster": named(proposal.cluster)} | outline.facts | takes).items()),
            "## The change",
            table(("Step", "Does"), changes.by_step(proposal.steps, most=10).items()),
            _tried(trials) if trials is not None else "",
            *(_contents(diff) if diff else ()),
            "## Risks",
            bullets(_risks(proposal, trials or ())) or "The checks found none.",
            "## Commands",
            code(typed(*command)),
            "Each step ends in a checkpoint. To pause after one, and to go on from there or after a kill:",
            code(f"{typed(command[0], '--until=STEP', *command[1:])}\n{typed('apply')}"),
            "## How to check",
            code(f"{typed('report')}  # requests refused, gaps in leadership, workloads restarted\n{typed('status')}"),
            "## The way back",
            "From any step, or after the end. A step that fails starts it by itself, but for `clean-up` and `storage`.",
            code(typed("rollback")),
        ]
    )


def _contents(diff: Diff) -> Iterator[str]:
    def sides(change: ImageChange | ValueChange) -> list[str]:
        return [_short("(none)" if each is None else each) for each in (change.before, change.after)]

    crds = defaultdict(list)
    for crd in (each for each in diff.objects if each.object.kind == kinds.CRD):
        crds["; ".join(crd.schema) or _OF_A_CRD[crd.verb]].append(crd.object.name)
    others = [each for each in diff.objects if each.object.kind != kinds.CRD]
    by_verb = {
        verb: [each.object for each in others if each.verb == verb] for verb in ("create", "change", "delete", "keep")
    }
    sections: list[tuple[str, tuple[str, ...], list[Sequence[str]]]] = [
        (
            "Images",
            ("Object", "Container", "Before", "After"),
            [(str(each.object), each.container, *sides(each)) for each in diff.images],
        ),
        (
            "Values",
            ("Key", "Before", "After"),
            [(each.key + " (default)" * (each.source == "default"), *sides(each)) for each in diff.values],
        ),
        (
            "CRDs",
            ("Name", "Change"),
            [(some(names, 50), said) for said, names in crds.items()],
        ),
        (
            "RBAC",
            ("Object", "Added", "Removed"),
            [(str(each.object), "; ".join(each.added), "; ".join(each.removed)) for each in diff.rbac],
        ),
        ("Other objects", ("Change", "Objects"), [(verb, some(refs, 50)) for verb, refs in by_verb.items() if refs]),
    ]
    for title, columns, rows in sections:
        yield f"### {title}"
        yield table(columns, rows) if rows else "No change."


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."


def _risks(proposal: Proposal, trials: Sequence[Trial]) -> Iterator[str]:
    for each in proposal.findings:
        yield f"{each.severity.capitalize()} `{each.code}`: {each.cause} {each.remedy}"
    yield from (f"Rejected: {each.change.target}: {each.detail}" for each in trials if each.result == "rejected")
    yield from proposal.outline.notices
    yield from (f"Left as it is: {each}" for each in proposal.outline.left)


def _tried(trials: Sequence[Trial]) -> str:
    totals = Counter(each.result for each in trials)
    return f"Dry run of its writes: {', '.join(f'{number} {result}' for result, number in totals.items()) or 'none'}."
