"""What the rest of the tool asks of a kind of plan."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from packaging.version import Version

from llmaz_migrate.catalog.kinds import KINDS, class_of
from llmaz_migrate.catalog.parameters import TIMINGS, resolve
from llmaz_migrate.catalog.plan import Advice, Plan, filled
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm import storage
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.helm.revisions import foreign_since
from llmaz_migrate.model.actions import Step
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.run import Direction, Parameters, Run
from llmaz_migrate.model.subject import Selection, Subject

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
    """A run in words."""

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    found: dict[Ref, str] = field(default_factory=dict)  # each with why it counts
    left: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # what the cluster's users will notice
    afterwards: tuple[NextStep, ...] = ()
    versions: tuple[str, str] | None = None  # before and after
    seconds: float = 5  # a rough guess, for images that need no pull


@dataclass(frozen=True, slots=True)
class Health:
    facts: dict[str, str]
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True)
class Tryout:
    """What dry runs say of a new run."""

    trials: tuple[Trial, ...]
    findings: tuple[Finding, ...]
    examined: tuple[Ref, ...]  # a change to one of these makes a saved plan stale


@dataclass(frozen=True, slots=True)
class Standing:
    """A plan's line in `list`."""

    plan: Plan
    state: Literal["to do", "unfinished", "done", "on request", "does not apply", "unknown"]
    detail: str = ""
    command: str = ""
    releases: tuple[tuple[str, str], ...] = ()  # those that it upgrades, by name and namespace
    advised_against: bool = False  # a later version does less harm


@dataclass(frozen=True, slots=True)
class Setting:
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
    def minds_helm(self) -> bool:
        return "helm-changed" not in self.skipped_checks


@dataclass(frozen=True, slots=True)
class ChartRequest:
    """What a user asks of `upgrade`, before the chart is read."""

    chart: str
    version: str | None = None
    values_files: Sequence[str | os.PathLike[str]] = ()
    helm_flags: Sequence[str] = ()
    to_namespace: str | None = None
    allow_restarts: bool = False
    namespace: str | None = None
    adopt: bool = False
    pause_owner: bool = False
    apply_objects: bool = False
    git_file: str | None = None


class Procedure(ABC, Generic[P, S]):
    snapshot_type: type[S]
    once_is_enough = False  # a finished run settles the plan, even with other parameters than its defaults

    def __init__(self, plan: P, setting: Setting) -> None:
        self.plan = plan
        self.setting = setting
        self.parameters = resolve(TIMINGS, {}) | setting.parameters  # an earlier release stored fewer timings

    @classmethod
    def versions(cls, live: Live, release: str | None) -> dict[str, Version]:
        """What is installed, by product, as far as this kind can tell."""
        return {}

    @classmethod
    def unmet(cls, live: Live, release: str | None) -> Iterable[Finding]:
        """What those products lack to do their job."""
        return ()

    def holds(self, live: Live, run_id: str) -> dict[str, str]:
        """Facts on what an unfinished run holds back in the cluster."""
        return {}

    def within(self, setting: Setting) -> "AnyProcedure":
        """The same, once the cluster and the run's id are known."""
        return type(self)(self.plan, setting)

    def standing(self, live: Live, versions: Mapping[str, Version]) -> Standing | None:
        """None where `discover` tells."""
        return None

    def resuming(self, run: Run) -> Run:
        """An unfinished run of this plan, with what the user has given again."""
        return run

    def turned(self, run: Run, direction: Direction, live: Live) -> Run:
        """With what the other direction must know of how far this one came."""
        return run.towards(direction)

    def agreement(self, snapshot: S, direction: Direction, live: Live) -> Health:
        """After a run: whether its GitOps owner can be resumed."""
        return Health({})

    def others_need(self, snapshot: S, live: Live) -> Iterable[Permission]:
        """For a Job: the rights that no rehearsal shows, such as Helm's."""
        return ()

    def saved(self, live: Live) -> Obj | None:
        """What a saved plan must hold beside the parameters."""
        return None

    def restored(self, stored: Obj, live: Live, again: str) -> "AnyProcedure":
        """From what `saved` gave. Refuses, with the remedy `again`, if that is stale."""
        return self

    def diff(self, snapshot: S, live: Live) -> Diff | None:
        return None

    def check_parameters(self) -> None:
        """Raise BadInput for what is wrong whatever the cluster."""

    @abstractmethod
    def discover(self, live: Live) -> S | Settled: ...

    @abstractmethod
    def checks(self, snapshot: S, live: Live) -> Iterable[Finding]:
        """Before a new run."""

    def namespaces_at_risk(self, snapshot: S) -> tuple[str, ...]:
        """Those that the run or its rollback may delete, and that so cannot hold the journal."""
        return ()

    def try_out(self, snapshot: S, steps: Sequence[StepPreview], reading: Reading) -> Tryout | None:
        """Before a new run, once its steps are rehearsed. None where the checks are all that comes first."""
        return None

    def left_behind(self, snapshot: S, live: Live) -> Iterable[str]:
        """After a rollback, in words."""
        return ()

    def remarks(self, snapshot: S, live: Live) -> Iterable[NextStep]:
        """After a finished run: what others did meanwhile that the user must know."""
        return ()

    def rechecks(self, snapshot: S, direction: Direction, live: Live) -> Iterable[Finding]:
        """Before a run is resumed or rolled back."""
        return ()

    def watched(self, snapshot: S) -> Scope:
        """The controllers that the run could disturb."""
        return Scope()

    def subject(self, snapshot: S) -> Subject:
        """Whose history the run belongs to. From the snapshot alone, so that it holds for every journal."""
        mark: ReleaseMark | None = getattr(snapshot, "release", None)
        objects = self.watched(snapshot).deployments or self.outline(snapshot, "forward").found
        return Subject(((mark.name, mark.namespace),) if mark else (), frozenset(objects))

    def at_start(self, snapshot: S, live: Live) -> S:
        """Add what is too costly for a preview."""
        return snapshot

    @abstractmethod
    def steps(self, snapshot: S, direction: Direction) -> list[Step]: ...

    @abstractmethod
    def outline(self, snapshot: S, direction: Direction) -> Outline: ...

    @abstractmethod
    def health(self, live: Live, *, probe: bool) -> Health:
        """How things stand now, with findings only if `probe`."""

    def require_release(self, subject: str, release: ReleaseMark | None) -> None:
        """Refuse if --release names another than the one that owns `subject`."""
        if self.setting.release not in (None, release and release.name):
            owner = f"the release {release.name}" if release else "no Helm release"
            cause = f"{subject} belongs to {owner}, not to {self.setting.release}."
            raise Refused(
                cause if release else f"{cause} {storage.unreadable()}".strip(), "Correct --release, or leave it out."
            )

    def written_by_another(self, mark: ReleaseMark | None, live: Live) -> str:
        """A sentence, if the release has a later revision that is not this run's."""
        run_id = self.setting.run_id
        if mark and (foreign := foreign_since(live, mark.name, mark.namespace, mark.revision, run_id, mark.driver)):
            return f"Somebody else wrote revision {foreign[-1].number} of the release {mark.name} during this run."
        return ""

    def advice(
        self,
        release: ReleaseMark | None,
        known: Parameters,
        bundle: Mapping[str, str] = {},
        more: Sequence[Advice] = (),
    ) -> Iterator[NextStep]:
        values = self.parameters | known
        if release:
            values |= {"release": release.name, "release-namespace": release.namespace}
        for advice in (*more, *self.plan.afterwards):
            if advice.is_for(bool(release), bundle):
                command = shlex.join(filled(word, values) for word in advice.command)
                prefix = storage.prefix(release.driver) if release and command.startswith("helm ") else ""
                yield NextStep(filled(advice.text, values), prefix + command)


def installed_by(release: ReleaseMark | None) -> dict[str, str]:
    if not release:
        return {
            "Installed by": f"no Helm release that can be read. {why}"
            if (why := storage.unreadable())
            else "no Helm release"
        }
    kept = ", recorded in ConfigMaps" if release.driver == "configmap" else ""
    return {"Installed by": f"Helm, release {release.name} in {release.namespace}{kept}"}


AnyProcedure = Procedure[Any, Any]


def every_kind() -> list[type[AnyProcedure]]:
    return [class_of(kind, "procedure") for kind in KINDS]


def procedure_for(plan: Plan, setting: Setting) -> AnyProcedure:
    procedure: type[AnyProcedure] = class_of(plan.kind, "procedure")
    return procedure(plan, setting)
