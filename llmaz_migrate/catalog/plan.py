"""The fields that every kind of plan has."""

from collections.abc import Mapping
from string import Template
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from llmaz_migrate.catalog.parameters import TIMINGS, Parameter
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.run import Parameters

FORMAT = 1


def version_range(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise ValueError(f"{text!r} is not a range of versions such as '>=0.5.0,<0.7'") from None
    return text


def _known_format(value: Any) -> int:
    if str(value) != str(FORMAT):
        raise ValueError(f"this llmaz-migrate reads plans of format {FORMAT}; a later format needs a later version")
    return FORMAT


VersionRange = Annotated[str, AfterValidator(version_range)]
Dotted = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]


class Advice(Frozen):
    """Text to print after a run. `${name}` stands for a parameter, `${release}` or `${release-namespace}`."""

    text: str
    command: tuple[str, ...] = ()
    """A command to print, as a list of arguments. It is never run."""
    when: Literal["always", "helm", "no-helm", "own-release"] = "always"
    """When to print it. After a move, `own-release` means a Helm release with the operator but not llmaz."""
    bundled_with: dict[str, VersionRange] = Field(default_factory=dict)
    """After a move, print it only if the operator's release also has this product, in this version range."""

    def is_for(self, has_release: bool, bundle: Mapping[str, str]) -> bool:
        cases = {"always": True, "helm": has_release, "no-helm": not has_release}
        return cases.get(self.when, has_release and not bundle) and all(
            product in bundle and (not bundle[product] or SpecifierSet(wanted).contains(bundle[product], True))
            for product, wanted in self.bundled_with.items()
        )


class _Placeholders(Template):
    braceidpattern = r"[a-z][a-z0-9-]*"


def filled(text: str, values: Parameters) -> str:
    return _Placeholders(text).safe_substitute(values)


def placeholders(text: str) -> list[str]:
    """The names in `${name}`. A name with capitals is a shell variable."""
    names = (found["braced"] for found in _Placeholders.pattern.finditer(text))
    return [name for name in names if name and name.islower()]


class Plan(Frozen):
    needs_parameters: ClassVar[dict[str, str]] = {}  # name to type
    typed_parameters: ClassVar[dict[str, Parameter]] = {}  # read as these, whatever type a plan declares for them

    format: Annotated[Literal[1], BeforeValidator(_known_format)]
    """The version of this file format."""
    kind: str
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*$", max_length=63)]
    version: Annotated[str, Field(pattern=r"^\d+\.\d+\.\d+$")]
    """The plan's own version."""
    description: str
    applies_to: dict[str, VersionRange] = Field(default_factory=dict)
    """The installed versions that the plan is for, by product."""
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    checks: tuple[str, ...] = ()
    """The groups of checks that run before the first write."""
    remedies: dict[str, str] = Field(default_factory=dict)
    """Remedies that replace the default ones, by check code."""
    steps: Annotated[tuple[str, ...], Field(min_length=1)]
    afterwards: tuple[Advice, ...] = ()
    """What to print after the plan is applied."""

    @property
    def rank(self) -> tuple[int, ...]:
        """The sort key in a list of plans."""
        return (1,)

    @property
    def all_parameters(self) -> dict[str, Parameter]:
        typed = {name: needed for name, needed in self.typed_parameters.items() if name in self.parameters}
        declared = self.parameters | {name: self.parameters[name].read_as(needed) for name, needed in typed.items()}
        return declared | {name: timing for name, timing in TIMINGS.items() if name not in declared}

    @model_validator(mode="after")
    def _declares_what_its_kind_needs(self) -> Self:
        declared = self.all_parameters
        for name, type_ in (dict.fromkeys(TIMINGS, "seconds") | self.needs_parameters).items():
            parameter = declared.get(name)
            if not parameter or parameter.type != type_ or not (parameter.required or parameter.default is not None):
                raise ValueError(f"it needs the parameter {name!r} of type {type_}, required or with a default")
        return self


def in_safe_order(steps: tuple[str, ...], order: tuple[str, ...], optional: tuple[str, ...]) -> tuple[str, ...]:
    if steps != tuple(step for step in order if step in steps or step not in optional):
        leeway = f"; only {', '.join(optional)} may be left out" if optional else ""
        raise ValueError(f"the steps must be {', '.join(order)}, in that order{leeway}")
    return steps


def ordered_as(names: Any, optional: tuple[str, ...] = ()) -> AfterValidator:
    """Validates a plan's steps against the order of the Literal `names`."""
    return AfterValidator(lambda steps: in_safe_order(steps, get_args(names), optional))
