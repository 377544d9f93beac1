"""The verdict of `upgrade --check`: whether an upgrade needs anything of anybody."""

from dataclasses import dataclass, field
from typing import Literal

from llmaz_migrate.api.results import Proposal
from llmaz_migrate.errors import Refused
from llmaz_migrate.kinds.procedure import NextStep
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding, errors
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.release.new_notes import NewNotes

Verdict = Literal["ready", "attention", "refused"]
EXIT_CODES: dict[Verdict, int] = {"ready": 0, "attention": 4, "refused": Refused.exit_code}


@dataclass(frozen=True, slots=True)
class LiveObjects:
    """The custom resources of a CRD."""

    number: int | None  # None: they may not be listed
    examples: tuple[Ref, ...] = ()


@dataclass(frozen=True, slots=True)
class Review:
    proposal: Proposal
    findings: tuple[Finding, ...] = ()
    afterwards: tuple[NextStep, ...] = ()  # what a person must do after the run
    unchecked: tuple[str, ...] = ()
    diff: Diff | None = None
    live_objects: dict[str, LiveObjects] = field(default_factory=dict)  # by the name of each CRD that changes
    notes: str = ""
    new_notes: NewNotes = field(default_factory=NewNotes)

    @property
    def verdict(self) -> Verdict:
        if errors(self.findings):
            return "refused"
        return "attention" if self.afterwards or any(each.severity == "warning" for each in self.findings) else "ready"
