"""The phase route: requests pass to the new pods, once each has responded."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from llmaz_migrate.handover import probes, rollout
from llmaz_migrate.handover.gates.endpoints import PodsRespond, Routed
from llmaz_migrate.handover.gates.new_pods import (
    FollowerServes,
    NewPodsServe,
    Started,
    has_crashed,
    new_pods,
)
from llmaz_migrate.handover.gates.objects import Observed
from llmaz_migrate.handover.gates.pods import log_tail
from llmaz_migrate.handover.handover import PodSet
from llmaz_migrate.handover.routing import Routing
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.kinds.upgrade.hand_over.lead import stop_old
from llmaz_migrate.kinds.upgrade.hand_over.sides import Sides
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import (
    DONE,
    Action,
    Actions,
    Elapsed,
    Note,
    Parallel,
    create,
    delete,
)
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import current_replica_set
from llmaz_migrate.operators.references import webhook_configs

_START_SECONDS = 60  # for new pods to serve without the versions that they convert


def route(sides: Sides, live: Live) -> Actions:
    deployment = sides.target.deployment
    yield Held(deployment, sides.controller)
    if not (sides.target.replicas and sides.is_under_way(live) and live.get(deployment)):
        return
    yield from sides.annotate_paths(live)
    yield from PodSet(deployment).start(live, sides.target.replicas)
    yield from rollout.finish_scaling(live, deployment)
    yield Started(deployment)
    if not (new := current_replica_set(live, deployment)):  # in a rehearsal
        return
    routing = sides.routing(sides.handover_to(new), new, "declared")
    if not sides.has_served(live, new):
        yield from _await_new_pods(sides, live, routing)
    # A load balancer may need the chart's minReadySeconds to register the new pods.
    seconds = dig(sides.note(live.get(deployment)), "declared", "minReadySeconds", default=0)
    available = [Elapsed(seconds, "the new pods are available")] * bool(seconds and routing.handover.old.pods(live))
    yield Parallel((routing.switch(live), iter(available)))
    if sides.controller.described and routing.handover.old.pods(live):
        yield from probes.admitting(live, sides.controller.described, sides.controller.probe)


def _await_new_pods(sides: Sides, live: Live, routing: Routing) -> Actions:
    deployment, old = sides.target.deployment, routing.handover.old
    serve = partial(NewPodsServe, deployment, routing.responses, sides.wait)
    if withheld := sides.conversions.withheld(live):
        yield (gate := serve(_START_SECONDS, partial(_misses, withheld)))
        if gate.gave_up:
            yield Note(
                f"The new pods of {deployment} do not start unless {some(withheld)} is served. "
                "Requests in that version fail until they run."
            )
            yield from routing.serve_early(live, _restart_crashed(sides, live))
    running = old.replica_sets(live)  # with several replicas, the followers have shown that they serve
    if sides.controller.elects and not sides.controller.described and running and sides.source.replicas == 1:
        seconds = sides.controller.lease_seconds + max(map(_start_up_seconds, old.pods(live)), default=0)
        yield (gate := serve(seconds))
        if not gate.gave_up:
            return
        if (yield from _serves_only_as_leader(sides, live, running[0], routing, seconds)):
            yield Note(f"{deployment} serves only once it leads, so it is away until a new pod has the Lease.")
            yield from stop_old(sides, live, routing.handover)
    yield serve()


def _restart_crashed(sides: Sides, live: Live) -> Actions:
    for pod in filter(has_crashed, new_pods(live, sides.target.deployment)):
        yield delete(pod, "start again at once, with no back-off")
    yield NewPodsServe(sides.target.deployment, lambda *_: DONE, patience=0)


def _serves_only_as_leader(
    sides: Sides, live: Live, old: Obj, routing: Routing, seconds: float
) -> Generator[Action, None, bool]:
    """Tries a follower of the version that works. If that serves, the new pods are at fault."""
    pod, template = kinds.POD.ref(f"{name_of(old)}-follower", sides.namespace), template_of(old)
    labels = merged(labels_of(template), {TEMPLATE_HASH: None}) | sides.retained.labels
    metadata = {"labels": labels, "annotations": annotations_of(template)}
    new = NewPodsServe(sides.target.deployment, routing.responses)
    if not live.get(pod):
        body = pod.kind.new(pod.name, pod.namespace, metadata=metadata, spec=template["spec"])
        yield create(body, "a pod of the old version, to see whether it serves without the Lease")
    yield (gate := FollowerServes(pod, replace(routing, side="before").responses, seconds, new))
    return gate.never


@dataclass(frozen=True)
class Held(Observed):
    """It also names the permissions of the phases that a rehearsal, which starts no pod, does not reach."""

    controller: ControllerUpgrade

    def needs(self, live: Live) -> Iterator[Permission]:
        namespace, services = self.target.namespace, self.controller.services
        yield from (Permission(verb, "apps", "replicasets", namespace) for verb in ("get", "list", "patch"))
        yield from (Permission(verb, "apps", "deployments", namespace) for verb in ("get", "patch"))
        yield from (Permission(verb, "", "pods", namespace) for verb in ("list", "watch", *["patch"] * bool(services)))
        yield Permission("list", "", "events", namespace)
        for lease in self.controller.leases:
            yield from (Permission(verb, lease.kind.group, "leases", lease.namespace) for verb in ("get", "patch"))
        if services:
            yield from (*PodsRespond(self.target, ()).needs(live), *Routed(self.target, services, True).needs(live))
            for ref in map(Ref.of, webhook_configs(live, namespace, services)):
                yield from (
                    Permission(verb, ref.kind.group, live.plural(ref.kind), name=ref.name) for verb in ("get", "patch")
                )


def _misses(versions: Sequence[str], live: Live, pod: Obj) -> bool:
    """Whether the pod may have crashed for lack of these API versions."""
    log = log_tail(live, pod)
    return not log or any(part in log for each in versions for part in each.split("/"))


def _start_up_seconds(pod: Obj) -> float:
    ready = (each for each in dig(pod, "status", "conditions", default=[]) if each["type"] == "Ready")
    started = (
        dig(each, "state", "running", "startedAt") for each in dig(pod, "status", "containerStatuses", default=[])
    )
    times = [next(filter(None, started), ""), next((each.get("lastTransitionTime", "") for each in ready), "")]
    if not all(times):
        return 0
    first, last = map(datetime.fromisoformat, times)
    return min(max((last - first).total_seconds(), 0), _START_SECONDS)
