"""Values as Argo CD's `helm.parameters` give them: a list of dotted names, each with a value."""

import re
from collections.abc import Iterable
from typing import Any

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import paths
from llmaz_migrate.values.renames import Renaming


def as_values(parameters: Any) -> Obj:
    values: Obj = {}
    for parameter in parameters if isinstance(parameters, list) else ():
        if (name := _name(parameter)) and paths.has_room(values, path := paths.split(name)):
            value = parameter.get("value")
            if isinstance(value, str) and not parameter.get("forceString"):
                whole = re.fullmatch(r"0|-?[1-9]\d{0,17}", value)
                value = int(value) if whole else {"true": True, "false": False}.get(value.lower(), value)
            values = paths.with_value(values, path, value)
    return values


def renamed(parameters: list[Any], renamings: Iterable[Renaming]) -> list[Any]:
    """If both the old and the new name are set, the new one wins, as in a file."""
    for renaming in renamings:
        old, new = paths.joined(renaming.old), paths.joined(renaming.new)
        if new in map(_name, parameters):
            parameters = [one for one in parameters if _name(one) != old]
        else:
            parameters = [one | {"name": new} if _name(one) == old else one for one in parameters]
    return parameters


def _name(parameter: Any) -> str | None:
    return name if isinstance(name := paths.at(parameter, ("name",)), str) else None
