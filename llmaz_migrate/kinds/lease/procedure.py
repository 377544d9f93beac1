"""What a plan of the kind `lease` finds, checks and does."""

from collections.abc import Callable, Iterator
from functools import partial

from llmaz_migrate.errors import Refused
from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.handover.handover import rough_seconds
from llmaz_migrate.handover.health import describe_holder
from llmaz_migrate.handover.rollout import settings_of
from llmaz_migrate.helm.checks import history
from llmaz_migrate.helm.records import release_of
from llmaz_migrate.kinds.lease import checks
from llmaz_migrate.kinds.lease.plan import LeasePlan
from llmaz_migrate.kinds.lease.snapshot import LeaseMove, LeaseSetting, LeaseSnapshot
from llmaz_migrate.kinds.lease.steps import clean_up, drain, hand_over, reroute, stage, switch_leases, verify
from llmaz_migrate.kinds.procedure import Footprint, Health, NextStep, Outline, Procedure, Settled, advice, installed_by
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Step
from llmaz_migrate.model.findings import Finding, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.observed import Scope
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.model.run import Direction
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import leases
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.lease_rbac import described
from llmaz_migrate.operators.references import find_webhooks

VERBS: dict[str, Callable[[LeaseMove, Live], Actions]] = {
    "stage": stage,
    "reroute": reroute,
    "drain": drain,
    "switch-leases": switch_leases,
    "hand-over": hand_over,
    "verify": verify,
    "clean-up": clean_up,
}


class LeaseProcedure(Procedure[LeasePlan, LeaseSnapshot]):
    snapshot_type = LeaseSnapshot

    def check_parameters(self) -> None:
        leases.flag_name(self.parameters)

    def discover(self, live: Live) -> LeaseSnapshot | Settled:
        deployment, ref = self._deployment(live), self._ref
        cluster = leases.lease_cluster(live, self.parameters)
        old = leases.the_lease(live, ref, cluster, str(self.parameters.get("lease", "")))
        new = kinds.LEASE.ref(old.name, str(self.parameters["lease-namespace"]), cluster)
        if new == old:
            return Settled(f"{ref} holds {old} already.")
        flag, holders = leases.flag_of(deployment, self.parameters), leases.holders_of(live, deployment, old)
        release = release_of(live, deployment)
        self.run_options.require_release(str(ref), release)
        own_way = "recreate" if dig(deployment, "spec", "strategy", "type") == "Recreate" else "surge"
        called = find_webhooks(live, ref.namespace, [name_of(service) for service in services_for(live, deployment)])
        value = flag.value(template_of(deployment)["spec"])
        earlier, grant = leases.earlier_grant(live, old), holders.grant_for(live, new, self.run_options.run_id)
        return LeaseSnapshot(
            deployment=ref,
            flag=flag,
            original=LeaseSetting(lease=old, value=value, grant=earlier),
            moved=LeaseSetting(lease=new, value=new.namespace, grant=grant),
            subjects=holders.subjects,
            lease_cluster_uid=leases.cluster_uid(live, cluster) if cluster else "",
            lease_seconds=leases.duration_of(live.get(old), deployment),
            strategy="recreate" if self.parameters.get("strategy", own_way) == "recreate" else "surge",
            rollout=settings_of(deployment),
            services=tuple(sorted({webhook.service for webhook in called})),
            release=release,
        )

    def checks(self, snapshot: LeaseSnapshot, live: Live) -> Iterator[Finding]:
        groups, found, release = self.plan.checks, self._deployment(live), snapshot.release
        if "deployment" in groups:
            yield from checks.deployment(self._move(snapshot, "forward"), live, found)
        if "flag" in groups:
            yield from checks.flag(snapshot.flag, template_of(found)["spec"], snapshot.original.lease)
        if "lease" in groups:
            yield from checks.destination(live, snapshot.moved.lease, snapshot.moved.grant, {self._ref.namespace})
            yield from checks.identity(snapshot.original.lease, snapshot.subjects)
        if "helm" in groups and release:
            yield from history(live, release)
        yield from self._gitops(self._move(snapshot, "forward"), live)

    def rechecks(self, snapshot: LeaseSnapshot, direction: Direction, live: Live) -> Iterator[Finding]:
        move = self._move(snapshot, direction)
        yield from checks.since(move, live)
        yield from self._gitops(move, live)

    def steps(self, snapshot: LeaseSnapshot, direction: Direction) -> list[Step]:
        move = self._move(snapshot, direction)
        return [Step(name, partial(VERBS[name], move), undo_on_failure=name != "clean-up") for name in self.plan.steps]

    def outline(self, snapshot: LeaseSnapshot, direction: Direction) -> Outline:
        move, ref, release = self._move(snapshot, direction), snapshot.deployment, snapshot.release
        source, target = move.source, move.target
        facts = {
            "Operator": f"{ref.namespace}/{ref.name}, container {snapshot.flag.container}",
            "Flag": f"{snapshot.flag}: {source.value or 'absent'}, then {target.value or 'absent'}",
            "Held as": some(map(described, snapshot.subjects)) or "a subject with cluster-wide permissions",
            **installed_by(release),
            "Strategy": snapshot.strategy,
        }
        found = {ref: "its flag sets the Lease's namespace", source.lease: "one of its pods holds it"}
        found |= {kinds.SERVICE.ref(name, ref.namespace): "the API server calls it" for name in snapshot.services}
        way, where = "from" if direction == "forward" else "back from", source.lease.cluster
        values = self.parameters | {"flag": snapshot.flag.name}
        next_steps = advice(self.plan.afterwards, values, release) if direction == "forward" else ()
        stays = direction == "forward" and snapshot.subjects and not source.grant
        rbac = f"The RBAC in {source.lease.namespace}: it may grant more, and a rollback needs it"
        return Outline(
            title=f"Move the Lease of {ref.name} {way} {source.lease.namespace} to {target.lease.namespace}"
            + (f" in {where}" if where else ""),
            facts=facts,
            found=found,
            left=(rbac,) if stays else (),
            notices=tuple(_notices(snapshot)),
            afterwards=tuple(next_steps),
            seconds=rough_seconds(move.handover.api_server_wait, 1 + 2 * bool(snapshot.services))
            + min(float(self.parameters["fence-wait"]) * (direction == "forward"), snapshot.lease_seconds * 4 / 3),
        )

    def footprint(self, snapshot: LeaseSnapshot) -> Footprint:
        watched = Scope((snapshot.deployment,), (snapshot.original.lease, snapshot.moved.lease))
        return Footprint.of(snapshot.release, watched)

    def afterwards(self, snapshot: LeaseSnapshot, direction: Direction, live: Live) -> Iterator[NextStep]:
        if direction == "forward" and (written := self.run_options.written_by_another(snapshot.release, live)):
            yield NextStep(
                f"{written} If it restored the previous {snapshot.flag}, there was no hand-over, and requests "
                "may have been refused. See whether the Lease is still where this run put it:",
                "llmaz-migrate status",
            )

    def health(self, live: Live, *, probe: bool) -> Health:
        self._deployment(live)
        ref, cluster = self._ref, leases.lease_cluster(live, self.parameters)
        held = leases.held_by(live, ref, cluster, str(self.parameters.get("lease", "")))
        facts = {"Operator": f"{ref.namespace}/{ref.name}"}
        facts |= {} if held else {"Lease": "No leader: none of its pods holds a Lease"}
        for name in dict.fromkeys(lease.name for lease in held):
            for lease in live.find(kinds.LEASE, fields=f"metadata.name={name}", cluster=cluster):
                facts[str(Ref.of(lease, cluster))] = describe_holder(live, lease, [ref])
        wanted = self.parameters["lease-namespace"]
        if probe and not any(lease.namespace == wanted for lease in held):
            cause = f"No pod of {ref} holds a Lease in {wanted}."
            return Health(facts, (error("no-leader", cause, "See whether a run is unfinished: llmaz-migrate status"),))
        return Health(facts)

    @property
    def _ref(self) -> Ref:
        return kinds.DEPLOYMENT.ref(str(self.parameters["deployment"]), str(self.parameters["from-namespace"]))

    def _deployment(self, live: Live) -> Obj:
        if not (found := live.get(self._ref)):
            raise Refused(
                f"There is no {self._ref}.",
                "--context and --from-namespace say where the operator runs, and --set deployment= names it.",
            )
        return found

    def _gitops(self, move: LeaseMove, live: Live) -> Iterator[Finding]:
        if "gitops" in self.plan.checks and (found := live.get(move.deployment)):
            flag, value = move.snapshot.flag, move.target.value
            change = f"remove {flag}" if value is None else f"set {flag}={value}"
            yield from check_owners(live, [found], change)

    def _move(self, snapshot: LeaseSnapshot, direction: Direction) -> LeaseMove:
        return LeaseMove(
            snapshot, direction, self.run_options.run_id, self.parameters, self.run_options.checks_foreign_revisions
        )


def _notices(snapshot: LeaseSnapshot) -> Iterator[str]:
    name = snapshot.deployment.name
    if snapshot.strategy == "surge":
        yield f"The pods of {name} are replaced. The new ones start first, so there must be room for them."
        yield "For a few seconds there is no leader. Changes made then are reconciled afterwards."
        return
    yield f"The pods of {name} terminate before new ones start. Until a new one runs, there is no leader."
    if snapshot.services:
        yield f"Requests that need the webhooks of {name} WILL BE REFUSED until its new pods serve."
