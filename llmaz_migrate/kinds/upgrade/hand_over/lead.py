"""The phase lead: the old pods stop, and a new one acquires the Lease."""

from collections.abc import Iterator

from llmaz_migrate.handover import retained, rollout
from llmaz_migrate.handover.gates.leader import MayLead
from llmaz_migrate.handover.gates.new_pods import (
    NewLeader,
    NewPodsServe,
)
from llmaz_migrate.handover.gates.objects import Gone, Observed
from llmaz_migrate.handover.handover import Handover, election_seconds
from llmaz_migrate.kinds.upgrade.hand_over.sides import Sides
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import (
    Actions,
    Change,
    amend,
    delete,
)
from llmaz_migrate.model.leases import is_fence
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref


def check_again(sides: Sides, live: Live) -> Actions:
    """Hours may have passed since the step route."""
    if sides.source.replicas and sides.target.replicas:  # a rehearsal starts no pod, and reaches only this
        yield Observed(sides.target.deployment)
    if not (new := sides.new_replica_set(live)) or sides.has_served(live, new):
        return
    if running := (handover := sides.handover_to(new)).old.replica_sets(live):
        routing = sides.routing(handover, new, "declared")
        yield NewPodsServe(sides.target.deployment, routing.responses)
        yield from () if routing.has_switched(live) else routing.switch(live)
        for lease in sides.controller.leases:
            yield MayLead((Ref.of(running[0]), lease), (sides.target.deployment, lease))


def lead(sides: Sides, live: Live) -> Actions:
    if new := sides.new_replica_set(live):
        handover, leases = sides.handover_to(new), sides.controller.leases
        yield from stop_old(sides, live, handover)
        if leases and not any(is_fence(live.get(each)) for each in leases):  # a move decides who leads
            yield NewLeader(sides.target.deployment, leases, election_seconds(handover.lease_seconds))


def stop_old(sides: Sides, live: Live, handover: Handover) -> Actions:
    def stop() -> Iterator[Change]:
        # The hold has the old number of replicas, to which the new ReplicaSet would grow.
        new, old = (
            sum(e["spec"]["replicas"] for e in side.replica_sets(live)) for side in (handover.new, handover.old)
        )
        if old and (found := live.get(sides.target.deployment)) and 0 < new < found["spec"]["replicas"]:
            fewer = {"replicas": new, "strategy": rollout.held(old)["strategy"]}
            yield from amend(found, {"spec": fewer}, "the new version has fewer replicas")
        yield from handover.old.stop(live, "stop the old pods")

    yield from _delete_follower(sides, live)
    yield from handover.stop_old(live, stop())
    yield from sides.remove_policy(live)


def _delete_follower(sides: Sides, live: Live) -> Actions:
    for pod in list(live.find(kinds.POD, sides.namespace, labels=f"{retained.LABEL}={sides.name}")):
        yield delete(pod, "it must not acquire the Lease")
        yield Gone(Ref.of(pod))
