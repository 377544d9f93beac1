"""What changes in a CRD's versions, in a few words."""

from collections.abc import Iterator

from llmaz_migrate.crds.schemas import bare, stricter_parts
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.words import some

_MOST = 5


def between(before: Obj, after: Obj) -> Iterator[str]:
    old, new = ({each["name"]: each for each in dig(crd, "spec", "versions", default=[])} for crd in (before, after))
    yield from (f"{name} is removed" for name in old if name not in new)
    for name, version in new.items():
        if name not in old:
            yield f"{name} is added" + ", and is the storage version" * bool(version.get("storage"))
        elif version != old[name] and (changes := list(_of_version(old[name], version))):
            yield from (f"{name}: {each}" for each in changes)


def parts(crd: Obj) -> set[tuple[str, str]]:
    """The CRD's versions, and the path of each field in each version."""
    schemas = {each["name"]: dig(each, "schema", "openAPIV3Schema", default={}) for each in crd["spec"]["versions"]}
    return {(name, path) for name, schema in schemas.items() for path in ("", *dict(_fields(schema, "")))}


def _of_version(old: Obj, new: Obj) -> Iterator[str]:
    for flag, word in (("served", "served"), ("storage", "the storage version"), ("deprecated", "deprecated")):
        if bool(old.get(flag)) != bool(new.get(flag)):
            yield f"{'now' if new.get(flag) else 'no longer'} {word}"
    for part in ("subresources", "additionalPrinterColumns", "selectableFields"):
        if (old.get(part) or None) != (new.get(part) or None):
            yield f"other {part}"
    was, now = (dig(each, "schema", "openAPIV3Schema", default={}) for each in (old, new))
    if was == now:
        return
    old_fields, new_fields = dict(_fields(was, "")), dict(_fields(now, ""))
    added, removed = _outermost(new_fields, old_fields), _outermost(old_fields, new_fields)
    stricter = [each for each in stricter_parts(was, now) if not each.endswith(" is removed")]
    common = (path for path in new_fields if path in old_fields)
    defaults = [path for path in common if new_fields[path].get("default") != old_fields[path].get("default")]
    listed = {"removes ": removed, "": stricter, "another default for ": defaults, "adds ": added}
    if changes := [lead + some(paths, _MOST) for lead, paths in listed.items() if paths]:
        yield from changes
    else:
        yield "only descriptions change" if bare(was) == bare(now) else "the same fields, with other validation"


def _fields(schema: Obj, path: str) -> Iterator[tuple[str, Obj]]:
    for key, inner in dig(schema, "properties", default={}).items():
        yield (below := f"{path}.{key}" if path else str(key)), inner or {}
        yield from _fields(inner, below)
    for key in ("items", "additionalProperties"):
        if isinstance(dig(schema, key), dict):
            yield from _fields(schema[key], f"{path}[]")


def _outermost(fields: dict[str, Obj], others: dict[str, Obj]) -> list[str]:
    """The outermost fields that `others` lack, the shallowest first."""
    found: list[str] = []
    for path in (path for path in fields if path not in others):
        if not (found and path.startswith((f"{found[-1]}.", f"{found[-1]}["))):
            found.append(path)
    return sorted(found, key=lambda path: path.count("."))
