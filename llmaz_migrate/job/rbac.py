"""The permissions that a Job needs, including those in namespaces that do not exist yet."""

from collections.abc import Collection
from dataclasses import replace

from llmaz_migrate.api import permissions
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.engine.needs import NotedReading
from llmaz_migrate.engine.rehearsal import Rehearsal
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.helm.storage import Driver
from llmaz_migrate.kinds.procedure import ChartProcedure, Settled
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.words import some

_YOURSELF = "Run it yourself, with your own permissions."


class _WithEveryNamespace(NotedReading):
    """A Role needs its namespace, so missing ones are created before the Job starts."""

    def get(self, ref: Ref) -> Obj | None:
        return super().get(ref) or (ref.kind.new(ref.name) if ref.kind == kinds.NAMESPACE else None)


def needed(proposal: Proposal, work: Work, state_namespace: str) -> set[Permission]:
    found = _as_the_job_finds_it(work)
    others: set[Permission] = set()
    if isinstance(work.procedure, ChartProcedure):
        others.update(work.procedure.unrehearsed_permissions(found.snapshot, found.reading))
    required = others | permissions.needed(replace(proposal, work=found), state_namespace)
    for permission in sorted(required):
        if not (others and permission.verb == "escalate"):  # Helm needs it for a chart's ClusterRoles
            _require_confined(permission, helm_driver(work))
    return required


def in_words(required: Collection[Permission]) -> str:
    """A summary of how much access the permissions give."""
    if any(each.verb == "escalate" and not each.namespace for each in required):
        return "It may write any ClusterRole, as the chart needs. That is as much as cluster-admin."
    homes = sorted({each.namespace for each in required if each.resource == "secrets"})
    return f"It may read and write the Secrets of {some(homes, 20)}, and of no other namespace."


def helm_driver(work: Work) -> Driver:
    release: ReleaseRef | None = getattr(work.snapshot, "release", None)
    return release.driver if release else "secret"


def _as_the_job_finds_it(work: Work) -> Work:
    assert isinstance(work.reading, NotedReading)
    procedure, snapshot, reading = work.procedure, work.snapshot, _WithEveryNamespace(work.reading.clusters)
    reading.used |= work.reading.used
    if work.is_new:
        if isinstance(found := procedure.discover(reading), Settled):
            raise Refused(f"The cluster has just changed: {found.text}", "Run this again.")
        snapshot = found
        list(procedure.checks(snapshot, reading))  # for what they read
        procedure.dry_run(snapshot, Rehearsal(reading).play(procedure.steps(snapshot, "forward")), reading)
    # A pod that follows a killed one checks these instead.
    list(procedure.rechecks(snapshot, work.run.direction, reading))
    return replace(work, snapshot=snapshot, reading=reading)


def _require_confined(permission: Permission, driver: Driver) -> None:
    if permission.cluster:
        raise Refused(f"This run also uses the context {permission.cluster}, which a Job cannot reach.", _YOURSELF)
    holds_secrets = not permission.group and permission.resource in ("secrets", f"{driver}s")
    if not permission.namespace and (permission.verb == "escalate" or holds_secrets):
        raise Refused(
            f"This run needs to {permission} in the whole cluster, which a Job is never given.",
            f"If the plan has a parameter for the namespace, set it. Or: {_YOURSELF}",
        )
