"""Adds a run's id and cluster to each command in advice about it, so that the command cannot reach another run."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from llmaz_migrate.api.history import reopened
from llmaz_migrate.engine.journal import DEFAULT_NAMESPACE
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.procedure import NextStep
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import Selection

# Not if a plan, a run or a plan's option follows: that is another run.
_OF_A_RUN = re.compile(r"llmaz-migrate (apply|rollback|report)(?=$|[`.,;\n]| --(?:skip-check|yes|dry-run)\b)")
_OF_A_RELEASE = re.compile(r"llmaz-migrate verify(?=$|[`.,;\n])")
_OF_THE_JOURNAL = re.compile(r"llmaz-migrate status(?=$|[`.,;\n])")


def journal_flags(kubeconfig: str | None, context: str | None, state_namespace: str) -> str:
    """The flags that the user gave, without which a command would read another journal."""
    namespace = None if state_namespace == DEFAULT_NAMESPACE else state_namespace
    given = {"--kubeconfig": kubeconfig, "--context": context, "--state-namespace": namespace}
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in given.items() if value)


@dataclass(frozen=True, slots=True)
class Advice:
    run: Run
    release: Selection
    journal_flags: str

    def text(self, text: str) -> str:
        for command, words in ((_OF_A_RUN, self.run.id), (_OF_A_RELEASE, self.release.flags), (_OF_THE_JOURNAL, "")):
            added = f" {words}".rstrip() + self.journal_flags
            text = command.sub(r"\g<0>" + added.replace("\\", r"\\"), text)
        return text

    def steps(self, steps: Iterable[NextStep]) -> tuple[NextStep, ...]:
        return tuple(NextStep(self.text(each.text), self.text(each.command)) for each in steps)

    def findings(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(replace(each, remedy=self.text(each.remedy)) for each in findings)

    @contextmanager
    def in_failures(self) -> Iterator[None]:
        try:
            yield
        except MigrateError as failure:
            failure.cause, failure.remedy = self.text(failure.cause), self.text(failure.remedy)
            raise

    @property
    def next_commands(self) -> tuple[NextStep, ...]:
        """The commands that finish or undo an unfinished run."""
        return self.steps(next_commands(self.run))


def next_commands(run: Run) -> tuple[NextStep, ...]:
    finish, undo = NextStep("To finish it:", "llmaz-migrate apply"), NextStep("To undo it:", "llmaz-migrate rollback")
    if run.direction == "forward":
        procedure, snapshot = reopened(run)
        if why := procedure.irreversible(snapshot, run):
            correct = "If its values are the cause, run `helm upgrade` with the new chart and the right ones, and then:"
            return (
                NextStep(f"{why} To finish the upgrade, remove the cause of any failure, and run:", finish.command),
                NextStep(correct, f"{finish.command} --skip-check helm-changed"),
            )
        return finish, undo
    return NextStep("To finish the rollback:", undo.command), NextStep("To apply it again:", finish.command)
