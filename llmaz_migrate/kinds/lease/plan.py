"""The schema of a plan of the kind `lease`."""

from typing import ClassVar, Literal, get_args

from pydantic import field_validator

from llmaz_migrate.catalog.parameters import STRATEGY, Parameter
from llmaz_migrate.catalog.plan import Plan, in_safe_order

LeaseStep = Literal["stage", "reroute", "drain", "switch-leases", "hand-over", "verify", "clean-up"]
LeaseCheck = Literal["deployment", "flag", "lease", "helm", "gitops", "permissions"]


class LeasePlan(Plan):
    needs_parameters: ClassVar[dict[str, str]] = {
        "from-namespace": "namespace",
        "deployment": "name",
        "flag": "text",
        "lease-namespace": "namespace",
        "ready-wait": "seconds",
        "takeover-wait": "seconds",
    }
    typed_parameters: ClassVar[dict[str, Parameter]] = STRATEGY

    kind: Literal["lease"]
    checks: tuple[LeaseCheck, ...] = get_args(LeaseCheck)
    steps: tuple[LeaseStep, ...]

    @field_validator("steps")
    @classmethod
    def _safe(cls, steps: tuple[str, ...]) -> tuple[str, ...]:
        return in_safe_order(steps, get_args(LeaseStep), optional=("verify",))
