"""What the checks of a move look at."""

from collections.abc import Callable
from dataclasses import dataclass

from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.snapshot import Move, MoveSnapshot
from llmaz_migrate.model.findings import Findings
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.run import Parameters


@dataclass(frozen=True, slots=True)
class Subject:
    live: Live
    plan: MovePlan
    parameters: Parameters
    move: Move
    copies: tuple[Ref, ...]  # every Deployment that looks like the operator

    @property
    def snapshot(self) -> MoveSnapshot:
        return self.move.snapshot


Check = Callable[[Subject], Findings]
