"""Diffs as text: of a single write, and of a whole upgrade."""

from collections import defaultdict
from collections.abc import Mapping

from llmaz_migrate.api.review import LiveObjects
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.diff import Diff, ImageChange, ValueChange
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import sides, with_changes_marked
from llmaz_migrate.model.words import some
from llmaz_migrate.report.screen import Screen
from llmaz_migrate.text.lines import changed_lines
from llmaz_migrate.text.plain import dump_to_show

NO_OBJECTS = "none"
_SIGNS = {"create": "+", "patch": "~", "change": "~", "delete": "-", "keep": "="}
_STYLES = {"+": "bold green", "~": "bold yellow", "-": "bold red", "=": "bold cyan"}
_OF_A_CRD = {
    "create": "new",
    "change": "only metadata or fields outside the schemas",
    "keep": "removed from the release, but not deleted",
}
_ADDED_TO = ("metadata: {}", "annotations: {}", "labels: {}")


def of_write(screen: Screen, change: Change) -> None:
    _object_line(screen, change.verb, change.target, f": {change.why}")
    before, after = sides(change)
    if after is not None:
        after = with_changes_marked(change.before, change.after, before, after)
        wanted = after if before is None else merged(before, after)
        screen.diff(changed_lines(_yaml(before), _yaml(wanted)), indent=6)


def of_upgrade(screen: Screen, diff: Diff, *, manifests: bool = True) -> None:
    screen.heading("Images" if diff.images else "No image changes.")
    for image in diff.images:
        where = f"{image.object}, {image.container}" if image.container else str(image.object)
        screen.line(f"{where}: ", " -> ".join(before_and_after(image)), indent=2, wrap=False)
    screen.heading("Values" if diff.values else "No value changes.")
    for value in diff.values:
        screen.line(f"{key_of(value)}: ", " -> ".join(before_and_after(value)), indent=2, wrap=False)
    if diff.rbac:
        screen.heading("RBAC")
    for rules in diff.rbac:
        screen.line(str(rules.object), indent=2)
        screen.diff([*(f"+ {each}" for each in rules.added), *(f"- {each}" for each in rules.removed)], indent=6)
    if not manifests:
        return
    screen.heading("Manifests" if diff.objects else "No manifest changes.")
    for change in diff.objects:
        note = f", in place of {change.was}" if change.was else ", outside the release" * (change.verb == "keep")
        _object_line(screen, change.verb, change.object, note)
        screen.diff(change.lines, indent=6)


def of_crds(diff: Diff, live_objects: Mapping[str, LiveObjects]) -> list[tuple[str, str, str]]:
    """Rows of CRD names, their change and their live objects. The CRDs that have objects come first."""
    names = defaultdict(list)
    for each in (each for each in diff.objects if each.object.kind == kinds.CRD):
        live = _in_words(live_objects.get(each.object.name, LiveObjects(0)))
        names["; ".join(each.schema) or _OF_A_CRD[each.verb], live].append(each.object.name)
    rows = ((some(its, 50), change, live) for (change, live), its in names.items())
    return sorted(rows, key=lambda row: row[-1] == NO_OBJECTS)


def _in_words(objects: LiveObjects) -> str:
    if not objects.number:
        return "unknown" if objects.number is None else NO_OBJECTS
    names = (f"{each.namespace}/{each.name}".lstrip("/") for each in objects.examples)
    return f"{objects.number}: {', '.join(names)}" + ", ..." * (objects.number > len(objects.examples))


def before_and_after(change: ImageChange | ValueChange) -> list[str]:
    return ["(none)" if each is None else each for each in (change.before, change.after)]


def key_of(value: ValueChange) -> str:
    return f"{value.key} (default)" if value.source == "default" else value.key


def _object_line(screen: Screen, verb: str, ref: Ref, note: str) -> None:
    screen.line((f"{_SIGNS[verb]} {verb} {ref}", _STYLES[_SIGNS[verb]]), note, indent=2)


def _yaml(fields: Obj | None) -> list[str]:
    rows = dump_to_show(fields).splitlines() if fields else []
    # A field that does not exist yet reads better as its bare name than as an empty mapping.
    return [row.removesuffix(" {}") if row.endswith(_ADDED_TO) else row for row in rows]
