"""Whether the live objects fit another CRD: no field in use is pruned, and none becomes invalid."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from llmaz_migrate.crds.schemas import bare, new_rules, pruned, schema_of, spelled
from llmaz_migrate.crds.versions import Versions, has_webhook, holder_of, kind_in
from llmaz_migrate.model.live import Cause, Judge, Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, name_of

_PAGE = 500
_MOST_NAMED = 50
# A value may be a password.
_QUOTED_VALUE = re.compile(r"""^\w+ value: ("(?:[^"\\]|\\.)*"|[\[{].*[\]}]|[^:]*)(: |$)|(?<=\w): ".*"$""", re.DOTALL)


@dataclass
class Misfits:
    """The first few, in words, and how many there are."""

    lines: list[str] = field(default_factory=list)
    number: int = 0

    def add(self, ref: Ref, what: str) -> None:
        self.number += 1
        if self.number <= _MOST_NAMED:
            self.lines.append(f"{ref}: {what}")

    def __str__(self) -> str:
        more = self.number - len(self.lines)
        return "\n".join([*self.lines, *[f"and {more} more"] * bool(more)])


@dataclass(frozen=True)
class Way:
    """Objects that are read as `kind`, under the schema `now`, and that the schema `then` must take."""

    kind: Kind
    now: Obj
    stored_as: str
    then: Obj


def ways(live: Live, found: Obj, wanted: Obj) -> Iterator[Way]:
    """Those whose schemas differ."""
    now, later = Versions.of(found), Versions.of(wanted)
    holder = holder_of(found, wanted)
    # With no conversion, another version's schema would hide fields that are stored.
    sources = [holder] if has_webhook(found) and holder in now.served else [now.storage, holder, *now.served]
    pairs = [(sources, holder)]
    if not has_webhook(wanted):
        pairs.append((sources, later.storage))
    elif has_webhook(found):
        pairs.append(([later.storage], later.storage))
    seen = set()
    for names, stored_as in pairs:
        readable = ((name, kind_in(found, name)) for name in names if name in now.served)
        name, kind = next(((name, kind) for name, kind in readable if kind and live.serves(kind)), ("", None))
        before, after = bare(schema_of(found, name)), bare(schema_of(wanted, stored_as))
        if kind and before and after and before != after and (name, stored_as) not in seen:
            seen.add((name, stored_as))
            yield Way(kind, before, stored_as, after)


@dataclass
class Fit:
    """`edited` gives an object as the run will have made it."""

    live: Live
    found: Obj
    wanted: Obj
    judge: Judge
    edited: Callable[[Obj], Obj] = lambda obj: obj
    pruned: Misfits = field(default_factory=Misfits)
    invalid: Misfits = field(default_factory=Misfits)

    def tried(self) -> "Fit":
        for way in ways(self.live, self.found, self.wanted):
            if not (self.pruned.number or self.invalid.number):
                objects = map(self.edited, self.live.scan(way.kind))
                while page := list(islice(objects, _PAGE)):
                    self._try(page, way.now, way.then)
        return self

    def under_new_rules(self) -> list[str]:
        """The fields in use that get a CEL rule, which only an API server can try."""
        found = {
            spelled(path) or "the whole object"
            for way in ways(self.live, self.found, self.wanted)
            for obj in self.live.scan(way.kind)
            for path in new_rules(self.edited(obj), way.now, way.then)
        }
        return sorted(found)

    def _try(self, page: list[Obj], now: Obj, then: Obj) -> None:
        by_name = "x-kubernetes-validations" in then or bool(dig(then, "properties", "metadata", "properties"))
        keys = [json.dumps(_declared(obj, by_name), sort_keys=True) for obj in page]
        causes = self._causes(then, keys)
        before = self._causes(now, [key for key, found in causes.items() if found])  # not this upgrade's doing
        for obj, key in zip(page, keys, strict=True):
            if fields := pruned(obj, now, then):
                self.pruned.add(Ref.of(obj), ", ".join(sorted(fields)))
            if new := [cause for cause in causes[key] if cause not in before[key]]:
                self.invalid.add(Ref.of(obj), "; ".join(new))

    def _causes(self, schema: Obj, keys: list[str]) -> dict[str, list[str]]:
        """Objects that say the same are tried once. The status is the controller's to write."""
        distinct = list(dict.fromkeys(keys))
        schema = schema | {"required": [each for each in schema.get("required", []) if each != "status"]}
        verdicts = self.judge(schema, list(map(json.loads, distinct))) if distinct else []
        return {key: [*filter(None, map(_in_words, causes))] for key, causes in zip(distinct, verdicts, strict=True)}


def _declared(obj: Obj, by_name: bool) -> Obj:
    said = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "status")}
    return said | {"metadata": {"name": name_of(obj) if by_name else "trial"}}


def _in_words(cause: Cause) -> str:
    said = _QUOTED_VALUE.sub("", cause.get("message", "")) or cause.get("message", "").partition(":")[0]
    where = cause.get("field", "").replace("<nil>", "")
    if said.startswith("some validation rules were not checked"):
        return ""
    return f"{where}: {said.removeprefix(f'{where} in body ')}" if where else said
