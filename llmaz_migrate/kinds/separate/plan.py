"""The schema of a plan of the kind `separate`."""

from functools import partial
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from llmaz_migrate.catalog.plan import Plan, in_safe_order

SeparateStep = Literal["label", "select", "record", "verify"]
_in_order = partial(in_safe_order, order=get_args(SeparateStep), optional=())


class SeparatePlan(Plan):
    kind: Literal["separate"]
    operator_plan: str
    """The plan of the kind `move` that describes the operator and has its `pod_labels`."""
    steps: Annotated[tuple[SeparateStep, ...], AfterValidator(_in_order)]
