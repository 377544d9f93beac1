"""report and observe."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Context, Exit, Option

from llmaz_migrate.cli.arguments import Command
from llmaz_migrate.cli.options import Common, Namespace, RunId, spread
from llmaz_migrate.errors import BadInput

if TYPE_CHECKING:
    from llmaz_migrate.api import Report
    from llmaz_migrate.cli.session import Session


class ObserveCommand(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The arguments after `--` are another program's, and are not parsed."""
        own = args[: args.index("--")] if "--" in args else args
        ctx.meta["command"] = args[len(own) + 1 :]
        return super().parse_args(ctx, own)


@spread
def report(common: Common, run: RunId = None, namespace: Namespace = None) -> None:
    """Show what a run did, and how it affected the cluster.

    \b
    Examples:
      llmaz-migrate report
      llmaz-migrate report --release cert-manager -o markdown > report.md
    """
    from llmaz_migrate.cli.session import session

    with session(common, namespace, markdown=True) as current:
        _show(current, current.migrator.report(run))


@spread
def observe(
    ctx: Context,
    common: Common,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the report there, as JSON.")] = None,
    settle: Annotated[str, Option(metavar="TIME", help="Keep watching this long after the command.")] = "20s",
) -> None:
    """Watch the cluster while another command runs, and report.

    The command follows `--`. Changes nothing itself, and exits with the command's exit code.

    \b
    Examples:
      llmaz-migrate observe --out helm.json -- helm upgrade lws ./lws-0.10.0.tgz -n lws-system --wait
    """
    from llmaz_migrate.cli.session import duration, session
    from llmaz_migrate.report import data, proof
    from llmaz_migrate.text.writer import write_atomically

    words, code = ctx.meta["command"], 0

    def work() -> str:
        nonlocal code
        code = _exit_code_of(words, output=sys.stdout if common.output == "text" else sys.stderr)
        if common.output == "text":
            current.err.line(("The command has exited. Watching until the cluster settles.", "dim"))
        return f"exit code {code}"

    with session(common, markdown=True) as current:
        seconds = duration("--settle", settle)
        if not words:
            raise BadInput("There is no command to watch.", "Name it last: llmaz-migrate observe -- helm upgrade ...")
        if not shutil.which(words[0]):
            raise BadInput(f"There is no program {words[0]!r} to run.", "Correct its name, or give its path.")
        if out and (out.is_dir() or not os.access(out.parent, os.W_OK)):
            raise BadInput(f"{out} cannot be written.", "Give --out a file in a folder that exists.")
        seen = current.migrator.observe(_title(words), work, seconds)
        _show(current, seen)
        if out:
            write_atomically(out, f"{data.as_json(proof.as_data(seen))}\n".encode())
    raise Exit(code)


def _exit_code_of(words: list[str], output: TextIO) -> int:
    """Runs the command; its exit code as a shell reports it. An interrupt terminates the command, not the report."""
    try:
        child = subprocess.Popen(words, stdout=output)
    except OSError as error:
        raise BadInput(f"{words[0]} cannot be run: {error.strerror}.", "Check that it is a program.") from None
    while child.returncode is None:
        try:
            child.wait()
        except KeyboardInterrupt:
            child.terminate()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _title(words: list[str]) -> str:
    """The program and its verb. Any other argument may be a secret."""
    verbs = ("upgrade", "install", "uninstall", "rollback", "apply", "delete", "rollout", "sync", "reconcile")
    return " ".join([os.path.basename(words[0]), *(word for word in words[1:2] if word in verbs)])


def _show(current: "Session", found: "Report") -> None:
    from llmaz_migrate.report import proof

    if current.as_markdown:
        print(proof.as_markdown(found), end="")
    else:
        current.show(found, proof.as_data, proof.as_text)
