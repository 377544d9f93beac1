"""The steps protect and stage, which start a second copy of the operator that serves and cannot lead."""

from dataclasses import replace

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.handover import probes
from llmaz_migrate.handover.gates.objects import Unedited, lasting
from llmaz_migrate.handover.gates.pod_admission import PodsAdmitted
from llmaz_migrate.handover.gates.pods import Running
from llmaz_migrate.helm.keep import keep
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps import trade
from llmaz_migrate.kinds.move.user_edits import stash_edits
from llmaz_migrate.model.actions import Actions, amend, create, delete, update
from llmaz_migrate.model.kinds import CERTIFICATE
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.marks import KEEP_PATCH
from llmaz_migrate.model.objects import Ref, is_terminating
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.rbac import bindings, with_service_account
from llmaz_migrate.model.workloads import replicas_of
from llmaz_migrate.operators.cert_manager import Issued
from llmaz_migrate.operators.certificates import bundle_for
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.lease_rbac import create_grant


def protect(move: Move, live: Live) -> Actions:
    """Helm must never delete the CRDs, or the old namespace with its contents."""
    return keep(live, move.snapshot.protected)


def stage(move: Move, live: Live) -> Actions:
    source, target, handover = move.source, move.target, move.handover
    if target.election:
        yield from create_grant(live, target.grant, target.election)
    yield from suspend_autoscalers(move, live)
    yield from _namespace(move, live)
    yield from handover.fence_new_lease(live)
    for member in target.members:
        if member.ref != target.deployment and member.ref.kind not in AUTOSCALERS:
            yield from ensure_member(live, target, member)
    if move.forward and target.remove_namespace and not live.get(target.deployment):  # the run created the namespace
        yield PodsAdmitted(target.controller)
    yield from share_bindings(move, live)
    for member in target.of_kind(CERTIFICATE):
        if not replicas_of(live, target.deployment):
            yield Issued(member.ref)
    yield from trade.make_room(move, live)
    yield from _start(move, live)

    still_to_switch = source.webhooks(live)
    # A rollback before the switch must not wait on a fault of the side that has served all along.
    if still_to_switch or not handover.new.leads(live):
        following, pods = bool(move.forward and target.lease) and move.snapshot.strategy != "recreate", handover.new
        yield Running(pods.deployment, following)
        yield from probes.serving(pods.deployment, still_to_switch, alone=bool(target.made_by), following=following)
        secret = live.get(target.certificate) if target.certificate else None
        switched = (replace(each, ca_bundle=bundle_for(secret, each.ca_bundle)) for each in still_to_switch)
        yield from probes.trusted(live, target.namespace, switched, move.snapshot.probe)
        if move.forward and (certificate := target.member(target.certificate)) and not certificate.issued:
            yield Unedited((certificate.body,))  # a rotator that replaced it would replace the CA next
    yield from probes.remove_probe(live)
    if move.forward and move.fence_wait:
        yield from handover.try_fence(live, move.fence_wait)


def _start(move: Move, live: Live) -> Actions:
    starting = merged(move.target.controller, {"spec": {"replicas": trade.first_replicas(move)}})
    yield from ensure_member(live, move.target, Member(body=starting, why="the operator"))
    yield from move.handover.new.start(live, trade.first_replicas(move))


def ensure_member(live: Live, side: Side, member: Member) -> Actions:
    if not (found := (yield from lasting(live, member.ref))):
        yield create(member.body, member.why)
    elif not (member.stays or side.owns(found)):
        raise StepFailed(f"Somebody else created {member.ref} during the run.", "Remove or rename it, and apply again.")


def suspend_autoscalers(move: Move, live: Live) -> Actions:
    """Only the run may scale the operator: an autoscaler could delete a verified pod, or restart a drained side."""
    for member in move.source.of_kind(*AUTOSCALERS):
        if (found := live.get(member.ref)) and move.source.owns(found) and not is_terminating(found):
            yield from stash_edits(move, live, member)
            yield delete(found, f"it would interfere with the move; it is recreated in {move.target.namespace}")


def share_bindings(move: Move, live: Live) -> Actions:
    source, target = move.source, move.target
    for binding in bindings(live, source.account):
        if not source.member(Ref.of(binding)):
            wanted = with_service_account(binding, source.account, target.account)
            yield from update(binding, wanted, f"the ServiceAccount in {target.namespace} gets the same permissions")


def _namespace(move: Move, live: Live) -> Actions:
    body = move.target.namespace_body
    if not (found := (yield from lasting(live, Ref.of(body)))):
        yield create(body if move.forward else merged(body, KEEP_PATCH), "the operator's new namespace")
    elif move.forward:
        yield from amend(found, body, "the next chart renders this Namespace, and Helm needs its ownership metadata")
