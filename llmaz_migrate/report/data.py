"""Results as JSON. docs/json.md is the contract: fields are added, never removed or changed."""

import json
from collections.abc import Iterable
from dataclasses import asdict, fields, is_dataclass

from llmaz_migrate.api.results import Outcome, Proposal, Status
from llmaz_migrate.api.review import EXIT_CODES, Review
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.procedure import Health
from llmaz_migrate.model.actions import Action, Change, Gate, Note
from llmaz_migrate.model.events import Event
from llmaz_migrate.model.findings import ChecksFailed, errors
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.redaction import scrubbed, sides

FORMAT = 1


def envelope(kind: str, **content: object) -> Obj:
    return {"format": FORMAT, "kind": kind, **content}


def as_json(document: Obj, *, one_line: bool = False) -> str:
    return json.dumps(_plain(document), indent=None if one_line else 2)


def _plain(value: object) -> object:
    """The value in JSON's types, with no secret in any string. A dataclass becomes an object of its fields."""
    if isinstance(value, Ref):
        value = _reference(value)
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return scrubbed(value) if isinstance(value, str) else value


def proposal(proposal: Proposal) -> Obj:
    outline = proposal.outline
    return envelope(
        "proposal",
        cluster=proposal.cluster,
        title=outline.title,
        has_work=proposal.has_work,
        refused=proposal.refused,
        resumes=proposal.resumes,
        facts=outline.facts,
        found=[{"object": ref, "why": why} for ref, why in outline.found.items()],
        left=outline.left,
        notices=outline.notices,
        findings=proposal.findings,
        steps=[{"name": step.name, "actions": list(map(_action, step.actions))} for step in proposal.steps],
    )


def review(review: Review) -> Obj:
    proposed, outline = review.proposal, review.proposal.outline
    return envelope(
        "check",
        verdict=review.verdict,
        exit_code=EXIT_CODES[review.verdict],
        cluster=proposed.cluster,
        title=outline.title,
        has_work=proposed.has_work,
        facts=outline.facts,
        notices=outline.notices,
        findings=review.findings,
        afterwards=review.afterwards,
        unchecked=review.unchecked,
        diff=review.diff,
        live_objects=review.live_objects,
        notes=review.notes,
        new_notes=review.new_notes.text,
        can_roll_back=not (outline.no_way_back or proposed.installs),
    )


def outcome(outcome: Outcome, cluster: ClusterIdentity | None) -> Obj:
    return envelope("outcome", **asdict(outcome) | {"seconds": round(outcome.seconds, 3)}, cluster=cluster)


def trials(trials: Iterable[Trial]) -> Obj:
    writes = [
        {"step": t.step, "verb": t.change.verb, "object": t.change.target, "result": t.result, "detail": t.detail}
        for t in trials
    ]
    return envelope("dry-run", writes=writes)


def status(status: Status) -> Obj:
    content = asdict(status)
    return envelope("status", facts=content.pop("health")["facts"], **content)


def health(health: Health, cluster: ClusterIdentity | None) -> Obj:
    healthy = not errors(health.findings)
    return envelope("health", healthy=healthy, facts=health.facts, findings=health.findings, cluster=cluster)


def forgotten(runs: list[str], cluster: ClusterIdentity | None) -> Obj:
    return envelope("forgotten", runs=runs, cluster=cluster)


def failure(error: MigrateError, cluster: ClusterIdentity | None) -> Obj:
    findings = error.findings if isinstance(error, ChecksFailed) else ()
    return envelope(
        "error", exit_code=error.exit_code, cause=error.cause, remedy=error.remedy, findings=findings, cluster=cluster
    )


def event(event: Event) -> Obj:
    seconds = round(event.seconds, 3)
    return envelope("event", event=event.kind, step=event.step, text=event.text, detail=event.detail, seconds=seconds)


def _reference(ref: Ref) -> Obj:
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
        return {"type": action.verb, "object": action.target, "text": action.why, "before": before, "after": after}
    if isinstance(action, Gate):
        return {"type": "wait", "text": action.reason}
    return {"type": "note", "text": action.text} if isinstance(action, Note) else {"type": "task", "text": action.why}
