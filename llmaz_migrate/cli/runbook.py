"""runbook."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from llmaz_migrate.cli.options import Choices, Common, PlanName, spread
from llmaz_migrate.cli.plan import WORK_TO_DO
from llmaz_migrate.errors import BadInput

if TYPE_CHECKING:
    from llmaz_migrate.cli.session import Session
    from llmaz_migrate.helm.chart import Chart


@spread
def runbook(
    choices: Choices,
    common: Common,
    name: PlanName = None,
    start: Annotated[str | None, Option("--from", metavar="VERSION", help="Default: the one before --to.")] = None,
    end: Annotated[str | None, Option("--to", metavar="VERSION", help="Default: the newest version.")] = None,
    from_chart: Annotated[str | None, Option(metavar="CHART", help="The previous chart, at version --from.")] = None,
    to_chart: Annotated[str | None, Option(metavar="CHART", help="The new chart, at version --to.")] = None,
    values: Annotated[
        list[Path] | None, Option("--values", "-f", metavar="FILE", help="With charts: a values file. Repeatable.")
    ] = None,
    check: Annotated[bool, Option("--check", help="With charts: exit 4 if their users must act.")] = False,
    draft: Annotated[
        Path | None, Option(metavar="FILE", help="With charts: start the release plan in a new file.")
    ] = None,
) -> None:
    """Print a plan's steps as Markdown, to run by hand. Changes nothing.

    With --from-chart and --to-chart, print the "Action Required" section of a release note for any chart, rendered
    with the Helm values of -f and --set. With only --from or --to, print llmaz's. Neither needs a cluster.

    \b
    Examples:
      llmaz-migrate runbook > move-lws.md
      llmaz-migrate runbook --from v0.1.2 --to v0.1.4
      llmaz-migrate runbook --from-chart lws-0.7.0.tgz --to-chart ./charts/lws --check
      llmaz-migrate runbook --from-chart old.tgz --to-chart new.tgz -f values.yaml --set crds.enabled=true
    """
    from llmaz_migrate import api
    from llmaz_migrate.cli.session import parameters, session
    from llmaz_migrate.report import data, views
    from llmaz_migrate.runbook import by_hand, release_note

    with session(common) as current:
        if from_chart or to_chart or check or draft:
            if not (from_chart and to_chart) or name or replace(choices, assignments=None) != Choices():
                raise api.BadInput(
                    "A note on two charts takes both --from-chart and --to-chart, and no plan or parameter.",
                    "For example: llmaz-migrate runbook --from-chart OLD.tgz --to-chart NEW.tgz --check",
                )
            charts = _with_values([(from_chart, start), (to_chart, end)], values or [], choices.assignments or [])
            must_act = _of_charts(current, charts, draft)
            raise Exit(WORK_TO_DO if check and must_act else 0)
        if values and (name or values[1:]):
            raise BadInput("Values files are only for --from-chart and --to-chart.", "Give one plan, or both charts.")
        name, given = str(values[0]) if values else name, parameters(choices)  # as kubectl's -f, it names the plan
        if start is None and end is None:
            proposal = current.migrator.plan(api.load(name) if name else None, given)
            page = by_hand.page(proposal)
            if not (proposal.has_work or current.as_json):
                views.nothing_to_do(current.err, proposal.outline.title, proposal.cluster)
        elif name or given:
            raise api.BadInput(
                "--from and --to name versions, and cannot be combined with a plan or a parameter.",
                "Leave one or the other out. For namespaces, use --from-namespace and --to-namespace.",
            )
        else:
            page = release_note.page(start, end)
        current.show(page, lambda text: data.envelope("runbook", markdown=text), lambda _, text: print(text, end=""))


def _with_values(references: list[tuple[str, str | None]], files: list[Path], pairs: list[str]) -> list["Chart"]:
    from llmaz_migrate.helm.chart import Chart
    from llmaz_migrate.text.reader import read_text
    from llmaz_migrate.values.rewrite import rewritten

    texts = tuple(rewritten(read_text(path), [], str(path)).text for path in files)
    flags = tuple(("--set", pair) for pair in pairs)
    return [Chart(reference=chart, version=version or "", values=texts, flags=flags) for chart, version in references]


def _of_charts(current: "Session", charts: list["Chart"], draft: Path | None) -> bool:
    """Prints the release note for two charts. Returns whether users must act."""
    from llmaz_migrate.release.chart_changes import ChartChanges, RenderedChart
    from llmaz_migrate.report import data
    from llmaz_migrate.runbook import chart_note
    from llmaz_migrate.text.writer import write_atomically

    if draft and draft.exists():
        raise BadInput(f"{draft} exists already.", "Name a new file for --draft.")
    changes = ChartChanges(*map(RenderedChart.of, charts))
    page, must_act = chart_note.page(changes), bool(chart_note.required_actions(changes))
    if draft:
        write_atomically(draft, chart_note.draft(changes).encode())
    as_data = data.envelope(
        "runbook", markdown=page, action_required=must_act, reviewed=not chart_note.unreviewed(changes)
    )
    current.show(page, lambda _: as_data, lambda _, text: print(text, end=""))
    if draft and not current.as_json:
        current.err.line(f"Wrote {draft}. Check it with `llmaz-migrate validate`.")
    return must_act
