"""Which of many clusters need a plan. Read-only: to run one on a fleet, give `job` to its GitOps tool."""

import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.results import Proposal
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.model.findings import errors
from llmaz_migrate.model.run import Value

T = TypeVar("T")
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
    """The results in the order given."""
    proposals = in_parallel(contexts, lambda context: migrator_for(context).plan(plan, parameters), seconds_each)
    return [_need(context, proposal) for context, proposal in proposals.items()]


def in_parallel(contexts: Sequence[str], work: Callable[[str], T], seconds_each: float) -> dict[str, T | MigrateError]:
    """Each context's result or failure. A cluster that hangs, even in a credential plugin, delays no other."""
    answers: queue.Queue[tuple[str, T | MigrateError]] = queue.Queue()

    def ask(context: str) -> None:
        try:
            answers.put((context, work(context)))
        except MigrateError as failure:
            answers.put((context, failure))

    pending, deadlines, found = list(dict.fromkeys(contexts)), dict[str, float](), dict[str, T | MigrateError]()
    while pending or deadlines:
        while pending and len(deadlines) < _AT_ONCE:
            deadlines[context := pending.pop(0)] = time.monotonic() + seconds_each
            threading.Thread(target=ask, args=(context,), daemon=True).start()
        oldest = next(iter(deadlines))
        try:
            context, answer = answers.get(timeout=max(0, deadlines[oldest] - time.monotonic()))
        except queue.Empty:
            context, answer = oldest, MigrateError(f"No answer within {seconds_each:g} s.")
        if deadlines.pop(context, None):
            found[context] = answer
    return {context: found[context] for context in contexts}


def _need(context: str, proposal: Proposal | MigrateError) -> Need:
    if isinstance(proposal, MigrateError):
        return Need(context, "refused" if isinstance(proposal, Refused) else "failed", proposal.cause)
    if refusals := errors(proposal.findings):
        return Need(context, "refused", refusals[0].cause, tuple(dict.fromkeys(each.code for each in refusals)))
    state: State = "unfinished" if proposal.resumes else "needed" if proposal.has_work else "done"
    return Need(context, state, proposal.outline.title)
