"""validate."""

from typing import Annotated

from typer import Argument

from llmaz_migrate.cli.options import Assignments, Common, Output, Plans


def validate(
    name: Annotated[str, Argument(metavar="PLAN", help="A plan file, or a built-in plan.")],
    given: Assignments = None,
    plans: Plans = None,
    output: Output = "text",
) -> None:
    """Check a plan file. Needs no cluster.

    With --set, it also checks that those values are all that the plan needs.

    \b
    Examples:
      llmaz-migrate validate my-plan.yaml
      llmaz-migrate validate move-lws --set to-namespace=test-system
    """
    from llmaz_migrate.catalog.check_codes import CODES
    from llmaz_migrate.catalog.parameters import assignments
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.kinds import validation
    from llmaz_migrate.report import overview

    with session(Common(plans=plans, output=output)) as current:
        plan = validation.load_checked(name, CODES)
        if summary := validation.summary(plan):
            current.show(plan, overview.plan_as_data, lambda screen, _: screen.line((summary, "bold")))
            return
        if given:
            current.migrator.validate(plan, assignments(given))
        current.show(plan, overview.plan_as_data, overview.plan_as_text)
