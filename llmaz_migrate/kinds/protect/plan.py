"""The schema of a plan of the kind `protect`."""

from functools import partial
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from llmaz_migrate.catalog.plan import Plan, in_safe_order

ProtectStep = Literal["protect", "record"]
_in_order = partial(in_safe_order, order=get_args(ProtectStep), optional=())


class ProtectPlan(Plan):
    kind: Literal["protect"]
    usual_crd: str | None = None
    """With no --release, the plan is for the release that owns this CRD."""
    steps: Annotated[tuple[ProtectStep, ...], AfterValidator(_in_order)]
