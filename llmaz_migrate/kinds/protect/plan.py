"""The schema of a plan of the kind `protect`."""

from typing import Literal, get_args

from pydantic import field_validator

from llmaz_migrate.catalog.plan import Plan, in_safe_order

ProtectStep = Literal["protect", "record"]


class ProtectPlan(Plan):
    kind: Literal["protect"]
    usual_crd: str | None = None
    """With no --release, the plan is for the release that owns this CRD."""
    steps: tuple[ProtectStep, ...]

    @field_validator("steps")
    @classmethod
    def _safe(cls, steps: tuple[str, ...]) -> tuple[str, ...]:
        return in_safe_order(steps, get_args(ProtectStep), optional=())
