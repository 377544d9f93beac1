"""Where a release's live objects are not as its manifest says."""

from collections.abc import Iterator
from operator import methodcaller
from typing import Any

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.words import some
from llmaz_migrate.release.manifest import Manifest
from llmaz_migrate.release.placeholders import EMPTY
from llmaz_migrate.release.user_edits import Field, edited_fields, fields_of, has, spelled

_COME_AND_GO = (kinds.JOB, kinds.POD)
# Autoscalers, operators and platforms set these, whatever the chart says.
_OF_CONTROLLERS = {"replicas", "failurePolicy", "namespaceSelector"}


def check(live: Live, name: str, namespace: str) -> Findings:
    history = records.find_history(live, name, namespace)
    if not (base := records.current_revision(history)):
        return
    upgrade = f"llmaz-migrate upgrade CHART --release {name} -n {namespace}"
    suspects = [each for each in history if each.status == "failed" and each != base]
    if revisions.is_our_helm_operation(records.read(live, base)[1].description):  # which has removed what they left
        suspects = [each for each in suspects if each.number > base.number]
    declared, *failed = (
        Manifest(live, manifest.parse(records.read(live, each)[1].manifest), namespace) for each in (base, *suspects)
    )
    for ref, fields in differences(live, declared, failed):
        what = f"differs from revision {base.number} in {some(map(spelled, fields))}" if fields else "is missing"
        yield error(
            "drift",
            f"{ref} of the release {name} {what}.",
            f"To keep a change, put it in the release's values. To undo it, edit the object, or run: {upgrade}",
        )


def differences(live: Live, declared: Manifest, failed: list[Manifest]) -> Iterator[tuple[Ref, list[Field]]]:
    """No field means that the object is missing. What admission or the server made of Helm's write is no difference."""
    refs = [ref for ref in declared.refs if ref.kind not in _COME_AND_GO]
    live.read_ahead(methodcaller("get", ref) for ref in refs)
    for ref in refs:
        if not (live.serves(ref.kind) and (found := live.get(ref))):
            yield ref, []
        elif fields := _fields(found, declared.obj(ref), [each.obj(ref) for each in failed]):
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
    """A chart leaves empty what its controller fills."""
    return value not in (*EMPTY, {})
