"""plan, for one cluster or for many."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from llmaz_migrate.cli.options import Choices, Common, Namespace, PlanOrRun, spread
from llmaz_migrate.errors import BadInput, MigrateError, Refused

if TYPE_CHECKING:
    from llmaz_migrate.cli.session import Session

WORK_TO_DO = 4
_SECONDS_A_CLUSTER = 60
_WORST_FIRST = {
    "failed": MigrateError.exit_code,
    "refused": Refused.exit_code,
    "unfinished": WORK_TO_DO,
    "needed": WORK_TO_DO,
}


@spread
def plan(
    choices: Choices,
    common: Common,
    name: PlanOrRun = None,
    namespace: Namespace = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the plan, for `apply FILE`.")] = None,
    check: Annotated[bool, Option("--check", help="Only the summary; exit 4 if there is work to do.")] = False,
    diff: Annotated[bool, Option("--diff", help="Also show the objects found, and each write's diff.")] = False,
    all_contexts: Annotated[
        bool, Option("--all-contexts", help="With --check: every cluster in the kubeconfig.")
    ] = False,
) -> None:
    """Show what a plan would change. Changes nothing.

    \b
    Examples:
      llmaz-migrate plan
      llmaz-migrate plan --diff
      llmaz-migrate plan -o markdown > change-request.md
      llmaz-migrate plan --to-namespace test-system --out move.json
      llmaz-migrate plan --check --context eu --context us
    """
    from llmaz_migrate.cli.session import session

    several = all_contexts or len(common.contexts or []) > 1
    with session(common, namespace, markdown=None if several else True) as current:
        if several:
            if out or not check:
                raise BadInput("Several clusters can only be checked.", "Use --check without --out, or one --context.")
            raise Exit(_check_many(current, name, choices, all_contexts))
        proposal = current.propose(name, choices)
        current.preview(proposal, out, objects=not check, details=diff)
        if check and proposal.has_work:
            raise Exit(WORK_TO_DO)


def chosen_contexts(common: Common, all_contexts: bool) -> list[str]:
    from llmaz_migrate.kube.config import contexts

    if not (names := contexts(common.kubeconfig) if all_contexts else common.contexts):
        raise BadInput("The kubeconfig has no context.", "Name another with --kubeconfig.")
    return list(names)


def _check_many(current: "Session", name: str | None, choices: Choices, all_contexts: bool) -> int:
    from llmaz_migrate.api import fleet
    from llmaz_migrate.catalog import loader
    from llmaz_migrate.cli.session import parameters
    from llmaz_migrate.report import data, views

    chosen, given = loader.load(name) if name else None, parameters(choices)
    current.migrator_for(None).validate(chosen, given)  # once, and not as a failure of each cluster
    names = chosen_contexts(current.common, all_contexts)
    needs = fleet.survey(names, current.checked_migrator_for, chosen, given, current.timeout or _SECONDS_A_CLUSTER)
    current.show(needs, lambda _: data.envelope("fleet", clusters=needs), views.fleet)
    return next((code for state, code in _WORST_FIRST.items() if any(need.state == state for need in needs)), 0)
