"""list."""

from llmaz_migrate.cli.options import Common, spread


@spread
def list_plans(common: Common) -> None:
    """List the built-in plans, and which apply here.

    Works with no cluster too.

    \b
    Examples:
      llmaz-migrate list
      llmaz-migrate list --context staging -o json
    """
    from llmaz_migrate.api.overview import overview
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.report import overview as report

    with session(common) as current:
        current.show(overview(current.unchecked_migrator, common.release), report.as_data, report.as_text)
