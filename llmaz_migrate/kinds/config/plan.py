"""The schema of a plan of the kind `config`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from llmaz_migrate.catalog.plan import Dotted, Plan, ordered_as
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.operators.census import Workload

ConfigStep = Literal["edit", "record"]


class Fills(Frozen):
    """The product sets this in each of these workloads that lacks it, which restarts its pods."""

    workload: Workload
    templates: tuple[Dotted, ...]
    """Where a workload may have a pod template."""
    field: Dotted
    """Inside a template."""
    replicas: Dotted = "spec.replicas"


class ConfigSetting(Frozen):
    effect: str
    """What a change does, for the cluster's users."""
    names_a_scheduler: bool = False
    fills: Fills | None = None


class Config(Frozen):
    config_map: str
    key: str
    """The key of the ConfigMap whose value is the YAML text."""
    value: Dotted
    """The chart's value that holds the whole text."""
    if_absent: str
    """What to do where there is no such ConfigMap."""
    settings: Annotated[dict[str, ConfigSetting], Field(min_length=1)]
    """By top-level key of the text. Each is set by the parameter of the same name."""


class ConfigPlan(Plan):
    needs_parameters: ClassVar[dict[str, str]] = {"namespace": "namespace"}

    kind: Literal["config"]
    config: Config
    steps: Annotated[tuple[ConfigStep, ...], ordered_as(ConfigStep)]

    @model_validator(mode="after")
    def _settings_can_be_given(self) -> Self:
        if missing := sorted(self.config.settings.keys() - self.parameters.keys()):
            raise ValueError(f"the setting {missing[0]!r} needs a parameter of that name")
        return self
