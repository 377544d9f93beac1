"""Finding a plan by name or path, and reading it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from llmaz_migrate.catalog.kinds import KINDS, model_of
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import suggest
from llmaz_migrate.text import reader
from llmaz_migrate.text.reader import Document

_PACKAGE = Path(__file__).parents[1]
# The wheel carries plans/ inside the package; a checkout has it beside.
PLANS = _PACKAGE / "plans" if (_PACKAGE / "plans").is_dir() else _PACKAGE.parent / "plans"
DEFAULT_PLAN = "move-lws"
MEND = "Correct the file. docs/plans.md describes the format."
_LITERAL_OBJECT = "object"  # a Kubernetes object inside a plan, whose numbers and booleans keep their YAML types


def built_in_names() -> list[str]:
    return sorted(path.stem for path in PLANS.glob("*.yaml"))


def built_in_plans() -> list[Plan]:
    return [load(name) for name in built_in_names()]


def locate(name_or_path: str) -> Path:
    if name_or_path in built_in_names():
        return PLANS / f"{name_or_path}.yaml"
    if Path(name_or_path).exists():
        return Path(name_or_path)
    raise BadInput(
        f"{name_or_path!r} is neither a built-in plan nor a file.{suggest(name_or_path, built_in_names())}",
        "See the built-in plans: llmaz-migrate list",
    )


def read(name_or_path: str) -> Document:
    return reader.load(locate(name_or_path), plain_as_text=True)


def load(name_or_path: str) -> Plan:
    return from_document(read(name_or_path))


def from_stored(stored: Obj) -> Plan:
    """A plan as a journal holds it."""
    if stored["kind"] not in KINDS:
        raise BadInput(f"The run's plan is of the kind {stored['kind']!r}, unknown here.", "Install a later version.")
    return model_of(stored["kind"]).model_validate(stored)


def from_document(document: Document) -> Plan:
    data = document.data
    if not isinstance(data, dict):
        cause = "a plan is a mapping with format, kind, name, version and steps."
        raise document.refusal(f"{document.source}:1: {cause}", MEND)
    kind = data.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        cause = f"kind must be one of {', '.join(KINDS)}.{suggest(str(kind), list(KINDS))}"
        raise document.refusal(f"{document.source}:{document.line('kind')}: {cause}", MEND)
    try:
        return model_of(kind).model_validate(_with_typed_objects(document, data, ()))
    except ValidationError as invalid:
        faults = (_explain(document, model_of(kind), fault) for fault in invalid.errors())
        raise document.refusal(listed(faults), MEND) from None


def listed(faults: Iterable[str]) -> str:
    """The first few: a file that is no plan at all may have thousands."""
    return "\n".join(dict.fromkeys(islice(faults, 50)))


def _with_typed_objects(document: Document, value: Any, path: tuple[str | int, ...]) -> Any:
    if path[-1:] == (_LITERAL_OBJECT,) and path[0] != "parameters":
        return document.typed(*path)
    if isinstance(value, dict):
        return {key: _with_typed_objects(document, inner, (*path, key)) for key, inner in value.items()}
    return value


def _explain(document: Document, model: type[Plan], fault: ErrorDetails) -> str:
    path = fault["loc"]
    where = ".".join(map(str, path))
    if fault["type"] == "extra_forbidden":
        cause = f"unknown key {where!r}.{suggest(str(path[-1]), _keys_beside(model, path))}"
    elif fault["type"] == "missing":
        cause = f"{where!r} is missing."
    else:
        cause = (f"{where}: " if where else "") + fault["msg"].removeprefix("Value error, ") + "."
    return f"{document.source}:{document.line(*path)}: {cause}"


def _keys_beside(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    for part in path[:-1]:
        if isinstance(part, str) and part in model.model_fields:
            model = next(_models_in(model.model_fields[part].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
