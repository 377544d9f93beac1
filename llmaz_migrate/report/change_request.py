"""A Proposal as a page to paste into a change request."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.model.words import roughly
from llmaz_migrate.report import changes
from llmaz_migrate.report.markdown import bullets, code, document, literal, prose, table
from llmaz_migrate.report.views import named


def page(proposal: Proposal, command: Sequence[str], where: Sequence[str], trials: Sequence[Trial] | None) -> str:
    """`command` carries it out, and `where` are the flags that choose its cluster and journal."""
    outline = proposal.outline
    if not proposal.has_work:
        return document([f"# Nothing to do: {prose(outline.title)}", f"Cluster: {literal(named(proposal.cluster))}"])

    def typed(*words: str) -> str:
        return shlex.join(["llmaz-migrate", words[0], *where, *words[1:]])

    takes = {"Takes": f"{roughly(outline.seconds)}, and longer where images must be pulled"}
    steps = [(step.name, "; ".join(changes.lines(step)) or "checks only") for step in proposal.steps]
    return document(
        [
            f"# {prose(outline.title)}",
            "**The checks refuse this change. See its risks.**" * proposal.refused,
            table(("", ""), ({"Cluster": named(proposal.cluster)} | outline.facts | takes).items()),
            "## The change",
            table(("Step", "Does"), steps),
            _tried(trials) if trials is not None else "",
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


def _risks(proposal: Proposal, trials: Sequence[Trial]) -> Iterator[str]:
    for each in proposal.findings:
        yield f"{each.severity.capitalize()} `{each.code}`: {each.cause} {each.remedy}"
    yield from (f"Rejected: {each.change.target}: {each.detail}" for each in trials if each.result == "rejected")
    yield from proposal.outline.notices
    yield from (f"Left as it is: {each}" for each in proposal.outline.left)


def _tried(trials: Sequence[Trial]) -> str:
    totals = Counter(each.result for each in trials)
    return f"Dry run of its writes: {', '.join(f'{number} {result}' for result, number in totals.items()) or 'none'}."
