"""What a CRD's schema does to the objects that are stored under it."""

from collections.abc import Iterator
from typing import Any

from llmaz_migrate.model.objects import Obj, dig

_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")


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
    if isinstance(value, dict) and value != schema.get("default"):
        return all(_is_default(inner, _field(schema, key) or {}) for key, inner in value.items())
    return bool(value == schema.get("default"))
