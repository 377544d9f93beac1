"""What a user asks of `job`, and the command line that the Job gets for it."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from llmaz_migrate.api import BadInput, Migrator, Proposal, SavedPlan, load
from llmaz_migrate.api.results import Work
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import Parameter, read_given
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.job import argocd, workload
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.text.reader import read_text

_IMAGE = {"--image": Parameter(type="image", description="the image that holds llmaz-migrate")}


@dataclass(frozen=True)
class UpgradeRequest:
    chart: str
    version: str | None
    values_files: tuple[str, ...]
    options: UpgradeOptions
    helm_flags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if os.path.isdir(self.chart) or without_credentials(self.chart) != self.chart:
            raise BadInput(
                "A Job cannot read a folder, and its spec is no place for a password.",
                "Name a public registry, or a file: `helm package`, `helm pull` and `kubectl kustomize` create one.",
            )

    @property
    def files(self) -> dict[str, str]:
        """The files by their keys in the Job's Secret. The user creates that Secret, so that no value is printed."""
        chart = {f"chart{os.path.splitext(self.chart)[1]}": self.chart} if os.path.isfile(self.chart) else {}
        return chart | {f"values-{at}.yaml": path for at, path in enumerate(self.values_files)}

    def arguments(self, chart: Chart) -> Iterator[str]:
        """The release and the version are pinned, so that the Job needs no search of the cluster's Secrets."""
        inside = {name: f"{workload.FILES}/{name}" for name in self.files}
        yield from ("upgrade", next((path for name, path in inside.items() if name.startswith("chart")), self.chart))
        yield from (f"--version={chart.version}", f"--release={chart.release}")
        yield from (f"--values={path}" for name, path in inside.items() if name.startswith("values"))
        yield from replace(self.options, namespace=chart.namespace).flags
        yield from self.helm_flags


@dataclass(frozen=True)
class Request:
    plan: str | None
    parameters: Parameters
    state_namespace: str
    release: str | None
    skipped_checks: tuple[str, ...]
    image: str
    rbac_only: bool = False
    rollback: bool = False
    argocd: bool = False
    upgrade: UpgradeRequest | None = None

    def __post_init__(self) -> None:
        read_given(_IMAGE, {"--image": self.image})
        if self.rollback and self.plan:
            raise BadInput("--rollback undoes the latest run, whatever its plan.", "Leave the plan out.")

    def proposal(self, migrator: Migrator) -> Proposal:
        if self.rollback:
            return migrator.plan_rollback(None, self.parameters)
        if asked := self.upgrade:
            given = {"values_files": asked.values_files, "helm_flags": asked.helm_flags, **asdict(asked.options)}
            return migrator.plan_upgrade(asked.chart, version=asked.version, timings=self.parameters, **given)
        plan = load(self.plan) if self.plan else None
        if isinstance(plan, SavedPlan):
            raise BadInput(
                "A saved plan is tied to the cluster as it is now, which the Job's own objects change.",
                "Name the plan itself, with its parameters.",
            )
        return migrator.plan(plan, self.parameters)

    @cached_property
    def plan_text(self) -> str | None:
        """The text of a plan that is not built into the image."""
        path = loader.locate(self.plan) if self.plan else None
        return read_text(path) if path and path.parent != loader.PLANS else None

    @property
    def checks_to_skip(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.skipped_checks + (argocd.SKIPPED_CHECKS if self.argocd else ())))

    def arguments(self, work: Work) -> Iterator[str]:
        if self.rollback:
            yield from ("rollback", work.run.id)  # so that a retry can never undo another
        elif self.upgrade:
            yield from self.upgrade.arguments(getattr(work.snapshot, "chart"))  # noqa: B009
        else:
            unnamed = work.run.plan["name"] if work.is_new else work.run.id  # so that it resumes no other run
            yield from ("apply", (self.plan or unnamed) if self.plan_text is None else workload.PLAN_PATH)
        yield from ("--yes", f"--state-namespace={self.state_namespace}")
        yield from (f"--set={name}={value}" for name, value in self.parameters.items())
        yield from (f"--skip-check={code}" for code in self.checks_to_skip)
        if self.release and not self.upgrade:
            yield f"--release={self.release}"
