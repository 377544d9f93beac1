"""What a step yields. Each is a value: the executor runs it, and reports show it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal

from llmaz_migrate.model import marks
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref
from llmaz_migrate.model.observed import HealthCount
from llmaz_migrate.model.patches import merged, patch_between, touched


class Deferred(ABC):
    """A string inside a Change that is costly to compute, and so is computed only when it is sent."""

    @abstractmethod
    def text(self, kind: Kind) -> str:
        """The string, encoded for an object of that kind."""


@dataclass(frozen=True, slots=True)
class Change:
    """One write to one object. `before` is the precondition, and one side of the diff."""

    target: Ref
    before: Obj | None  # None: create. For a patch, only the fields that it touches.
    after: Obj | None  # None: delete. For a patch, a JSON merge patch.
    why: str
    uid: str = ""
    resource_version: str = ""
    defers_stop: bool = False  # Ctrl-C is deferred from here to the next gate
    subresource: str = ""
    orphans: bool = False  # a delete that leaves the object's pods running
    manager: str = marks.FIELD_MANAGER
    applies: Obj | None = None  # sent as a server-side apply; `after` is then only the expected result
    hidden: Collection[str] = field(default=(), repr=False, compare=False)  # secret values to hide wherever they occur

    @property
    def verb(self) -> Literal["create", "patch", "delete"]:
        return "create" if self.before is None else "delete" if self.after is None else "patch"


@dataclass(frozen=True, slots=True)
class Verdict:
    state: Literal["done", "waiting", "failed"]
    detail: str = ""


DONE = Verdict("done")


def unproven(said: str) -> Verdict:
    """Done, though the condition was not observed. The run reports `said` in place of the gate's reason."""
    return Verdict("done", said)


def waiting(detail: str) -> Verdict:
    return Verdict("waiting", detail)


def failed(detail: str) -> Verdict:
    return Verdict("failed", detail)


class Gate(ABC):
    """A condition that must hold before the run goes on."""

    is_timed: ClassVar[bool] = False  # a timed wait, which the gate timeout must not cut short

    @property
    @abstractmethod
    def reason(self) -> str:
        """Completes "waiting until ..."."""

    @abstractmethod
    def check(self, live: Live, waited: float) -> Verdict: ...

    def needs(self, live: Live) -> Iterator[Permission]:
        """The permissions that `check` uses."""
        return iter(())


@dataclass(frozen=True)
class Elapsed(Gate):
    is_timed: ClassVar[bool] = True
    seconds: float
    purpose: str

    @property
    def reason(self) -> str:
        return f"{self.purpose} ({self.seconds:g} s)"

    def check(self, live: Live, waited: float) -> Verdict:
        return DONE if waited >= self.seconds else waiting("")


class Task(ABC):
    """Work that is no single write, such as running another program. Other branches go on meanwhile."""

    @property
    @abstractmethod
    def why(self) -> str: ...

    @abstractmethod
    def run(self, pulse: Callable[[], None]) -> None:
        """Call `pulse` often: it raises when the run must stop. Raise StepFailed on failure."""


@dataclass(frozen=True, slots=True)
class Sweep:
    """A patch to each object of a kind. There may be too many to show or hold, so they are built page by page."""

    why: str
    kind: Kind
    patch_for: Callable[[Obj], Change | None]  # from the object's metadata
    needs: tuple[Permission, ...]
    done_up_to: str = ""  # a `position`
    note_position: Callable[[str], Change] | None = None
    other_versions: tuple[Kind, ...] = ()  # tried in turn if `kind` rejects an object as invalid

    @staticmethod
    def position(obj: Obj) -> str:
        """A key that sorts objects in the order of the API server's lists."""
        ref = Ref.of(obj)
        return f"{ref.namespace}/{ref.name}"


@dataclass(frozen=True, slots=True)
class Note:
    """A warning that does not stop the run."""

    text: str
    health: tuple[HealthCount, ...] = ()  # for the report; the note is then no warning


@dataclass(frozen=True, slots=True)
class Parallel:
    """Sequences of actions that run in parallel. Each continues as soon as its own gate has passed."""

    branches: tuple["Actions", ...]


@dataclass(frozen=True, slots=True)
class Retried:
    """After a conflict only these actions start again, and not the whole step with its running Task."""

    actions: Callable[[], "Actions"]


Action = Change | Gate | Task | Sweep | Note
Actions = Iterator[Action | Parallel | Retried]


@dataclass(frozen=True, slots=True)
class Step:
    """`actions` yields what is left to do. It is lazy, so each read sees the writes before it."""

    name: str
    actions: Callable[[Live], Actions]
    undo_on_failure: bool = True  # False where only cleanup is left
    summary: str = ""  # what happens to what, where the step's actions do not tell that by themselves


def hiding(step: Step, texts: Collection[str]) -> Step:
    """The same step, with `texts` hidden in every report of its Changes."""

    def marked(actions: Actions) -> Actions:
        for action in actions:
            if isinstance(action, Parallel):
                yield Parallel(tuple(map(marked, action.branches)))
            elif isinstance(action, Retried):
                yield Retried(partial(marked_again, action))
            else:
                yield replace(action, hidden=texts) if isinstance(action, Change) else action

    def marked_again(retried: Retried) -> Actions:
        return marked(retried.actions())

    return replace(step, actions=lambda live: marked(step.actions(live))) if texts else step


def create(obj: Obj, why: str, cluster: str = "") -> Change:
    return Change(Ref.of(obj, cluster), None, obj, why)


def update(found: Obj, wanted: Obj, why: str, cluster: str = "") -> Iterator[Change]:
    """The patch that turns what was read into `wanted`, if they differ."""
    if patch := patch_between(found, wanted):
        yield replace(delete(found, why, cluster), before=touched(found, patch), after=patch)


def amend(found: Obj, patch: Obj, why: str, cluster: str = "") -> Iterator[Change]:
    return update(found, merged(found, patch), why, cluster)


def delete(found: Obj, why: str, cluster: str = "") -> Change:
    metadata = found["metadata"]
    return Change(Ref.of(found, cluster), {}, None, why, metadata.get("uid", ""), metadata.get("resourceVersion", ""))
