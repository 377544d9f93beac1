"""Whether the target namespace can accept the copy."""

from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.lease.checks import destination, flag, identity, name_taken
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import content
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import belongs_to, has_ended, selects, template_of
from llmaz_migrate.model.words import some


def names(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    for copy in snapshot.moved.members:
        found = subject.live.get(copy.ref)
        original = snapshot.original.counterpart(copy.ref)
        if found and not (original and original.stays and content(found) == content(copy.body)):
            yield name_taken(copy.ref)


def namespaces(subject: Subject) -> Findings:
    for side in (subject.snapshot.original, subject.snapshot.moved):
        found = subject.live.get(Ref.of(side.namespace_body))
        if found and is_terminating(found):
            yield error(
                "namespace-terminating",
                f"The namespace {side.namespace} is being deleted.",
                f"Wait until it is gone. See what blocks it: kubectl describe namespace {side.namespace}",
            )
    wanted = subject.snapshot.moved.namespace_body
    if (release := owner_of(wanted)) and subject.live.get(Ref.of(wanted)):
        yield warning(
            "namespace-adopted",
            f"The namespace {name_of(wanted)} exists, and the next chart renders it, so it is annotated as part of the "
            f"release {release[0]}. It also gets helm.sh/resource-policy: keep, which an upgrade honours.",
            "`helm uninstall` reads that policy from the chart, and would delete the namespace with its contents. "
            "If others use it, choose another.",
        )


def selectors(subject: Subject) -> Findings:
    live, side = subject.live, subject.snapshot.moved
    ours = labels_of(template_of(side.controller))
    for service in live.find(kinds.SERVICE, side.namespace):
        if not side.member(Ref.of(service)) and selects(dig(service, "spec", "selector", default={}), ours):
            yield error(
                "service-selects-copy",
                f"{Ref.of(service)} would send its requests to the new pods too.",
                "Add a label to its selector that only its own pods have, or choose another namespace.",
            )
    deployments = list(live.find(kinds.DEPLOYMENT, side.namespace))
    neighbours = {Ref.of(each): labels_of(template_of(each)) for each in deployments} | {
        Ref.of(pod): labels_of(pod)
        for pod in live.find(kinds.POD, side.namespace)
        if not has_ended(pod) and not any(belongs_to(pod, name_of(each)) for each in deployments)
    }
    neighbours.pop(side.deployment, None)  # reported as a name that is taken
    for member in side.of_kind(kinds.SERVICE):
        selector = dig(member.body, "spec", "selector", default={})
        if selected := [ref for ref, labels in neighbours.items() if selects(selector, labels)]:
            yield error(
                "service-selects-neighbour",
                f"The new {member.ref} would send requests to {some(selected)} too.",
                "Give the plan an operator.pod_labels that these lack, or choose another namespace.",
            )


def placement(move: Move, live: Live) -> Findings:
    """Whether the Lease can move to the namespace that the user chose."""
    placed, old, new = move.snapshot.placement, move.source.election, move.target.election
    if not (placed and old and new):
        return
    if placed.flag:
        yield from flag(placed.flag, template_of(move.source.controller)["spec"], old)
    if new != old:
        yield from destination(live, new, move.target.grant, {move.source.namespace, move.target.namespace})
        yield from identity(live, old, placed.subjects)
