"""The cert-manager objects behind an operator's Secrets."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.installation import Member


def issuer_of(certificate: Obj) -> Ref | None:
    """None for a ClusterIssuer, and for the issuers of other projects."""
    named = certificate["spec"]["issuerRef"]
    group = (named.get("group") or kinds.ISSUER.group).partition("/")[0]
    own = (group, named.get("kind") or kinds.ISSUER.name) == (kinds.ISSUER.group, kinds.ISSUER.name)
    return kinds.ISSUER.ref(named["name"], Ref.of(certificate).namespace) if own else None


def with_issuers(live: Live, namespace: str, members: list[Member], injected: Collection[str]) -> list[Member]:
    """`members` and what issues their Secrets. `injected` names Certificates whose CA the API server is given."""
    certificates = list(find_if_served(live, kinds.CERTIFICATE, namespace))
    found = {member.ref: member for member in members}

    def add(ref: Ref, why: str) -> None:
        if ref not in found and (obj := live.get(ref)):
            found[ref] = Member(body=declared(obj), why=why, stays=ref not in map(_secret_of, certificates))

    for certificate in certificates:
        if name_of(certificate) in injected:
            add(_secret_of(certificate), "the API server trusts its CA")
    while due := [each for each in certificates if _secret_of(each) in found and Ref.of(each) not in found]:
        for certificate in due:
            secret = found[_secret_of(certificate)]
            # A restored Secret that named a deleted Certificate as its owner would be garbage-collected.
            body = merged(secret.body, {"metadata": {"ownerReferences": None}})
            found[secret.ref] = secret.model_copy(update={"body": body, "issued": True})
            why = f"it issues the Secret {secret.ref.name}"
            found[Ref.of(certificate)] = Member(body=declared(certificate), why=why, stays=secret.stays)
            if (ref := issuer_of(certificate)) and (issuer := live.get(ref)):
                found.setdefault(ref, Member(body=declared(issuer), why=f"it signs {name_of(certificate)}"))
                for needed in _secrets_of(issuer):
                    add(needed, f"the Issuer {ref.name} reads it")
    staying = _still_needed(found, certificates)
    return [member.model_copy(update={"stays": True}) if ref in staying else member for ref, member in found.items()]


def _still_needed(found: dict[Ref, Member], certificates: list[Obj]) -> set[Ref]:
    """The Issuers, Secrets and Certificates on which the remaining Certificates depend, up to their root."""
    needed: set[Ref] = set()
    due = [each for each in certificates if Ref.of(each) not in found or found[Ref.of(each)].stays]
    while due:
        ref = issuer_of(due.pop())
        if ref and ref in found and ref not in needed:
            secrets = set(_secrets_of(found[ref].body))
            above = [each for each in certificates if _secret_of(each) in secrets]
            needed |= {ref, *secrets, *map(Ref.of, above)}
            due += above
    return needed


def _secret_of(certificate: Obj) -> Ref:
    return kinds.SECRET.ref(certificate["spec"]["secretName"], Ref.of(certificate).namespace)


def _secrets_of(issuer: Obj) -> list[Ref]:
    return [kinds.SECRET.ref(name, Ref.of(issuer).namespace) for name in _secret_names(issuer["spec"])]


def _secret_names(value: Any) -> Iterator[str]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else []):
        if key == "secretName":
            yield inner
        elif str(key).lower().endswith(("secretref", "credentialsref")) and (name := dig(inner, "name")):
            yield name
        else:
            yield from _secret_names(inner)


@dataclass(frozen=True)
class Issued(Gate):
    """A pod that started before issuance would serve the wrong certificate until its kubelet syncs the Secret."""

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
        return waiting(said or "cert-manager has not reconciled it; is it running, and watching this namespace?")
