"""The Snapshot of an upgrade whose release holds an operator that a move plan describes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.survey import side_of
from llmaz_migrate.kinds.upgrade import installed
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove, Succession
from llmaz_migrate.kinds.upgrade.succession import succession
from llmaz_migrate.kinds.upgrade.survey import MoveTo, UpgradeSurvey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.operators.installation import Side


class OperatorSurvey(UpgradeSurvey, ABC):
    """If the chart renders the operator in another namespace, the upgrade moves it there first."""

    @property
    @abstractmethod
    def move_plan(self) -> MovePlan: ...

    @property
    @abstractmethod
    def operator(self) -> Obj | None:
        """Its Deployment."""

    @property
    @abstractmethod
    def _chart_sets_replicas(self) -> bool: ...

    @cached_property
    def successor(self) -> Document | None:
        deployments = (each for each in self.rendering.documents if each.obj["kind"] == kinds.DEPLOYMENT.name)
        return next((each for each in deployments if installed.is_operator(each.obj, self.move_plan)), None)

    @property
    def _heirs(self) -> dict[Ref, Ref]:
        return {Ref.of(self.operator): self.successor.ref(self.namespace)} if self.operator and self.successor else {}

    @property
    def _always_protected(self) -> Iterable[Ref]:
        return map(kinds.CRD.ref, self.move_plan.operator.crds)

    def _operator_plan(self, move_to: MoveTo) -> tuple[NestedMove | None, Succession | None, Side | None]:
        if not (self.operator and self.successor):
            return None, None, None
        here, wanted = Ref.of(self.operator).namespace, self.successor.ref(self.namespace)
        move = move_to(self.move_plan, here, wanted.namespace) if here != wanted.namespace else None
        if not self.installs:
            return move, None, move.snapshot.original if move else None
        found = move.snapshot.original if move else side_of(self.live, self.move_plan.operator, self.operator)
        resting = move.snapshot.moved if move else found
        replicas = (
            dig(self.successor.obj, "spec", "replicas", default=1) if self._chart_sets_replicas else resting.replicas
        )
        manifests = self.recorded, self.rendering.documents
        operator = succession(
            self.live, self.move_plan, (found, resting), manifests, (wanted, replicas), self.namespace
        )
        if move and operator.stand_in and move.snapshot.strategy == "surge":
            move = move.model_copy(update={"to_stand_in": True})
        return move, operator, found
