"""One line for each step of a plan: what the step does to which objects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.model.actions import Gate, Note, Sweep, Task
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.model.workloads import ROLLING


def by_step(steps: Iterable[StepPreview], most: int = 2) -> dict[str, str]:
    """Leaves out a step that has nothing to do. A list of more than `most` names is cut short."""
    lines = {step.name: step.summary or _work(step, most) or _waits(step) for step in steps if step.actions}
    return {name: line for name, line in lines.items() if line}


def _work(step: StepPreview, most: int) -> str:
    tasks = some((action.why for action in step.actions if isinstance(action, Task | Sweep)), most)
    return "; ".join(filter(None, (tasks, *_writes(step, most))))


def _writes(step: StepPreview, most: int) -> Iterator[str]:
    targets: dict[str, list[Ref]] = defaultdict(list)
    for change in step.changes:
        targets[change.verb].append(change.target)
    last_verbs = {change.target: change.verb for change in step.changes}
    temporary = {ref for ref in targets.get("create", ()) if last_verbs[ref] == "delete"}
    for verb, refs in targets.items():
        if lasting := [ref for ref in dict.fromkeys(refs) if ref not in temporary]:
            workloads = [ref for ref in lasting if ref.kind in ROLLING]  # these are always named
            shown = most if len(lasting) <= most else max(most - 1, len(workloads))
            yield f"{verb} {some(dict.fromkeys(workloads + lasting), shown)}"


def _waits(step: StepPreview) -> str:
    """For a step that changes nothing: its first wait, or else its notes."""
    if reasons := [action.reason for action in step.actions if isinstance(action, Gate)]:
        return f"wait until {reasons[0]}" + f" (and {counted(len(reasons) - 1, 'more wait')})" * (len(reasons) > 1)
    return "; ".join(action.text for action in step.actions if isinstance(action, Note))
