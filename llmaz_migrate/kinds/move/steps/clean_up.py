"""The step clean-up, which deletes the old side, its fence last."""

from llmaz_migrate.handover.gates.objects import Gone, Unreferenced
from llmaz_migrate.handover.gates.pods import PodsTerminated
from llmaz_migrate.helm.field_owners import copy_field_managers, transfer_fields_to_helm
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps.stage import share_bindings
from llmaz_migrate.kinds.move.steps.switch import repoint
from llmaz_migrate.kinds.move.user_edits import carry_edits_over
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Note, amend, delete, update
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import belongs_to
from llmaz_migrate.model.rbac import bindings, without_service_account
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import replicas_of
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.lease_rbac import delete_grant


def clean_up(move: Move, live: Live) -> Actions:
    source, target, old = move.source, move.target, move.handover.old
    yield from repoint(move, live)
    if source.services and replicas_of(live, old.deployment):  # scaled up again, and perhaps called
        yield move.handover.switch_seen()
    yield Unreferenced(source.namespace, source.services)
    yield from carry_edits_over(move, live)
    for member in () if move.snapshot.release else source.members:
        copy = target.counterpart(member.ref)
        if copy and not copy.stays and (old_one := live.get(member.ref)) and (new_one := live.get(copy.ref)):
            yield from copy_field_managers(new_one, old_one)
    *rest, controller = source.members
    yield from _remove(live, source, controller)
    yield PodsTerminated.of(live, old.deployment)
    yield from share_bindings(move, live)  # any that were added since stage
    for binding in bindings(live, source.account):
        if not source.member(Ref.of(binding)) and Ref.of(binding) not in source.keeps_bindings:
            unbound = without_service_account(binding, source.account)
            yield from update(binding, unbound, "unbind the old ServiceAccount")
    for member in reversed(rest):
        yield from _remove(live, source, member)
    if source.lease and (lease := live.get(source.lease)):
        yield delete(lease, "a leftover fence would block leader election in this namespace", source.lease.cluster)
    if release := move.snapshot.release:
        yield from transfer_fields_to_helm(live, release)
    else:
        for edited in (*target.webhook_configs(live), *bindings(live, target.account)):
            yield from copy_field_managers(edited, edited)
    yield from _namespace(live, source)
    if source.election:
        yield from delete_grant(live, source.grant, source.election)


def _remove(live: Live, side: Side, member: Member) -> Actions:
    found = live.get(member.ref)
    if found and not member.stays and side.owns(found) and not is_terminating(found):
        yield delete(found, "no longer used")


def _namespace(live: Live, side: Side) -> Actions:
    found = live.get(kinds.NAMESPACE.ref(side.namespace))
    if not found:
        return
    if side.remove_namespace and not is_terminating(found):
        objects, unreadable = live.contents(side.namespace)
        others = [f"{obj['kind']} {name_of(obj)}" for obj in objects if not _needs_no_deletion(obj, side)]
        if others or unreadable:
            obstacle = f"it holds {some(others)}" if others else f"{some(unreadable)} could not be listed"
            yield Note(f"The namespace {side.namespace} stays: {obstacle}.")
        else:
            yield delete(found, "it is empty")
    found = live.get(Ref.of(found))
    if found and is_terminating(found):
        yield Gone(Ref.of(found), at_most=30)
    elif found and side.made_by:
        yield from _disown(found, side.namespace_body)


def _disown(namespace: Obj, ours: Obj) -> Actions:
    """Removes Helm's ownership metadata. The harmless keep annotation stays, since it may be the user's."""
    annotations = dict.fromkeys(annotations_of(ours).keys() - marks.KEEP.keys())
    if annotations and annotations.keys() <= annotations_of(namespace).keys():
        metadata = {"labels": dict.fromkeys(labels_of(ours)), "annotations": annotations}
        yield from amend(namespace, {"metadata": metadata}, "Helm no longer owns it")


def _needs_no_deletion(obj: Obj, side: Side) -> bool:
    """The cluster's own objects, and what the garbage collector is about to delete."""
    removed = {member.ref.name for member in side.members if not member.stays}
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    return (
        (obj["kind"], name_of(obj)) in kinds.IN_EVERY_NAMESPACE
        or (obj["kind"] == "Endpoints" and name_of(obj) in removed)
        or (obj["kind"] == "Pod" and belongs_to(obj, side.deployment.name))
        or (bool(owners) and all(owner["name"] in removed for owner in owners))
    )
