"""The schema of a plan of the kind `protect`."""

from typing import Annotated, Literal

from llmaz_migrate.catalog.plan import Plan, ordered_as

ProtectStep = Literal["protect", "record"]


class ProtectPlan(Plan):
    kind: Literal["protect"]
    usual_crd: str | None = None
    """With no --release, the plan is for the release that owns this CRD."""
    steps: Annotated[tuple[ProtectStep, ...], ordered_as(ProtectStep)]
