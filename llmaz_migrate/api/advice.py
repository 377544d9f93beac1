"""Makes each command that is advised about a run name that run, so that it cannot take up another release's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from llmaz_migrate.engine.journal import DEFAULT_NAMESPACE
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.procedure import NextStep
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import Selection

# Not with a plan, a run or a plan's option after it: that is another run.
_OF_A_RUN = re.compile(r"llmaz-migrate (apply|rollback|report)(?=$|[`.,;\n]| --(?:skip-check|yes|dry-run)\b)")
_OF_A_RELEASE = re.compile(r"llmaz-migrate verify(?=$|[`.,;\n])")
_OF_THE_JOURNAL = re.compile(r"llmaz-migrate status(?=$|[`.,;\n])")


@dataclass(frozen=True, slots=True)
class Advice:
    run: Run
    release: Selection
    state_namespace: str

    def text(self, text: str) -> str:
        journal = f" --state-namespace {self.state_namespace}" * (self.state_namespace != DEFAULT_NAMESPACE)
        for command, words in ((_OF_A_RUN, self.run.id), (_OF_A_RELEASE, self.release.flags), (_OF_THE_JOURNAL, "")):
            added = f" {words}".rstrip() + journal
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
    def ways_on(self) -> tuple[NextStep, ...]:
        """For a run that is unfinished."""
        return self.steps(ways_on(self.run))


def ways_on(run: Run) -> tuple[NextStep, NextStep]:
    finish, undo = NextStep("To finish it:", "llmaz-migrate apply"), NextStep("To undo it:", "llmaz-migrate rollback")
    if run.direction == "forward":
        return finish, undo
    return NextStep("To finish the rollback:", undo.command), NextStep("To go forward again:", finish.command)
