"""reroute: a pod may be Ready long before it serves, so during the rollout each Service leads to one set of pods."""

from collections.abc import Iterator

from llmaz_migrate.handover import redial
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.kinds.lease.snapshot import LeaseMove
from llmaz_migrate.kinds.lease.standby import Rerouted
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, amend
from llmaz_migrate.model.leases import leader
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, labels_of
from llmaz_migrate.model.pods import TEMPLATE_HASH


def reroute(move: LeaseMove, live: Live) -> Actions:
    if move.snapshot.strategy == "recreate" or not move.replica_sets(live, new=False):
        return
    seconds = float(move.parameters["api-server-wait"])
    if not move.snapshot.services:
        yield Elapsed(seconds, "the new pods have shown that they stay up")
        return
    # A rollback has no connection to move if the Services never left its pods.
    never_left = new_pods_serve(move, live) and leader(live, move.deployment, move.target.lease)
    yield from pin_new(move, live)
    yield Rerouted(move)
    if not never_left or redial.is_redialled(live, move):
        yield Elapsed(seconds, "every API server has had time to see the switch")
        yield from redial.redial(live, move, pods=move.target.lease.namespace)
    yield Elapsed(seconds, "every API server has had time to dial the new pods")


def pin_old(move: LeaseMove, live: Live) -> Iterator[Change]:
    """A Service that is pinned already leads to pods that are known to serve."""
    for service in _services(move, live):
        if not _pin_of(service):
            yield from _pin(service, _hash(move, live, new=False), "only the pods that serve now, for the time being")


def pin_new(move: LeaseMove, live: Live) -> Iterator[Change]:
    if new := _hash(move, live, new=True):
        for service in _services(move, live):
            yield from _pin(service, new, "only the new pods, which have answered")


def unpin(move: LeaseMove, live: Live) -> Iterator[Change]:
    for service in _services(move, live):
        yield from _pin(service, None, "the rollout is over")


def new_pods_serve(move: LeaseMove, live: Live) -> bool:
    new = _hash(move, live, new=True)
    return bool(new) and all(_pin_of(service) == new for service in _services(move, live))


def _services(move: LeaseMove, live: Live) -> Iterator[Obj]:
    refs = (kinds.SERVICE.ref(name, move.deployment.namespace) for name in move.snapshot.services)
    return filter(None, map(live.get, refs))


def _hash(move: LeaseMove, live: Live, *, new: bool) -> str | None:
    return next((labels_of(each)[TEMPLATE_HASH] for each in move.replica_sets(live, new=new)), None)


def _pin_of(service: Obj) -> str:
    return str(dig(service, "spec", "selector", TEMPLATE_HASH, default=""))


def _pin(service: Obj, template_hash: str | None, why: str) -> Iterator[Change]:
    return amend(service, {"spec": {"selector": {TEMPLATE_HASH: template_hash}}}, why)
