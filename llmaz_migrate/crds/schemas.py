"""What a CRD's schema does to the objects that are stored under it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from llmaz_migrate.model.live import Cause
from llmaz_migrate.model.objects import Obj, dig

_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")
_HOLDS_SCHEMAS = ("items", "additionalProperties", "allOf", "anyOf", "oneOf", "not")
_RULES = "x-kubernetes-validations"
_PRESERVES_UNKNOWN = {"x-kubernetes-preserve-unknown-fields": True}
# The API server keeps these even where they are false, zero or empty.
_KEPT_IF_EMPTY = ("default", "example", "min", "max", "multipleOf", "items", "additionalProperties", "not")
_HOLDS_FIELDS = ("properties", "items", "additionalProperties")
_READS_FIELDS = (_RULES, "allOf", "anyOf", "oneOf", "not")  # any field below it may change its verdict
# The API server and jsonschema read these alike.
_SIMPLE = ("enum", "minimum", "maximum", "minItems", "maxItems")

FieldPath = tuple[str | None, ...]  # None stands for each item of a list


def schema_of(crd: Obj, version: str) -> Obj | None:
    found = (each for each in crd["spec"]["versions"] if each["name"] == version)
    return next((dig(each, "schema", "openAPIV3Schema") for each in found), None)


def pruned(obj: Obj, now: Obj, then: Obj) -> set[str]:
    return set(map(dotted, pruned_paths(obj, now, then)))


def pruned_paths(obj: Obj, now: Obj, then: Obj) -> Iterator[FieldPath]:
    """The fields that the schema `then` would prune, except `status` and the defaults of `now`."""
    return _pruned(_declared(obj), now, then, ())


def dotted(path: FieldPath) -> str:
    return "".join("[]" if key is None else f".{key}" for key in path).removeprefix(".")


def _declared(obj: Obj) -> Obj:
    return {key: value for key, value in obj.items() if key not in (*_OF_EVERY_OBJECT, "status")}


def _pruned(value: Any, now: Obj, then: Obj, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, list) and ("items" in then or not then.get("x-kubernetes-preserve-unknown-fields")):
        for item in value:  # where the schema has no list, its items lose every field
            yield from _pruned(item, dig(now, "items", default={}), dig(then, "items", default={}), (*path, None))
    elif isinstance(value, dict):
        for key, inner in value.items():
            if then.get("x-kubernetes-embedded-resource") and key in _OF_EVERY_OBJECT:
                continue
            present, earlier = _field(now, key) or {}, _field(then, key)
            if earlier is not None:
                yield from _pruned(inner, present, earlier, (*path, key))
            elif not (then.get("x-kubernetes-preserve-unknown-fields") or _is_default(inner, present)):
                yield (*path, key)


def new_rules(obj: Obj, now: Obj, then: Obj) -> Iterator[FieldPath]:
    """The object's fields to which `then` adds a CEL rule. One that names `oldSelf` applies only to updates."""
    return _new_rules(_declared(obj), now, then, ())


def _new_rules(value: Any, now: Obj, then: Obj, path: FieldPath) -> Iterator[FieldPath]:
    known = {each["rule"] for each in now.get(_RULES) or []}
    added = (each for each in then.get(_RULES) or [] if each["rule"] not in known)
    if any(each.get("optionalOldSelf") or not re.search(r"\boldSelf\b", each["rule"]) for each in added):
        yield path
    for key, inner in _children(value):
        if later := subschema(then, (key,)):
            yield from _new_rules(inner, subschema(now, (key,)) or {}, later, (*path, key))


def stays_valid(value: Any, now: Obj, then: Obj) -> bool:
    """Whether the schemas alone show that `then` finds no fault in the value that `now` does not.

    Most new versions only add fields, and then no scratch CRD is needed.
    """
    if now == then:
        return True
    changed = {key for key in (now.keys() | then.keys()).difference(_HOLDS_FIELDS) if now.get(key) != then.get(key)}
    if changed.difference(_SIMPLE) or then.keys() & _READS_FIELDS or (changed and not _is_within(value, then)):
        return False
    if isinstance(value, dict) and _defaults(value, now) != _defaults(value, then):
        return False
    inner = ((each, subschema(now, (key,)), subschema(then, (key,))) for key, each in _children(value))
    return all(old == new or (old and new and stays_valid(each, old, new)) for each, old, new in inner)


def _defaults(value: Obj, schema: Obj) -> Obj:
    """The schemas of the fields that the value gets by default. They are validated like any other."""
    fields = dig(schema, "properties", default={})
    return {key: each for key, each in fields.items() if "default" in each and value.get(key) is None}


def _is_within(value: Any, schema: Obj) -> bool:
    from jsonschema import Draft4Validator  # slow to import, and seldom needed

    limits = {key: each for key, each in schema.items() if key in _SIMPLE or key.startswith("exclusive")}
    return not isinstance(value, dict) and value is not None and bool(Draft4Validator(limits).is_valid(value))


def _children(value: Any) -> Iterable[tuple[str | None, Any]]:
    if isinstance(value, list):
        return ((None, item) for item in value)
    return value.items() if isinstance(value, dict) else ()


def subschema(schema: Obj, path: FieldPath) -> Obj | None:
    if not path:
        return schema
    inner = schema.get("items") if path[0] is None else _field(schema, path[0])
    return None if inner is None else subschema(inner, path[1:])


def with_field(schema: Obj, path: FieldPath, added: Obj) -> Obj:
    """Unchanged if it has that field, or no object to hold it.

    The field gets no default, which would show in other objects, and no CEL rule, whose cost may depend on limits that
    this schema lacks.
    """
    key, rest = path[0], path[1:]
    if (inner := subschema(schema, (key,))) is None:
        if rest or key is None or schema.get("type") != "object":
            return schema
        wider = _filtered(added, lambda keyword, _: keyword not in ("description", _RULES))
        wider.pop("default", None)
    elif not rest or (wider := with_field(inner, rest, added)) == inner:
        return schema
    if key is None:
        return schema | {"items": wider}
    if schema.get("additionalProperties"):
        return schema | {"additionalProperties": wider}
    return schema | {"properties": dig(schema, "properties", default={}) | {key: wider or _PRESERVES_UNKNOWN}}


def _field(schema: Obj, key: str) -> Obj | None:
    found = dig(schema, "properties", key, default=schema.get("additionalProperties"))
    return found if isinstance(found, dict) else {} if found else None


def _is_default(value: Any, schema: Obj) -> bool:
    if isinstance(value, dict) and "default" in schema and value != schema["default"]:
        return all(_is_default(inner, _field(schema, key) or {}) for key, inner in value.items())
    return bool(value == schema.get("default"))


def bare(schema: Any) -> Any:
    """The schema without descriptions, which do not affect validation."""
    return _filtered(as_stored(schema), lambda keyword, _: keyword != "description")


def as_stored(schema: Any) -> Any:
    """The API server leaves out what is false or empty, which a chart may state explicitly."""
    return _filtered(schema, lambda key, value: bool(value) or (value is not None and key.startswith(_KEPT_IF_EMPTY)))


def _filtered(schema: Any, keeps: Callable[[str, Any], bool]) -> Any:
    if isinstance(schema, list):
        return [_filtered(each, keeps) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if keeps(key, value)}
    kept |= {key: _filtered(kept[key], keeps) for key in _HOLDS_SCHEMAS if key in kept}
    if kept.get("properties"):
        kept["properties"] = {key: _filtered(each, keeps) for key, each in kept["properties"].items()}
    return kept


def faults_by_schema(schema: Obj, bodies: Sequence[Obj]) -> list[list[Cause]]:
    """A Judge that needs no API server, and so evaluates no CEL rule."""
    from jsonschema import Draft4Validator  # slow to import, and seldom needed

    def causes(body: Obj) -> Iterator[Cause]:
        with suppress(re.error):  # a pattern that only Go's regexp can parse
            for fault in validator.iter_errors(body):
                where = [*map(str, fault.absolute_path)]
                if fault.validator == "required":
                    lacked = (key for key in fault.schema["required"] if key not in fault.instance)
                    undefaulted = (key for key in lacked if "default" not in (_field(fault.schema, key) or {}))
                    yield from ({"field": ".".join([*where, key]), "message": "Required value"} for key in undefaulted)
                elif fault.instance is not None:
                    yield {"field": ".".join(where), "message": f"breaks {fault.validator} {fault.validator_value}"}

    validator = Draft4Validator(schema)
    return [list({str(each): each for each in causes(body)}.values()) for body in bodies]


def stricter_parts(old: Obj, new: Obj, path: str = "") -> Iterator[str]:
    """The ways in which the schema `new` is stricter than `old`. For release notes, which have no live objects."""
    where = path.removeprefix(".")
    for key, inner in dig(old, "properties", default={}).items():
        if (later := _field(new, key)) is not None:
            yield from stricter_parts(inner, later, f"{path}.{key}") if path or key != "status" else ()
        elif not new.get("x-kubernetes-preserve-unknown-fields"):
            yield f"{f'{path}.{key}'.removeprefix('.')} is removed"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from stricter_parts(old[key], new[key], f"{path}[]")
    for key in dig(new, "required", default=[]):
        if key not in dig(old, "required", default=[]) and "default" not in (_field(new, key) or {}):
            yield f"{f'{path}.{key}'.removeprefix('.')} is required"
    if stricter := [key for key, value in new.items() if _is_stricter(key, old.get(key), value)]:
        yield f"{where or 'the object'} has a stricter {', '.join(stricter)}"


def _is_stricter(keyword: str, old: Any, new: Any) -> bool:
    if keyword.startswith(("min", "max")):
        return old is None or bool(new > old if keyword.startswith("min") else new < old)
    if keyword == "enum":
        return old is None or any(each not in new for each in old)
    if keyword == _RULES:
        return not {each["rule"] for each in new} <= {each["rule"] for each in old or []}
    return keyword in ("type", "pattern") and new != old
