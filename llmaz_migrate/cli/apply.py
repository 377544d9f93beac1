"""apply, rollback and forget."""

from functools import partial
from typing import Annotated, Literal

from typer import Option

from llmaz_migrate.cli.options import (
    Assignments,
    Choices,
    Common,
    DryRun,
    Namespace,
    PlanOrRun,
    RunId,
    Until,
    Yes,
    spread,
)


@spread
def apply(
    choices: Choices,
    common: Common,
    name: PlanOrRun = None,
    namespace: Namespace = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    until: Until = None,
    on_failure: Annotated[Literal["rollback", "stop"], Option(help="What to do when a step fails.")] = "rollback",
) -> None:
    """Run a plan, or resume an unfinished run.

    \b
    Examples:
      llmaz-migrate apply
      llmaz-migrate apply 3fa85f64
      llmaz-migrate apply --to-namespace test-system --dry-run
      llmaz-migrate apply --yes --until stage
    """
    from llmaz_migrate.cli.session import session

    with session(common, namespace, markdown=dry_run) as current:
        proposal = current.propose(name, choices)
        current.carry_out(proposal, yes=yes, dry_run=dry_run, until=until, on_failure=on_failure)


@spread
def rollback(
    common: Common,
    run: RunId = None,
    namespace: Namespace = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    timings: Assignments = None,
) -> None:
    """Roll back a run, finished or not.

    \b
    Examples:
      llmaz-migrate rollback
      llmaz-migrate rollback --release cert-manager --dry-run
    """
    from llmaz_migrate.catalog.parameters import assignments
    from llmaz_migrate.cli.session import session

    with session(common, namespace) as current:
        current.carry_out(current.migrator.plan_rollback(run, assignments(timings or [])), yes=yes, dry_run=dry_run)


@spread
def forget(common: Common, namespace: Namespace = None, yes: Yes = False) -> None:
    """Delete the journals of finished runs. A forgotten run cannot be rolled back.

    \b
    Examples:
      llmaz-migrate forget
    """
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.model.words import counted
    from llmaz_migrate.report import data, views

    with session(common, namespace) as current:
        runs, cluster = [run.id for run in current.migrator.finished_runs()], current.cluster
        if runs:
            there = f" in {views.named(cluster)}" if cluster else ""
            current.confirm(f"Forget {counted(len(runs), 'run')}{there}? A forgotten run cannot be rolled back.", yes)
            current.migrator.forget(runs)
        current.show(runs, partial(data.forgotten, cluster=cluster), partial(views.forgotten, cluster=cluster))
