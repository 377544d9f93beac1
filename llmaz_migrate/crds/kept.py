"""The previous CRD, extended by the fields that users have set since, which an update would otherwise prune."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from llmaz_migrate.crds.fit import Violations, schema_pairs
from llmaz_migrate.crds.schemas import FieldPath, dotted, pruned_paths, schema_of, subschema, with_field
from llmaz_migrate.crds.versions import has_webhook
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref

UsersParts = Callable[[Obj], Iterable[Obj]]  # what the rollback will leave of an object, in one or more parts


@dataclass
class Kept:
    crd: Obj
    fields: Violations = field(default_factory=Violations)
    dropped: Violations = field(default_factory=Violations)  # inside a field that has another type in the previous CRD


def keeping(live: Live, found: Obj, earlier: Obj, users_parts: UsersParts) -> Kept:
    kept = Kept(earlier)
    for pair in schema_pairs(live, found, earlier):
        then, has_place = schema_of(kept.crd, pair.stored_as) or {}, dict[FieldPath, bool]()
        for obj in live.scan(pair.kind):
            paths = {path for part in users_parts(obj) for path in pruned_paths(part, pair.now, then)}
            for path in paths - has_place.keys():
                has_place[path] = with_field(then, path, {}) != then
            for report, wanted in ((kept.fields, True), (kept.dropped, False)):
                if names := sorted(dotted(path) for path in paths if has_place[path] == wanted):
                    report.add(Ref.of(obj), ", ".join(names))
        for path in has_place:
            kept.crd = _with_field(kept.crd, found, path, pair.now, pair.stored_as)
    return kept


def _with_field(crd: Obj, found: Obj, path: FieldPath, now: Obj, stored_as: str) -> Obj:
    """Adds the field to each version that has it live. With no conversion, to all: any of them would prune it."""

    def widened(version: Obj) -> Obj:
        name = version["name"]
        added = subschema(schema_of(found, name) or {}, path)
        if added is None and (name == stored_as or not has_webhook(crd)):
            added = subschema(now, path) or {}
        if added is None or not (schema := schema_of(crd, name)):
            return version
        return version | {"schema": {"openAPIV3Schema": with_field(schema, path, added)}}

    return crd | {"spec": crd["spec"] | {"versions": list(map(widened, crd["spec"]["versions"]))}}
