"""JSON merge patches (RFC 7386). Results share structure with their inputs, so never mutate them."""

from typing import Any

from llmaz_migrate.model.objects import Obj


def merged(obj: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = dict(obj) if isinstance(obj, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
            only_removed_what_was_absent = value and result[key] == {} and not (isinstance(obj, dict) and key in obj)
            if only_removed_what_was_absent:
                del result[key]
    return result


def patch_between(old: Obj, new: Obj) -> Obj:
    patch: Obj = {key: None for key in old if key not in new and old[key] is not None}
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            if inner := patch_between(old[key], value):
                patch[key] = inner
        elif value != old.get(key):
            patch[key] = value
    return patch


def touched(obj: Obj, patch: Obj) -> Obj:
    """The current values of the fields that `patch` sets."""
    return {
        key: touched(obj[key], value) if isinstance(value, dict) and isinstance(obj[key], dict) else obj[key]
        for key, value in patch.items()
        if obj.get(key) is not None
    }


def paths(patch: Obj, prefix: str = "") -> list[str]:
    return [
        path
        for key, value in patch.items()
        for path in (paths(value, f"{prefix}{key}.") if isinstance(value, dict) and value else [prefix + key])
    ]
