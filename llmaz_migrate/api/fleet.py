"""Which of many clusters need a plan. Read-only: to run one on a fleet, give `job` to its GitOps tool."""

import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.results import Proposal
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.model.findings import errors
from llmaz_migrate.model.run import Value

State = Literal["done", "needed", "unfinished", "refused", "failed"]
_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class Need:
    context: str
    state: State
    detail: str
    codes: tuple[str, ...] = ()


def survey(
    contexts: Sequence[str],
    migrator_for: Callable[[str], Migrator],
    plan: Plan | None,
    parameters: Mapping[str, Value],
    seconds_each: float,
) -> list[Need]:
    """The results in the order given. A cluster that hangs, even in a credential plugin, delays no other."""
    answers: queue.Queue[Need] = queue.Queue()

    def ask(context: str) -> None:
        try:
            answers.put(_need(context, migrator_for(context).plan(plan, parameters)))
        except MigrateError as failure:
            answers.put(Need(context, "refused" if isinstance(failure, Refused) else "failed", failure.cause))

    pending, deadlines, found = list(dict.fromkeys(contexts)), dict[str, float](), dict[str, Need]()
    while pending or deadlines:
        while pending and len(deadlines) < _AT_ONCE:
            deadlines[context := pending.pop(0)] = time.monotonic() + seconds_each
            threading.Thread(target=ask, args=(context,), daemon=True).start()
        oldest = next(iter(deadlines))
        try:
            need = answers.get(timeout=max(0, deadlines[oldest] - time.monotonic()))
        except queue.Empty:
            need = Need(oldest, "failed", f"No answer within {seconds_each:g} s.")
        if deadlines.pop(need.context, None):
            found[need.context] = need
    return [found[context] for context in dict.fromkeys(contexts)]


def _need(context: str, proposal: Proposal) -> Need:
    if refusals := errors(proposal.findings):
        return Need(context, "refused", refusals[0].cause, tuple(dict.fromkeys(each.code for each in refusals)))
    state: State = "unfinished" if proposal.resumes else "needed" if proposal.has_work else "done"
    return Need(context, state, proposal.outline.title)
