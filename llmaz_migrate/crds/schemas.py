"""What a CRD's schema does to the objects that are stored under it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from llmaz_migrate.model.live import Cause
from llmaz_migrate.model.objects import Obj, dig

_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")
_HOLDS_SCHEMAS = ("items", "additionalProperties", "allOf", "anyOf", "oneOf", "not")


def schema_of(crd: Obj, version: str) -> Obj | None:
    found = (each for each in crd["spec"]["versions"] if each["name"] == version)
    return next((dig(each, "schema", "openAPIV3Schema") for each in found), None)


def pruned(obj: Obj, now: Obj, then: Obj) -> set[str]:
    """The fields that the schema `then` has no place for, but for the status and for the defaults of `now`."""
    declared = {key: value for key, value in obj.items() if key not in (*_OF_EVERY_OBJECT, "status")}
    return {path.removeprefix(".") for path in _pruned(declared, now, then, "")}


def _pruned(value: Any, now: Obj, then: Obj, path: str) -> Iterator[str]:
    if isinstance(value, list) and "items" in then:
        for item in value:
            yield from _pruned(item, now.get("items", {}), then["items"], f"{path}[]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            if then.get("x-kubernetes-embedded-resource") and key in _OF_EVERY_OBJECT:
                continue
            present, earlier = _field(now, key) or {}, _field(then, key)
            if earlier is not None:
                yield from _pruned(inner, present, earlier, f"{path}.{key}")
            elif not (then.get("x-kubernetes-preserve-unknown-fields") or _is_default(inner, present)):
                yield f"{path}.{key}"


def _field(schema: Obj, key: str) -> Obj | None:
    found = dig(schema, "properties", key, default=schema.get("additionalProperties"))
    return found if isinstance(found, dict) else {} if found else None


def _is_default(value: Any, schema: Obj) -> bool:
    if isinstance(value, dict) and "default" in schema and value != schema["default"]:
        return all(_is_default(inner, _field(schema, key) or {}) for key, inner in value.items())
    return bool(value == schema.get("default"))


def bare(schema: Any) -> Any:
    """Without its prose, which judges no object."""
    if isinstance(schema, list):
        return list(map(bare, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key != "description"}
    kept |= {key: bare(kept[key]) for key in _HOLDS_SCHEMAS if key in kept}
    return kept | (
        {"properties": {key: bare(each) for key, each in kept["properties"].items()}} if "properties" in kept else {}
    )


def faults_by_schema(schema: Obj, bodies: Sequence[Obj]) -> list[list[Cause]]:
    """A Judge that needs no API server, and so knows no CEL rule."""
    from jsonschema import Draft4Validator  # slow to import, and seldom needed

    def causes(body: Obj) -> Iterator[Cause]:
        with suppress(re.error):  # a pattern that only Go reads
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


def narrowed(old: Obj, new: Obj, path: str = "") -> Iterator[str]:
    """For a note that has no objects to go by: the ways in which `new` may lose or refuse what `old` takes."""
    where = path.removeprefix(".")
    for key, inner in dig(old, "properties", default={}).items():
        if (later := _field(new, key)) is not None:
            yield from narrowed(inner, later, f"{path}.{key}") if path or key != "status" else ()
        elif not new.get("x-kubernetes-preserve-unknown-fields"):
            yield f"{f'{path}.{key}'.removeprefix('.')} is removed"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from narrowed(old[key], new[key], f"{path}[]")
    for key in new.get("required", []):
        if key not in old.get("required", []) and "default" not in (_field(new, key) or {}):
            yield f"{f'{path}.{key}'.removeprefix('.')} is required"
    if tighter := [key for key, value in new.items() if _is_tighter(key, old.get(key), value)]:
        yield f"{where or 'the object'} has a stricter {', '.join(tighter)}"


def _is_tighter(keyword: str, old: Any, new: Any) -> bool:
    if keyword.startswith(("min", "max")):
        return old is None or bool(new > old if keyword.startswith("min") else new < old)
    if keyword == "enum":
        return old is None or any(each not in new for each in old)
    if keyword == "x-kubernetes-validations":
        return not {each["rule"] for each in new} <= {each["rule"] for each in old or []}
    return keyword in ("type", "pattern") and new != old
