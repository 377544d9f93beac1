"""stand-in and take-over: a copy serves and leads while Helm replaces the operator's pods.

Both share the Secret and the Lease with the operator, so there is one CA and one leader throughout.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.handover.gates.endpoints import PodsAnswer, Routed
from llmaz_migrate.handover.gates.leader import StoppedLeading, TookOver
from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.handover.gates.pods import PodsEnded, Running
from llmaz_migrate.kinds.upgrade.adjustments import WEBHOOK_KINDS, redialled, selecting
from llmaz_migrate.kinds.upgrade.snapshot import STAND_IN_LABEL, Shift
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, amend, create, delete, update
from llmaz_migrate.model.leases import holder_of, leader, renewal_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, is_terminating, labels_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, is_ready, live_pods, pods_of, template_of
from llmaz_migrate.operators.references import hooks


def is_in_use(shift: Shift, live: Live) -> bool:
    """Its first object is made before anything else changes, and removed last."""
    return any(live.get(Ref.of(body)) for body in shift.succession.stand_in[:1])


def stand_in(shift: Shift, live: Live) -> Actions:
    *rights, controller = shift.succession.stand_in
    incumbents = list(dict.fromkeys((shift.source.deployment, shift.target.deployment)))
    for body in rights:
        if not live.get(Ref.of(body)):
            yield create(body, "for the stand-in, since Helm may delete the original")
    found = live.get(shift.stand_in)
    if found and is_terminating(found):
        yield Gone(shift.stand_in)
    if not live.get(shift.stand_in):
        if serving := next(filter(None, (_hash_selector(live, ref) for ref in incumbents)), None):
            yield from _select(shift, live, serving, "only the pods that serve now, not those about to start")
        yield create(controller, "serves and leads while Helm runs")
    yield from _relieve(shift, live, shift.stand_in, controller["spec"]["replicas"], incumbents)


def take_over(shift: Shift, live: Live) -> Actions:
    """The chart's own Deployment does the job again, and the stand-in's pods are gone."""
    yield from _relieve(shift, live, shift.target.deployment, shift.target.replicas, [shift.stand_in])
    if (found := live.get(shift.stand_in)) and not is_terminating(found):
        yield delete(found, "the stand-in is done")
    for name, selector in lasting_selectors(shift, live).items():
        if service := live.get(kinds.SERVICE.ref(name, shift.namespace)):
            yield from update(service, selecting(service, selector), "select the operator's pods by their labels again")


def remove_rights(shift: Shift, live: Live) -> Iterator[Change]:
    for body in reversed(shift.succession.stand_in[:-1]):
        if (found := live.get(Ref.of(body))) and not is_terminating(found):
            yield delete(found, "the stand-in is done")


def lasting_selectors(shift: Shift, live: Live) -> dict[str, dict[str, str]]:
    """Narrowed by the labels that the pods have: all of them, once Helm has run."""
    found = live.get(shift.target.deployment)
    labels = labels_of(template_of(found)) if found else shift.succession.pod_labels
    narrowing = {key: labels[key] for key in shift.succession.pod_labels if key in labels}
    return {name: selector | narrowing for name, selector in shift.target.selectors.items()}


def _relieve(shift: Shift, live: Live, successor: Ref, replicas: int, others: Sequence[Ref]) -> Actions:
    """Make before break. A Service leads only to pods that have answered, and no request to a pod that ends."""
    detour = successor == shift.stand_in
    if (found := live.get(successor)) and not found["spec"]["replicas"]:
        yield from amend(found, {"spec": {"replicas": replicas}}, "start its pods")
    yield Running(successor)
    yield PodsAnswer(successor, tuple(hooks(live, shift.namespace, shift.services)))
    if selector := STAND_IN_LABEL if detour else _hash_selector(live, successor):
        yield from _select(shift, live, selector, f"lead to the pods of {successor.name}")
    yield Routed(successor, shift.services, exclusively=True)
    others_run = any(pods_of(live, other) for other in others)
    if others_run:
        yield Elapsed(shift.api_server_wait, "every node has had time to see the new endpoints")
    for caller in [caller for kind in WEBHOOK_KINDS for caller in live.find(kind)]:
        wanted = redialled(caller, shift.namespace, shift.services, detour=detour)
        yield from update(caller, wanted, "the API server opens new connections, which reach the new pods")
    if others_run:
        yield Elapsed(shift.api_server_wait, "every API server has had time to see the switch")
    yield from probes.admitting(live, shift.succession.resting, shift.succession.probe)
    yield from _hand_over_lease(shift, live, successor, others)


def _hand_over_lease(shift: Shift, live: Live, successor: Ref, others: Sequence[Ref]) -> Actions:
    """If we die here, the Lease runs out by itself."""
    resting, since = shift.succession.resting, live.bookmark(kinds.POD, shift.namespace)
    for found in filter(None, map(live.get, others)):
        yield from amend(found, {"spec": {"replicas": 0}}, "stop its pods")
    for other in others:  # followers too: one that is ending could take the Lease with it
        yield replace(PodsEnded.of(resting), deployment=other)
    if not (lease := resting.lease):
        return
    held = live.get(lease)
    if held and holder_of(held) and not leader(live, successor, lease):
        yield StoppedLeading(others[0], holder_of(held), since, shift.succession.lease_seconds)
        if (now := live.get(lease)) and now["spec"] == held["spec"]:
            released = {"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}}
            yield from amend(now, released, "its holder has ended without releasing it")
    yield TookOver(successor, lease, renewal_of(held), shift.succession.lease_seconds)


def _hash_selector(live: Live, deployment: Ref) -> dict[str, str]:
    hashes = [labels_of(pod)[TEMPLATE_HASH] for pod in live_pods(live, deployment) if is_ready(pod)]
    return {TEMPLATE_HASH: max(hashes, key=hashes.count)} if hashes else {}


def _select(shift: Shift, live: Live, selector: dict[str, str], why: str) -> Iterator[Change]:
    for name in shift.services:
        if service := live.get(kinds.SERVICE.ref(name, shift.namespace)):
            yield from update(service, selecting(service, selector), why)
