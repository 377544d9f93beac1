"""What puts a version's objects in place: Helm, or our own apply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Protocol

from llmaz_migrate.handover.hold import Hold
from llmaz_migrate.handover.retained import Installed
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.actions import Actions, Gate
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.pods import images_of
from llmaz_migrate.release.adjustments import Adjustments, PinnedController
from llmaz_migrate.release.history import ReleaseState
from llmaz_migrate.release.manifest import Manifest


class Holding(Protocol):
    """The hand-overs, as one run of an installer needs them."""

    @property
    def holds(self) -> Sequence[Hold]: ...

    def settle(self) -> Actions:
        """Must end before a new pod starts."""

    def trust(self, cas: Sequence[Sequence[str]]) -> Actions:
        """Must end before a certificate changes. `cas` are each hold's new `caBundle`s."""

    def meanwhile(self, held: Manifest, has_exited: Callable[[], bool]) -> Actions:
        """The whole hand-over, for an installer that waits for the new version."""


class Installer(ABC):
    forward: bool

    @abstractmethod
    def state(self, live: Live) -> ReleaseState: ...

    def must_run(self, live: Live) -> bool:
        return not self.state(live).is_target(self.forward)

    @abstractmethod
    def outcome(self, live: Live) -> Installed: ...

    @abstractmethod
    def install(self, live: Live, holding: Holding | None) -> Actions:
        """With no `holding` the version is installed already, and only an interrupted step is finished."""

    def finish_record(self, live: Live, as_declared: Callable[[Obj], Obj], held_crds: Collection[str]) -> Actions:
        """Removes the holds from what was recorded. `as_declared` does that to one object, except a CRD's versions."""
        return iter(())

    @abstractmethod
    def finish_install(self, live: Live) -> Actions:
        """Runs after the hand-overs' last write."""

    def prepare(self, live: Live) -> Actions:
        return iter(())

    def interference_gates(self) -> Iterator[Gate]:
        return iter(())


def outcome_of(wanted: Manifest, deleted: Collection[Ref]) -> Installed:
    return lambda obj: wanted.obj(Ref.of(obj)) or (None if Ref.of(obj) in deleted else obj)


def adjustments(snapshot: UpgradeSnapshot, forward: bool) -> Adjustments:
    """The manifest edits for one direction."""
    pinned = None
    if (operator := snapshot.operator) and operator.described:
        target, images = operator.after if forward else operator.before, tuple(images_of(operator.described.controller))
        pinned = PinnedController(
            deployment=target.deployment,
            replicas=target.replicas,
            pod_labels=operator.pod_labels,
            running_images=images,
        )
    of_direction = {
        "controller": pinned,
        "left_out": snapshot.adjustments.left_out if forward else (),
        "passwords": snapshot.chart.pins if forward else snapshot.live_passwords,
    }
    return snapshot.adjustments.model_copy(update=of_direction)
