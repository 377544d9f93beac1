"""The schema of a plan of the kind `unbundle`."""

from typing import ClassVar, Literal

from llmaz_migrate.catalog.plan import Dotted, Plan


class UnbundlePlan(Plan):
    needs_parameters: ClassVar[dict[str, str]] = {"chart": "text"}

    kind: Literal["unbundle"]
    product: str
    """The product whose release plans have the `operator`."""
    release: str
    """The name of the new release, which is also that of the operator's chart."""
    sources: tuple[str, ...]
    """Patterns for the product's templates that are the operator's."""
    replicas_value: Dotted
    """The value of the operator's chart for its number of replicas."""
    steps: tuple[Literal["split", "upgrade"], ...] = ("split", "upgrade")
    """`upgrade` stands for the steps of a plan of the kind `release`."""
