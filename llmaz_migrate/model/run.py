"""One run of a plan, as its journal holds it."""

from typing import Literal

from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.observed import Observation

Direction = Literal["forward", "backward"]
Value = bool | float | str
Parameters = dict[str, Value]

ATTEMPT_VARIABLE = "LLMAZ_MIGRATE_JOB"  # the same for every pod of one Job


class Run(Frozen):
    format: Literal[1, 2] = 2
    id: str
    number: int
    """Orders the runs of a cluster, whatever the clocks of those who made them."""
    title: str
    started_at: str
    plan: Obj
    """The whole plan, so that another machine can resume without the file."""
    parameters: Parameters
    snapshot: Obj
    direction: Direction = "forward"
    checkpoint: str | None = None
    """The last step that finished in this direction."""
    finished: bool = False
    job: str = ""
    """The UID of the Job that began it."""
    deferred: tuple[str, ...] = ()
    """Pending format migrations that need the cluster."""
    shared: tuple[str, ...] = ()
    """The cluster-scoped objects that it writes or relies on, which another release may use too."""
    observations: tuple[Observation, ...] = ()

    @property
    def state(self) -> str:
        if self.direction == "forward":
            return "applied" if self.finished else "applying"
        return "rolled back" if self.finished else "rolling back"

    def with_snapshot(self, snapshot: Frozen) -> "Run":
        return self.model_copy(update={"snapshot": snapshot.model_dump(mode="json")})

    def towards(self, direction: Direction) -> "Run":
        if direction == self.direction:
            return self
        return self.model_copy(update={"direction": direction, "checkpoint": None, "finished": False})
