"""How the controllers of a chart's releases stand."""

from collections.abc import Iterator, Sequence

from llmaz_migrate.errors import Refused
from llmaz_migrate.handover import health, stand_in
from llmaz_migrate.helm import records
from llmaz_migrate.kinds.procedure import Health
from llmaz_migrate.kinds.upgrade import installed
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Finding, error
from llmaz_migrate.model.leases import has_lapsed, holder_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of, name_of
from llmaz_migrate.operators.deployments import services_for


def of(live: Live, plan: ReleasePlan, release: str | None, *, probe: bool) -> Health:
    owners = [owner for owner in installed.releases_of(live, plan) if release in (None, owner[0])]
    stubs = list(live.find(kinds.DEPLOYMENT, metadata_only=True))
    own = [Ref.of(stub) for stub in stubs if records.owner_of(stub) in owners]
    if not (owners or plan.operator):  # applied without Helm
        named = (
            each for each in stubs if plan.release.product in name_of(each) and stand_in.LABEL not in labels_of(each)
        )
        if not (own := list(map(Ref.of, named))):
            raise Refused(
                f"No Helm release here has the chart {plan.release.product}.", "Check the context and --release."
            )
    stand_ins = [Ref.of(stub) for stub in stubs if stand_in.LABEL in labels_of(stub)]
    facts = {"Release": ", ".join(f"{name} in {namespace}" for name, namespace in owners)} if owners else {}
    findings: list[Finding] = []
    for lease in _leases(live, own):
        ref = Ref.of(lease)
        facts[f"Lease {ref.namespace}/{ref.name}"] = health.holder_in_words(live, lease, [*own, *stand_ins])
        if has_lapsed(live, lease):
            facts["Leader"] = f"Nobody leads by {ref}: its controller acts on no change for now"
            findings.append(error("no-leader", f"Nobody holds {ref}.", "See what is unfinished: llmaz-migrate status"))
    for found in filter(None, map(live.get, own if probe else ())):
        findings += health.answers(live, Ref.of(found), [name_of(each) for each in services_for(live, found)])
    return Health(facts, tuple(findings) if probe else ())


def _leases(live: Live, deployments: Sequence[Ref]) -> Iterator[Obj]:
    """By the name of their last holder, whose pod may be gone. Of a renamed Lease, only the one in use."""
    every = live.find_if_readable(kinds.LEASE) or []
    for deployment in deployments:
        held = [each for each in every if holder_of(each).startswith(f"{deployment.name}-")]
        yield from [each for each in held if not has_lapsed(live, each)] or held
