"""What a user asks of `job`, and the command line that the Job gets for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.api import BadInput, Migrator, Proposal, SavedPlan, load
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import Parameter, read_given
from llmaz_migrate.job import argocd, workload
from llmaz_migrate.model.run import Parameters, Run
from llmaz_migrate.text.reader import read_text

_IMAGE = {"--image": Parameter(type="image", description="the image that holds llmaz-migrate")}


@dataclass(frozen=True)
class Request:
    plan: str | None
    parameters: Parameters
    state_namespace: str
    release: str | None
    skipped_checks: tuple[str, ...]
    image: str
    rollback: bool = False
    argocd: bool = False
    rbac_only: bool = False

    def __post_init__(self) -> None:
        read_given(_IMAGE, {"--image": self.image})
        if self.rollback and self.plan:
            raise BadInput("--rollback undoes the latest run, whatever its plan.", "Leave the plan out.")

    def proposal(self, migrator: Migrator) -> Proposal:
        if self.rollback:
            return migrator.plan_rollback(None, self.parameters)
        plan = load(self.plan) if self.plan else None
        if isinstance(plan, SavedPlan):
            raise BadInput(
                "A saved plan is tied to the cluster as it is now, which the Job's own objects change.",
                "Name the plan itself, with its parameters.",
            )
        return migrator.plan(plan, self.parameters)

    @cached_property
    def plan_text(self) -> str | None:
        """Of a plan that the image does not have."""
        path = loader.locate(self.plan) if self.plan else None
        return read_text(path) if path and path.parent != loader.PLANS else None

    @property
    def checks_to_skip(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.skipped_checks + (argocd.SKIPPED_CHECKS if self.argocd else ())))

    def arguments(self, run: Run) -> Iterator[str]:
        if self.rollback:
            yield from ("rollback", run.id)  # so that a retry can never undo another
        else:
            yield "apply"
            if self.plan:
                yield self.plan if self.plan_text is None else workload.PLAN_PATH
        yield from ("--yes", f"--state-namespace={self.state_namespace}")
        yield from (f"--set={name}={value}" for name, value in self.parameters.items())
        yield from (f"--skip-check={code}" for code in self.checks_to_skip)
        if self.release:
            yield f"--release={self.release}"
