"""Results as JSON. docs/json.md is the contract: fields are added, never removed or changed."""

from collections.abc import Iterable
from dataclasses import asdict

from llmaz_migrate.api.results import Outcome, Proposal, Status
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.procedure import Health
from llmaz_migrate.model.actions import Action, Change, Gate, Note
from llmaz_migrate.model.events import Event
from llmaz_migrate.model.findings import ChecksFailed, Finding, errors
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.redaction import sides

FORMAT = 1


def envelope(kind: str, **fields: object) -> Obj:
    return {"format": FORMAT, "kind": kind, **fields}


def identity(cluster: ClusterIdentity | None) -> Obj | None:
    return asdict(cluster) if cluster else None


def proposal(proposal: Proposal) -> Obj:
    outline = proposal.outline
    return envelope(
        "proposal",
        cluster=asdict(proposal.cluster),
        title=outline.title,
        has_work=proposal.has_work,
        refused=proposal.refused,
        resumes=proposal.resumes,
        facts=outline.facts,
        found=[{"object": reference(ref), "why": why} for ref, why in outline.found.items()],
        left=outline.left,
        notices=outline.notices,
        findings=_findings(proposal.findings),
        steps=[{"name": step.name, "actions": list(map(_action, step.actions))} for step in proposal.steps],
    )


def outcome(outcome: Outcome, cluster: ClusterIdentity | None = None) -> Obj:
    return envelope("outcome", **asdict(outcome) | {"seconds": round(outcome.seconds, 3)}, cluster=identity(cluster))


def trials(trials: Iterable[Trial]) -> Obj:
    writes = [
        {
            "step": t.step,
            "verb": t.change.verb,
            "object": reference(t.change.target),
            "result": t.result,
            "detail": t.detail,
        }
        for t in trials
    ]
    return envelope("dry-run", writes=writes)


def status(status: Status) -> Obj:
    fields = asdict(status)
    return envelope("status", facts=fields.pop("health")["facts"], **fields)


def health(health: Health, cluster: ClusterIdentity | None = None) -> Obj:
    return envelope(
        "health",
        healthy=not errors(health.findings),
        facts=health.facts,
        findings=_findings(health.findings),
        cluster=identity(cluster),
    )


def forgotten(runs: list[str], cluster: ClusterIdentity | None) -> Obj:
    return envelope("forgotten", runs=runs, cluster=identity(cluster))


def failure(failure: MigrateError, cluster: ClusterIdentity | None = None) -> Obj:
    findings = _findings(failure.findings if isinstance(failure, ChecksFailed) else ())
    return envelope(
        "error",
        exit_code=failure.exit_code,
        cause=failure.cause,
        remedy=failure.remedy,
        findings=findings,
        cluster=identity(cluster),
    )


def event(event: Event) -> Obj:
    return envelope(
        "event",
        event=event.kind,
        step=event.step,
        text=event.text,
        detail=event.detail,
        seconds=round(event.seconds, 3),
    )


def _findings(findings: Iterable[Finding]) -> list[Obj]:
    return [asdict(finding) for finding in findings]


def reference(ref: Ref) -> Obj:
    kind = ref.kind
    return {
        "api_version": kind.api_version,
        "kind": kind.name,
        "namespace": ref.namespace,
        "name": ref.name,
        "context": ref.cluster,
    }


def _action(action: Action) -> Obj:
    if isinstance(action, Change):
        before, after = sides(action)
        return {
            "type": action.verb,
            "object": reference(action.target),
            "text": action.why,
            "before": before,
            "after": after,
        }
    if isinstance(action, Gate):
        return {"type": "wait", "text": action.reason}
    return {"type": "note", "text": action.text} if isinstance(action, Note) else {"type": "task", "text": action.why}
