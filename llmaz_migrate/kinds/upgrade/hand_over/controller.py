"""What the journal keeps of one controller."""

from typing import Literal

from pydantic import Field

from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.operators.installation import Probe, Side

# surge: the new pods start beside the old ones. one-at-a-time: beside the leader alone. rollout: the Deployment's own
# strategy replaces them. none: they stay.
Strategy = Literal["surge", "one-at-a-time", "rollout", "none"]


class ControllerVersion(Frozen):
    """A controller as one of the two charts has it."""

    deployment: Ref
    replicas: int
    """0 if this chart does not have the controller."""
    declares_replicas: bool = True
    selectors: dict[str, dict[str, str]]
    """The selectors of the Services that the API server calls, by name."""


class ControllerUpgrade(Frozen):
    name: str
    before: ControllerVersion
    after: ControllerVersion
    strategy: Strategy
    suffix: str = ""
    """Distinguishes its annotations and objects from those of the release's other controllers."""
    leases: tuple[Ref, ...] = ()
    lease_seconds: int
    gap_seconds: float = 0
    """How long its pods may take to acquire a released Lease."""
    elects_unseen: bool = False
    """It may hold a Lease whose holder names no pod."""
    settings: Obj = Field(default_factory=dict)
    """The rollout settings of the live Deployment that its manifest does not declare."""
    keeps_template: bool = False
    restarts: bool = False
    """It needs new pods, although its pod template stays. So does one that is scaled down."""
    makes_room: bool = False
    """In its own rollout, a new pod cannot start until an old one has terminated."""
    overlaps: bool = True
    """Whether old and new pods run at the same time."""
    described: Side | None = None
    """If a move plan describes it: its objects, just before Helm runs. Only then are the next two fields set."""
    pod_labels: dict[str, str] = Field(default_factory=dict)
    probe: Probe | None = None
    stand_in: tuple[Ref, ...] = ()
    """In a run that an earlier release began: the objects of its temporary copy, the Deployment last."""
    paths_unannotated: bool = False
    """In such a run, the webhook paths may have our trailing slash without the annotation that says so."""

    @property
    def is_held(self) -> bool:
        return self.strategy in ("surge", "one-at-a-time")

    def name_in(self, run_id: str) -> str:
        """For the objects that its hand-over creates."""
        return f"llmaz-migrate-{run_id}{self.suffix}"

    def replaces_pods(self, forward: bool) -> bool:
        source, target = (self.before, self.after) if forward else (self.after, self.before)
        return not self.keeps_template or self.restarts or target.replicas < source.replicas

    @property
    def elects(self) -> bool:
        return bool(self.leases) or self.elects_unseen

    @property
    def services(self) -> tuple[str, ...]:
        return tuple({**self.before.selectors, **self.after.selectors})

    @property
    def service_refs(self) -> list[Ref]:
        return [kinds.SERVICE.ref(name, self.after.deployment.namespace) for name in self.services]
