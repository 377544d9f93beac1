"""A Change as the lines of a diff."""

from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import sides, with_changes_marked
from llmaz_migrate.text.lines import changed_lines
from llmaz_migrate.text.plain import dump_to_show

COLOURS = {"+": "green", "-": "red", " ": "dim"}
_ADDED_TO = ("metadata: {}", "annotations: {}", "labels: {}")


def lines(change: Change) -> list[str]:
    """Each begins with "+", "-" or a space. A deletion has none."""
    before, after = sides(change)
    if after is None:
        return []
    after = with_changes_marked(change.before, change.after, before, after)
    wanted = after if before is None else merged(before, after)
    return changed_lines(_yaml(before), _yaml(wanted))


def _yaml(fields: Obj | None) -> list[str]:
    # A field that does not exist yet reads better as its bare name than as an empty mapping.
    return (
        [line.removesuffix(" {}") if line.endswith(_ADDED_TO) else line for line in dump_to_show(fields).splitlines()]
        if fields
        else []
    )
