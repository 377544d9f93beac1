"""The permissions of a Job, which finds namespaces that the cluster does not have yet."""

from dataclasses import replace

from llmaz_migrate.api import permissions
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.engine.needs import NotedReading
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm.release import Driver, ReleaseMark
from llmaz_migrate.kinds.procedure import Settled
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Obj, Ref

_YOURSELF = "Run it yourself, with your own rights."


class _WithEveryNamespace(NotedReading):
    """A Role needs its namespace, so those that are missing are made before the Job starts."""

    def get(self, ref: Ref) -> Obj | None:
        return super().get(ref) or (ref.kind.new(ref.name) if ref.kind == kinds.NAMESPACE else None)


def needed(proposal: Proposal, work: Work, state_namespace: str) -> set[Permission]:
    if work.procedure.plan.kind == "release":
        raise Refused("An upgrade runs Helm, which takes whatever rights its chart asks for.", _YOURSELF)
    rights = permissions.needed(replace(proposal, work=_as_the_job_finds_it(work)), state_namespace)
    for right in sorted(rights):
        _require_confined(right, helm_driver(work))
    return rights


def helm_driver(work: Work) -> Driver:
    release: ReleaseMark | None = getattr(work.snapshot, "release", None)
    return release.driver if release else "secret"


def _as_the_job_finds_it(work: Work) -> Work:
    assert isinstance(work.reading, NotedReading)
    procedure, snapshot, reading = work.procedure, work.snapshot, _WithEveryNamespace(work.reading.clusters)
    reading.used |= work.reading.used
    if work.is_new:
        if isinstance(found := procedure.discover(reading), Settled):
            raise Refused(f"The cluster has changed just now: {found.text}", "Run this again.")
        snapshot = found
        list(procedure.checks(snapshot, reading))  # for what they read
    # A pod that follows a killed one checks these instead.
    list(procedure.rechecks(snapshot, work.run.direction, reading))
    return replace(work, snapshot=snapshot, reading=reading)


def _require_confined(right: Permission, driver: Driver) -> None:
    if right.cluster:
        raise Refused(f"This run also works in the context {right.cluster}, and a Job has only its cluster.", _YOURSELF)
    holds_secrets = not right.group and right.resource in ("secrets", f"{driver}s")
    if not right.namespace and (right.verb == "escalate" or holds_secrets):
        raise Refused(
            f"This run needs to {right} in the whole cluster, which a Job is never given.",
            f"If the plan has a parameter for the namespace, set it. Or: {_YOURSELF}",
        )
