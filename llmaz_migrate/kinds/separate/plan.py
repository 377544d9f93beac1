"""The schema of a plan of the kind `separate`."""

from typing import Literal, get_args

from pydantic import field_validator

from llmaz_migrate.catalog.plan import Plan, in_safe_order

SeparateStep = Literal["label", "select", "record", "verify"]


class SeparatePlan(Plan):
    kind: Literal["separate"]
    operator_plan: str
    """The plan of the kind `move` that describes the operator and has its `pod_labels`."""
    steps: tuple[SeparateStep, ...]

    @field_validator("steps")
    @classmethod
    def _safe(cls, steps: tuple[str, ...]) -> tuple[str, ...]:
        return in_safe_order(steps, get_args(SeparateStep), optional=())
