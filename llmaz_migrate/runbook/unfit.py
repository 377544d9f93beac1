"""The refusal for a run that a page cannot describe in full. An incomplete page would be worse than none."""

from llmaz_migrate.errors import Refused


class NotByHand(Refused):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"There is no runbook for this run: {what}.",
            "Use `llmaz-migrate apply`, or run it inside the cluster with `llmaz-migrate job`.",
        )
