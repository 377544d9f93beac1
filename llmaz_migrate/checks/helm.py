"""Whether Helm's record can take our revision."""

from dataclasses import replace
from datetime import datetime, timedelta

from llmaz_migrate.checks.subject import Subject
from llmaz_migrate.helm import records, storage
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.steps.hand_over import hand_over

# A move's revision differs by a few names and labels, and our compression from Helm's by a few percent.
_WORTH_MEASURING = records.SECRET_LIMIT * 0.9


def check(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    if release := snapshot.release:
        yield from history(subject.live, release.name, release.namespace)
        yield from _size(subject, records.deployed(records.history(subject.live, release.name, release.namespace)))
    elif storage.unreadable():
        yield from other_driver(snapshot.original.controller)
    elif owner := records.owner_of(snapshot.original.controller):
        yield warning(
            "helm-no-record",
            f"{snapshot.original.deployment} is marked as part of the release {owner[0]}, of which {owner[1]} has "
            "no record in a Secret, nor in a ConfigMap that you may list. No revision is added, so whatever installs "
            "it does not learn of the move.",
            f"Set the namespace {snapshot.moved.namespace} there before it runs again.",
        )


def other_driver(obj: Obj) -> Findings:
    """For an object of a release of which no record was found."""
    if (cause := storage.unreadable()) and (owner := records.owner_of(obj)):
        yield warning(
            "helm-no-record",
            f"{Ref.of(obj)} is marked as part of the release {owner[0]}, of which no record was found: {cause} "
            "No revision is added, so Helm does not learn of this run.",
            "Make the same change in the release's chart or values before the next `helm upgrade`.",
        )


def history(live: Live, name: str, namespace: str) -> Findings:
    revisions = records.history(live, name, namespace)
    latest, deployed = revisions[-1], records.deployed(revisions)
    what = f"Revision {latest.number} of the release {name}"
    helm = f"{storage.prefix(storage.driver_of(latest.ref.kind))}helm"
    look = f"{helm} history {name} --namespace {namespace}"
    way_back = f"{helm} rollback {name} {deployed.number} --namespace {namespace}" if deployed else look
    if latest.pending:
        age = timedelta(seconds=max(int((live.now() - datetime.fromisoformat(latest.created)).total_seconds()), 0))
        yield error(
            "helm-pending",
            f"{what} has been {latest.status} for {age} (since {latest.created}).",
            f"Wait for Helm to finish. If it died: {way_back}",
        )
    elif not deployed:
        yield error(
            "helm-not-deployed",
            f"{what} is {latest.status}, and none is deployed, so no record says what runs.",
            f"Upgrade or roll back the release until a revision is deployed. See: {look}",
        )
    elif latest != deployed:
        yield warning(
            "helm-failed",
            f"{what} is {latest.status}. Ours builds on revision {deployed.number}, which is deployed.",
            f"If the later one changed some objects, first make them agree: {way_back}",
        )


def _size(subject: Subject, deployed: records.Revision | None) -> Findings:
    if not deployed:
        return
    kind, stored = deployed.ref.kind, dig(subject.live.get(deployed.ref), "data", "release", default="")
    if len(stored) * (3 / 4 if kind == kinds.SECRET else 1) < _WORTH_MEASURING:
        return
    moves = subject.move, replace(subject.move, direction="backward")
    for action in (action for move in moves for action in hand_over(move, subject.live)):
        record = dig(action.after, "data", "release") if isinstance(action, Change) else None
        if isinstance(record, records.Record) and len(record.packed) > records.SECRET_LIMIT:
            yield error(
                "helm-record-too-large",
                f"The Helm revision for this move or its rollback takes {len(record.packed):,} bytes; "
                f"a {kind.name} holds 1 MiB.",
                "Upgrade the release with smaller values, or with unused parts of the chart switched off.",
            )
            return
