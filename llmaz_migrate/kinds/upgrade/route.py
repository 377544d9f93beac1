"""The versions that an upgrade passes through, and what the plans find on the way to each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import Version

from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans, Stop, to_be_skipped
from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.sources.source import ChartVersion


@dataclass(frozen=True, slots=True)
class Hop:
    """One upgrade of a route."""

    version: str
    """The chart's."""
    required: bool = False
    why: str = ""
    """Why the route passes through this version. Empty for the last hop."""
    findings: tuple[Finding, ...] = ()
    unreviewed: str = ""
    """A line if the product's plans do not cover this hop."""


@dataclass(frozen=True)
class Router:
    live: Live
    release: ReleaseSummary
    about: Obj  # the installed Chart.yaml
    values: Obj

    @cached_property
    def known(self) -> ChartPlans:
        return ChartPlans.of(self.about)

    @property
    def installed(self) -> ChartVersion:
        return ChartVersion(self.release.chart_version, self.release.app_version)

    @property
    def has_later_plan(self) -> bool:
        """Whether a plan shows that there is a newer version. A bundle's version is read from the cluster instead."""
        return any(plan.number > self._number(self.installed) and not plan.operator for plan in self.known.plans)

    def has_stops(self, target: ChartVersion) -> bool:
        return bool(self.known.stops(self._number(self.installed), self._number(target), ()))

    def advised(self, newest: ChartVersion, versions: Sequence[ChartVersion]) -> ChartVersion:
        """The newest version, unless a plan says to avoid it and there is another."""
        if not self.known.to_avoid(self._number(newest)):
            return newest
        others = self._between(self.installed, newest, versions)
        return next((each for each in reversed(others) if not self.known.to_avoid(self._number(each))), newest)

    def hops(self, start: ChartVersion, target: ChartVersion, versions: Sequence[ChartVersion]) -> Iterator[Hop]:
        """From `start` to `target`. `versions` are those that the source has."""
        has_plans = self.known.product or self.known.plans
        by_number = {self._number(each): each for each in self._between(start, target, versions)} if has_plans else {}
        previous, lacking = start, list[Finding]()
        for stop in self.known.stops(self._number(start), self._number(target), by_number):
            if found := by_number.get(stop.version):
                yield replace(self._hop(previous, found, lacking), required=stop.required, why=stop.why)
                previous, lacking = found, []
            else:
                lacking.append(_lacking(stop))
        yield self._hop(previous, target, lacking)

    def _hop(self, start: ChartVersion, to: ChartVersion, lacking: Sequence[Finding]) -> Hop:
        previous, number = self._number(start), self._number(to)
        if number <= previous:  # only the chart changes, and not the product
            return Hop(to.version)
        unreviewed = self.known.unreviewed(previous, number) if self.known.product else ""
        keeps_operator = to.app_version and to.app_version == start.app_version
        found = (each for each in self._findings(previous, number) if not (keeps_operator and each.code == "restarts"))
        return Hop(to.version, findings=(*lacking, *found), unreviewed=unreviewed)

    def _number(self, version: ChartVersion) -> Version:
        """The plans of a chart that bundles an operator have its controller's versions."""
        is_bundle = any(plan.operator for plan in self.known.plans)
        return self.known.number(version.app_version if is_bundle else version.version, version.app_version)

    @staticmethod
    def _between(start: ChartVersion, end: ChartVersion, versions: Sequence[ChartVersion]) -> list[ChartVersion]:
        stable = (each for each in versions if not each.is_prerelease and start.rank < each.rank < end.rank)
        return sorted(stable, key=lambda each: each.rank)

    def _findings(self, previous: Version, version: Version) -> Findings:
        release = self.release
        yield from to_be_skipped(self.known.between(previous, version), version)
        try:
            yield from self.known.obstacles(self.live, previous, version, release.name, release.namespace, self.values)
        except ApiError as failure:  # such as a conversion webhook that is failing, which must not end `list`
            cause = f"The plans' conditions cannot be checked: {failure.message}"
            yield warning("unchecked", cause, "Make sure that kubectl can list those objects, and run this again.")
        if why := self.known.irreversible(previous, version):
            yield warning("no-rollback", why, "Take a backup first.")


def _lacking(stop: Stop) -> Finding:
    verb, finding = ("must", error) if stop.required else ("should", warning)
    cause = f"The route {verb} pass through {stop.version}, and the source has no such chart: {stop.why}"
    return finding("version-skipped", cause, "Add that version to the source, or upgrade to it first from another.")
