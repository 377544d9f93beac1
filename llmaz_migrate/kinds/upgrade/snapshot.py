"""What the journal keeps of an upgrade: all that is needed to resume it or to roll it back."""

from llmaz_migrate.catalog.plan import Advice
from llmaz_migrate.gitops.change import GitChange
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.pins import Pin
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.kinds.upgrade.actions.action import Prepared
from llmaz_migrate.kinds.upgrade.adoption import Adopted
from llmaz_migrate.kinds.upgrade.claims import Claim
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.operators.census import Census, Workload
from llmaz_migrate.release.adjustments import Adjustments
from llmaz_migrate.release.applied import Applied
from llmaz_migrate.release.crd_changes import CrdSnapshot
from llmaz_migrate.release.hooks import HookSnapshot
from llmaz_migrate.release.immutable import Recreated
from llmaz_migrate.release.rollouts import Rollouts


class RestartCause(Frozen):
    """Stored, since workloads may be created or deleted before the run is resumed or rolled back."""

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

    def __str__(self) -> str:
        if self.replicas > 1:
            return f"{self.ref} restarts its {self.replicas} replicas: {self.cause}."
        return f"{self.ref} GOES DOWN until its only replica has restarted: {self.cause}."


class Inventory(Frozen):
    """What existed when the run began, to find what a rollback has left behind."""

    namespaces: tuple[str, ...] = ()
    """The namespaces that the chart has objects in."""
    outside: tuple[Ref, ...] = ()
    """The chart's cluster-scoped objects that did not exist."""
    uids: tuple[str, ...] = ()
    """The UID prefixes of the objects in those namespaces that have no owner."""
    unannotated: tuple[Ref, ...] = ()
    """The protected objects that had no `keep` annotation."""


class Edited(Frozen):
    """An object whose declared fields somebody had edited before the run. Helm resets them."""

    body: Obj
    fields: tuple[tuple[str, ...], ...]


class Owners(Frozen):
    """The GitOps objects that manage the release."""

    refs: tuple[Ref, ...] = ()
    automated: tuple[Ref, ...] = ()
    """The Applications among them that have automated sync."""
    saved_policies: tuple[tuple[Ref, str], ...] = ()
    """For each Application whose `syncPolicy.automated` a pause removes, that field as JSON."""
    patches: tuple[Obj, ...] = ()
    """Kustomize patches for our manifest edits that the owner's next apply would undo."""
    git: GitChange | None = None


class Wrapping(Frozen):
    """Set by a procedure that wraps the upgrade. Its steps keep users' edits, and leave `keep` annotations."""

    required: tuple[Ref, ...] = ()
    """Deployments that must be running at the end."""
    workload_noun: str = "workload"
    values_command: str = ""
    """Rewrites a values file in Git for the new version."""


class UpgradeSnapshot(Frozen):
    versions: tuple[str, ...]
    """The product's versions, from the installed one to the new one."""
    request_digest: str
    """Identifies a repeat of the same command."""
    options: UpgradeOptions
    chart: Chart
    overrides: tuple[str, ...]
    """The values that the tool itself sets, in words."""
    release: ReleaseRef | None
    applied: Applied | None = None
    """Set if there is no release record, and the run applies the objects itself."""
    unfinished: tuple[int, ...] = ()
    """The failed and pending revisions that the run found, and cleans up after."""
    owners: Owners = Owners()
    wrapping: Wrapping | None = None

    adjustments: Adjustments
    crds: CrdSnapshot
    hooks: HookSnapshot = HookSnapshot()
    protected: tuple[Ref, ...]
    adopted: tuple[Adopted, ...] = ()
    recreated: tuple[Recreated, ...] = ()
    deleted: tuple[Ref, ...] = ()
    claims: tuple[Claim, ...] = ()
    """The PersistentVolumeClaims that are to be expanded."""
    passwords_in: tuple[Ref, ...] = ()

    controllers: tuple[ControllerUpgrade, ...] = ()
    not_handed_over: tuple[str, ...] = ()
    """For each controller whose rollout is not held: why, and what its users notice."""
    rollouts: Rollouts = Rollouts()
    services: tuple[Ref, ...] = ()
    """The Services of either version whose webhooks and APIServices must be available at the end."""
    guard: Guard | None = None

    plans: tuple[str, ...] = ()
    """The names of the release plans between the two versions. The next five fields come from them."""
    before: tuple[Prepared, ...] = ()
    after: tuple[Prepared, ...] = ()
    afterwards: tuple[Advice, ...] = ()
    restart_causes: tuple[RestartCause, ...]
    restarts: tuple[Restarting, ...]
    unreviewed: str = ""
    """A line that says which of these versions no plan covers."""
    irreversible: str = ""
    """Why the run cannot be rolled back once it has begun to install the new version."""

    inventory: Inventory = Inventory()
    """This and the remaining fields describe the cluster when the run began."""
    census: tuple[Census, ...] = ()
    failing_webhooks: tuple[str, ...] = ()
    edited: tuple[Edited, ...] = ()
    live_passwords: tuple[Pin, ...] = ()
    """Generated passwords that a rollback keeps, where the release record has others."""

    @property
    def installs(self) -> bool:
        """False if the run only prepares the cluster for the owner's next sync."""
        return bool(self.release or self.applied)

    @property
    def actions(self) -> tuple[Prepared, ...]:
        return *self.before, *self.after

    @property
    def operator(self) -> ControllerUpgrade | None:
        return next((each for each in self.controllers if each.described), None)

    @property
    def required(self) -> tuple[Ref, ...]:
        return self.wrapping.required if self.wrapping else ()

    @property
    def workload_noun(self) -> str:
        return (self.wrapping or Wrapping()).workload_noun

    @property
    def awaited(self) -> list[Ref]:
        """The Deployments whose pods the run waits for."""
        rolled = (ref for ref in self.rollouts.forward if ref.kind == kinds.DEPLOYMENT)
        return [*self.required, *(each.after.deployment for each in self.controllers), *rolled]

    @property
    def guard_must_settle(self) -> bool:
        """Whether a new pod may reconcile at once. The hand-over of one that elects has a wait of its own."""
        waiting = (each for each in self.controllers if each.is_held and each.elects)
        return bool(self.guard and not {each.after.deployment for each in waiting}.issuperset(self.guard.controllers))
