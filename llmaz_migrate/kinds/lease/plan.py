"""The schema of a plan of the kind `lease`."""

from typing import Annotated, ClassVar, Literal, get_args

from llmaz_migrate.catalog.parameters import STRATEGY, Parameter
from llmaz_migrate.catalog.plan import Plan, ordered_as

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
    steps: Annotated[tuple[LeaseStep, ...], ordered_as(LeaseStep, optional=("verify",))]
