"""The list of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from llmaz_migrate import __version__
from llmaz_migrate.cli import apply, demo, job, observe, plan, runbook, status, upgrade, validate, values
from llmaz_migrate.cli.arguments import Command, Group
from llmaz_migrate.cli.helm_arguments import UpgradeCommand

app = typer.Typer(
    cls=Group,
    epilog="""\b
Examples:
  llmaz-migrate upgrade oci://registry.k8s.io/lws/charts/lws --version 0.10.0
  llmaz-migrate rollback
  llmaz-migrate demo""",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which hold keys
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"llmaz-migrate {__version__}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")]


@app.callback()
def _root(version: Version = False) -> None:
    """Upgrade the Helm release of any Kubernetes operator, in place of `helm upgrade`.

    It hands each controller over so that no request is refused, and is safe to kill at any instant. The exceptions
    are in docs/limits.md.
    """


# In the order of --help: upgrade, inspect, run a plan, generate a file.
_COMMANDS: dict[str, Callable[..., None]] = {
    "upgrade": upgrade.upgrade,
    "rollback": apply.rollback,
    "list": status.list_releases,
    "status": status.status,
    "verify": status.verify,
    "report": observe.report,
    "observe": observe.observe,
    "plan": plan.plan,
    "apply": apply.apply,
    "validate": validate.validate,
    "forget": apply.forget,
    "values": values.values,
    "runbook": runbook.runbook,
    "job": job.job,
    "job upgrade": job.job_upgrade,
    "demo": demo.demo,
}
_PARSERS = {"upgrade": UpgradeCommand, "job upgrade": UpgradeCommand, "observe": observe.ObserveCommand}
for _name, _function in _COMMANDS.items():
    app.command(_name, cls=_PARSERS.get(_name, Command))(_function)
