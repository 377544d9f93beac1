"""Whether the move's revision can be added to the release."""

from dataclasses import replace

from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.checks import history, other_driver
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.kinds.move.steps.hand_over import hand_over
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import dig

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
            f"{snapshot.original.deployment} is annotated as part of the release {owner[0]}, of which {owner[1]} has "
            "no release Secret, nor a ConfigMap that you may list. No revision is added, so whatever installs "
            "it does not learn of the move.",
            f"Set the namespace {snapshot.moved.namespace} there before it runs again.",
        )


def _size(subject: Subject, deployed: records.Revision | None) -> Findings:
    if not deployed:
        return
    kind, stored = deployed.ref.kind, dig(subject.live.get(deployed.ref), "data", "release", default="")
    if isinstance(stored, str) and len(stored) * (3 / 4 if kind == kinds.SECRET else 1) < _WORTH_MEASURING:
        return
    moves = subject.move, replace(subject.move, direction="backward")
    for action in (action for move in moves for action in hand_over(move, subject.live)):
        record = dig(action.after, "data", "release") if isinstance(action, Change) else None
        if isinstance(record, records.Record) and len(record.packed) > records.SECRET_LIMIT:
            yield error(
                "helm-record-too-large",
                f"The Helm revision for this move or its rollback takes {len(record.packed):,} bytes; "
                f"a {kind.name} holds 1 MiB.",
                "Upgrade the release with smaller values, or with unused parts of the chart disabled.",
            )
            return
