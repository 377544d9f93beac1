"""The phase restore: the objects and the release record get the chart's own settings."""

from llmaz_migrate.handover import hold, probes, rollout, selectors, stand_in
from llmaz_migrate.handover.gates.new_pods import (
    NewLeader,
    NewPodsServe,
)
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.handover.handover import election_seconds
from llmaz_migrate.handover.routing import held_or_calling
from llmaz_migrate.kinds.upgrade.hand_over.sides import Sides, is_pinned
from llmaz_migrate.model.actions import (
    Actions,
    delete,
    update,
)
from llmaz_migrate.model.bodies import without_annotation
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig, name_of, owner_reference_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import hash_of
from llmaz_migrate.model.workloads import current_replica_set, replica_sets_of
from llmaz_migrate.operators.references import find_webhooks


def restore(sides: Sides, live: Live) -> Actions:
    """Gives the live objects the chart's own settings. The Deployment comes last: its hold protects the pin."""
    deployment, suffix = sides.target.deployment, sides.controller.suffix
    if not (sides.target.replicas and (new := current_replica_set(live, deployment))):
        return
    note, routing = sides.note(live.get(deployment)), sides.routing(sides.handover_to(new), new, "declared")
    keeps_replicas = sides.controller.strategy == "surge" and note.get("autoscaled", True)
    replicas = dig(note, "declared", "replicas", default=sides.target.replicas)
    if not keeps_replicas:
        serving = iter([NewPodsServe(deployment, routing.responses)])
        yield from sides.scaling(deployment).up_to(live, replicas, (), serving)
    if not (sides.is_under_way(live) or sides.controller.strategy == "one-at-a-time"):
        return
    yield from routing.close_second_port(live)
    yield from sides.configs.restore(live)
    for config in held_or_calling(live, sides.configs):
        if its := hold.note_of(config, suffix):
            # Pods that have run all along may have loaded either certificate.
            wanted = hold.finished(config, its, declared_cas=hash_of(new) != note.get("serving"))
            yield from update(config, hold.without_note(wanted, suffix), "as the chart has it")
    final = sides.final_selectors(live)
    for service in filter(is_pinned, selectors.services(live, sides.namespace, final)):
        wanted = hold.without_note(selectors.selecting(service, final[name_of(service)]), suffix)
        yield from update(service, without_annotation(wanted, selectors.SWITCHED), "select the pods by their labels")
    if note and (found := live.get(deployment)):
        settings = sides.controller.settings | merged({}, note["declared"])
        settings |= {} if keeps_replicas else {"replicas": replicas}
        wanted = hold.without_note(rollout.with_settings(found, settings), suffix)
        yield from update(found, wanted, "the chart's own rollout settings")


def clean_up(sides: Sides, live: Live) -> Actions:
    yield from sides.remove_policy(live)
    yield from sides.retained.release(live)
    for config in () if sides.target.replicas else held_or_calling(live, sides.configs):
        yield from update(config, hold.without_note(config, sides.controller.suffix), "the hand-over is undone")
    for each in replica_sets_of(live, *sides.deployments):
        if not (owner_reference_of(each) or each["spec"]["replicas"]):
            yield delete(each, "its Deployment was recreated")
        elif each["spec"]["replicas"]:  # it has a copy of its Deployment's annotations
            yield from update(each, hold.without_note(each, sides.controller.suffix), "the hand-over is done")
    yield from rollout.finish_scaling(live, sides.target.deployment)
    yield from stand_in.remove(live, sides.controller.stand_in)


def as_declared(sides: Sides, live: Live, obj: Obj) -> Obj:
    """An object of the release record, as the chart renders it."""
    if stand_in.LABEL in selectors.selector_of(obj) and name_of(obj) in sides.target.selectors:
        obj = selectors.selecting(obj, sides.final_selectors(live)[name_of(obj)])
    if sides.controller.paths_unannotated and stand_in.exists(live, sides.controller.stand_in):
        obj = obj if sides.note(obj) else stand_in.with_state(obj, sides.configs)
    return hold.as_declared(sides.configs.as_declared(obj), sides.controller.suffix)


def verify(sides: Sides, live: Live) -> Actions:
    deployment, controller = sides.target.deployment, sides.controller
    if not sides.target.replicas:
        return
    yield Running(deployment)
    alone = sides.forward and bool(controller.pod_labels)
    yield from probes.serving(deployment, find_webhooks(live, sides.namespace, sides.target.selectors), alone=alone)
    yield from probes.admitting(live, controller.described, controller.probe) if controller.described else ()
    if controller.leases:
        yield NewLeader(deployment, controller.leases, election_seconds(controller.lease_seconds))
