"""Certificates that cert-manager has yet to issue."""

from dataclasses import dataclass

from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, dig


@dataclass(frozen=True)
class Issued(Gate):
    """A pod that started earlier would serve the wrong certificate until its kubelet looks again."""

    certificate: Ref

    @property
    def reason(self) -> str:
        return f"cert-manager has issued {self.certificate}"

    def check(self, live: Live, waited: float) -> Verdict:
        if not (found := live.get(self.certificate)):
            return failed(f"{self.certificate} was deleted")
        conditions = {each["type"]: each for each in dig(found, "status", "conditions", default=[])}
        if dig(conditions, "Ready", "status") == "True" and dig(conditions, "Issuing", "status") != "True":
            return DONE
        said = dig(conditions, "Issuing", "message") or dig(conditions, "Ready", "message")
        if dig(conditions, "Issuing", "reason") == "Failed":  # its next attempt is an hour away
            return failed(str(said))
        return waiting(said or "cert-manager has not looked at it; is it running, and watching this namespace?")
