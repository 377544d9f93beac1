"""The list of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from llmaz_migrate import __version__
from llmaz_migrate.cli import apply, demo, job, observe, overview, plan, runbook, status, upgrade, validate, values
from llmaz_migrate.cli.command import Command, Group
from llmaz_migrate.cli.helm_arguments import UpgradeCommand

app = typer.Typer(
    cls=Group,
    help='Upgrades an operator in place of `helm upgrade`, and carries out the "Action Required" part of its notes.',
    epilog="""\b
Examples:
  llmaz-migrate demo
  llmaz-migrate plan
  llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.10""",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which hold keys
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"llmaz-migrate {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


_COMMANDS: dict[str, Callable[..., None]] = {
    "list": overview.list_plans,
    "upgrade": upgrade.upgrade,
    "plan": plan.plan,
    "apply": apply.apply,
    "rollback": apply.rollback,
    "status": status.status,
    "verify": status.verify,
    "report": observe.report,
    "observe": observe.observe,
    "forget": apply.forget,
    "values": values.values,
    "runbook": runbook.runbook,
    "job": job.job,
    "job upgrade": job.job_upgrade,
    "validate": validate.validate,
    "demo": demo.demo,
}
_PARSERS = {"upgrade": UpgradeCommand, "job upgrade": UpgradeCommand, "observe": observe.ObserveCommand}
for _name, _function in _COMMANDS.items():
    app.command(_name, cls=_PARSERS.get(_name, Command))(_function)
