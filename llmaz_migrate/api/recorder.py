"""Keeps what the observer sees of a run in its journal."""

import time
from collections.abc import Callable, Sequence

from llmaz_migrate.model.events import Event, Listener
from llmaz_migrate.model.observed import MOST_LISTED, Observation, Span
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.run import Run
from llmaz_migrate.observe.observer import Observer

_UNNOTICED = "protect"  # this step only annotates, so the observer starts meanwhile


class Recorder:
    """A Listener in front of another."""

    def __init__(self, observer: Observer, run: Run, from_rest: bool, listener: Listener) -> None:
        self._observer, self._earlier, self._from_rest, self._listener = observer, run.observations, from_rest, listener
        self._direction = run.direction
        self._steps: list[Span] = []
        self._in_step = False
        self.pulse: Callable[[], None] = lambda: None
        self.failure = ""

    def __call__(self, event: Event) -> None:
        if event.kind == "step" and event.step != _UNNOTICED:
            self._observer.await_ready(self.pulse)
        self._catch_up()
        if event.kind == "step":
            now = time.time()
            self._steps.append(Span(subject=event.step, began=now, ended=now, detail=self._direction))
        elif event.kind == "rollback":
            self._direction, self.failure = "backward", event.text
        if event.kind in ("step", "checkpoint", "rollback"):
            self._in_step = event.kind == "step"
        self._listener(event)

    def so_far(self, run: Run) -> Run:
        return self._with(run, self._observer.so_far())

    def concluded(self, run: Run, left: Sequence[str] | None, deadline: float | None) -> Run:
        observation = self._observer.conclusion(deadline)
        listed = None if left is None else tuple(line[:1000] for line in left[:MOST_LISTED])
        return self._with(run, observation, to_rest=run.finished, left=listed)

    def _catch_up(self) -> None:
        if self._in_step:
            self._steps[-1] = self._steps[-1].model_copy(update={"ended": time.time()})

    def _with(self, run: Run, seen: Observation, **more: object) -> Run:
        self._catch_up()
        # Only the first line: what follows may be another program's output.
        failure = redacted(self.failure.partition("\n")[0])[:500]
        own = {"steps": tuple(self._steps), "from_rest": self._from_rest, "failure": failure, **more}
        return run.model_copy(update={"observations": (*self._earlier, seen.model_copy(update=own))})
