"""A chart in a Helm repository or an OCI registry, and its versions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import semver

from llmaz_migrate.helm.flags import Flag
from llmaz_migrate.helm.releases import semantic
from llmaz_migrate.model.redaction import without_credentials

Origin = Literal["owner", "journal", "repository", "plan"]
OCI = "oci://"
_STABLE = re.compile(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:\+.*)?")


class Unavailable(Exception):
    """A source cannot be read."""


class NotThere(Exception):
    """A source responds, but lacks the chart or the version."""


@dataclass(frozen=True)
class Repository:
    url: str = field(repr=False)  # may hold a password
    name: str = ""
    """Its name in the user's Helm configuration, if it is there."""

    def __str__(self) -> str:
        return self.name or without_credentials(self.url)


@dataclass(frozen=True)
class Source:
    chart: str
    """The chart's name in `repository`, or with no repository its `oci://` address."""
    repository: Repository | None
    origin: Origin
    is_guess: bool = True
    flags: tuple[Flag, ...] = field(default=(), repr=False)
    """Helm's flags for the connection."""

    def __str__(self) -> str:
        if self.repository and not self.repository.name:
            return f"{self.chart} in {self.repository}"
        return without_credentials(self.reference)

    @property
    def reference(self) -> str:
        """The CHART of `helm upgrade`."""
        return f"{self.repository.name}/{self.chart}" if self.repository and self.repository.name else self.chart

    @property
    def helm_flags(self) -> list[str]:
        """The flags that go with `reference`."""
        by_url = [f"--repo={self.repository.url}"] if self.repository and not self.repository.name else []
        return [*by_url, *map("=".join, self.flags)]


@dataclass(frozen=True)
class ChartVersion:
    version: str
    app_version: str = ""

    @cached_property
    def rank(self) -> semver.Version:
        """0.0.0 for a text that is no version."""
        return semantic(self.version) or semver.Version(0)

    @property
    def is_prerelease(self) -> bool:
        return bool(self.rank.prerelease)


def newest(versions: Sequence[ChartVersion], installed: ChartVersion, *, devel: bool) -> ChartVersion | None:
    """The newest stable version. A pre-release counts with `devel`, or if only that is newer than an installed one."""
    stable = max(filter(_stable_parts, versions), key=_stable_parts, default=None)
    if devel or (installed.is_prerelease and not (stable and stable.rank > installed.rank)):
        return max(versions, key=lambda each: each.rank, default=None)
    return stable


def _stable_parts(version: ChartVersion) -> tuple[int, ...]:
    """Empty unless it is a stable version. A chart may have thousands, and this is much quicker than `rank`."""
    found = _STABLE.fullmatch(version.version)
    return tuple(map(int, found.groups("0"))) if found else ()


def matching(versions: Iterable[ChartVersion], text: str) -> ChartVersion | None:
    """The version that `text` names exactly, or else the same but for a leading v and build metadata."""
    bare = text.removeprefix("v").partition("+")[0]
    alike = [each for each in versions if each.version.removeprefix("v").partition("+")[0] == bare]
    return min(alike, key=lambda each: each.version != text, default=None)
