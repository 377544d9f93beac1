"""The steps of a Lease move: a rollout that the run paces, from one Lease to another.

A pod may be Ready long before it serves, so meanwhile each Service is pinned to one ReplicaSet.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import probes, selectors
from llmaz_migrate.handover.gates.leader import OnlyLeader
from llmaz_migrate.handover.gates.pods import Running, shortfall
from llmaz_migrate.handover.handover import PodSet
from llmaz_migrate.handover.rollout import with_settings
from llmaz_migrate.helm import manifest, revisions
from llmaz_migrate.helm.checks import HelmIdle, HelmUntouched
from llmaz_migrate.helm.field_owners import transfer_fields_to_helm
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.lease.snapshot import LeaseMove
from llmaz_migrate.model.actions import (
    DONE,
    Actions,
    Change,
    Elapsed,
    Gate,
    Note,
    Verdict,
    delete,
    failed,
    update,
    waiting,
)
from llmaz_migrate.model.leases import is_fence, leader
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import TEMPLATE_HASH, is_ready, template_of
from llmaz_migrate.model.workloads import is_observed
from llmaz_migrate.operators.flags import with_flag
from llmaz_migrate.operators.lease_rbac import create_grant, delete_grant
from llmaz_migrate.operators.references import find_webhooks


def stage(move: LeaseMove, live: Live) -> Actions:
    yield from _stand_by(move, live)
    if move.direction == "forward" and move.snapshot.strategy == "surge":
        yield from move.handover.try_fence(live, float(move.parameters["fence-wait"]), _stop_new_pods(move, live))


def reroute(move: LeaseMove, live: Live) -> Actions:
    handover = move.handover
    if move.snapshot.strategy == "recreate" or not handover.old.replica_sets(live):
        return
    if not move.snapshot.services:
        yield Elapsed(handover.api_server_wait, "the new pods have shown that they stay up")
    elif new := _hash(handover.new, live):

        def pinned(service: Obj) -> Obj:
            return selectors.selecting(service, selectors.pinned(service, new))

        yield from handover.route(live, pinned, move.webhooks, move.target.lease.namespace)


def drain(move: LeaseMove, live: Live) -> Actions:
    handover = move.handover
    # Hours may pass between two steps: the new pods may have failed, or somebody may have reverted the changes.
    if handover.old.exists(live):
        yield from _undisturbed(move)
        yield from _stand_by(move, live)
        if move.snapshot.services and not _new_pods_serve(move, live):
            yield from reroute(move, live)
        yield from handover.check_permissions()
        yield from _undisturbed(move)  # again, since the pods may have taken minutes
    yield from handover.stop_old(live, _set_flag(move, live) if move.snapshot.strategy == "recreate" else None)


def switch_leases(move: LeaseMove, live: Live) -> Actions:
    yield from drain(move, live)
    snapshot, lease = move.snapshot, move.target.lease
    hint = f"Does {snapshot.flag} set the Lease's namespace, and may the operator update {lease}? See its logs."
    # Surged pods have stood by already, so to wait for them again would only prolong the time with no leader.
    started = [StandingBy(move, ready_wait=0)] if snapshot.strategy == "recreate" else []
    yield from move.handover.elect(live, started, float(move.parameters["takeover-wait"]), hint)
    found = _deployment(move, live)
    yield from update(found, with_settings(found, snapshot.rollout), "restore its rollout settings")
    for service in _services(move, live):
        yield from selectors.select(service, selectors.pinned(service, None), "the rollout is over")


def hand_over(move: LeaseMove, live: Live) -> Actions:
    if not (release := move.snapshot.release):
        return
    yield HelmIdle(release)
    if not (current := record_edits.deployed_record(live, release)):
        yield Note(f"The Helm release {release.name} has no deployed revision, so no revision is added.")
        return
    edits = {move.deployment: partial(with_flag, flag=move.snapshot.flag, value=move.target.value)}
    documents = list(record_edits.edited(release, edits, manifest.parse(current.manifest)))
    place = f"The Lease of {move.deployment.name} is in {move.target.lease.namespace}"
    fields, description = {"manifest": manifest.render(documents)}, f"{place} ({revisions.signature(move.run_id)})"
    yield from revisions.append(live, release, fields, description)


def verify(move: LeaseMove, live: Live) -> Actions:
    yield OnlyLeader(move.deployment, move.target.lease, move.source.lease)


def clean_up(move: LeaseMove, live: Live) -> Actions:
    source = move.source
    yield OldPodsTerminated(move)
    if move.snapshot.services:
        yield from move.webhooks.restore(live)
    yield from delete_grant(live, source.grant, source.lease)
    if (found := live.get(source.lease)) and is_fence(found):
        yield delete(found, "a leftover fence would block leader election in this namespace", source.lease.cluster)
    if release := move.snapshot.release:
        yield from transfer_fields_to_helm(live, release)


def _undisturbed(move: LeaseMove) -> Actions:
    """A Helm upgrade restores the chart's flag and paths, and with them the connections to the old pods."""
    if move.direction == "forward" and move.snapshot.release and move.checks_foreign_revisions:
        yield HelmUntouched(move.snapshot.release, move.run_id)


def _stand_by(move: LeaseMove, live: Live) -> Actions:
    handover, services = move.handover, move.snapshot.services
    yield from create_grant(live, move.target.grant, move.target.lease)
    yield from handover.fence_new_lease(live)
    if move.snapshot.strategy == "recreate":
        return
    if not _has_new_flag(move, live):
        for service in _services(move, live):
            if TEMPLATE_HASH not in selectors.selector_of(service):  # else it routes to pods that are known to serve
                pinned = selectors.pinned(service, _hash(handover.old, live))
                yield from selectors.select(service, pinned, "select only the old pods during the rollout")
        # In a rollback before drain: with the flag back, the rollout deletes the pods that were never available.
        if services and any(map(is_ready, handover.new.pods(live))):
            yield from _answering(move, live, _hash(handover.new, live) or "")
            yield from reroute(move, live)
        yield from _set_flag(move, live)
    yield StandingBy(move, None if services else float(move.parameters["ready-wait"]))
    if services and handover.old.replica_sets(live):
        yield from _answering(move, live)


def _answering(move: LeaseMove, live: Live, template_hash: str = "") -> Actions:
    """Skipped once the Services select the new side: a rollback must not wait on the pods that it will delete."""
    if not _new_pods_serve(move, live):
        called = find_webhooks(live, move.deployment.namespace, move.snapshot.services)
        yield from probes.answering(move.deployment, called, template_hash)


def _set_flag(move: LeaseMove, live: Live) -> Iterator[Change]:
    """One patch, so that no rollout with the new flag runs under the Deployment's own strategy."""
    if not _has_new_flag(move, live):
        found, snapshot = _deployment(move, live), move.snapshot
        wanted = with_settings(with_flag(found, snapshot.flag, move.target.value), snapshot.held_rollout)
        how = "beside the old ones" if snapshot.strategy == "surge" else "once the old ones have terminated"
        yield from update(found, wanted, f"start pods that contend in {move.target.lease.namespace}, {how}")


def _stop_new_pods(move: LeaseMove, live: Live) -> Iterator[Change]:
    """Reverts the flag first, or the Deployment would recreate them."""
    yield from _set_flag(replace(move, direction="backward"), live)
    yield from move.handover.new.stop(live, "they ignore the fence")


def _deployment(move: LeaseMove, live: Live) -> Obj:
    if not (found := live.get(move.deployment)):
        raise StepFailed(f"{move.deployment} was deleted during the run.", "Install it again, then run this again.")
    return found


def _has_new_flag(move: LeaseMove, live: Live) -> bool:
    return move.is_for_target(template_of(_deployment(move, live))["spec"])


def _new_pods_serve(move: LeaseMove, live: Live) -> bool:
    new = _hash(move.handover.new, live)
    return bool(new) and all(selectors.selector_of(each).get(TEMPLATE_HASH) == new for each in _services(move, live))


def _services(move: LeaseMove, live: Live) -> list[Obj]:
    return selectors.services(live, move.deployment.namespace, move.snapshot.services)


def _hash(pods: PodSet, live: Live) -> str | None:
    return next((labels_of(each)[TEMPLATE_HASH] for each in pods.replica_sets(live)), None)


@dataclass(frozen=True)
class StandingBy(Gate):
    """Some operators turn Ready only once they lead, so a pod that has run for `ready_wait` seconds will do."""

    move: LeaseMove
    ready_wait: float | None  # None: every pod must be Ready, since they are about to serve

    @property
    def reason(self) -> str:
        who = "every new pod is ready" if self.ready_wait is None else "a new pod stands by"
        return f"{who} to acquire {self.move.target.lease}"

    def needs(self, live: Live) -> Iterator[Permission]:
        yield from Running(self.move.deployment).needs(live)

    def check(self, live: Live, waited: float) -> Verdict:
        move = self.move
        if not (deployment := live.get(move.deployment)):
            return failed(f"{move.deployment} was deleted")
        if not move.is_for_target(deployment["spec"]["template"]["spec"]):
            return failed(f"somebody has changed {move.snapshot.flag} of {move.deployment}")
        if not is_observed(deployment):
            return waiting("its controller has not observed the change yet")
        if leader(live, move.deployment, move.target.lease):
            return DONE
        pods = [pod for pod in move.handover.new.pods(live) if not is_terminating(pod)]
        pending = [pod for pod in pods if not self._stands_by(pod, live, waited)]
        wanted = deployment["spec"]["replicas"] if self.ready_wait is None else 1
        if len(pods) - len(pending) >= wanted:
            return DONE
        return shortfall(live, deployment, pending, f"{len(pods) - len(pending)} of {wanted} ready", waited)

    def _stands_by(self, pod: Obj, live: Live, waited: float) -> bool:
        if is_ready(pod) or self.ready_wait is None:
            return is_ready(pod)
        statuses = dig(pod, "status", "containerStatuses", default=[])
        starts = [dig(status, "state", "running", "startedAt") for status in statuses]
        if not (starts and all(starts)):
            return False
        return max(waited, (live.now() - datetime.fromisoformat(max(starts))).total_seconds()) >= self.ready_wait


@dataclass(frozen=True)
class OldPodsTerminated(Gate):
    """An old pod that still runs would acquire the old Lease as soon as its fence is deleted."""

    move: LeaseMove

    @property
    def reason(self) -> str:
        return f"no pod is left that contends for {self.move.source.lease}"

    def check(self, live: Live, waited: float) -> Verdict:
        old = self.move.handover.old.pods(live)
        return waiting(f"pod {name_of(old[0])} has not terminated") if old else DONE
