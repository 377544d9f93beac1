"""The labels and annotations that a chart gives a CRD in crds/."""

from collections.abc import Iterator

from llmaz_migrate.crds.folder import set_by_chart
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Change, amend
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.operators.references import INJECTIONS

# Helm and this tool set these themselves; they do not come from the chart.
_NOT_THE_CHARTS = (*marks.KEEP, marks.RELEASE_NAME, marks.RELEASE_NAMESPACE, marks.MANAGED_BY, f"{marks.PREFIX}/")


class MetadataChange(Frozen):
    """A change to one label or annotation. None means absent."""

    field: str
    key: str
    before: str | None
    after: str | None


def changes(found: Obj, wanted: Obj, recorded: Obj | None) -> Iterator[MetadataChange]:
    """`recorded` is the previous chart's file. A release record lacks a subchart's, so managedFields count too."""
    conversions = [dig(crd, "spec", "conversion", default={}) for crd in (found, wanted)]
    home, declared = (dig(each, "webhook", "clientConfig", "service", "namespace") for each in conversions)
    # The webhook's address stays, and so must the source of its CA.
    elsewhere = home and declared and home != declared
    for field in ("labels", "annotations"):
        now, new, old = (dig(crd, "metadata", field, default={}) for crd in (found, wanted, recorded))
        owned = (key[2:] for key in set_by_chart(found, "metadata", field) if key != ".")
        removed = [key for key in (*old, *owned) if not key.startswith(_NOT_THE_CHARTS)]
        removed += () if owner_of(found) else old
        for key, value in sorted((dict.fromkeys(removed) | {str(key): new[key] for key in new}).items()):
            after = None if value is None else str(value)
            if after != now.get(key) and not (elsewhere and key in INJECTIONS and key in now):
                yield MetadataChange(field=field, key=key, before=now.get(key), after=after)


def apply(found: Obj, changed: tuple[MetadataChange, ...]) -> Iterator[Change]:
    return _set(found, {each: each.after for each in changed}, "the new chart's labels and annotations")


def undo(found: Obj, changed: tuple[MetadataChange, ...]) -> Iterator[Change]:
    """Reverts the changes, except where somebody has set another value since."""
    ours = (each for each in changed if dig(found, "metadata", each.field, each.key) == each.after)
    return _set(found, {each: each.before for each in ours}, "its labels and annotations as they were")


def _set(found: Obj, values: dict[MetadataChange, str | None], why: str) -> Iterator[Change]:
    patch: Obj = {}
    for each, value in values.items():
        patch.setdefault(each.field, {})[each.key] = value
    return amend(found, {"metadata": patch}, why)
