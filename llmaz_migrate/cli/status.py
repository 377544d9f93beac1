"""list, status and verify."""

from functools import partial

from typer import Exit

from llmaz_migrate.cli.options import Choices, Common, Namespace, PlanName, spread


@spread
def list_releases(common: Common) -> None:
    """List the releases, and the next action for each.

    Also lists the plans that apply. With --verbose, or with no cluster, lists every plan.

    \b
    Examples:
      llmaz-migrate list
      llmaz-migrate list --context staging -o json
    """
    from llmaz_migrate.api.overview import overview
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.report import overview as report

    with session(common) as current:
        as_text = partial(report.as_text, every_plan=bool(common.verbose))
        current.show(overview(current.unchecked_migrator, common.release), report.as_data, as_text)


@spread
def status(common: Common, namespace: Namespace = None) -> None:
    """Show the leaders, the runs and what to run next.

    \b
    Examples:
      llmaz-migrate status
      llmaz-migrate status --release cert-manager -o json
    """
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.report import data, views

    with session(common, namespace) as current:
        current.show(current.migrator.status(), data.status, views.status)


@spread
def verify(choices: Choices, common: Common, name: PlanName = None, namespace: Namespace = None) -> None:
    """Check the health of one release, or of all.

    Checks workloads, leaders and unfinished runs, and calls the webhooks. With a plan, checks that plan's objects.
    Changes nothing.

    \b
    Examples:
      llmaz-migrate verify
      llmaz-migrate verify --release cert-manager -n cert-manager
    """
    from llmaz_migrate.catalog import loader
    from llmaz_migrate.cli.session import parameters, session
    from llmaz_migrate.model.findings import errors
    from llmaz_migrate.report import data, views

    with session(common, namespace) as current:
        health = current.migrator.verify(loader.load(name) if name else None, parameters(choices))
        cluster = current.cluster
        current.show(health, partial(data.health, cluster=cluster), partial(views.health, cluster=cluster))
        if errors(health.findings):
            raise Exit(1)
