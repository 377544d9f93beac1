"""Where a release's live objects differ from its manifest."""

from collections.abc import Iterator
from typing import Any

from llmaz_migrate.helm import records, revisions
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.words import some
from llmaz_migrate.release.manifest import Manifest, existing
from llmaz_migrate.release.user_edits import Field, edited_fields, field_path, fields_of, has

_TRANSIENT = (kinds.JOB, kinds.POD)
# Autoscalers, operators and platforms set these, whatever the chart says.
_OF_CONTROLLERS = {"replicas", "failurePolicy", "namespaceSelector"}


def check(live: Live, name: str, namespace: str) -> Findings:
    history = records.find_history(live, name, namespace)
    if not (base := records.current_revision(history)):
        return
    upgrade = f"llmaz-migrate upgrade CHART --release {name} -n {namespace}"
    suspects = [each for each in history if each.status == "failed" and each != base]
    if revisions.is_our_helm_operation(records.read(live, base)[1].description):  # it cleaned up after them
        suspects = [each for each in suspects if each.number > base.number]
    declared, *failed = (Manifest.recorded(live, each, namespace) for each in (base, *suspects))
    for ref, fields in differences(live, declared, failed):
        what = f"differs from revision {base.number} in {some(map(field_path, fields))}" if fields else "is missing"
        yield error(
            "drift",
            f"{ref} of the release {name} {what}.",
            f"To keep a change, put it in the release's values. To undo it, edit the object, or run: {upgrade}",
        )


def differences(live: Live, declared: Manifest, failed: list[Manifest]) -> Iterator[tuple[Ref, list[Field]]]:
    """The drifted fields by object, or none for a missing object. Defaults and admission's mutations are no drift."""
    refs = [ref for ref in declared.refs if ref.kind not in _TRANSIENT]
    found = existing(live, refs)
    for ref in refs:
        if ref not in found:
            yield ref, []
        elif fields := _fields(found[ref], declared.obj(ref), [each.obj(ref) for each in failed]):
            yield ref, fields


def _fields(found: Obj, declared: Obj | None, failed: list[Obj | None]) -> list[Field]:
    now, wanted, edited, left = fields_of(found), fields_of(declared), edited_fields(found), [*map(fields_of, failed)]

    def is_left_over(field: Field) -> bool:
        return any(is_set(each.get(field)) and has(now.get(field), each[field]) for each in left)

    def differs(field: Field) -> bool:
        if field not in wanted:
            return field not in edited and is_left_over(field)
        is_compared = is_set(wanted[field]) and not _OF_CONTROLLERS.intersection(field)
        return is_compared and not has(now.get(field), wanted[field]) and (field in edited or is_left_over(field))

    return list(filter(differs, {**wanted, **now}))


def is_set(value: Any) -> bool:
    """False for an empty field, which a chart leaves for its controller to fill."""
    return value not in (None, "", "Cg==", {})
