"""list, status and verify."""

import os
from functools import partial
from typing import Annotated

from typer import Exit, Option

from llmaz_migrate.cli.options import Choices, Common, Namespace, PlanName, spread
from llmaz_migrate.cli.plan import WORK_TO_DO, chosen_contexts
from llmaz_migrate.errors import BadInput, MigrateError


@spread
def list_releases(
    common: Common,
    check: Annotated[bool, Option("--check", help="Exit 4 if a release is behind.")] = False,
    offline: Annotated[bool, Option("--offline", help="Contact no repository or registry.")] = False,
    all_contexts: Annotated[bool, Option("--all-contexts", help="Every cluster in the kubeconfig.")] = False,
    plain_http: Annotated[bool, Option("--plain-http", help="As for Helm: reach registries without TLS.")] = False,
    ca_file: Annotated[str | None, Option(metavar="FILE", help="As for Helm: the CA of the charts' sources.")] = None,
) -> None:
    """List the releases: the newest version of each, the route there, and what is in the way.

    Also lists the plans that apply. With --verbose, or with no cluster, lists every plan.

    \b
    Examples:
      llmaz-migrate list
      llmaz-migrate list --context staging -o json
      llmaz-migrate list --all-contexts --check
    """
    from llmaz_migrate.api.overview import Listing, of_fleet, overview
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.helm import flags
    from llmaz_migrate.report import overview as report

    with session(common) as current:
        if ca_file and not os.path.isfile(ca_file):
            raise BadInput(f"--ca-file: there is no file {ca_file}.", "Correct its path.")
        helm_flags = flags.validated(["--plain-http"] * plain_http + [f"--ca-file={ca_file}"] * bool(ca_file))
        listing, verbose = Listing(common.release, offline, helm_flags, current.timeout), bool(common.verbose)
        if all_contexts or len(common.contexts or []) > 1:
            fleet = of_fleet(chosen_contexts(common, all_contexts), current.migrator_for, listing)
            current.show(fleet, report.fleet_as_data, partial(report.fleet_as_text, every_source=verbose))
            shown = list(fleet.values())
        else:
            shown = [overview(current.unchecked_migrator, listing)]
            current.show(shown[0], report.as_data, partial(report.as_text, every_plan=verbose))
        if check and any(line.is_behind for each in shown for line in each.releases):
            raise Exit(WORK_TO_DO)
        if check and not all(each.is_complete for each in shown):
            raise Exit(MigrateError.exit_code)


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
