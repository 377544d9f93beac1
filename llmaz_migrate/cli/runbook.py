"""runbook."""

from typing import Annotated

from typer import Option

from llmaz_migrate.cli.options import Choices, Common, PlanName, spread


@spread
def runbook(
    choices: Choices,
    common: Common,
    name: PlanName = None,
    start: Annotated[str | None, Option("--from", metavar="VERSION", help="Default: the one before --to.")] = None,
    end: Annotated[str | None, Option("--to", metavar="VERSION", help="Default: the newest release.")] = None,
) -> None:
    """Print the steps as Markdown, to do by hand. Changes nothing.

    With --from or --to, print a release note's "Action Required" section, which needs no cluster.

    \b
    Examples:
      llmaz-migrate runbook > move-lws.md
      llmaz-migrate runbook --from v0.1.2 --to v0.1.4
    """
    from llmaz_migrate import api
    from llmaz_migrate.cli.session import parameters, session
    from llmaz_migrate.report import data, views
    from llmaz_migrate.runbook import by_hand, release_note

    with session(common) as current:
        given = parameters(choices)
        if start is None and end is None:
            proposal = current.migrator.plan(api.load(name) if name else None, given)
            page = by_hand.page(proposal)
            if not (proposal.has_work or current.as_json):
                views.nothing_to_do(current.err, proposal.outline.title, proposal.cluster)
        elif name or given:
            raise api.BadInput(
                "--from and --to name releases, and go with no plan or parameter.",
                "Leave one or the other out. For namespaces, use --from-namespace and --to-namespace.",
            )
        else:
            page = release_note.page(start, end)
        current.show(page, lambda text: data.envelope("runbook", markdown=text), lambda _, text: print(text, end=""))
