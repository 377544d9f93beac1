"""The schema of a plan of the kind `separate`."""

from typing import Annotated, Literal

from llmaz_migrate.catalog.plan import Plan, ordered_as

SeparateStep = Literal["label", "select", "record", "verify"]


class SeparatePlan(Plan):
    kind: Literal["separate"]
    operator_plan: str
    """The plan of the kind `move` that describes the operator and has its `pod_labels`."""
    steps: Annotated[tuple[SeparateStep, ...], ordered_as(SeparateStep)]
