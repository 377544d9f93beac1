"""Waiting for CRDs to be established."""

from dataclasses import dataclass

from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, waiting
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import dig, name_of
from llmaz_migrate.model.words import some


@dataclass(frozen=True)
class Established(Gate):
    names: tuple[str, ...]

    @property
    def reason(self) -> str:
        return "the API server serves the chart's CRDs"

    def check(self, live: Live, waited: float) -> Verdict:
        served = {
            name_of(crd)
            for crd in live.find(kinds.CRD)
            for condition in dig(crd, "status", "conditions", default=[])
            if (condition["type"], condition["status"]) == ("Established", "True")
        }
        absent = [name for name in self.names if name not in served]
        return waiting(f"not yet {some(absent)}") if absent else DONE
