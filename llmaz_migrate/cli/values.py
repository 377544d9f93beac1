"""values."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llmaz_migrate.cli.options import Common, spread


@spread
def values(
    to: Annotated[str, Option("--to", metavar="VERSION", help="The version to rewrite the values for.")],
    common: Common,
    file: Annotated[
        Path | None,
        Argument(metavar="FILE", help="Values, or Flux's or Argo CD's objects. Default: the installed release's."),
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="VERSION", help="The version that the values are for, if known.")
    ] = None,
    under: Annotated[
        str | None, Option(metavar="KEY", help="llmaz's name or alias in a wrapper chart. Detected if omitted.")
    ] = None,
    chart: Annotated[str, Option(metavar="NAME", help="The chart whose plans have the renames.")] = "llmaz",
    write: Annotated[bool, Option("--write", help="Change FILE. With no FILE, create RELEASE-values.yaml.")] = False,
) -> None:
    """Rewrite Helm values for a new version.

    Shows the diff. A file needs no cluster.

    \b
    Examples:
      llmaz-migrate values my-values.yaml --to v0.1.4
      llmaz-migrate values my-values.yaml --to v0.1.4 --write
      llmaz-migrate values helmrelease.yaml --to v0.1.4 --write
      llmaz-migrate values --to v0.1.3
    """
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.kinds import drafts
    from llmaz_migrate.report import values as report

    with session(common) as current:
        if file:
            draft = drafts.of_file(file, start, to, common.release, under, chart)
        else:
            draft = drafts.of_release(current.migrator.reading(), start, to, common.release, under, chart)
        current.show(draft.saved() if write else draft, report.as_data, report.as_text)
