"""The Diff of an upgrade, as text and as JSON."""

from dataclasses import asdict

from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.report import data
from llmaz_migrate.report.diffs import COLOURS
from llmaz_migrate.report.screen import Screen

_VERB = {"create": ("+", "green"), "change": ("~", "yellow"), "delete": ("-", "red"), "keep": ("=", "cyan")}


def as_text(screen: Screen, diff: Diff) -> None:
    screen.heading("Images" if diff.images else "No image changes.")
    for image in diff.images:
        where = f"{image.object}, {image.container}" if image.container else str(image.object)
        screen.line(f"{where}: ", _change(image.before, image.after), indent=2, wrap=False)
    screen.heading("Values" if diff.values else "No value changes.")
    for value in diff.values:
        key = f"{value.key} (default)" if value.source == "default" else value.key
        screen.line(f"{key}: ", _change(value.before, value.after), indent=2, wrap=False)
    if diff.rbac:
        screen.heading("RBAC")
    for rights in diff.rbac:
        screen.line(str(rights.object), indent=2)
        for row in (*(f"+ {each}" for each in rights.added), *(f"- {each}" for each in rights.removed)):
            screen.line((row, COLOURS[row[0]]), indent=6)
    screen.heading("Manifests" if diff.objects else "No manifest changes.")
    for change in diff.objects:
        sign, colour = _VERB[change.verb]
        note = f", in place of {change.was}" if change.was else ", outside the release" * (change.verb == "keep")
        screen.line((f"{sign} {change.verb} {change.object}", f"bold {colour}"), note, indent=2)
        for row in change.lines:
            screen.line((row, COLOURS[row[0]]), indent=6, wrap=False)


def as_data(diff: Diff) -> Obj:
    return {
        "images": [asdict(each) | {"object": data.reference(each.object)} for each in diff.images],
        "values": list(map(asdict, diff.values)),
        "rbac": [asdict(each) | {"object": data.reference(each.object)} for each in diff.rbac],
        "objects": [
            asdict(each) | {"object": data.reference(each.object), "was": each.was and data.reference(each.was)}
            for each in diff.objects
        ],
    }


def _change(before: str | None, after: str | None) -> str:
    return f"{'(none)' if before is None else before} -> {'(none)' if after is None else after}"
