"""A rewrite of values, as text and as JSON."""

from llmaz_migrate.kinds.drafts import Draft
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.report.data import envelope
from llmaz_migrate.report.screen import Screen


def as_text(screen: Screen, draft: Draft) -> None:
    source = f"the values of the release {draft.release}" if draft.release else str(draft.file)
    if draft.diff:
        screen.line((f"--- {source}\n+++ {draft.file}", "bold"), wrap=False)
        screen.diff(draft.diff)
        screen.line()
    for warning in draft.warnings:
        screen.line(("Warning: ", "bold yellow"), warning)
    if draft.warnings:
        screen.line()
    if not draft.diff:
        screen.line(f"No key in {source} is renamed in v{draft.target}.")
    if draft.written:
        screen.line(f"Wrote {draft.file} for v{draft.target}.")
    elif draft.diff or draft.release:
        screen.line(f"Nothing was written. Add --write to {'create' if draft.release else 'change'} {draft.file}.")


def as_data(draft: Draft) -> Obj:
    return envelope(
        "values",
        file=str(draft.file),
        release=draft.release,
        from_version=draft.start and str(draft.start),
        to_version=str(draft.target),
        changed=bool(draft.diff),
        written=draft.written,
        diff=draft.diff,
        warnings=draft.warnings,
    )
