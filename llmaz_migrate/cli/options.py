"""Options that several commands share, in groups that a command takes as one argument."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import Field, dataclass, fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from typer import Argument, Option

from llmaz_migrate.model.options import flag_for


def _plans_beginning(incomplete: str) -> list[str]:
    from llmaz_migrate.catalog.loader import built_in_names

    return [name for name in built_in_names() if name.startswith(incomplete)]


PlanName = Annotated[
    str | None, Argument(metavar="PLAN", help="A built-in plan or a file.", autocompletion=_plans_beginning)
]
PlanOrRun = Annotated[
    str | None,
    Argument(
        metavar="PLAN",
        help="A built-in plan, a file, or a run. Default: the unfinished run, or move-lws where llmaz bundles lws.",
        autocompletion=_plans_beginning,
    ),
]
RunId = Annotated[str | None, Argument(metavar="RUN", help="A run's ID. Default: the unfinished or latest run.")]
Namespace = Annotated[
    str | None, Option("--namespace", "-n", metavar="NS", help="The release's namespace. Detected if omitted.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, Option("--dry-run", help="Send the writes as a server-side dry run.")]
Until = Annotated[str | None, Option(metavar="STEP", help="Pause after this step.")]
Output = Annotated[
    Literal["text", "json", "markdown"],
    Option("--output", "-o", help="With json, progress is JSON Lines. markdown is for a plan, a dry run or a report."),
]
Plans = Annotated[list[str] | None, Option("--plans", metavar="DIR", help="A folder of your own plans. Repeatable.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter. Repeatable.")]


@dataclass(frozen=True)
class Choices:
    """A plan's parameters. Each flag is short for --set."""

    to_namespace: Annotated[str | None, Option(metavar="NS", help="The operator's new namespace.")] = None
    from_namespace: Annotated[str | None, Option(metavar="NS", help="The operator's current namespace.")] = None
    lease_namespace: Annotated[str | None, Option(metavar="NS", help="The Lease's new namespace.")] = None
    lease_context: Annotated[str | None, Option(metavar="CTX", help="The context of the Lease's cluster.")] = None
    strategy: Annotated[
        str | None, Option(metavar="surge|recreate", help="recreate needs no spare capacity, but refuses requests.")
    ] = None
    delete_namespace: Annotated[bool, Option("--delete-namespace", help="Delete the old namespace if empty.")] = False
    assignments: Assignments = None


@dataclass(frozen=True)
class Common:
    kubeconfig: Annotated[str | None, Option(metavar="FILE", help="As for kubectl.")] = None
    contexts: Annotated[list[str] | None, Option("--context", metavar="CTX", help="As for kubectl.")] = None
    release: Annotated[str | None, Option(metavar="NAME", help="The Helm release. Detected if omitted.")] = None
    state_namespace: Annotated[str, Option(metavar="NS", help="The journal's namespace.")] = "llmaz-migrate"
    skip_check: Annotated[list[str] | None, Option(metavar="CODE", help="Skip this check. Repeatable.")] = None
    plans: Plans = None
    timeout: Annotated[str | None, Option(metavar="TIME", help="Stop after this long, such as 90s or 10m.")] = None
    output: Output = "text"
    verbose: Annotated[
        int, Option("--verbose", "-v", count=True, help="Show each write and wait. -vv logs requests.")
    ] = 0


def shared_parameters() -> list[str]:
    """The names that --set takes for most plans."""
    from llmaz_migrate.catalog.parameters import TIMINGS

    return [*TIMINGS, *(each.name.replace("_", "-") for each in fields(Choices) if each.name != "assignments")]


def spread(command: Callable[..., None], without: Collection[str] = ()) -> Callable[..., None]:
    """Present each dataclass argument of `command` to Typer as its fields."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}
    own = {name: [each for each in fields(group) if each.name not in without] for name, group in groups.items()}
    flat = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in declared if p.name not in groups]
    flat += (_parameter(each) for group in own.values() for each in group)

    @wraps(command)
    def gathered(**given: Any) -> None:
        packed = {name: group(**{f.name: given.pop(f.name) for f in own[name]}) for name, group in groups.items()}
        command(**packed, **given)

    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathered


def _parameter(of: Field[Any]) -> inspect.Parameter:
    """A group that the library shares cannot import Typer, so its fields have metadata instead."""
    annotation: Any = of.type
    if about := of.metadata:
        flags = filter(None, (flag_for(of.name), about["short"]))
        annotation = Annotated[annotation, Option(*flags, metavar=about["metavar"], help=about["help"])]
    return inspect.Parameter(of.name, inspect.Parameter.KEYWORD_ONLY, default=of.default, annotation=annotation)
