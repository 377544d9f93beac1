"""The health of releases: their workloads, Leases and webhooks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import methodcaller

from llmaz_migrate.errors import Refused
from llmaz_migrate.handover import health, stand_in
from llmaz_migrate.helm import manifest, records, releases
from llmaz_migrate.kinds.procedure import Health
from llmaz_migrate.kinds.upgrade import webhooks
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Finding, Findings, error
from llmaz_migrate.model.leases import holder_of, is_expired
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of, owner_reference_of
from llmaz_migrate.model.subject import ReleaseName, Selection
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.references import called_by
from llmaz_migrate.release import drift
from llmaz_migrate.release.passwords.traces import INSTANCE

Workloads = Mapping[ReleaseName | None, Sequence[Ref]]  # None: applied without Helm, under no name that is known


def releases_of(live: Live, product: str) -> list[ReleaseName]:
    return [(each.name, each.namespace) for each in releases.every(live) if each.chart == product]


def of_releases(live: Live, names: Iterable[ReleaseName], *, probe: bool) -> Health:
    stubs = _workloads(live)
    return _health(live, {each: _owned(stubs, each) for each in names}, probe)


def of_product(live: Live, product: str, selection: Selection, *, probe: bool) -> Health:
    """The releases of a chart, or else the workloads that are named after it."""
    if names := list(filter(selection.has, releases_of(live, product))):
        return of_releases(live, names, probe=probe)
    if not (named := [Ref.of(each) for each in _workloads(live) if product in name_of(each)]):
        raise Refused(f"No Helm release here has the chart {product}.", "Check the context and --release.")
    return _health(live, {None: named}, probe)


def of_selected(live: Live, selection: Selection, known: Mapping[ReleaseName, Iterable[Ref]], *, probe: bool) -> Health:
    """The selected releases of any chart. `known` has the objects that runs found, for those with no annotations."""
    stubs = _workloads(live)
    owners = {owner for each in stubs if (owner := records.owner_of(each))}
    with suppress(Forbidden):  # the records hold values, so few may read them
        owners |= {(each.name, each.namespace) for each in releases.every(live, selection.release)}
    found: dict[ReleaseName | None, list[Ref]] = {
        one: _owned(stubs, one) for one in sorted(owners) if selection.has(one)
    }
    for stub in (each for each in stubs if not records.owner_of(each)):
        ref = Ref.of(stub)
        labelled = labels_of(stub).get(INSTANCE, ""), ref.namespace  # all that a GitOps tool's rendering leaves
        release = next((name for name, refs in known.items() if ref in refs), labelled)
        if release not in owners and (release in known or (selection.release and selection.has(release))):
            found.setdefault(release, []).append(ref)
    return _health(live, found, probe)


def _workloads(live: Live) -> list[Obj]:
    """All workloads but stand-ins and those with an owner, whose annotations they may have copied."""
    others = (live.find_if_readable(kind, metadata_only=True) or [] for kind in ROLLING if kind != kinds.DEPLOYMENT)
    stubs = (stub for listed in (live.find(kinds.DEPLOYMENT, metadata_only=True), *others) for stub in listed)
    unowned = (each for each in stubs if not owner_reference_of(each))
    return [each for each in unowned if not (is_terminating(each) or stand_in.LABEL in labels_of(each))]


def _owned(stubs: Iterable[Obj], release: ReleaseName) -> list[Ref]:
    return [Ref.of(each) for each in stubs if records.owner_of(each) == release]


def _health(live: Live, workloads: Workloads, probe: bool) -> Health:
    names = ", ".join(f"{each[0]} in {each[1]}" for each in workloads if each)
    own = [ref for refs in workloads.values() for ref in refs]
    deployments = live.find(kinds.DEPLOYMENT, metadata_only=True)
    stand_ins = [Ref.of(each) for each in deployments if stand_in.LABEL in labels_of(each)]
    live.read_ahead(methodcaller("get", ref) for ref in own if probe)
    facts = {"Release": names} if names else {}
    findings: list[Finding] = []
    for lease in _leases(live, [ref for ref in own if not probe or dig(live.get(ref), "spec", "replicas") != 0]):
        ref = Ref.of(lease)
        facts[f"Lease {ref.namespace}/{ref.name}"] = health.describe_holder(live, lease, [*own, *stand_ins])
        if is_expired(live, lease):
            facts["Leader"] = f"No leader holds {ref}: its controller is not reconciling"
            remedy = "If leader election was turned off, delete the Lease. See what is unfinished: llmaz-migrate status"
            findings.append(error("no-leader", f"Nobody holds {ref}.", remedy))
    faults = (each for release, refs in workloads.items() for each in _faults(live, release, refs))
    return Health(facts, (*findings, *faults) if probe else ())


def _faults(live: Live, release: ReleaseName | None, workloads: Sequence[Ref]) -> Findings:
    """The findings of one release."""
    admission = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS) if release else ()
    configs = (each for kind in admission for each in live.find(kind) if records.owner_of(each) == release)
    services, faults = called_by(configs), list[Finding]()  # such a Service may be gone, or select no pod
    for found in filter(None, map(live.get, workloads)):
        ref, own = Ref.of(found), services_for(live, found)
        services |= {*map(Ref.of, own)}
        if found["spec"].get("replicas") == 0 and not _may_have_no_pods(live, release, ref):
            scale = f"kubectl --namespace {ref.namespace} scale {ref.kind.name.lower()}/{ref.name} --replicas=N"
            faults.append(error("not-serving", f"{ref} is scaled to 0.", f"If no run is unfinished: {scale}"))
        elif found["spec"].get("replicas") != 0:
            faults += health.answers(live, ref, list(map(name_of, own)))
    causes = webhooks.failing(live, services) if services and not faults else {}
    yield from faults or (health.not_serving(service, cause) for service, cause in dict(causes.values()).items())
    with suppress(Forbidden):  # the records hold values, so few may read them
        yield from drift.check(live, *release) if release else ()


def _may_have_no_pods(live: Live, release: ReleaseName | None, workload: Ref) -> bool:
    """Whether the chart sets 0 replicas, or an autoscaler may scale it to 0."""
    for scaler in live.find_if_readable(kinds.AUTOSCALER) or []:
        target = scaler["spec"]["scaleTargetRef"]
        scaled = target["kind"], Ref.of(scaler).namespace, target["name"]
        may_reach_0 = owner_reference_of(scaler) or scaler["spec"].get("minReplicas") == 0
        if may_reach_0 and scaled == (workload.kind.name, workload.namespace, workload.name):
            return True
    with suppress(Forbidden):
        if release and (record := records.deployed_record(live, *release)):
            own = (each for each in manifest.parse(record.manifest) if each.is_for(workload, release[1]))
            return any(dig(each.obj, "spec", "replicas") == 0 for each in own)
    return False


def _leases(live: Live, workloads: Sequence[Ref]) -> Iterator[Obj]:
    """The workloads' Leases, by their last holder's name. Of a renamed Lease, only the one in use."""
    every, names = live.find_if_readable(kinds.LEASE) or [], list(map(Ref.of, _workloads(live)))
    for workload in workloads:
        held = [each for each in every if _is_last_holder(workload, each, names)]
        yield from [each for each in held if not is_expired(live, each)] or held


def _is_last_holder(workload: Ref, lease: Obj, every: Sequence[Ref]) -> bool:
    """Another release's workload may have the same name, or one that begins with it."""
    holder, namespace = holder_of(lease), Ref.of(lease).namespace
    if not holder.startswith(f"{workload.name}-"):
        return False
    fitting = [each for each in (workload, *every) if holder.startswith(f"{each.name}-")]
    return workload == max(fitting, key=lambda each: (len(each.name), each.namespace == namespace))
