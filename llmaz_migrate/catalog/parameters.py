"""A plan's typed parameters, and the values that a user gives them."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal, Self

import durationpy
from pydantic import model_validator

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.run import Parameters, Value
from llmaz_migrate.model.words import suggest

DEFAULTS_VARIABLE = "LLMAZ_MIGRATE_SET"

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_FORMS = {
    "namespace": (rf"(?=.{{1,63}}\Z){_LABEL}", "a namespace name: up to 63 lower-case letters, digits and inner '-'"),
    "name": (rf"(?=.{{1,253}}\Z){_LABEL}(\.{_LABEL})*", "an object name: lower-case letters, digits, '-' and '.'"),
    "version": (r"v?\d+(\.\d+){0,2}", "a version such as 0.5.0"),
    "image": (r"[A-Za-z0-9][\w.:/@-]*", "an image reference such as example.com/app:1"),
    "text": (r"[^\x00-\x1f\x7f]+", "one line of text"),
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def seconds(text: str) -> float:
    """A Go duration, such as `500ms` or `1m30s`. A number with no unit is in seconds."""
    with suppress(ValueError):
        total = durationpy.from_str(f"{text}s" if text[-1:].isdigit() else text).total_seconds()
        if 0 < total < 10**8 and "mm" not in text:  # months to durationpy, and a mistyped m to users
            return total
    raise ValueError(f"{text!r} is not a duration such as 30, 500ms or 1m30s")


class Parameter(Frozen):
    type: Literal["namespace", "name", "version", "image", "text", "choice", "boolean", "seconds"]
    description: str
    default: Value | None = None
    required: bool = False
    choices: tuple[str, ...] = ()
    """The allowed values of a `choice`."""

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError("`choices` goes with the type `choice`, and only with it")
        if self.default is not None:
            self.read(self.default)
        return self

    def read(self, given: Value) -> Value:
        text = str(given)
        if self.type == "boolean":
            if text.lower() not in _BOOLEANS:
                raise ValueError(f"{text!r} is not true or false")
            return _BOOLEANS[text.lower()]
        if self.type == "seconds":
            return seconds(text)
        if self.type == "choice":
            if text not in self.choices:
                raise ValueError(f"{text!r} is not one of {', '.join(self.choices)}")
            return text
        form, description = _FORMS[self.type]
        if not re.fullmatch(form, text):
            raise ValueError(f"{text!r} is not {description}")
        return text

    def read_as(self, needed: "Parameter") -> "Parameter":
        """This parameter with the type of `needed`, and only the choices that `needed` has too."""
        choices = tuple(choice for choice in needed.choices if choice in self.choices) or needed.choices
        return self.model_copy(update={"type": needed.type, "choices": choices})


DELETE_NAMESPACE = {"delete-namespace": Parameter(type="boolean", description="Delete the old namespace")}
STRATEGY = {
    "strategy": Parameter(
        type="choice",
        choices=("surge", "recreate"),
        description="Whether the new pods start before the old ones terminate",
    )
}
TIMINGS = {
    "api-server-wait": Parameter(type="seconds", default=5, description="Time for every API server to see a change"),
    "fence-wait": Parameter(
        type="seconds", default=300, description="Timeout for watching a new fence; needs 4/3 of the lease duration"
    ),
    "gate-timeout": Parameter(type="seconds", default=300, description="Timeout for each wait"),
    "lock-duration": Parameter(type="seconds", default=15, description="How long the lock of a killed run lasts"),
    "probe-interval": Parameter(
        type="seconds", default=0.5, description="The time between the observer's requests to one webhook Service"
    ),
    "restart-trial": Parameter(type="seconds", default=15, description="How long a new controller leads on trial"),
}


def assignments(pairs: Iterable[str], source: str = "--set") -> dict[str, str]:
    given = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise BadInput(f"{source} needs NAME=VALUE, and {pair!r} has no '='.", "For example: api-server-wait=10")
        given[name.strip()] = value
    return given


def read_given(declared: Mapping[str, Parameter], given: Mapping[str, Value], hint: str = "") -> Parameters:
    values = {}
    for name, value in given.items():
        if name not in declared:
            raise BadInput(
                f"This plan has no parameter {name!r}.{suggest(name, list(declared))}",
                f"Its parameters are: {', '.join(declared)}.{hint}",
            )
        try:
            values[name] = declared[name].read(value)
        except ValueError as wrong:
            raise BadInput(
                f"{name}: {wrong}.", f"Correct it and run this again ({declared[name].description})."
            ) from None
    return values


def resolve(declared: Mapping[str, Parameter], given: Mapping[str, Value]) -> Parameters:
    """Given values override timings from the environment, which override the plan's defaults."""
    defaults = {name: parameter.default for name, parameter in declared.items() if parameter.default is not None}
    ambient = assignments(filter(None, os.environ.get(DEFAULTS_VARIABLE, "").split(",")), DEFAULTS_VARIABLE)
    values = read_given(declared, defaults) | read_given(TIMINGS, ambient) | read_given(declared, given)
    for name, parameter in declared.items():
        if parameter.required and name not in values:
            raise BadInput(f"This plan needs {name}: {parameter.description}.", f"Add --set {name}=VALUE.")
    return values
