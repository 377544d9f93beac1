"""The permissions that a Proposal needs, found by rehearsing it and then its rollback."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.engine import permissions
from llmaz_migrate.engine.executor import remaining
from llmaz_migrate.engine.needs import NotedReading, NotedRehearsal, RehearsalWithoutWorkloads, for_state
from llmaz_migrate.engine.permissions import Grant, grants
from llmaz_migrate.errors import Refused, StepFailed
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.findings import Finding
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Obj, Ref


@dataclass(frozen=True, slots=True)
class Needs:
    plain: frozenset[Permission]
    grants: frozenset[Grant]
    created: dict[Ref, Obj]  # the objects that the run creates, including roles

    @property
    def all(self) -> set[Permission]:
        return {*self.plain, *(grant.permission for grant in self.grants)}


def needed(proposal: Proposal, state_namespace: str) -> set[Permission]:
    """All that planning, applying and rolling back use, except what another program such as Helm does."""
    events = Permission("create", "", "events", state_namespace)  # not checked: a run goes on without them
    return _needs(proposal.work, state_namespace).all | {events} if proposal.work else set()


def missing(work: Work, state_namespace: str) -> set[Permission]:
    needs = _needs(work, state_namespace)
    lacked = permissions.lacking(work.reading, needs.all)
    withheld = (grant for grant in needs.grants if grant.permission in lacked)
    return (lacked & needs.plain) | {grant.permission for grant in withheld if not _holds(work, grant, needs)}


def check(proposal: Proposal, state_namespace: str) -> Iterator[Finding]:
    clusters = {"", *(change.target.cluster for step in proposal.steps for change in step.changes)}
    work = proposal.work
    if work and not permissions.is_admin(work.reading, clusters) and (lacked := missing(work, state_namespace)):
        yield permissions.report(lacked)


def _needs(work: Work, state_namespace: str) -> Needs:
    procedure, run, reading = work.procedure, work.run, work.reading
    assert isinstance(reading, NotedReading)
    if work.is_new:
        procedure.at_start(work.snapshot, RehearsalWithoutWorkloads(reading))
    rehearsal = NotedRehearsal(reading)
    previews = list(rehearsal.play(remaining(procedure.steps(work.snapshot, run.direction), run)))
    if run.direction == "forward":
        # A rehearsal runs no Task, so the rollback may find nothing to roll back.
        with suppress(Refused, StepFailed):
            list(procedure.rechecks(work.snapshot, "backward", rehearsal))
            for step in procedure.steps(work.snapshot, "backward"):
                previews += rehearsal.play([step])
    changes = [change for preview in previews for change in preview.changes]
    granted = frozenset(grant for change in changes for grant in grants(change, reading))
    plain = {*rehearsal.permissions(previews), *for_state(reading, state_namespace)}
    created = {change.target: change.after for change in changes if change.verb == "create" and change.after}
    return Needs(frozenset(plain | reading.used), granted, created)


def _holds(work: Work, grant: Grant, needs: Needs) -> bool:
    try:
        role = needs.created.get(grant.role) or work.reading.clusters.home.get(grant.role)
    except Forbidden:
        return False
    return role is not None and permissions.held_by_rbac(work.reading, grant.namespace, grant.rights(role))
