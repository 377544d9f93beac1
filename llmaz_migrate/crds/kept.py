"""An earlier CRD, with the fields added that users have set since. Without them, any write would prune the values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from llmaz_migrate.crds.fit import Misfits, ways
from llmaz_migrate.crds.schemas import FieldPath, pruned_paths, schema_of, spelled, subschema, with_field
from llmaz_migrate.crds.versions import has_webhook
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref

UsersParts = Callable[[Obj], Iterable[Obj]]  # what the rollback will leave of an object, in one or more parts


@dataclass
class Kept:
    crd: Obj
    fields: Misfits = field(default_factory=Misfits)
    dropped: Misfits = field(default_factory=Misfits)  # inside a field to which the earlier CRD gives another type


def keeping(live: Live, found: Obj, earlier: Obj, users_parts: UsersParts) -> Kept:
    kept = Kept(earlier)
    for way in ways(live, found, earlier):
        then, has_place = schema_of(kept.crd, way.stored_as) or {}, dict[FieldPath, bool]()
        for obj in live.scan(way.kind):
            paths = {path for part in users_parts(obj) for path in pruned_paths(part, way.now, then)}
            for path in paths - has_place.keys():
                has_place[path] = with_field(then, path, {}) != then
            for misfits, wanted in ((kept.fields, True), (kept.dropped, False)):
                if names := sorted(spelled(path) for path in paths if has_place[path] == wanted):
                    misfits.add(Ref.of(obj), ", ".join(names))
        for path in has_place:
            kept.crd = _with_field(kept.crd, found, path, way.now, way.stored_as)
    return kept


def _with_field(crd: Obj, found: Obj, path: FieldPath, now: Obj, stored_as: str) -> Obj:
    """In each version that has the field today. With no conversion in all, since a write through any would prune it."""

    def widened(version: Obj) -> Obj:
        name = version["name"]
        added = subschema(schema_of(found, name) or {}, path)
        if added is None and (name == stored_as or not has_webhook(crd)):
            added = subschema(now, path) or {}
        if added is None or not (schema := schema_of(crd, name)):
            return version
        return version | {"schema": {"openAPIV3Schema": with_field(schema, path, added)}}

    return crd | {"spec": crd["spec"] | {"versions": list(map(widened, crd["spec"]["versions"]))}}
