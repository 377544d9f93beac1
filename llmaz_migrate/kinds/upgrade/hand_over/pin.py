"""The phase pin, and the hold: the old pods keep serving and leading while the installer runs."""

from dataclasses import replace

from llmaz_migrate.crds.versions import without_schemas
from llmaz_migrate.handover import hold, lease_policy, rollout, selectors
from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.handover.hold import Hold, Serving
from llmaz_migrate.handover.retained import Installed
from llmaz_migrate.handover.routing import held_or_calling
from llmaz_migrate.kinds.upgrade.hand_over.sides import Sides, deployment_of, is_pinned
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import (
    Actions,
    Elapsed,
    amend,
    update,
)
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of, name_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, hash_of, service_account, template_of
from llmaz_migrate.model.workloads import current_replica_set, deployment_name
from llmaz_migrate.operators.members import read_by


def pin(sides: Sides, live: Live, installed: Installed) -> Actions:
    """Leaves one ReplicaSet serving, with all that it needs, and no other pod able to lead."""
    if not sides.target.replicas:
        yield from _stop_calling(sides, live)
        return
    yield from sides.annotate_paths(live)
    yield from _revert(sides, live)
    if sides.controller.strategy == "one-at-a-time" and len(active := sides.active(live)) == 1:
        scaling = sides.scaling(deployment_of(active[0]))
        yield from scaling.down_to_leader(live)
        yield from scaling.unpin(live)
    if not (serving := sides.serving(live)):
        return
    read = (kind.ref(name, sides.namespace) for kind, name in sorted(set(read_by(serving["spec"]))))
    used = (deployment_of(serving), service_account(serving), *read, *sides.controller.service_refs)
    needed = (*filter(None, map(live.get, used)), *held_or_calling(live, sides.configs))
    yield from sides.retained.keep(needed, installed)
    yield from sides.retained.copy_permissions(live, service_account(serving), installed)
    for service in selectors.services(live, sides.namespace, sides.source.selectors.keys() - sides.target.selectors):
        yield from selectors.select(service, {TEMPLATE_HASH: hash_of(serving)}, "only the old pods")
    if sides.controller.elects:
        yield from lease_policy.install(live, sides.name, sides.deployments, serving)


def hold_for(sides: Sides, live: Live, attempt: str) -> Hold:
    serving, services = sides.serving(live), selectors.services(live, sides.namespace, sides.controller.services)
    templated = (live.get(kinds.CRD.ref(each.name)) for each in sides.conversions.changes if each.templated)
    crds = {name_of(crd): crd["spec"]["versions"] for crd in templated if crd}
    outlines = filter(None, (without_schemas(live, name) for name in crds))
    every = (each for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS) for each in live.find(kind))
    found = {Ref.of(each): each for each in (*services, *held_or_calling(live, sides.configs), *outlines, *every)}
    return Hold(
        attempt=attempt,
        version=sides.version,
        deployment=sides.target.deployment,
        replicas=sides.target.replicas,
        serving=_outline(serving) if serving else None,
        resets_replicas=sides.source.declares_replicas or not live.get(sides.target.deployment),
        restart=f"{sides.run_id}-{sides.version}" if serving and _restarts(sides, serving) else "",
        configs=sides.configs,
        found=tuple(map(declared, found.values())),
        crd_versions=crds,
    )


def _restarts(sides: Sides, serving: Obj) -> bool:
    """A rollback keeps the previous pods, if they still run."""
    is_replaced = sides.run_id in annotations_of(template_of(serving)).get(hold.RESTARTED, "")
    is_fewer = sides.controller.keeps_template and sides.target.replicas < serving["spec"]["replicas"]
    return bool(is_fewer or (sides.controller.restarts and (sides.forward or is_replaced)))


def _revert(sides: Sides, live: Live) -> Actions:
    """Routes an unfinished hand-over back. With another pod template, the rollout deletes the new pods."""
    if not sides.is_under_way(live):
        if len(sides.active(live)) > 1:
            yield Running(sides.source.deployment)  # somebody else's rollout
        return
    if not (serving := sides.serving(live)):
        return
    services = selectors.services(live, sides.namespace, sides.controller.services)
    handover = sides.handover_to(serving, tuple(map(name_of, filter(is_pinned, services))))
    routing, others = sides.routing(handover, serving, "before"), handover.old.replica_sets(live)
    for other in others[:1]:
        was_forward = sides.note(live.get(deployment_of(other))).get("version") != "previous"
        yield from replace(routing, conversions=sides.conversions.undoing(was_forward)).switch(live)
    if any(hash_of(each) == hash_of(current_replica_set(live, deployment_of(each))) for each in others):
        # A rollout first deletes the old pods that are not available, and an earlier hold may have made these so.
        is_old = hash_of(serving) != hash_of(current_replica_set(live, deployment_of(serving)))
        if is_old and dig(serving, "spec", "minReadySeconds") == rollout.held()["minReadySeconds"]:
            yield from amend(serving, {"spec": {"minReadySeconds": None}}, "its pods are available")
            yield Observed(Ref.of(serving))
    else:
        yield from handover.stop_old(live)
    yield from routing.close_second_port(live)
    yield from routing.note_as_before(live)
    for found in filter(None, map(live.get, sides.deployments)):
        yield from update(found, sides.noted(found, serving=hash_of(serving)), "note the pods that serve")


def _stop_calling(sides: Sides, live: Live) -> Actions:
    """For a controller that the installer deletes: its webhooks go first."""
    if found := live.get(sides.source.deployment):
        note = {"declared": {}, "version": "new"} | sides.note(found) | {"reverted": True}
        yield from update(found, hold.with_note(found, sides.controller.suffix, note), "it is about to be deleted")
    calling = [each for each in held_or_calling(live, sides.configs) if "webhooks" in each]
    idle = ((each, hold.routed(each, {}, hold.own_webhooks(each, sides.configs))) for each in calling)
    if changes := [one for pair in idle for one in update(*pair, "its pods are about to terminate")]:
        yield from changes
        yield Elapsed(sides.wait, "every API server has had time to see that")


def _outline(replica_set: Obj) -> Serving:
    name, replicas = deployment_name(replica_set), replica_set["spec"]["replicas"]
    return Serving(deployment=name, labels=labels_of(replica_set), replicas=replicas)
