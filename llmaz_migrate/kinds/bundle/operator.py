"""The operator that a move plan describes: as it runs, and as the new chart renders it."""

from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.kinds.bundle.product import is_operator
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot
from llmaz_migrate.kinds.move.survey import side_of
from llmaz_migrate.kinds.upgrade.hand_over.survey import Described
from llmaz_migrate.kinds.upgrade.snapshot import Wrapping
from llmaz_migrate.kinds.upgrade.survey import Hints
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.pods import images_of
from llmaz_migrate.release.adjustments import PinnedController
from llmaz_migrate.release.desired import Desired


@dataclass(frozen=True)
class Operator:
    plan: MovePlan
    deployment: Obj | None  # None if it is not part of the release
    desired: Desired
    chart_sets_replicas: bool = True

    @cached_property
    def successor(self) -> Ref | None:
        new = self.desired.manifest
        return next((ref for ref in new.of_kind(kinds.DEPLOYMENT) if is_operator(new.whole(ref), self.plan)), None)

    @property
    def namespaces(self) -> tuple[str, str] | None:
        """From and to, if the chart renders it in another namespace."""
        here, there = self.deployment and Ref.of(self.deployment).namespace, self.successor and self.successor.namespace
        return (here, there) if here and there and here != there else None

    def hints(self, move: MoveSnapshot | None) -> Hints:
        described, known = self._described(move), self.plan.operator
        side = move.moved if move else described and described.before_helm
        bodies = (*(member.body for member in side.members), *([side.namespace_body] if move else [])) if side else ()
        return Hints(
            wrapping=Wrapping() if described else None,
            operator=described,
            successors={Ref.of(self.deployment): self.successor} if self.deployment and self.successor else {},
            moved=[member.ref for member in move.original.members] if move else (),
            before_helm={Ref.of(body): body for body in bodies},
            protected=list(map(kinds.CRD.ref, known.crds)),
            workloads=known.workloads,
        )

    def _described(self, move: MoveSnapshot | None) -> Described | None:
        installed, known = self.desired.installed, self.plan.operator
        if not (self.deployment and self.successor and installed.is_upgraded_by_run):
            return None
        now = move.original if move else side_of(installed.live, known, self.deployment)
        before_helm = move.moved if move else now
        rendered = dig(self.desired.manifest.obj(self.successor), "spec", "replicas", default=1)
        after = PinnedController(
            deployment=self.successor,
            replicas=rendered if self.chart_sets_replicas else before_helm.replicas,
            pod_labels=known.pod_labels,
            running_images=tuple(images_of(before_helm.controller)),
        )
        return Described(known.name or self.successor.name, now, before_helm, after, known.probe)
