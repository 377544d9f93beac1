"""Patching objects, by a JSON merge patch (RFC 7386) or by Helm's three-way merge.

Results share structure with their inputs, so never mutate them.
"""

import json
import re
from typing import Any

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.quantities import quantity

# The lists of built-in kinds that are merged item by item, and the fields that tell their items apart.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets", "webhooks"), ("name",)),
    "volumeMounts": ("mountPath",),
    "ports": ("containerPort", "port"),
}
# The fields under these keys exclude each other, so undeclared ones are removed.
_ONE_OF = ("strategy", "updateStrategy", "volumes")
_QUANTITY = re.compile(r"\d+(\.\d+)?([numkMGTPE]|[KMGTPE]i)?")


def merged(obj: Any, patch: Obj) -> Obj:
    result = dict(obj) if isinstance(obj, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif not isinstance(value, dict):
            result[key] = value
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


def is_subset(wanted: Any, found: Any) -> bool:
    """Whether applying `wanted` would leave `found`, which has the server's defaults, unchanged. In doubt, False."""
    if isinstance(wanted, dict) and isinstance(found, dict | None):
        return all(is_subset(value, (found or {}).get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(is_subset, wanted, found))
    if found is None:  # the server leaves out what is empty
        return not wanted
    if wanted is None:  # and fills in some that are
        return bool(found == "")
    if _QUANTITY.fullmatch(str(wanted)) and _QUANTITY.fullmatch(str(found)):
        return quantity(wanted) == quantity(found)
    return str(wanted) == str(found)


def by_key(field: str, items: Any) -> dict[str, Obj] | None:
    """The items of a list by merge key. None if the field has no merge key, or the keys repeat."""
    if not (field in _MERGE_KEYS and isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        return None
    keyed = {_key(field, item): item for item in items}
    return keyed if len(keyed) == len(items) else None


def three_way(live: Any, recorded: Any, wanted: Any, field: str = "") -> Any:
    """Helm's three-way merge: `wanted` wins, fields only in `recorded` are removed, and others' additions stay."""
    if isinstance(wanted, dict):
        live, recorded = (each if isinstance(each, dict) else {} for each in (live, recorded))
        declared = {key: value for key, value in wanted.items() if value is not None}
        others = {} if field in _ONE_OF else {key: value for key, value in live.items() if key not in recorded}
        return others | {key: three_way(live.get(key), recorded.get(key), each, key) for key, each in declared.items()}
    items = by_key(field, wanted)
    if items is None:
        return wanted
    found, before = by_key(field, live) or {}, by_key(field, recorded) or {}
    added = [item for key, item in found.items() if key not in items and key not in before]
    return [*(three_way(found.get(key), before.get(key), item, field) for key, item in items.items()), *added]


def owned(value: Any, fields: Obj) -> Any:
    """The part of a live object that one entry of its managedFields names. An item of a list counts whole."""
    inner = {key: each for key, each in fields.items() if key != "."}
    if inner and isinstance(value, dict):
        return {key[2:]: owned(value[key[2:]], each) for key, each in inner.items() if key[2:] in value}
    if inner and isinstance(value, list):
        # In the object's order, which counts for init containers and variables. managedFields are sorted.
        found = {id(item): each for key, each in inner.items() for item in parts(value, *key.split(":", 1))}
        return [_with_keys(item, owned(item, found[id(item)])) for item in value if id(item) in found]
    return {} if fields and isinstance(value, dict) else value


def parts(value: Any, prefix: str, selector: str) -> list[Any]:
    """What one key of a managedFields entry, such as `f:spec`, selects."""
    if prefix == "f" and isinstance(value, dict):
        return [value[selector]] if selector in value else []
    if prefix == "v" and isinstance(value, list):
        return [item for item in value if item == json.loads(selector)]
    if prefix == "k" and isinstance(value, list):  # a key that the manifest leaves out has its default
        return [item for item in value if all(item.get(k, v) == v for k, v in json.loads(selector).items())]
    return []


def _with_keys(item: Any, part: Any) -> Any:
    keys = {"protocol", *(key for each in _MERGE_KEYS.values() for key in each)}
    return {key: item[key] for key in keys & item.keys()} | part if isinstance(item, dict) else item


def _key(field: str, item: Obj) -> str:
    key = next((str(item[name]) for name in _MERGE_KEYS[field] if name in item), "")
    return key if item.get("protocol") in (None, "TCP") else f"{key}/{item['protocol']}"
