"""Every kind of plan. A run needs one kind, so each is imported only when asked for."""

from pkgutil import resolve_name
from typing import Any, Literal

from pydantic.json_schema import models_json_schema

from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.model.objects import Obj

# A plan's `kind`, and its folder in kinds/. The classes there are named for the kind: MovePlan, MoveProcedure.
KINDS = {
    "move": "move",
    "lease": "lease",
    "release": "upgrade",
    "product": "upgrade",
    "config": "config",
    "separate": "separate",
    "protect": "protect",
    "unbundle": "unbundle",
}


def class_of(kind: str, part: Literal["plan", "procedure"]) -> Any:
    return resolve_name(f"llmaz_migrate.kinds.{KINDS.get(kind, kind)}.{part}:{kind.title()}{part.title()}")


def model_of(kind: str) -> type[Plan]:
    model: type[Plan] = class_of(kind, "plan")
    return model


def schema() -> Obj:
    references, definitions = models_json_schema([(model_of(kind), "validation") for kind in KINDS])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "llmaz-migrate plan",
        "oneOf": list(references.values()),
        **definitions,
    }
