"""list."""

from functools import partial

from llmaz_migrate.cli.options import Common, spread


@spread
def list_plans(common: Common) -> None:
    """List the releases with their next action, and the plans that apply.

    With --verbose, or with no cluster, it lists every plan.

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
