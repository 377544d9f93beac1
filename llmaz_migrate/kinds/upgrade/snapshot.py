"""The Snapshot of an upgrade: a Helm release as it was found, and the chart that it goes to."""

from pydantic import Field

from llmaz_migrate.catalog.plan import Advice
from llmaz_migrate.crds.metadata import MetadataChange
from llmaz_migrate.crds.versions import Versions
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.pins import Pin
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot
from llmaz_migrate.kinds.upgrade.actions.action import Prepared
from llmaz_migrate.kinds.upgrade.adoption import Adopted
from llmaz_migrate.kinds.upgrade.applied.earlier import Applied
from llmaz_migrate.kinds.upgrade.claims import Claim
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.kinds.upgrade.immutable import Replaced
from llmaz_migrate.kinds.upgrade.owner.change import GitChange
from llmaz_migrate.kinds.upgrade.placeholders import Filled
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.operators.census import Census, Workload
from llmaz_migrate.operators.installation import Probe, Side


class Installation(Frozen):
    """A controller under one chart."""

    deployment: Ref
    replicas: int
    selectors: dict[str, dict[str, str]]
    """Of the Services that the API server calls, by name."""


class Succession(Frozen):
    """What Helm does to one controller: the operator, once it is in the right namespace, or any other."""

    operator: str
    resting: Side
    """The controller as it is just before Helm runs."""
    before: Installation
    after: Installation
    stand_in: tuple[Obj, ...]
    """A copy that serves and leads while Helm runs, its Deployment last. Empty if Helm leaves the pods alone."""
    pod_labels: dict[str, str]
    lease_seconds: int
    probe: Probe | None
    suffix: str = ""
    """Tells its stand-in from the others of the release."""
    leases: tuple[Ref, ...] = ()
    """Those that it holds, if `resting` names none."""
    paths: tuple[str, ...] = ()
    """Those at which the stand-in answers, where a later chart may add more. Empty: all."""
    new_paths: tuple[str, ...] = ()
    """Those that the chart adds."""
    marks_callers: bool = False
    """False in journals whose runs respelled a webhook's path without an annotation."""


class NestedMove(Frozen):
    plan: Obj
    parameters: Parameters
    snapshot: MoveSnapshot
    to_stand_in: bool = False
    """Whether the move hands over straight to the operator's stand-in, and back from it."""


class RestartCause(Frozen):
    """Kept, since workloads come and go between an upgrade and its resumption or rollback."""

    workload: Workload
    text: str
    unless_owned_by: str | None = None
    unless_set: str | None = None
    templates: tuple[str, ...] = ()
    named_by: str | None = None
    """A field. If given, only the workloads in which it is `name` restart."""
    name: str = ""
    is_default: bool = False
    instead: str | None = None
    """A version that has no such restart."""


class Restarting(Frozen):
    ref: Ref
    replicas: int
    cause: str


class Inventory(Frozen):
    """What was there when the run began, to tell what a rollback has left."""

    namespaces: tuple[str, ...] = ()
    """Those that the chart puts objects in."""
    outside: tuple[Ref, ...] = ()
    """What the chart would make outside any namespace, and did not exist."""
    uids: tuple[str, ...] = ()
    """The first characters of each, of the objects in those namespaces that have no owner."""
    unmarked: tuple[Ref, ...] = ()
    """Those that had no `keep` annotation."""


class VersionChange(Frozen):
    """A CRD that gets other versions, or stores another."""

    name: str
    before: Versions
    after: Versions
    templated: bool


class Edited(Frozen):
    """An object whose declared fields somebody had changed before the run, which Helm then sets back."""

    body: Obj
    fields: tuple[tuple[str, ...], ...]


class ReleaseSnapshot(Frozen):
    path: tuple[str, ...]
    """The product's versions, from the installed one to the target."""
    asked: str
    """A digest of the request, by which the same command is known again."""
    chart: Chart
    release: ReleaseMark | None
    """None where another tool applies the objects, and so Helm never upgrades."""
    controller: Ref | None
    """Of a product that bundles an operator."""
    protected: tuple[Ref, ...]
    crds: dict[str, str]
    """Those that the run itself may change, by name: the `spec_digest` as found, since a CRD can be megabytes."""
    move: NestedMove | None
    succession: Succession | None
    """None where the operator is no part of the release."""
    restart_causes: tuple[RestartCause, ...]
    restarts: tuple[Restarting, ...]
    """As foretold when the run began."""
    allow_restarts: bool
    settings: tuple[str, ...]
    """The values that the tool itself sets, in words."""
    warnings: tuple[str, ...]
    census: tuple[Census, ...] = ()
    left_out: tuple[Ref, ...] = ()
    """Namespaces that the chart renders and that exist as somebody else's. They stay out of the release."""
    for_hooks: tuple[Obj, ...] = ()
    """What the upgrade's hooks need, and only an install would make before them."""
    hooks: tuple[Ref, ...] = ()
    """The Jobs and Pods that Helm runs and waits for."""
    inventory: Inventory | None = None
    controllers: tuple[Succession, ...] = ()
    """The release's other controllers that are handed over."""
    rolled: tuple[str, ...] = ()
    """For each one that cannot be, why."""
    crds_before: dict[str, Obj] = Field(default_factory=dict)
    """The specs of `crds` as found, if the journal has room."""
    crds_packed: str = ""
    """Otherwise the same, as `crds.copies` packs them."""
    crds_changed: tuple[str, ...] = ()
    """Those whose spec changes, in crds/ or in the templates."""
    crds_metadata: dict[str, tuple[MetadataChange, ...]] = Field(default_factory=dict)
    versions: tuple[VersionChange, ...] = ()
    adopted: tuple[Adopted, ...] = ()
    replaced: tuple[Replaced, ...] = ()
    filled: tuple[Filled, ...] = ()
    pins_back: tuple[Pin, ...] = ()
    """Generated passwords that a rollback keeps, where Helm's record has others."""
    passwords_in: tuple[Ref, ...] = ()
    deletes: tuple[Ref, ...] = ()
    """What the chart no longer renders."""
    before: tuple[Prepared, ...] = ()
    after: tuple[Prepared, ...] = ()
    deployments: tuple[Ref, ...] = ()
    """Other workloads, of any kind, whose new pods must become ready."""
    deployments_before: tuple[Ref, ...] = ()
    """The workloads whose pods a rollback brings back."""
    ready_before: dict[str, int] = Field(default_factory=dict)
    """For each of these that had unready pods when the run began, how many were ready."""
    unproven: tuple[Ref, ...] = ()
    """Those of them whose unready pods are a failed revision's, and so no excuse."""
    new_pods: tuple[Ref, ...] = ()
    """The release's workloads that get Helm's ordinary rollout."""
    plans: tuple[str, ...] = ()
    """The names of those on the way."""
    afterwards: tuple[Advice, ...] = ()
    guard: Guard | None = None
    unguarded: str = ""
    """Why there is no guard, where one is needed."""
    groups: tuple[str, ...] = ()
    """The API groups of the chart's CRDs."""
    applied: Applied | None = None
    """Where there is no Helm record, and the run applies the objects itself."""
    owners: tuple[Ref, ...] = ()
    """The GitOps objects that manage the release."""
    automated: tuple[Ref, ...] = ()
    """The Applications among them that sync by themselves."""
    pauses_owners: bool = False
    patches: tuple[Obj, ...] = ()
    """What the owner's next apply would undo."""
    git: GitChange | None = None
    kept: tuple[Ref, ...] = ()
    """The CRDs that the plan protect-crds has annotated in the release's record."""
    replaced_by_hooks: tuple[Obj, ...] = ()
    """As they were before Helm made them anew as hooks of the upgrade."""
    unfinished: tuple[int, ...] = ()
    """The failed and pending revisions that the run found, and cleans up after."""
    services: tuple[Ref, ...] = ()
    """Of either version. The webhooks and APIServices behind them must answer at the end."""
    failing_before: tuple[str, ...] = ()
    """The names of those that did not when the run began."""
    grown: tuple[Claim, ...] = ()
    edited: tuple[Edited, ...] = ()

    @property
    def has_operator(self) -> bool:
        """Whether a move plan describes a part of the release."""
        return bool(self.controller or self.succession)

    @property
    def installs(self) -> bool:
        """Otherwise it only prepares the cluster for its owner's sync."""
        return bool(self.release or self.applied)

    @property
    def successions(self) -> tuple[Succession, ...]:
        return (*filter(None, [self.succession]), *self.controllers)

    @property
    def awaited(self) -> list[Ref]:
        """The Deployments whose pods the run waits for."""
        return [
            *filter(None, [self.controller]),
            *(each.after.deployment for each in self.successions),
            *(ref for ref in self.deployments if ref.kind == kinds.DEPLOYMENT),
        ]

    @property
    def guard_must_settle(self) -> bool:
        """Whether a new pod may act at once. One that follows a stand-in leads only after the hand-over's waits."""
        followers = {
            each.after.deployment
            for each in self.successions
            if each.stand_in and each.before.selectors and (each.leases or each.resting.election)
        }
        return bool(self.guard and not followers.issuperset(self.guard.controllers))

    @property
    def workload(self) -> str:
        """What the product's users call the things that can restart."""
        return "model" if self.controller else "workload"
