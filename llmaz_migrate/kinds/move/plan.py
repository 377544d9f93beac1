"""The schema of a plan of the kind `move`."""

from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field

from llmaz_migrate.catalog.parameters import DELETE_NAMESPACE, STRATEGY, Parameter
from llmaz_migrate.catalog.plan import Plan, ordered_as
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.operators.census import Workload
from llmaz_migrate.operators.installation import Probe

MoveStep = Literal["protect", "stage", "recreate-webhooks", "drain", "switch-leases", "hand-over", "verify", "clean-up"]
CheckGroup = Literal["version", "installation", "certificate", "target", "room", "helm", "gitops", "permissions"]


class Operator(Frozen):
    """What the plan knows beforehand. The rest is found in the cluster."""

    name: str | None = None
    """For messages, and its key in `applies_to`. By default the Deployment's name."""
    deployment: str | None = None
    """The Deployment's name, where `*` stands for any text. The parameter `deployment` overrides it."""
    container: str | None = None
    """The container whose image tag gives the version. By default the first."""
    lease: str | None = None
    """The Lease's name. By default the one that a pod of the Deployment holds."""
    respects_fence: bool = False
    """Whether its leader election honours leaseDurationSeconds, as client-go does from 0.27. If not, a run tests it."""
    crds: tuple[str, ...] = ()
    """CRDs to protect from Helm, besides those that name the operator's Service."""
    pod_labels: dict[str, str] = Field(default_factory=dict)
    """Added to the new pods and to their Services' selectors."""
    probe: Probe | None = None
    workloads: tuple[Workload, ...] = ()
    chart_renders_namespace: bool = False
    """Whether the next chart renders the target Namespace, which then needs Helm's ownership metadata."""


class MovePlan(Plan):
    needs_parameters: ClassVar[dict[str, str]] = {"to-namespace": "namespace"}
    typed_parameters: ClassVar[dict[str, Parameter]] = DELETE_NAMESPACE | STRATEGY

    kind: Literal["move"]
    operator: Operator = Field(default_factory=Operator)
    checks: tuple[CheckGroup, ...] = get_args(CheckGroup)
    steps: Annotated[tuple[MoveStep, ...], ordered_as(MoveStep, optional=("protect", "verify"))]
