"""apply, rollback and forget."""

from enum import StrEnum
from functools import partial
from typing import Annotated

from typer import Argument, Option

from llmaz_migrate.cli.options import Assignments, Choices, Common, DryRun, PlanName, Until, Yes, spread


class OnFailure(StrEnum):
    rollback = "rollback"
    stop = "stop"


@spread
def apply(
    choices: Choices,
    common: Common,
    name: PlanName = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    until: Until = None,
    on_failure: Annotated[OnFailure, Option(help="What to do when a step fails.")] = OnFailure.rollback,
) -> None:
    """Carry out a plan, or finish the unfinished run.

    \b
    Examples:
      llmaz-migrate apply
      llmaz-migrate apply --to-namespace test-system --dry-run
      llmaz-migrate apply --yes --until stage
    """
    from llmaz_migrate import api
    from llmaz_migrate.cli.session import applying, parameters, session

    with session(common, markdown=dry_run) as current:
        proposal = current.migrator.plan(api.load(name) if name else None, parameters(choices))
        current.command = applying(name, choices)
        current.carry_out(proposal, yes=yes, dry_run=dry_run, until=until, on_failure=on_failure.value)


@spread
def rollback(
    common: Common,
    run: Annotated[
        str | None, Argument(metavar="RUN", help="From `status`. Default: the unfinished, or the latest.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    timings: Assignments = None,
) -> None:
    """Undo a run, from any checkpoint or after it finished.

    \b
    Examples:
      llmaz-migrate rollback
      llmaz-migrate rollback --dry-run
    """
    from llmaz_migrate.catalog.parameters import assignments
    from llmaz_migrate.cli.session import session

    with session(common) as current:
        current.carry_out(current.migrator.plan_rollback(run, assignments(timings or [])), yes=yes, dry_run=dry_run)


@spread
def forget(common: Common, yes: Yes = False) -> None:
    """Remove the journals of finished runs. Rollback ends there.

    \b
    Examples:
      llmaz-migrate forget
    """
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.model.words import counted
    from llmaz_migrate.report import data, views

    with session(common) as current:
        runs = [run.id for run in current.migrator.finished_runs()]
        if runs:
            there = f" in {views.named(current.cluster)}" if current.cluster else ""
            current.confirm(f"Forget {counted(len(runs), 'finished run')}{there}? Rollback ends there.", yes)
            current.migrator.forget(runs)
        current.show(
            runs, partial(data.forgotten, cluster=current.cluster), partial(views.forgotten, cluster=current.cluster)
        )
