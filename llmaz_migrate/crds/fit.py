"""Whether the live objects are valid under another CRD: no field in use is pruned, and no object is rejected."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from llmaz_migrate.crds.schemas import bare, dotted, new_rules, pruned, schema_of, stays_valid
from llmaz_migrate.crds.versions import Versions, has_webhook, interim_storage, kind_in
from llmaz_migrate.model.live import Cause, Judge, Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, name_of

_PAGE = 500
_MOST_NAMED = 50
# A value may be a password.
_QUOTED_VALUE = re.compile(r"""^\w+ value: ("(?:[^"\\]|\\.)*"|[\[{].*[\]}]|[^:]*)(: |$)|(?<=\w): ".*"$""", re.DOTALL)


@dataclass
class Violations:
    """The number of violations, and descriptions of the first few."""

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
class SchemaPair:
    """Objects are read as `kind` under the schema `now`, and must be valid under the schema `then`."""

    kind: Kind
    now: Obj
    stored_as: str
    then: Obj


def schema_pairs(live: Live, found: Obj, wanted: Obj) -> Iterator[SchemaPair]:
    """Each pair of a live and a wanted schema that differ, and between which stored objects will pass."""
    now, new = Versions.of(found), Versions.of(wanted)
    interim = interim_storage(found, wanted)
    # With no conversion, another version's schema would hide fields that are stored.
    sources = [interim] if has_webhook(found) and interim in now.served else [now.storage, interim, *now.served]
    pairs = [(sources, interim)]
    if not has_webhook(wanted):
        pairs.append((sources, new.storage))
    elif has_webhook(found):
        pairs.append(([new.storage], new.storage))
    seen = set()
    for names, stored_as in pairs:
        readable = ((name, kind_in(found, name)) for name in names if name in now.served)
        name, kind = next(((name, kind) for name, kind in readable if kind and live.serves(kind)), ("", None))
        before, after = bare(schema_of(found, name)), bare(schema_of(wanted, stored_as))
        if kind and before and after and before != after and (name, stored_as) not in seen:
            seen.add((name, stored_as))
            yield SchemaPair(kind, before, stored_as, after)


@dataclass
class Fit:
    """Validates live objects against the `wanted` CRD. `edited` returns an object as the run will have edited it."""

    live: Live
    found: Obj
    wanted: Obj
    judge: Judge
    edited: Callable[[Obj], Obj] = lambda obj: obj
    pruned: Violations = field(default_factory=Violations)
    invalid: Violations = field(default_factory=Violations)

    def tried(self) -> "Fit":
        for pair in schema_pairs(self.live, self.found, self.wanted):
            if not (self.pruned.number or self.invalid.number):
                objects = map(self.edited, self.live.scan(pair.kind))
                while page := list(islice(objects, _PAGE)):
                    self._try(page, pair.now, pair.then)
        return self

    def under_new_rules(self) -> list[str]:
        """The fields in use that get a CEL rule, which only an API server can evaluate."""
        found = {
            dotted(path) or "the whole object"
            for pair in schema_pairs(self.live, self.found, self.wanted)
            for obj in self.live.scan(pair.kind)
            for path in new_rules(self.edited(obj), pair.now, pair.then)
        }
        return sorted(found)

    def _try(self, page: list[Obj], now: Obj, then: Obj) -> None:
        by_name = "x-kubernetes-validations" in then or bool(dig(then, "properties", "metadata", "properties"))
        keys = [json.dumps(_declared(obj, by_name), sort_keys=True) for obj in page]
        # Identical objects are validated once.
        doubtful = [key for key in dict.fromkeys(keys) if not stays_valid(json.loads(key), now, then)]
        causes = self._causes(then, doubtful)
        before = self._causes(now, [key for key, found in causes.items() if found])  # already invalid
        for obj, key in zip(page, keys, strict=True):
            if fields := pruned(obj, now, then):
                self.pruned.add(Ref.of(obj), ", ".join(sorted(fields)))
            if new := [cause for cause in causes.get(key, ()) if cause not in before[key]]:
                self.invalid.add(Ref.of(obj), "; ".join(new))

    def _causes(self, schema: Obj, keys: list[str]) -> dict[str, list[str]]:
        """`status` is not required, since the controller writes it."""
        schema = schema | {"required": [each for each in dig(schema, "required", default=[]) if each != "status"]}
        verdicts = self.judge(schema, list(map(json.loads, keys))) if keys else []
        return {key: [*filter(None, map(_in_words, causes))] for key, causes in zip(keys, verdicts, strict=True)}


def _declared(obj: Obj, by_name: bool) -> Obj:
    said = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "status")}
    return said | {"metadata": {"name": name_of(obj) if by_name else "trial"}}


def _in_words(cause: Cause) -> str:
    said = _QUOTED_VALUE.sub("", cause.get("message", "")) or cause.get("message", "").partition(":")[0]
    where = cause.get("field", "").replace("<nil>", "")
    if said.startswith("some validation rules were not checked"):
        return ""
    return f"{where}: {said.removeprefix(f'{where} in body ')}" if where else said
