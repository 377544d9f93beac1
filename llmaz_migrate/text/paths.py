"""Values by their path of keys and list indexes. Nothing here changes its input."""

from collections.abc import Iterable, Iterator
from typing import Any

Obj = dict[str, Any]
Path = tuple[Any, ...]
ABSENT = object()  # null is a value: it tells Helm to drop the chart's default


def split(dotted: str) -> Path:
    return tuple(dotted.split("."))


def joined(path: Path) -> str:
    return ".".join(map(str, path))


def at(values: Any, path: Path) -> Any:
    for key in path:
        if not (_is_item(values, key) or (isinstance(values, dict) and key in values)):
            return ABSENT
        values = values[key]
    return values


def is_under(path: Path, prefixes: Iterable[Path]) -> bool:
    return any(path[: len(prefix)] == prefix for prefix in prefixes)


def leaves(values: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(values, dict) and values:
        for key, inner in values.items():
            yield from leaves(inner, (*path, key))
    elif path:
        yield path


def has_room(values: Obj, path: Path) -> bool:
    """Whether `path` can be set without overwriting a value above it."""
    above = ((at(values, path[:length]), path[length]) for length in range(1, len(path)))
    return all(value is ABSENT or isinstance(value, dict | None) or _is_item(value, key) for value, key in above)


def with_value(values: Obj, path: Path, value: Any) -> Obj:
    key, rest = path[0], path[1:]
    if rest:
        inner = at(values, (key,))
        value = with_value(inner if inner is not ABSENT and inner else {}, rest, value)
    return _with(values, key, value)


def without(values: Obj, path: Path) -> Obj:
    """Without the value at `path`, and without any mapping that this leaves empty."""
    key, rest = path[0], path[1:]
    if rest and (inner := without(values[key], rest)):
        return _with(values, key, inner)
    return {name: value for name, value in values.items() if name != key}


def with_key_renamed(values: Obj, path: Path, name: str) -> Obj:
    """With the last key of `path` renamed, in the same position."""
    if len(path) > 1:
        return _with(values, path[0], with_key_renamed(values[path[0]], path[1:], name))
    return {name if key == path[0] else key: value for key, value in values.items()}


def _is_item(values: Any, key: Any) -> bool:
    return isinstance(values, list) and isinstance(key, int) and 0 <= key < len(values)


def _with(values: Any, key: Any, value: Any) -> Obj:
    changed: Obj = values.copy()
    changed[key] = value
    return changed
