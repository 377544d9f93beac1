"""A change to an object as a jq filter. It names only what changes, so what stays needs no place on the page."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.runbook.unfit import NotByHand

_ENOUGH_TO_TELL = 40  # items in a row, to choose among the places where one occurs


@dataclass
class Filter:
    """Built up by `change`. `original` is what the page saves of the object, and the filter sees as `$was`."""

    subject: str
    original: Obj | None = None
    statements: list[str] = field(default_factory=list)
    reads_original: bool = False
    ca_bundle: str = ""

    def __str__(self) -> str:
        return "\n  | ".join(self.statements) or "."

    def change(self, old: Obj, new: Obj) -> "Filter":
        self.statements += self._changes("", old, new, self.original)
        return self

    def literal(self, value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)}: {self._field(key, value)}" for key in value) + "}"
        if isinstance(value, list):
            self._require_public(value if all(isinstance(item, str) for item in value) else [])
            return "[" + ", ".join(map(self.literal, value)) + "]"
        self._require_public(value)
        return json.dumps(value)

    def rearranged(self, value: Any, original: Any) -> str:
        """A filter from `original` to `value`, both lists or both text, that quotes only what is new."""
        if isinstance(value, str):
            return f"lines({self.rearranged(value.split(chr(10)), original.split(chr(10)))})"
        pieces = (
            f".[{piece.start}:{piece.stop}]" if isinstance(piece, slice) else self.literal([value[piece]])
            for piece in _pieces(list(map(_key, original)), list(map(_key, value)))
        )
        return " +\n    ".join(pieces) or "[]"

    def _field(self, key: str, owner: Obj) -> str:
        if key == "caBundle" and self.ca_bundle in ("", owner[key]):
            self.ca_bundle = owner[key]
            return "env.ca_bundle"
        if not isinstance(owner[key], dict | list):
            self._require_public({"name": owner.get("name"), key: owner[key]})
        return self.literal(owner[key])

    def _require_public(self, value: Any) -> None:
        if redacted(value) != value:
            raise NotByHand(f"its change to {self.subject} may hold a secret, which a page must not")

    def _changes(self, path: str, old: Any, new: Any, original: Any) -> Iterator[str]:
        if old == new:
            return
        if new is None:
            yield f"del({path})"
        elif isinstance(new, dict) and (new or old) and isinstance(old, dict | None):
            for key in {**(old or {}), **new}:
                inner = (side.get(key) if isinstance(side, dict) else None for side in (old, new, original))
                yield from self._changes(path + _step(path, key), *inner)
        elif path == ".subjects":
            yield from self._set_changes(path, old or [], new)
        elif _named(old) and _named(new):
            yield from self._named_changes(path, old, new, original if _named(original) else [])
        elif isinstance(new, list) or (isinstance(new, str) and "\n" in new):
            yield f"{path} |= swap({self._value(path, old, original)}; {self._value(path, new, original)})"
        else:
            yield f"{path} = {self._field(path.rpartition('.')[2], {path.rpartition('.')[2]: new})}"

    def _set_changes(self, path: str, old: list[Obj], new: list[Obj]) -> Iterator[str]:
        yield from (f"{path} |= with_item({at}; {self.literal(one)})" for at, one in enumerate(new) if one not in old)
        if gone := [item for item in old if item not in new]:
            yield f"{path} |= (values - {self.literal(gone)})"

    def _named_changes(self, path: str, old: list[Obj], new: list[Obj], original: list[Obj]) -> Iterator[str]:
        before, after, first = ({item["name"]: item for item in side} for side in (old, new, original))
        for name in before | after:
            place = f"({path}[] | select(.name == {json.dumps(name)}))"
            if name in before:
                yield from self._changes(place, before[name], after.get(name), first.get(name))
            else:
                yield f"{path} |= with_named({list(after).index(name)}; {self.literal(after[name])})"

    def _value(self, path: str, value: Any, original: Any) -> str:
        if original is None or type(value) is not type(original):
            return self.literal(value)
        self.reads_original = True
        return f"$was | {path}" + ("" if value == original else f" | {self.rearranged(value, original)}")


def _step(path: str, key: str) -> str:
    return f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else f"{'' if path else '.'}[{json.dumps(key)}]"


def _named(items: Any) -> bool:
    """Whether this is a list whose items each have a name of their own."""
    if not (isinstance(items, list) and items and all(isinstance(item, dict) and "name" in item for item in items)):
        return False
    return len({item["name"] for item in items}) == len(items)


def _key(item: Any) -> Hashable:
    return item if isinstance(item, str) else (json.dumps(item, sort_keys=True),)


def _pieces(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[slice | int]:
    """`new` as slices of `old`, and the indexes of items that `old` lacks. A diff would quote a repeated item."""
    places = defaultdict(list)
    for index, item in enumerate(old):
        places[item].append(index)

    def run(start: int, most: int) -> int:
        pairs = zip(old[start : start + most], new[at : at + most], strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    at = near = 0
    while at < len(new):
        if starts := places.get(new[at]):
            start = -max((run(one, _ENOUGH_TO_TELL), -abs(one - near), -one) for one in starts)[2]
            near = start + run(start, len(new))
            yield slice(start, near)
            at += near - start
        else:
            yield at
            at += 1
