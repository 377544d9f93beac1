"""Whether the journal can be kept."""

from llmaz_migrate.engine.journal import require_room
from llmaz_migrate.errors import Refused
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.run import Run


def check(run: Run, snapshot: Frozen, namespace: str, at_risk: tuple[str, ...]) -> Findings:
    if namespace in at_risk:
        yield error(
            "state-namespace",
            f"The journal would be kept in {namespace}, which the run, its rollback or Helm may delete.",
            "Choose a namespace of its own with --state-namespace.",
        )
    try:
        require_room(run.model_copy(update={"snapshot": snapshot.model_dump(mode="json")}))
    except Refused as refusal:
        yield error("journal-too-large", refusal.cause, refusal.remedy)
