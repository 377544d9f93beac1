"""What the plans know about one chart, and what follows from that for a range of its versions."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from llmaz_migrate.kinds.upgrade.actions.action import due
from llmaz_migrate.kinds.upgrade.actions.verbs import Situation, sourced
from llmaz_migrate.kinds.upgrade.plan import NoRollback, ProductPlan, ReleasePlan, number_of, product_of, release_plans
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.images import parse_version
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj

Minor = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Stop:
    """A version that an upgrade passes through."""

    version: Version
    required: bool
    why: str


@dataclass(frozen=True)
class ChartPlans:
    name: str
    product: ProductPlan | None
    plans: list[ReleasePlan]  # oldest first

    @staticmethod
    def of(about: Obj) -> "ChartPlans":
        """`about` is the Chart.yaml. Another maker's chart of a product's name gets only the user's own plans."""
        product = product_of(name := str(about.get("name")))
        if product and not product.is_chart(about):
            return ChartPlans(name, None, release_plans(name, only_own=True))
        return ChartPlans(name, product, release_plans(name))

    @property
    def title(self) -> str:
        return self.product.title or self.name if self.product else self.name

    @property
    def places(self) -> list[tuple[str, str]]:
        """Where the chart is published: its reference for Helm, and the URL for --repo if it needs one."""
        product = self.product
        found = [(plan.release.chart, "") for plan in reversed(self.plans) if plan.release.chart != "CHART"]
        found += [(product.chart, "")] if product and product.chart else []
        found += [(self.name, product.repository)] if product and product.repository else []
        return list(dict.fromkeys(found))

    def number(self, chart_version: object, app_version: object) -> Version:
        return number_of(chart_version, app_version, self.plans)

    def between(self, installed: Version, target: Version) -> list[ReleasePlan]:
        passed = (plan for plan in self.plans if installed < plan.number <= target)
        return [plan for plan in passed if SpecifierSet(plan.applies_to.get(self.name, "")).contains(installed)]

    def to_avoid(self, version: Version) -> bool:
        """Whether a plan says to skip this version, or it has a restart that a later one has not."""
        own = (plan for plan in self.plans if plan.number == version)
        return any(plan.skip or any(each.fixed_in for each in plan.restarts) for plan in own)

    def skipped_minors(self, installed: Version, target: Version, available: Iterable[Version] = ()) -> list[Minor]:
        """The minor versions between the two, if the product is to be upgraded one at a time."""
        if not (self.product and self.product.route):
            return []
        first, last = _minor(installed), _minor(target)
        known = {_minor(each) for each in chain(available, (plan.number for plan in self.plans))}
        # Outside the reviewed versions, assume that no number was left out.
        reviewed = _minor(Version(self.product.reviewed_from)), _minor(Version(self.product.reviewed_to))
        counted = ((target.major, minor) for minor in range(target.minor))
        known.update(each for each in counted if not reviewed[0] <= each <= reviewed[1])
        return sorted(each for each in known if first < each < last)

    def stops(self, installed: Version, target: Version, available: Iterable[Version]) -> list[Stop]:
        """The versions to pass through, oldest first: each the newest patch available, or else the least allowed."""
        usable = [each for each in available if each < target and not self.to_avoid(each)]

        def newest(least: Version, below: Version, otherwise: Version) -> Version:
            """The newest patch of the first minor version in that range."""
            allowed = [each for each in usable if least <= each < below]
            first = min(map(_minor, allowed), default=None)
            return max((each for each in allowed if _minor(each) == first), default=otherwise)

        stops = {}
        if route := self.product and self.product.route:
            for major, minor in self.skipped_minors(installed, target, usable):
                least, below = Version(f"{major}.{minor}.0"), Version(f"{major}.{minor + 1}.0")
                version = newest(least, below, self._first_of((major, minor)))
                stops[version] = Stop(version, route.required, route.why)
        for plan in self.between(installed, target):
            if (stop := plan.pass_through) and installed < Version(stop.version):
                version = newest(Version(stop.version), plan.number, Version(stop.version))
                stops[version] = Stop(version, True, stop.why)
        return [stops[version] for version in sorted(stops)]

    def _first_of(self, minor: Minor) -> Version:
        """Not every minor version has a usable X.Y.0."""
        own = (plan for plan in self.plans if _minor(plan.number) == minor)
        if not (first := next(own, None)):
            return Version(f"{minor[0]}.{minor[1]}.0")
        instead = Version(first.skip.version) if first.skip else first.number
        return instead if _minor(instead) == minor else first.number

    def unreviewed(self, installed: Version, target: Version) -> str:
        """A line that says which of these versions no plan covers. Empty if the plans cover them all."""
        consequence = "The new version may need changes, or restart workloads: see its release notes."
        if not (product := self.product):
            is_covered = self.between(installed, target) and target <= self.plans[-1].number
            return "" if is_covered else f"No plan covers this upgrade of {self.name}. {consequence}"
        last = max([Version(product.reviewed_to), *(plan.number for plan in self.plans)])
        if target > last:
            return f"The plans for {self.title} were reviewed up to v{last}, not v{target}. {consequence}"
        if installed < Version(product.reviewed_from):
            return f"The plans for {self.title} were reviewed from v{product.reviewed_from} on. {consequence}"
        return ""

    def no_rollback(self, lower: Version, higher: Version) -> NoRollback | None:
        """The rule that forbids going from `higher` back to `lower`."""
        rules = (plan.no_rollback for plan in self.plans if lower < plan.number <= higher)
        of_product = self.product.no_rollback if self.product and lower < higher else None
        return next(filter(None, (of_product, *rules)), None)

    def irreversible(self, installed: Version, target: Version) -> str:
        """Why this upgrade cannot be rolled back. Empty if it can."""
        rule = self.no_rollback(installed, target)
        return f"{self.title} cannot be rolled back from v{target} to v{installed}: {rule.why}." if rule else ""

    def obstacles(
        self, live: Live, installed: Version, target: Version, release: str, namespace: str, values: Obj
    ) -> list[Finding]:
        """What the plans between two versions find on this cluster, with no need of the new chart."""
        situation = Situation(live, release, namespace, installed, target, values)
        actions = (each for plan in self.between(installed, target) for each in plan.before if not each.writes)
        of_versions = (finding for each in due(actions, situation) for finding in each.findings(situation))
        return [*of_versions, *self.of_every_upgrade(situation), *self.restarts(situation, allowed=True)]

    def of_every_upgrade(self, situation: Situation) -> Findings:
        if self.product and situation.installed < situation.target:
            for each in due(self.product.before, situation):
                yield from each.findings(situation)
            yield from self._on_kubernetes(situation)

    def restarts(self, situation: Situation, *, allowed: bool) -> Findings:
        """The restarts that every new version of the operator causes."""
        for action in self.product.restarts if self.product else ():
            placed = action.placed(situation.release, situation.namespace)
            if not (affected := placed.affected(situation)):
                continue
            cause = affected.added_to(str(placed.tell))
            remedy = f"{placed.why} Choose a quiet hour, and add --allow-restarts, or the restart guard fails the run."
            remedy = sourced(placed.why if allowed else remedy.strip(), placed.source)
            # An object that has no status was never reconciled, so it has no pods.
            if not allowed and any(obj.get("status") for obj in affected.objects):
                yield error("restarts", cause, remedy)
            else:
                yield warning("restarts", cause, remedy)

    def kubernetes(self, version: Version) -> str:
        """The range of Kubernetes versions that this version supports. Empty if it is not known."""
        if not self.product or _minor(version) > _minor(Version(self.product.reviewed_to)):
            return ""
        reached = (each.kubernetes for each in reversed(self.product.versions) if each.number <= version)
        return next(filter(None, reached), "")

    def _on_kubernetes(self, situation: Situation) -> Findings:
        supported = self.kubernetes(situation.target)
        version = parse_version(situation.live.server_version()) if supported else None
        if version and not SpecifierSet(supported).contains(minor := f"{version.major}.{version.minor}"):
            yield warning(
                "kubernetes-unsupported",
                f"{self.title} v{situation.target} supports Kubernetes {supported}, and this is {minor}.",
                "Choose a version that supports this cluster, or upgrade the cluster.",
            )


def to_be_skipped(plans: Iterable[ReleasePlan], target: Version) -> Findings:
    for plan in plans:
        if (other := plan.skip) and plan.number == target:
            cause = f"{plan.release.product} {plan.number} is to be skipped: {other.why}"
            yield error("version-to-skip", cause, f"Run: {plan.command_for(other.version)}")


def _minor(version: Version) -> Minor:
    return version.major, version.minor
