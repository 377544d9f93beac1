"""One controller's hand-over, from the ReplicaSet that serves to the one that the installer starts."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from llmaz_migrate.crds.versions import without_schemas
from llmaz_migrate.handover import hold, lease_policy, probes, retained, rollout, selectors, stand_in
from llmaz_migrate.handover.gates.endpoints import PodsRespond, Routed
from llmaz_migrate.handover.gates.leader import MayLead
from llmaz_migrate.handover.gates.new_pods import (
    FollowerServes,
    NewLeader,
    NewPodsServe,
    Started,
    has_crashed,
    new_pods,
)
from llmaz_migrate.handover.gates.objects import Gone, Observed
from llmaz_migrate.handover.gates.pods import Running, log_tail
from llmaz_migrate.handover.handover import Handover, PodSet, election_seconds
from llmaz_migrate.handover.hold import Hold, Serving, Side
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.handover.retained import Installed, Retained
from llmaz_migrate.handover.routing import Routing, held_or_calling
from llmaz_migrate.handover.scaling import Scaling
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.kinds.upgrade.controllers import ControllerUpgrade, ControllerVersion
from llmaz_migrate.kinds.upgrade.steps.conversions import Conversions
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import (
    DONE,
    Action,
    Actions,
    Change,
    Elapsed,
    Note,
    Parallel,
    amend,
    create,
    delete,
    update,
)
from llmaz_migrate.model.bodies import declared, without_annotation
from llmaz_migrate.model.leases import is_fence
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of, name_of, owner_reference_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, hash_of, service_account, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import current_replica_set, deployment_name, replica_sets_of
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.references import find_webhooks, webhook_configs

_START_SECONDS = 60  # for new pods to serve without the versions that they convert


@dataclass(frozen=True)
class ControllerHandover:
    """A held ControllerUpgrade with a direction. A rollback is the same with the charts swapped.

    Each phase reads the cluster for which pods are old and which are new, so it may follow any part of any other.
    """

    controller: ControllerUpgrade
    forward: bool
    run_id: str
    wait: float
    conversions: Conversions

    @property
    def source(self) -> ControllerVersion:
        return self.controller.before if self.forward else self.controller.after

    @property
    def target(self) -> ControllerVersion:
        return self.controller.after if self.forward else self.controller.before

    @property
    def configs(self) -> WebhookConfigs:
        return WebhookConfigs(self._namespace, self.controller.services, self.controller.suffix)

    def is_under_way(self, live: Live) -> bool:
        services = selectors.services(live, self._namespace, self.controller.services)
        is_held = any(self._note(live.get(each)) for each in self._deployments) or any(map(is_pinned, services))
        return is_held or stand_in.exists(live, self.controller.stand_in)

    def must_install_again(self, live: Live) -> bool:
        """Whether a reversal has disabled this version's webhooks, and was interrupted before its installer ran."""
        note = self._note(live.get(self.target.deployment))
        return bool(note.get("reverted") and note["version"] == self._version)

    def final_selectors(self, live: Live) -> dict[str, Selector]:
        """The Services' selectors after the run, narrowed by those of `pod_labels` that the pods have."""
        found = live.get(self.target.deployment)
        labels = labels_of(template_of(found)) if found else self.controller.pod_labels
        narrowing = {key: labels[key] for key in self.controller.pod_labels if key in labels}
        return {name: selector | narrowing for name, selector in self.target.selectors.items()}

    # pin

    def pin(self, live: Live, installed: Installed) -> Actions:
        """Leaves one ReplicaSet serving, with all that it needs, and no other pod able to lead."""
        if not self.target.replicas:
            yield from self._stop_calling(live)
            return
        yield from self._annotate_paths(live)
        yield from self._revert(live)
        if (
            self.controller.strategy == "one-at-a-time"
            and len(self._active(live)) == 1
            and (serving := self._serving(live))
        ):
            yield from self._scaling(_deployment_of(serving)).down_to_leader(live)
            yield from self._scaling(_deployment_of(serving)).unpin(live)
        if not (serving := self._serving(live)):
            return
        read = (kind.ref(name, self._namespace) for kind, name in sorted(set(read_by(serving["spec"]))))
        used = (_deployment_of(serving), service_account(serving), *read, *self.controller.service_refs)
        needed = (*filter(None, map(live.get, used)), *held_or_calling(live, self.configs))
        yield from self._retained.keep(needed, installed)
        yield from self._retained.copy_permissions(live, service_account(serving), installed)
        for service in selectors.services(live, self._namespace, self.source.selectors.keys() - self.target.selectors):
            yield from selectors.select(service, {TEMPLATE_HASH: hash_of(serving)}, "only the old pods")
        if self.controller.elects:
            yield from lease_policy.install(live, self._name, self._deployments, serving)

    def hold(self, live: Live, attempt: str) -> Hold:
        serving, services = self._serving(live), selectors.services(live, self._namespace, self.controller.services)
        templated = (live.get(kinds.CRD.ref(each.name)) for each in self.conversions.changes if each.templated)
        crds = {name_of(crd): crd["spec"]["versions"] for crd in templated if crd}
        outlines = filter(None, (without_schemas(live, name) for name in crds))
        every = (each for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS) for each in live.find(kind))
        found = {Ref.of(each): each for each in (*services, *held_or_calling(live, self.configs), *outlines, *every)}
        return Hold(
            attempt=attempt,
            version=self._version,
            deployment=self.target.deployment,
            replicas=self.target.replicas,
            serving=_outline(serving) if serving else None,
            resets_replicas=self.source.declares_replicas or not live.get(self.target.deployment),
            restart=f"{self.run_id}-{self._version}" if serving and self._restarts(serving) else "",
            configs=self.configs,
            found=tuple(map(declared, found.values())),
            crd_versions=crds,
        )

    def _restarts(self, serving: Obj) -> bool:
        """A rollback keeps the previous pods, if they still run."""
        is_replaced = self.run_id in annotations_of(template_of(serving)).get(hold.RESTARTED, "")
        is_fewer = self.controller.keeps_template and self.target.replicas < serving["spec"]["replicas"]
        return bool(is_fewer or (self.controller.restarts and (self.forward or is_replaced)))

    def _serving(self, live: Live) -> Obj | None:
        """The ReplicaSet that leads: the one that a hold has noted, unless it has stopped since."""
        noted = {self._note(live.get(each)).get("serving") for each in self._deployments}
        copies = {each.name for each in self.controller.stand_in[-1:]}

        def rank(replica_set: Obj) -> tuple[bool, bool, int]:
            ready = dig(replica_set, "status", "readyReplicas", default=0)
            return bool(ready), hash_of(replica_set) in noted or deployment_name(replica_set) in copies, ready

        return max(self._active(live), key=rank, default=None)

    def _active(self, live: Live) -> list[Obj]:
        return [each for each in replica_sets_of(live, *self._deployments) if each["spec"]["replicas"]]

    def _revert(self, live: Live) -> Actions:
        """Routes an unfinished hand-over back. With another pod template, the rollout deletes the new pods."""
        if not self.is_under_way(live):
            if len(self._active(live)) > 1:
                yield Running(self.source.deployment)  # somebody else's rollout
            return
        if not (serving := self._serving(live)):
            return
        services = selectors.services(live, self._namespace, self.controller.services)
        handover = self._handover(serving, tuple(map(name_of, filter(is_pinned, services))))
        routing, others = self._routing(handover, serving, "before"), handover.old.replica_sets(live)
        for other in others[:1]:
            was_forward = self._note(live.get(_deployment_of(other))).get("version") != "previous"
            yield from replace(routing, conversions=self.conversions.undoing(was_forward)).switch(live)
        if any(hash_of(each) == hash_of(current_replica_set(live, _deployment_of(each))) for each in others):
            # A rollout first deletes the old pods that are not available, and an earlier hold may have made these so.
            is_old = hash_of(serving) != hash_of(current_replica_set(live, _deployment_of(serving)))
            if is_old and dig(serving, "spec", "minReadySeconds") == rollout.held()["minReadySeconds"]:
                yield from amend(serving, {"spec": {"minReadySeconds": None}}, "its pods are available")
                yield Observed(Ref.of(serving))
        else:
            yield from handover.stop_old(live)
        yield from routing.close_second_port(live)
        yield from routing.note_as_before(live)
        for found in filter(None, map(live.get, self._deployments)):
            yield from update(found, self._noted(found, serving=hash_of(serving)), "note the pods that serve")

    def _stop_calling(self, live: Live) -> Actions:
        """For a controller that the installer deletes: its webhooks go first."""
        if found := live.get(self.source.deployment):
            note = {"declared": {}, "version": "new"} | self._note(found) | {"reverted": True}
            yield from update(found, hold.with_note(found, self.controller.suffix, note), "it is about to be deleted")
        calling = [each for each in held_or_calling(live, self.configs) if "webhooks" in each]
        idle = ((each, hold.routed(each, {}, hold.own_webhooks(each, self.configs))) for each in calling)
        if changes := [
            one for found, wanted in idle for one in update(found, wanted, "its pods are about to terminate")
        ]:
            yield from changes
            yield Elapsed(self.wait, "every API server has had time to see that")

    def _annotate_paths(self, live: Live) -> Iterator[Change]:
        if self.controller.paths_unannotated and stand_in.exists(live, self.controller.stand_in):
            for config in self.configs.find(live):
                yield from update(config, stand_in.with_state(config, self.configs), "note the paths' trailing slash")

    # route

    def route(self, live: Live) -> Actions:
        deployment = self.target.deployment
        yield Held(deployment, self.controller)
        if not (self.target.replicas and self.is_under_way(live) and live.get(deployment)):
            return
        yield from self._annotate_paths(live)
        yield from PodSet(deployment).start(live, self.target.replicas)
        yield Started(deployment)
        if not (new := current_replica_set(live, deployment)):  # in a rehearsal
            return
        routing = self._routing(self._handover(new), new, "declared")
        if not self._has_served(live, new):
            yield from self._await_new_pods(live, routing)
        # A load balancer may need the chart's minReadySeconds to register the new pods.
        seconds = dig(self._note(live.get(deployment)), "declared", "minReadySeconds", default=0)
        available = [Elapsed(seconds, "the new pods are available")] * bool(seconds and routing.handover.old.pods(live))
        yield Parallel((routing.switch(live), iter(available)))
        if self.controller.described and routing.handover.old.pods(live):
            yield from probes.admitting(live, self.controller.described, self.controller.probe)

    def _has_served(self, live: Live, new: Obj) -> bool:
        """A rollback must not wait on a fault of the pods that have served all along."""
        return bool(self.source.replicas) and hash_of(new) == self._note(live.get(self.target.deployment)).get(
            "serving"
        )

    def _await_new_pods(self, live: Live, routing: Routing) -> Actions:
        deployment, old = self.target.deployment, routing.handover.old
        serve = partial(NewPodsServe, deployment, routing.responses, self.wait)
        if withheld := self.conversions.withheld(live):
            yield (gate := serve(_START_SECONDS, partial(_misses, withheld)))
            if gate.gave_up:
                yield Note(
                    f"The new pods of {deployment} do not start unless {some(withheld)} is served. "
                    "Requests in that version fail until they run."
                )
                yield from routing.serve_early(live, self._restart_crashed(live))
        running = old.replica_sets(live)  # with several replicas, the followers have shown that they serve
        if self.controller.elects and not self.controller.described and running and self.source.replicas == 1:
            seconds = self.controller.lease_seconds + max(map(_start_up_seconds, old.pods(live)), default=0)
            yield (gate := serve(seconds))
            if not gate.gave_up:
                return
            if (yield from self._serves_only_as_leader(live, running[0], routing, seconds)):
                yield Note(f"{deployment} serves only once it leads, so it is away until a new pod has the Lease.")
                yield from self._stop_old(live, routing.handover)
        yield serve()

    def _restart_crashed(self, live: Live) -> Actions:
        for pod in filter(has_crashed, new_pods(live, self.target.deployment)):
            yield delete(pod, "start again at once, with no back-off")
        yield NewPodsServe(self.target.deployment, lambda *_: DONE, patience=0)

    def _serves_only_as_leader(
        self, live: Live, old: Obj, routing: Routing, seconds: float
    ) -> Generator[Action, None, bool]:
        """Tries a follower of the version that works. If that serves, the new pods are at fault."""
        pod, template = kinds.POD.ref(f"{name_of(old)}-follower", self._namespace), template_of(old)
        labels = merged(labels_of(template), {TEMPLATE_HASH: None}) | self._retained.labels
        metadata = {"labels": labels, "annotations": annotations_of(template)}
        new = NewPodsServe(self.target.deployment, routing.responses)
        if not live.get(pod):
            body = pod.kind.new(pod.name, pod.namespace, metadata=metadata, spec=template["spec"])
            yield create(body, "a pod of the old version, to see whether it serves without the Lease")
        yield (gate := FollowerServes(pod, replace(routing, side="before").responses, seconds, new))
        return gate.never

    def _delete_follower(self, live: Live) -> Actions:
        for pod in list(live.find(kinds.POD, self._namespace, labels=f"{retained.LABEL}={self._name}")):
            yield delete(pod, "it must not acquire the Lease")
            yield Gone(Ref.of(pod))

    # lead

    def check_again(self, live: Live) -> Actions:
        """Hours may have passed since the step route."""
        if (
            (new := self._new(live))
            and not self._has_served(live, new)
            and (running := (handover := self._handover(new)).old.replica_sets(live))
        ):
            routing = self._routing(handover, new, "declared")
            yield NewPodsServe(self.target.deployment, routing.responses)
            yield from () if routing.has_switched(live) else routing.switch(live)
            for lease in self.controller.leases:
                yield MayLead((Ref.of(running[0]), lease), (self.target.deployment, lease))

    def lead(self, live: Live) -> Actions:
        if new := self._new(live):
            handover, leases = self._handover(new), self.controller.leases
            yield from self._stop_old(live, handover)
            if leases and not any(is_fence(live.get(each)) for each in leases):  # a move decides who leads
                yield NewLeader(self.target.deployment, leases, election_seconds(handover.lease_seconds))

    def _stop_old(self, live: Live, handover: Handover) -> Actions:
        def stop() -> Iterator[Change]:
            # The hold has the old number of replicas, to which the new ReplicaSet would grow.
            new, old = (
                sum(e["spec"]["replicas"] for e in side.replica_sets(live)) for side in (handover.new, handover.old)
            )
            if old and (found := live.get(self.target.deployment)) and 0 < new < found["spec"]["replicas"]:
                fewer = {"replicas": new, "strategy": rollout.held(old)["strategy"]}
                yield from amend(found, {"spec": fewer}, "the new version has fewer replicas")
            yield from handover.old.stop(live, "stop the old pods")

        yield from self._delete_follower(live)
        yield from handover.stop_old(live, stop())
        yield from self._remove_policy(live)

    def _remove_policy(self, live: Live) -> Iterator[Change]:
        if self.controller.elects:
            yield from lease_policy.remove(live, self._name)

    # restore

    def restore(self, live: Live) -> Actions:
        """Gives the live objects the chart's own settings. The Deployment comes last: its hold protects the pin."""
        deployment, suffix = self.target.deployment, self.controller.suffix
        if not (self.target.replicas and (new := current_replica_set(live, deployment))):
            return
        note, routing = self._note(live.get(deployment)), self._routing(self._handover(new), new, "declared")
        keeps_replicas = self.controller.strategy == "surge" and note.get("autoscaled", True)
        replicas = dig(note, "declared", "replicas", default=self.target.replicas)
        if not keeps_replicas:
            serving = iter([NewPodsServe(deployment, routing.responses)])
            yield from self._scaling(deployment).up_to(live, replicas, (), serving)
        if not (self.is_under_way(live) or self.controller.strategy == "one-at-a-time"):
            return
        yield from routing.close_second_port(live)
        yield from self.configs.restore(live)
        for config in held_or_calling(live, self.configs):
            if its := hold.note_of(config, suffix):
                # Pods that have run all along may have loaded either certificate.
                wanted = hold.finished(config, its, declared_cas=hash_of(new) != note.get("serving"))
                yield from update(config, hold.without_note(wanted, suffix), "as the chart has it")
        final = self.final_selectors(live)
        for service in filter(is_pinned, selectors.services(live, self._namespace, final)):
            wanted = hold.without_note(selectors.selecting(service, final[name_of(service)]), suffix)
            yield from update(
                service, without_annotation(wanted, selectors.SWITCHED), "select the pods by their labels again"
            )
        if note and (found := live.get(deployment)):
            settings = (
                self.controller.settings
                | merged({}, note["declared"])
                | ({} if keeps_replicas else {"replicas": replicas})
            )
            wanted = hold.without_note(rollout.with_settings(found, settings), suffix)
            yield from update(found, wanted, "the chart's own rollout settings")

    def clean_up(self, live: Live) -> Actions:
        yield from self._remove_policy(live)
        yield from self._retained.release(live)
        for config in () if self.target.replicas else held_or_calling(live, self.configs):
            yield from update(config, hold.without_note(config, self.controller.suffix), "the hand-over is undone")
        for each in replica_sets_of(live, *self._deployments):
            if not (owner_reference_of(each) or each["spec"]["replicas"]):
                yield delete(each, "its Deployment was recreated")
            elif each["spec"]["replicas"]:  # it has a copy of its Deployment's annotations
                yield from update(each, hold.without_note(each, self.controller.suffix), "the hand-over is done")
        yield from stand_in.remove(live, self.controller.stand_in)

    def as_declared(self, live: Live, obj: Obj) -> Obj:
        """An object of the release record, as the chart renders it."""
        if stand_in.LABEL in selectors.selector_of(obj) and name_of(obj) in self.target.selectors:
            obj = selectors.selecting(obj, self.final_selectors(live)[name_of(obj)])
        if self.controller.paths_unannotated and stand_in.exists(live, self.controller.stand_in):
            obj = obj if self._note(obj) else stand_in.with_state(obj, self.configs)
        return hold.as_declared(self.configs.as_declared(obj), self.controller.suffix)

    def verify(self, live: Live) -> Actions:
        deployment, controller = self.target.deployment, self.controller
        if not self.target.replicas:
            return
        yield Running(deployment)
        alone = self.forward and bool(controller.pod_labels)
        yield from probes.serving(deployment, find_webhooks(live, self._namespace, self.target.selectors), alone=alone)
        yield from probes.admitting(live, controller.described, controller.probe) if controller.described else ()
        if controller.leases:
            yield NewLeader(deployment, controller.leases, election_seconds(controller.lease_seconds))

    # sides

    def _new(self, live: Live) -> Obj | None:
        is_due = self.target.replicas and self.is_under_way(live)
        return current_replica_set(live, self.target.deployment) if is_due else None

    def _handover(self, to: Obj, services: tuple[str, ...] | None = None) -> Handover:
        """From any other ReplicaSet to this one."""
        deployment, wanted = _deployment_of(to), hash_of(to)
        services = tuple(self.target.selectors) if services is None else services
        new = PodSet(deployment, services, self.controller.leases, only=lambda pod: hash_of(pod) == wanted)
        old = replace(new, others=self._deployments, only=lambda pod: hash_of(pod) != wanted)
        return Handover(old, new, self.controller.lease_seconds, self.wait)

    def _routing(self, handover: Handover, to: Obj, side: Side) -> Routing:
        return Routing(handover, hash_of(to), self.configs, side, self.conversions, self._retained)

    def _scaling(self, deployment: Ref) -> Scaling:
        return Scaling(PodSet(deployment, self.controller.services, self.controller.leases), self.configs, self.wait)

    def _note(self, obj: Obj | None) -> Obj:
        return hold.note_of(obj, self.controller.suffix)

    def _noted(self, obj: Obj, **more: object) -> Obj:
        return hold.with_note(obj, self.controller.suffix, note | more) if (note := self._note(obj)) else obj

    @property
    def _deployments(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys((self.target.deployment, self.source.deployment, *self.controller.stand_in[-1:])))

    @property
    def _retained(self) -> Retained:
        return Retained(self._name, self._namespace, self._version)

    @property
    def _name(self) -> str:
        return self.controller.name_in(self.run_id)

    @property
    def _namespace(self) -> str:
        return self.target.deployment.namespace

    @property
    def _version(self) -> str:
        return "new" if self.forward else "previous"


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


def is_pinned(service: Obj) -> bool:
    return not selectors.selector_of(service).keys().isdisjoint((TEMPLATE_HASH, stand_in.LABEL))


def _deployment_of(replica_set: Obj) -> Ref:
    return kinds.DEPLOYMENT.ref(deployment_name(replica_set), Ref.of(replica_set).namespace)


def _outline(replica_set: Obj) -> Serving:
    name, replicas = deployment_name(replica_set), replica_set["spec"]["replicas"]
    return Serving(deployment=name, labels=labels_of(replica_set), replicas=replicas)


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
