"""Finding a plan by name or path, and reading it."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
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
PRODUCTS = PLANS / "products"
PLANS_VARIABLE = "LLMAZ_MIGRATE_PLANS"  # folders of the user's own plans
DEFAULT_PLAN, DEFAULT_PRODUCT = "move-lws", "llmaz"
CORRECT_THE_PLAN = "Correct the file. docs/plans.md describes the format."
# Values under these keys go to Kubernetes or Helm, so their numbers and booleans keep their YAML types.
_LITERAL = ("object", "where", "set", "was")


def built_in_names() -> list[str]:
    return sorted(path.stem for path in PLANS.glob("*.yaml"))


def known() -> dict[str, Path]:
    """The built-in plans and the user's own, by name. A user's plan replaces a built-in one of the same name."""
    return _with_own({name: PLANS / f"{name}.yaml" for name in built_in_names()}, products=False)


def known_products() -> dict[str, Path]:
    """The same for plans of the kind `product`. A built-in one is not read until its chart is met."""
    return _with_own({path.stem: path for path in sorted(PRODUCTS.glob("*.yaml"))}, products=True)


def _with_own(found: dict[str, Path], products: bool) -> dict[str, Path]:
    for folder in map(Path, filter(None, os.environ.get(PLANS_VARIABLE, "").split(os.pathsep))):
        own: dict[str, Path] = {}
        for path in _files_in(folder):
            plan = at(path)
            if (plan.kind == "product") == products and (first := own.setdefault(plan.name, path)) != path:
                raise BadInput(f"{first} and {path} are both the plan {plan.name}.", "Give each its own name.")
        found = {name: path for name, path in found.items() if name not in own} | own
    return found


def at(path: Path) -> Plan:
    return _built_in_plan(path) if _is_built_in(path) else from_document(_read(path))


def known_plans() -> list[Plan]:
    return list(map(at, known().values()))


def locate(name_or_path: str) -> Path:
    if path := known().get(name_or_path):
        return path
    if Path(name_or_path).exists():
        return Path(name_or_path)
    if path := known_products().get(name_or_path):
        return path
    product, _, version = name_or_path.rpartition("-v")  # as a preview names the plan of one of its versions
    path = known_products().get(product)
    if path and any(each["version"] == version for each in _read(path).data.get("versions", ())):
        return path
    raise BadInput(
        f"{name_or_path!r} is neither a built-in plan nor a file.{suggest(name_or_path, known())}",
        "See the built-in plans: llmaz-migrate list --verbose",
    )


def read(name_or_path: str) -> Document:
    return _read(locate(name_or_path))


def of_kind(kind: str, *, only_own: bool = False) -> Iterator[Document]:
    """The known plans of one kind, unvalidated, so that no other kind is imported."""
    files = (path for path in known().values() if not (only_own and _is_built_in(path)))
    return (document for document in map(_read, files) if document.data["kind"] == kind)


def _files_in(folder: Path) -> list[Path]:
    try:
        visible = (path for path in folder.iterdir() if path.name[0] != ".")
        files = sorted(path for path in visible if path.suffix.lower() in (".yaml", ".yml"))
    except OSError as fault:
        raise BadInput(
            f"--plans: {folder} cannot be listed: {fault.strerror}.", "Name the folder that holds your plans."
        ) from None
    if not files:
        raise BadInput(f"--plans: {folder} has no .yaml file.", "Name the folder that holds your plans.")
    return files


def _is_built_in(path: Path) -> bool:
    return path.parent in (PLANS, PRODUCTS)


def _read(path: Path) -> Document:
    return _built_in(path) if _is_built_in(path) else reader.load(path, plain_as_text=True)


@cache
def _built_in(path: Path) -> Document:
    return reader.load(path, plain_as_text=True)


@cache
def _built_in_plan(path: Path) -> Plan:
    return from_document(_built_in(path))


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
        raise document.refusal(f"{document.source}:1: {cause}", CORRECT_THE_PLAN)
    kind = data.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        cause = f"kind must be one of {', '.join(KINDS)}.{suggest(str(kind), list(KINDS))}"
        raise document.refusal(f"{document.source}:{document.line('kind')}: {cause}", CORRECT_THE_PLAN)
    try:
        return model_of(kind).model_validate(_with_typed_objects(document, data, ()))
    except ValidationError as invalid:
        faults = (_explain(document, model_of(kind), fault) for fault in invalid.errors())
        raise document.refusal(listed(faults), CORRECT_THE_PLAN) from None


def listed(faults: Iterable[str]) -> str:
    """The first faults, one a line. A file that is not a plan may have thousands."""
    return "\n".join(dict.fromkeys(islice(faults, 50)))


def _with_typed_objects(document: Document, value: Any, path: tuple[str | int, ...]) -> Any:
    is_helm_values = path[-1:] == ("values",) and not {"when", "require", "cases"}.isdisjoint(path)
    if is_helm_values or (path and path[-1] in _LITERAL and path[0] not in ("parameters", "config", "remedies")):
        return document.typed(*path, as_go=False)  # in plan format 1, a bare y or 1e3 is text
    if isinstance(value, list):
        return [_with_typed_objects(document, item, (*path, index)) for index, item in enumerate(value)]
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
