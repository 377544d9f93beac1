"""`llmaz-helm upgrade` and `llmaz-helm rollback`. Standard output is Helm's, and all else goes to standard error."""

import os
import sys
from collections.abc import Callable
from functools import partial

import typer

from llmaz_migrate.api import Proposal
from llmaz_migrate.cli.dropin import summary
from llmaz_migrate.cli.dropin.command_line import CommandLine
from llmaz_migrate.cli.dropin.values_files import with_files
from llmaz_migrate.cli.options import Common
from llmaz_migrate.cli.session import Session, session
from llmaz_migrate.errors import BadInput, MigrateError
from llmaz_migrate.helm import binary, records, storage
from llmaz_migrate.helm.program import Helm, HelmFailed, workdir
from llmaz_migrate.kube import overrides
from llmaz_migrate.report import views
from llmaz_migrate.report.screen import Screen

_VERDICTS = (3, 4)  # the exit codes of --check, besides 0
_COLORS = {"always": "FORCE_COLOR", "never": "NO_COLOR"}  # the variables that Rich reads


def run(verb: str, words: list[str]) -> int:
    """Returns the exit code."""
    checks = False
    try:
        line = CommandLine.of(verb, words)
        if line.is_on("--help"):
            binary.replace_this_process([verb, "--help"])
        checks = line.is_on("--check")
        _run(line, checks)
    except MigrateError as failure:
        views.failure(Screen(sys.stderr), failure, None)
        return 1
    except typer.Exit as ended:
        return ended.exit_code if checks and ended.exit_code in _VERDICTS else int(ended.exit_code != 0)
    return 0


def _run(line: CommandLine, checks: bool) -> None:
    _require_arguments(line, checks)
    overrides.current = line.overrides
    if variable := _COLORS.get(line.text("--colour") if line.every("--colour") else line.text("--color")):
        os.environ[variable] = "1"
    namespace = os.environ["HELM_NAMESPACE"] = line.text("--namespace")  # an empty -n overrides the variable
    helm = Helm(line.text("--kubeconfig") or None, line.text("--kube-context") or None)
    common = _common(line, helm, checks)
    with session(common, markdown=checks, check=checks) as current, workdir() as work:
        if not checks:
            current.out = current.err
        try:
            current.namespace = namespace or helm.default_namespace()
            if line.verb == "upgrade":
                _upgrade(with_files(line, helm, work), current, helm)
            else:
                _rollback(line, current)
        except BadInput as failure:
            failure.remedy = failure.remedy.replace(" with --context", " with --kube-context")
            raise


def _require_arguments(line: CommandLine, checks: bool) -> None:
    """The arguments are not quoted in a message: one too many may be half of a password."""
    upgrades, given = line.verb == "upgrade", line.positional
    usage = "Usage: llmaz-helm " + ("upgrade RELEASE CHART" if upgrades else "rollback RELEASE [REVISION]") + " [flags]"
    if len(given) not in ((2,) if upgrades else (1, 2)):
        wanted = "2 arguments" if upgrades else "1 or 2 arguments"
        raise BadInput(f'"helm {line.verb}" requires {wanted}, and got {len(given)}.', usage)
    if not all(given):
        raise BadInput("An argument is empty. Is a shell variable unset?", usage)
    if not upgrades and not all(revision.isdecimal() for revision in given[1:]):
        raise BadInput("REVISION is not a number.", usage)
    if not upgrades and checks:
        raise BadInput("--check is only for `upgrade`.", "To preview a rollback, give --dry-run instead.")


def _common(line: CommandLine, helm: Helm, checks: bool) -> Common:
    output = line.output if checks else "table"
    return Common(
        kubeconfig=helm.kubeconfig,
        contexts=[helm.context] if helm.context else None,
        release=line.positional[0],
        state_namespace=line.text("--state-namespace") or Common().state_namespace,
        skip_check=line.every("--skip-check"),
        plans=line.every("--plans"),
        output="json" if output == "json" else "markdown" if output == "markdown" else "text",
        verbose=line.verbosity,
    )


def _upgrade(line: CommandLine, current: Session, helm: Helm) -> None:
    (release, chart), output, hide_notes = line.positional, line.output, line.is_on("--hide-notes")
    migrator = current.unchecked_migrator
    propose = partial(
        migrator.plan_upgrade,
        chart,
        version=line.text("--version") or None,
        values_files=line.values,
        helm_flags=line.helm_flags,
        as_helm=True,
        **line.options,
    )
    if line.is_on("--check"):
        proposal = propose()
        _choose_diff(line, current, proposal)
        current.show_check(proposal)
    elif line.dry_run:
        proposal = propose()
        _show_helms_dry_run(line, current, helm, installs=proposal.installs)
        _show_our_dry_run(line, current, proposal)
    else:
        installed = _apply(line, current, propose).installs
        # A release that Argo CD renders has no record.
        if record := records.deployed_record(migrator.reading(), release, current.namespace or ""):
            if output == "table":
                _print(summary.as_table(record.release, helm.major(), installed=installed, hide_notes=hide_notes))
            else:
                _print(summary.as_data(record.release, output))


def _rollback(line: CommandLine, current: Session) -> None:
    revision = int(line.positional[1]) if line.positional[1:] else None
    propose = partial(current.unchecked_migrator.plan_revision, revision, helm_flags=line.helm_flags, **line.options)
    if line.dry_run:
        _show_our_dry_run(line, current, propose())
    else:
        _apply(line, current, propose)
    _print(summary.ROLLED_BACK)  # Helm says so after a dry run too


def _apply(line: CommandLine, current: Session, propose: Callable[[], Proposal]) -> Proposal:
    """Returns the last proposal: an unfinished run may be finished or undone before it."""
    proposals = []

    def show(proposal: Proposal) -> None:
        proposals.append(proposal)
        _choose_diff(line, current, proposal)
        if proposal.has_work:
            views.summary(current.err, proposal)
            current.show_diff()

    with current.stopping_safely():
        outcome = current.unchecked_migrator.apply_unattended(propose, on_proposal=show)
    current.progress.close()
    views.outcome(current.err, outcome, current.cluster)
    return proposals[-1]


def _show_our_dry_run(line: CommandLine, current: Session, proposal: Proposal) -> None:
    _choose_diff(line, current, proposal)
    current.carry_out(proposal, yes=True, dry_run=True)


def _choose_diff(line: CommandLine, current: Session, proposal: Proposal) -> None:
    current.diff = proposal.work.diff if line.is_on("--diff") and proposal.work else None


def _show_helms_dry_run(line: CommandLine, current: Session, helm: Helm, *, installs: bool) -> None:
    words = [
        *line.helm_flags,
        *(f"--values={file}" for file in line.every("--values")),
        f"--version={line.text('--version')}",
        f"--namespace={current.namespace}",
        f"--output={line.output}",
        f"--debug={line.is_on('--debug')}",
        f"--dry-run={line.dry_run}",
    ]
    driver = {storage.VARIABLE: os.environ.get(storage.VARIABLE, "")}
    try:
        with workdir() as work:
            _print(helm.run(work, "upgrade", *words, "--", *line.positional, pulse=lambda: None, **driver))
    except HelmFailed as failure:
        if installs:
            raise MigrateError(str(failure), "Correct the chart or its values, and run this again.") from None
        # Helm alone may fail where the run would not, as on a kind whose CRD the run applies first.
        current.err.line(("warning: ", "bold yellow"), f"Helm's own dry run failed, so no manifest is shown: {failure}")


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode())  # UTF-8 in any locale, as Helm
    sys.stdout.flush()
