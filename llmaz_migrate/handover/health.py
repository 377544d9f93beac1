"""Health checks of an installed operator."""

from collections.abc import Iterable, Sequence
from itertools import chain

from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.endpoints import ready_endpoints
from llmaz_migrate.handover.gates.pods import RunningNow, shortfall
from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.actions import DONE, Gate, Verdict
from llmaz_migrate.model.findings import Finding, Findings, error
from llmaz_migrate.model.leases import has_no_leader, holder_of, is_expired, is_fence, leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, name_of
from llmaz_migrate.model.pods import is_holder, is_ready, live_pods, pods_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.installation import Probe, Side
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, client_configs, find_webhooks, service_in

_LONG_ENOUGH = 60.0  # passed as `waited` to gates that are checked only once


def serving(live: Live, side: Side, probe: Probe | None) -> Findings:
    return answers(live, side.deployment, side.services, probes.admitting(live, side, probe), alone=bool(side.made_by))


def answers(
    live: Live, workload: Ref, services: Sequence[str], more: Iterable[object] = (), alone: bool = False
) -> Findings:
    """Reports a Deployment, StatefulSet or DaemonSet whose pods are unready or whose webhooks fail."""
    called = find_webhooks(live, workload.namespace, services)
    gates = (gate for gate in (*probes.serving(workload, called, alone=alone), *more) if isinstance(gate, Gate))
    verdicts = chain([_readiness(live, workload)], (gate.check(live, _LONG_ENOUGH) for gate in gates))
    if fault := next((verdict for verdict in verdicts if verdict.state != "done"), None):
        yield not_serving(workload, fault.detail)


def not_serving(ref: Ref, why: str) -> Finding:
    look = f"Inspect its pods: kubectl --namespace {ref.namespace} describe pods"
    return error("not-serving", f"{ref} is unavailable: {why}", look)


def _readiness(live: Live, workload: Ref) -> Verdict:
    if workloads.KINDS[workload.kind].surges:  # its ready count includes the pods of old ReplicaSets
        return RunningNow(workload).check(live, _LONG_ENOUGH)
    if not (found := live.get(workload)) or (now := workloads.counts(found)).ready >= now.wanted:
        return DONE
    unready = [pod for pod in live_pods(live, workload) if not is_ready(pod)]
    return shortfall(live, found, unready, f"{now.ready} of {now.wanted} pods ready", _LONG_ENOUGH)


def separation(live: Live, side: Side) -> Findings:
    ours = {name_of(pod) for pod in pods_of(live, side.deployment)}
    for service in side.of_kind(kinds.SERVICE):
        if not service.stays and (others := ready_endpoints(live, service.ref) - ours):
            yield error(
                "shared-endpoints",
                f"{service.ref} also sends requests to {some(sorted(others))}.",
                "Narrow its selector to a label that only the operator's pods have.",
            )


def leases_named(live: Live, lease: Ref) -> list[Obj]:
    return list(live.find(kinds.LEASE, fields=f"metadata.name={lease.name}", cluster=lease.cluster))


def describe_holder(live: Live, lease: Obj, deployments: Iterable[Ref]) -> str:
    """Who holds a Lease for which the pods of these Deployments contend."""
    if is_fence(lease):
        return "fenced by a run, so no pod can acquire it"
    if not (holder := holder_of(lease)):
        return "held by nobody"
    holder_runs = any(is_holder(pod, holder) for each in deployments for pod in pods_of(live, each))
    if holder_runs or not is_expired(live, lease):
        return f"held by {holder}"
    return f"expired, and its last holder {holder} has stopped"


def leaderless(live: Live, leases: Sequence[Ref]) -> dict[str, str]:
    """The status line for a run's Leases that have no holder. A released Lease names no pod, so the run lists them."""
    found = {ref: lease for ref in leases if (lease := live.get(ref))}
    in_use = {ref.name for ref, lease in found.items() if not has_no_leader(live, lease)}
    idle = [str(ref) for ref in found if ref.name not in in_use]
    return {"Leader": f"No leader holds {some(idle)}"} if idle else {}


def leadership(live: Live, side: Side) -> Findings:
    if not (own := side.election):
        return
    if not leader(live, side.deployment, own):
        holder = holder_of(live.get(own)) or "nobody"
        yield error("no-leader", f"{own} is held by {holder}.", "See what is unfinished: llmaz-migrate status")
    for lease in leases_named(live, own):
        ref, holder = Ref.of(lease, own.cluster), holder_of(lease)
        if ref == own or not holder:
            continue
        if is_fence(lease):
            yield error("fence-left", f"{ref} is fenced.", "Finish or roll back its run: llmaz-migrate status")
        elif any(is_holder(pod, holder) for pod in live.find(kinds.POD, ref.namespace, metadata_only=True)):
            yield error("two-leaders", f"{holder} is also a leader: it holds {ref}.", "Scale the unused copy to 0.")


def references(live: Live, side: Side) -> Findings:
    for config in (obj for kind in WEBHOOK_CONFIG_KINDS for obj in live.find(kind)):
        named = filter(None, map(service_in, client_configs(config)))
        elsewhere = {kinds.SERVICE.ref(s["name"], s["namespace"]) for s in named if s["name"] in side.services}
        for service in sorted(service for service in elsewhere if not live.get(service)):
            yield error(
                "stale-reference",
                f"{Ref.of(config)} names {service}, which does not exist.",
                f"Point it at the namespace {side.namespace}.",
            )


def check(live: Live, side: Side, probe: Probe | None) -> Findings:
    yield from serving(live, side, probe)
    yield from separation(live, side)
    yield from leadership(live, side)
    yield from references(live, side)
