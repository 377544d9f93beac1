"""The interface that each kind of plan implements, and its result types."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from packaging.version import Version

from llmaz_migrate.catalog.kinds import class_of
from llmaz_migrate.catalog.parameters import TIMINGS, resolve
from llmaz_migrate.catalog.plan import Advice, Plan, filled
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm import storage
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.helm.revisions import foreign_revisions
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.run import Direction, Parameters, Run
from llmaz_migrate.model.subject import ReleaseName, Selection, Subject

P = TypeVar("P", bound=Plan)
S = TypeVar("S", bound=Frozen)


@dataclass(frozen=True, slots=True)
class Settled:
    """The cluster is already as the plan would leave it."""

    text: str


@dataclass(frozen=True, slots=True)
class NextStep:
    text: str
    command: str = ""


@dataclass(frozen=True, slots=True)
class Outline:
    """The summary of a run that the user confirms."""

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    found: dict[Ref, str] = field(default_factory=dict)  # the objects involved, each with the reason
    left: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # what the cluster's users will notice
    afterwards: tuple[NextStep, ...] = ()
    versions: tuple[str, str] | None = None  # before and after
    seconds: float = 5  # a rough guess, for images that need no pull
    no_way_back: str = ""  # why the run cannot be rolled back
    unreviewed: str = ""  # which of its versions no plan covers


@dataclass(frozen=True, slots=True)
class Health:
    facts: dict[str, str]
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True)
class DryRunResult:
    """The results of a new run's server-side dry runs."""

    trials: tuple[Trial, ...]
    findings: tuple[Finding, ...]
    examined: tuple[Ref, ...]  # a change to one of these makes a saved plan stale
    notes: tuple[str, str] = ("", "")  # the NOTES.txt of the installed chart and of the new one


@dataclass(frozen=True, slots=True)
class Footprint:
    """What a run touches."""

    subject: Subject  # whose history it belongs to
    watched: Scope = field(default_factory=Scope)  # the controllers that it could disturb
    namespaces_at_risk: tuple[str, ...] = ()  # it or its rollback may delete them, so they cannot hold the journal

    @staticmethod
    def of(release: ReleaseRef | None, watched: Scope, namespaces_at_risk: tuple[str, ...] = ()) -> "Footprint":
        return Footprint(Subject(_names(release), frozenset(watched.deployments or ())), watched, namespaces_at_risk)


@dataclass(frozen=True, slots=True)
class PlanStatus:
    """A plan's line in `list`."""

    plan: Plan
    state: Literal["to do", "unfinished", "done", "on request", "does not apply", "unknown"]
    detail: str = ""
    command: str = ""
    releases: tuple[tuple[str, str], ...] = ()  # those that it upgrades, by name and namespace
    advised_against: bool = False  # a later version does less harm


@dataclass(frozen=True, slots=True)
class RunOptions:
    """How this process was asked to run a plan."""

    run_id: str
    parameters: Parameters
    skipped_checks: frozenset[str] = frozenset()
    release: str | None = None
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None

    @property
    def selection(self) -> Selection:
        return Selection(self.release, self.namespace)

    @property
    def checks_foreign_revisions(self) -> bool:
        return "helm-changed" not in self.skipped_checks

    def require_release(self, subject: str, release: ReleaseRef | None) -> None:
        """Refuse if --release names another than the one that owns `subject`."""
        if self.release not in (None, release and release.name):
            owner, why = (f"the release {release.name}", "") if release else ("no Helm release", storage.unreadable())
            cause = f"{subject} belongs to {owner}, not to {self.release}. {why}"
            raise Refused(cause.strip(), "Correct --release, or leave it out.")

    def written_by_another(self, of: ReleaseRef | None, live: Live) -> str:
        """A sentence if the release has a new revision that this run did not write, and otherwise empty."""
        if of and (foreign := foreign_revisions(live, of, self.run_id)):
            return f"Somebody else wrote revision {foreign[-1].number} of the release {of.name} during this run."
        return ""


class Procedure(ABC, Generic[P, S]):
    snapshot_type: type[S]
    once_is_enough = False  # a finished run settles the plan, even with other parameters than its defaults

    def __init__(self, plan: P, run_options: RunOptions) -> None:
        self.plan = plan
        self.run_options = run_options
        self.parameters = resolve(TIMINGS, {}) | run_options.parameters

    # A new run.

    def check_parameters(self) -> None:
        """Validates the parameters with no cluster. Raises BadInput."""

    @abstractmethod
    def discover(self, live: Live) -> S | Settled: ...

    @abstractmethod
    def checks(self, snapshot: S, live: Live) -> Iterable[Finding]: ...

    def dry_run(self, snapshot: S, steps: Sequence[StepPreview], reading: Reading) -> DryRunResult | None:
        """Called once the steps are rehearsed. None if this kind needs no dry run before it starts."""
        return None

    def at_start(self, snapshot: S, live: Live) -> S:
        """The snapshot with the data that is too costly to read for a preview."""
        return snapshot

    # Any run.

    @abstractmethod
    def steps(self, snapshot: S, direction: Direction) -> list[Step]: ...

    @abstractmethod
    def outline(self, snapshot: S, direction: Direction) -> Outline: ...

    def footprint(self, snapshot: S) -> Footprint:
        """What the run touches. It reads only the snapshot, so it works for any stored run."""
        found = frozenset(self.outline(snapshot, "forward").found)
        return Footprint(Subject(_names(getattr(snapshot, "release", None)), found))

    def on_reversal(self, snapshot: S, run: Run) -> S:
        """Called as the run changes direction, to record how far it came."""
        return snapshot

    def irreversible(self, snapshot: S, run: Run) -> str:
        """Why the run has come too far to be rolled back. Empty if it has not."""
        return ""

    def remedy_for(self, snapshot: S, run: Run) -> str:
        """What to do about the unfinished run."""
        undo = "" if self.irreversible(snapshot, run) else ", or undo it with `llmaz-migrate rollback`"
        return f"Finish it with `llmaz-migrate apply`{undo}."

    def rechecks(self, snapshot: S, direction: Direction, live: Live) -> Iterable[Finding]:
        """Before a run is resumed or rolled back."""
        return ()

    def afterwards(self, snapshot: S, direction: Direction, live: Live) -> Iterable[NextStep]:
        """Notes that need a read of the cluster once a run has finished. For a rollback: what it has left behind."""
        return ()

    # For `list`, `status` and `verify`.

    def status(self, live: Live, versions: Mapping[str, Version]) -> PlanStatus | None:
        """None if `discover` decides the status."""
        return None

    @abstractmethod
    def health(self, live: Live, *, probe: bool) -> Health:
        """With findings only if `probe`."""

    def health_of_run(self, snapshot: S, run: Run, live: Live) -> Health:
        """What an unfinished run blocks in the cluster, or whether a finished one's GitOps owner can be resumed."""
        return Health({})


class ChartProcedure(Procedure[P, S]):
    """The procedure of a run that `upgrade` starts, with a chart in place of parameters."""

    @abstractmethod
    def diff(self) -> Diff: ...

    @abstractmethod
    def saved(self) -> Obj:
        """What a saved plan must hold beside the parameters."""

    @abstractmethod
    def resuming(self, snapshot: S, run: Run) -> S:
        """The snapshot with what the user has given again. Refuses if that is a different upgrade."""

    @abstractmethod
    def unrehearsed_permissions(self, snapshot: S, live: Live) -> Iterable[Permission]:
        """For a Job: the permissions that no rehearsal shows, such as Helm's."""


def advice(
    entries: Iterable[Advice], values: Parameters, release: ReleaseRef | None, bundle: Mapping[str, str] = {}
) -> Iterator[NextStep]:
    """The entries of a plan's `afterwards` that apply, with their variables filled in."""
    if release:
        values = values | {"release": release.name, "release-namespace": release.namespace}
    for entry in (each for each in entries if each.is_for(bool(release), bundle)):
        command = shlex.join(filled(word, values) for word in entry.command)
        prefix = storage.prefix(release.driver) if release and command.startswith("helm ") else ""
        yield NextStep(filled(entry.text, values), prefix + command)


def _names(release: ReleaseRef | None) -> tuple[ReleaseName, ...]:
    return ((release.name, release.namespace),) if release else ()


def installed_by(release: ReleaseRef | None) -> dict[str, str]:
    if not release:
        why = storage.unreadable()
        return {"Installed by": f"no Helm release that can be read. {why}" if why else "no Helm release"}
    kept = ", recorded in ConfigMaps" if release.driver == "configmap" else ""
    return {"Installed by": f"Helm, release {release.name} in {release.namespace}{kept}"}


AnyProcedure = Procedure[Any, Any]


def procedure_for(plan: Plan, run_options: RunOptions) -> AnyProcedure:
    is_bundle = plan.kind == "release" and getattr(plan, "operator", None)
    procedure: type[AnyProcedure] = class_of("bundle" if is_bundle else plan.kind, "procedure")
    return procedure(plan, run_options)
