"""The patterns that a plan matches against an object or against values: nested fields, and a few operators."""

import json
import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any

from packaging.specifiers import SpecifierSet
from pydantic import AfterValidator

from llmaz_migrate.catalog.plan import version_range
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import suggest


def matches(found: Any, pattern: Any) -> bool:
    """`found` is None for a field that is absent."""
    if isinstance(pattern, dict):
        if not pattern:
            return isinstance(found, dict)
        fields = found if isinstance(found, dict) else {}
        return all(
            _OPERATORS[key](found, inner) if key in _OPERATORS else matches(fields.get(key), inner)
            for key, inner in pattern.items()
        )
    if isinstance(pattern, list):
        return isinstance(found, list) and len(found) == len(pattern) and all(map(matches, found, pattern))
    return bool(found == pattern) and isinstance(found, bool) == isinstance(pattern, bool)


def _some(found: Any, pattern: Any) -> bool:
    items = list(found.values()) if isinstance(found, dict) else found
    return isinstance(items, list) and any(matches(item, pattern) for item in items)


def _regex(found: Any, expression: str) -> bool:
    return found is not None and bool(re.search(expression, found if isinstance(found, str) else json.dumps(found)))


def _version(found: Any, wanted: str) -> bool:
    """Of an image, only the tag counts: a registry's name may have digits."""
    text = "" if isinstance(found, dict | list) else str(found)
    number = re.search(r"\d+(\.\d+)*", Image.parse(text).tag if "/" in text or ":" in text else text)
    return bool(number and SpecifierSet(wanted).contains(number[0]))


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$not": lambda found, pattern: not matches(found, pattern),
    "$or": lambda found, patterns: any(matches(found, each) for each in patterns),
    "$some": _some,
    "$regex": _regex,
    "$version": _version,
}


def _nested(fields: Obj) -> Obj:
    if dotted := next((key for key in fields if "." in key), None):
        outer, _, inner = dotted.partition(".")
        raise ValueError(f"{dotted} is no field. Nest it, as in {{{outer}: {{{inner.partition('.')[0]}: ...}}}}")
    return fields


def validated(pattern: Any, *, strict: bool = True) -> Any:
    """Without `strict`, a key such as `$ref` is a field, unless it looks like a mistyped operator."""
    if isinstance(pattern, list):
        return [validated(each, strict=strict) for each in pattern]
    for key, inner in pattern.items() if isinstance(pattern, dict) else ():
        has_dollar = str(key).startswith("$") and not str(key).startswith("${")
        if has_dollar and (strict or get_close_matches(key, _OPERATORS, cutoff=0.75)):
            _validate_operator(key, inner)
        validated(inner, strict=strict)
    return pattern


def _validate_operator(name: str, operand: Any) -> None:
    if name not in _OPERATORS:
        raise ValueError(f"{name} is not one of {', '.join(_OPERATORS)}.{suggest(name, _OPERATORS)}".rstrip("."))
    if name == "$or" and not isinstance(operand, list):
        raise ValueError("$or takes a list")
    if name in ("$regex", "$version") and not isinstance(operand, str):
        raise ValueError(f"{name} takes text. Put it in quotes")
    if name == "$version":
        version_range(operand)
    if name == "$regex":
        try:
            re.compile(operand)
        except re.error as fault:
            raise ValueError(f"{operand!r} is not a regular expression: {fault}") from None


Fields = Annotated[Obj, AfterValidator(_nested)]
Pattern = Annotated[Fields, AfterValidator(validated)]
Where = Annotated[Fields, AfterValidator(partial(validated, strict=False))]
