"""What a release plan says about its chart's values."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from packaging.version import Version

from llmaz_migrate.catalog.plan import Dotted
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.operators.product import Release


class Rename(Frozen):
    old: Dotted
    new: Dotted


class Subchart(Frozen):
    name: str
    switch: Dotted


class Flip(Frozen):
    """A default that changes. Unless the user sets it, the upgrade keeps the old one."""

    key: Dotted
    was: Any


class Values(Frozen):
    renames: tuple[Rename, ...] = ()
    dropped: tuple[Dotted, ...] = ()
    """Keys that the chart no longer reads. They are taken out of the release's values, with a warning."""
    flipped: tuple[Flip, ...] = ()
    known: tuple[Dotted, ...] = ()
    """The keys that the chart reads, each with all that is below it."""
    distinctive: tuple[str, ...] = ()
    """Top-level keys that other charts do not have. They identify this chart's values under an alias."""
    subcharts: tuple[Subchart, ...] = ()
    """Those that this release newly turns on by default."""


class ValuesPlan(Protocol):
    """The part of a release plan that this package reads."""

    @property
    def number(self) -> Version: ...

    @property
    def release(self) -> Release: ...

    @property
    def values(self) -> Values: ...

    @property
    def switches(self) -> set[str]:
        """The keys that turn a subchart on or off."""

    def sets(self, key: str, value: object) -> bool:
        """Whether an upgrade by this plan may itself have given the key that value."""


Plans = Sequence[ValuesPlan]  # oldest first


def in_chart(chart_version: str, plans: Iterable[ValuesPlan]) -> ValuesPlan | None:
    """The plan of the product's version that this version of the chart installs."""
    return next((plan for plan in plans if plan.release.chart_version == chart_version), None)
