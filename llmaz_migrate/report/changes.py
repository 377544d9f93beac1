"""What a step does to what, in a few words."""

from collections import Counter, defaultdict

from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Sweep, Task
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import some

_NAMED_UP_TO = 2


def lines(step: StepPreview) -> list[str]:
    targets: dict[tuple[str, str], list[Ref]] = defaultdict(list)
    for change in step.changes:
        targets[change.verb, change.target.namespace].append(change.target)
    said = [
        f"{verb}{f' in {namespace}' * bool(namespace)}: {_objects(list(dict.fromkeys(refs)))}"
        for (verb, namespace), refs in targets.items()
    ]
    said += [action.why for action in step.actions if isinstance(action, Task)]
    swept = [action.kind.name for action in step.actions if isinstance(action, Sweep)]
    return said + [f"go through every {some(swept)}"] * bool(swept)


def _objects(refs: list[Ref]) -> str:
    """By name if they are few. What has pods is named in any case."""
    named = [ref for ref in refs if len(refs) <= _NAMED_UP_TO or ref.kind in kinds.ROLLING]
    others = Counter(ref.kind.name for ref in refs if ref not in named)
    tally = (f"{number} x {kind}" if number > 1 else kind for kind, number in others.items())
    return some([*(f"{ref.kind.name} {ref.name}" for ref in named), *tally], 10)
