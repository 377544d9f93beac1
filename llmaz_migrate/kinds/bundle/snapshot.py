"""What the journal keeps of an upgrade that may also move the release's operator."""

from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.run import Parameters


class NestedMove(Frozen):
    plan: Obj
    parameters: Parameters
    snapshot: MoveSnapshot


class BundleSnapshot(Frozen):
    upgrade: UpgradeSnapshot
    move: NestedMove | None

    @property
    def chart(self) -> Chart:
        return self.upgrade.chart

    @property
    def release(self) -> ReleaseRef | None:
        return self.upgrade.release
