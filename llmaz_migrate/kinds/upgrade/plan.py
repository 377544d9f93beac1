"""The schema of a plan of the kind `release`."""

import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from packaging.version import Version
from pydantic import AfterValidator, Field, field_validator, model_validator

from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.plan import Advice, Dotted, Plan, VersionRange, in_safe_order
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.releases import chart_number
from llmaz_migrate.kinds.upgrade.actions.action import PlanAction
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.operators.census import Workload
from llmaz_migrate.operators.product import Release, VersionText
from llmaz_migrate.values.plans import Values, in_chart

ReleaseStep = Literal["protect", "move", "crds", "stand-in", "helm", "take-over", "verify"]  # as plan 1 names them


class BundledOperator(Frozen):
    """The operator that the chart installs beside the product."""

    version: VersionText
    plan: str
    """The plan of the kind `move` that describes it, and moves it if the chart renders it elsewhere."""
    switch: Dotted
    """The value that turns it on."""
    namespace: str | None = None
    """Where the chart puts it by default. Left out: in the release's namespace."""
    namespace_value: Dotted | None = None
    """The value that names another namespace."""
    replicas_value: Dotted | None = None


class Avoidance(Frozen):
    """A Helm value that prevents a restart, and that the chart renders into a ConfigMap."""

    value: Dotted
    text: str


class Restart(Frozen):
    workload: Workload
    cause: str
    unless_owned_by: str | None = None
    """The kind of an owner that another entry covers."""
    unless_set: Dotted | None = None
    """Workloads that set this field do not restart."""
    templates: tuple[Dotted, ...] = ()
    """If given, `unless_set` is below these, and each that exists must have it."""
    avoid: Avoidance | None = None
    fixed_in: VersionText | None = None
    """An upgrade straight to this version, or past it, has no such restart."""

    def is_due(self, target: Version) -> bool:
        return not self.fixed_in or target < Version(self.fixed_in)


class OtherVersion(Frozen):
    version: VersionText
    why: str


class NoRollback(Frozen):
    """Upstream does not support going back to the previous version."""

    why: str
    source: str = ""


class Blueprint(Frozen):
    """Cluster-scoped objects of the chart, from which the product builds a workload's pods."""

    kind: str
    workload: Workload
    named_by: Dotted
    """The workload's field that names the object."""
    default: str


class Requirement(Frozen):
    """A ConfigMap that the controller reads from one place, wherever the release is."""

    config_map: str
    namespace: str
    key: str
    """It must hold a YAML mapping."""
    example: str
    """A text for that key which changes nothing."""
    otherwise: str
    """What happens without it."""


class Notes(Frozen):
    """Prose for a release note."""

    actions: tuple[str, ...] = ()
    """What the release asks of its users."""
    affected: str = ""
    how_to_tell: tuple[Advice, ...] = ()
    never: tuple[str, ...] = ()
    """What must never be run, and why."""


def _refuses_nothing(actions: tuple[PlanAction, ...]) -> tuple[PlanAction, ...]:
    if any(action.require for action in actions):
        raise ValueError("`require` belongs under `before`: afterwards it is too late to refuse")
    return actions


After = Annotated[tuple[PlanAction, ...], AfterValidator(_refuses_nothing)]


class ReleasePlan(Plan):
    kind: Literal["release"]
    release: Release
    operator: BundledOperator | None = None
    """Only for a chart that bundles another product's operator, and may render it in a new namespace."""
    pass_through: OtherVersion | None = None
    """The version that a release must have reached before it can go to this one."""
    skip: OtherVersion | None = None
    """Set if nobody should upgrade to exactly this version: the version to use instead."""
    no_rollback: NoRollback | None = None
    """Set if a release that has reached this version cannot go back to one before it."""
    takes_over: tuple[str, ...] = ()
    """Releases, by name or pattern, whose objects this one adopts if its chart renders them."""
    before: tuple[PlanAction, ...] = ()
    """What is done before Helm runs, in order."""
    after: After = ()
    """What is done once the new version runs."""
    by_hand: Advice | None = None
    """Set where `upgrade` cannot reach this release: why, and the command that does."""
    values: Values = Field(default_factory=Values)
    restarts: tuple[Restart, ...] = ()
    blueprints: tuple[Blueprint, ...] = ()
    """A workload restarts when the chart or its values change its blueprint."""
    requires: tuple[Requirement, ...] = ()
    """ConfigMaps that `upgrade` and `verify` check, since the pods become ready without them."""
    notes: Notes = Field(default_factory=Notes)
    steps: tuple[ReleaseStep, ...] = get_args(ReleaseStep)

    @field_validator("steps")
    @classmethod
    def _safe(cls, steps: tuple[str, ...]) -> tuple[str, ...]:
        return in_safe_order(steps, get_args(ReleaseStep), optional=())

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.operator and not (self.release.controller.deployment and self.release.chart_version):
            raise ValueError("`operator` goes with release.controller and release.chart_version")
        return self

    @property
    def bundled(self) -> BundledOperator:
        assert self.operator
        return self.operator

    @property
    def switches(self) -> set[str]:
        return {each.switch for each in (*self.values.subcharts, self.operator) if each}

    def sets(self, key: str, value: object) -> bool:
        pins = {each.key: each.was for each in self.values.flipped}
        pins |= {each.avoid.value: each.avoid.text for each in self.restarts if each.avoid}
        of_operator = (self.operator.namespace_value, self.operator.replicas_value) if self.operator else ()
        return key in of_operator or (key, value) in pins.items()

    @property
    def command(self) -> str:
        return self.command_for(self.release.chart_version or self.release.version)

    def command_for(self, version: str) -> str:
        return shlex.join(["llmaz-migrate", "upgrade", self.release.chart, "--version", version])

    @property
    def number(self) -> Version:
        return Version(self.release.version)

    @property
    def rank(self) -> tuple[int, ...]:
        return (0, *self.number.release)


class Route(Frozen):
    """The rule for versions to pass through."""

    through: Literal["minor"]
    required: bool
    """If so, an upgrade that skips one is refused. Otherwise that is a warning."""
    why: str
    source: str = ""


class ProductVersion(Frozen):
    """One version of a product. The fields after `source` are those of a release plan."""

    version: VersionText
    kubernetes: VersionRange = ""
    """The supported minor versions of Kubernetes, until a later entry gives others. Any other is a warning."""
    source: str = ""
    """The source of each of its actions that has none."""
    pass_through: OtherVersion | None = None
    skip: OtherVersion | None = None
    no_rollback: NoRollback | None = None
    takes_over: tuple[str, ...] = ()
    before: tuple[PlanAction, ...] = ()
    after: After = ()
    values: Values = Field(default_factory=Values)
    restarts: tuple[Restart, ...] = ()
    notes: Notes = Field(default_factory=Notes)

    @property
    def number(self) -> Version:
        return Version(self.version)


class ProductPlan(Plan):
    """What holds for every version of a chart, and the release plans of its versions. `name` is the chart's name."""

    kind: Literal["product"]
    version: VersionText = "1.0.0"
    description: str = ""
    steps: tuple[ReleaseStep, ...] = get_args(ReleaseStep)
    title: str = ""
    """The product's name in messages. Left out: the chart's."""
    chart: str = ""
    """The chart's OCI reference."""
    repository: str = ""
    """The URL of a Helm repository that has the chart."""
    homes: tuple[str, ...] = ()
    """A chart whose `home` (or, with none, `sources`) contains none of these is another maker's."""
    numbered_by: Literal["chart", "app"] = "chart"
    """Whether the versions here are the chart's `version` or its `appVersion`."""
    reviewed_from: VersionText
    reviewed_to: VersionText
    """An upgrade from before `reviewed_from`, or to beyond this version, says that no plan covers it."""
    route: Route | None = None
    no_rollback: NoRollback | None = None
    """Set if no upgrade can be rolled back."""
    restarts: tuple[PlanAction, ...] = ()
    """A `tell` for each restart that every new `appVersion` causes. Its `when` names the custom resources."""
    before: tuple[PlanAction, ...] = ()
    """`tell` and `require` actions for every upgrade."""
    versions: tuple[ProductVersion, ...] = ()
    """Oldest first. With `route`, every minor version needs an entry."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if unread := self.model_fields_set & {"applies_to", "parameters", "checks", "remedies", "steps", "afterwards"}:
            raise ValueError(f"a plan of the kind product has no `{min(unread)}`")
        if any(action.writes for action in self.before):
            raise ValueError("a product's `before` takes only `tell` and `require`. Put the rest under a version")
        if not all(action.tell and action.when and action.when.objects for action in self.restarts):
            raise ValueError("each of a product's `restarts` needs `tell` and `when.objects`")
        if self.numbered_by == "app" and not self.versions:
            raise ValueError("`numbered_by: app` needs at least one entry under `versions`")
        if Version(self.reviewed_to) < Version(self.reviewed_from):
            raise ValueError("`reviewed_to` is before `reviewed_from`")
        for earlier, later in pairwise(self.versions):
            if later.number <= earlier.number:
                raise ValueError(
                    f"`versions` has {later.version} after {earlier.version}. List each once, oldest first"
                )
        return self

    def is_chart(self, about: Obj) -> bool:
        """False if this Chart.yaml shows another maker, or a parent chart that has the product as a subchart."""
        if any(each.get("name") == self.name for each in about.get("dependencies") or ()):
            return False
        origin = str(about.get("home") or about.get("sources") or "").lower()
        return not (origin and self.homes) or any(home.lower() in origin for home in self.homes)

    @cached_property
    def plans(self) -> list[ReleasePlan]:
        return list(map(self._plan_of, self.versions))

    @property
    def actions(self) -> list[PlanAction]:
        of_versions = (action for plan in self.plans for action in (*plan.before, *plan.after))
        return [*self.restarts, *self.before, *of_versions]

    def _plan_of(self, entry: ProductVersion) -> ReleasePlan:
        def with_source(action: PlanAction) -> PlanAction:
            return action.model_copy(update={"source": action.source or entry.source})

        own = {name: value for name, value in entry if name not in ("version", "kubernetes", "source")}
        own |= {when: tuple(map(with_source, own[when])) for when in ("before", "after")}
        chart = self.chart or "CHART"
        return ReleasePlan(
            format=1,
            kind="release",
            name=f"{self.name[:40]}-v{entry.version}",
            version=self.version,
            description=f"Upgrade {self.title or self.name} to v{entry.version}",
            release=Release(product=self.name, version=entry.version, numbered_by=self.numbered_by, chart=chart),
            **own,
        )


def product_of(name: str) -> ProductPlan | None:
    plan = loader.at(path) if (path := loader.known_products().get(name)) else None
    return plan if isinstance(plan, ProductPlan) else None


def release_plans(product: str, *, only_own: bool = False) -> list[ReleasePlan]:
    """The product's release plans, oldest first. Of two for one version, the user's own wins."""
    described = None if only_own else product_of(product)
    documents = (
        one for one in loader.of_kind("release", only_own=only_own) if one.data["release"]["product"] == product
    )
    found = (*(described.plans if described else ()), *map(loader.from_document, documents))
    plans = {plan.number: plan for plan in found if isinstance(plan, ReleasePlan)}
    if len({bool(plan.operator) for plan in plans.values()}) > 1:
        raise BadInput(f"Some plans for {product} have `operator`, and others not.", "Give it to all of them.")
    return [plans[number] for number in sorted(plans)]


def products() -> dict[str, bool]:
    """The products that have plans, each with whether it bundles an operator."""
    found = {each.data["release"]["product"]: bool(each.data.get("operator")) for each in loader.of_kind("release")}
    return dict.fromkeys(loader.known_products(), False) | found


def plan_for_chart(about: Obj, plans: Sequence[ReleasePlan]) -> ReleasePlan:
    """The plan for an upgrade to the chart with this Chart.yaml. The actions of `plans` go into the snapshot."""
    chart, number = str(about.get("name")), number_of(about.get("version"), about.get("appVersion"), plans)
    return ReleasePlan(
        format=1,
        kind="release",
        name=re.sub("[^a-z0-9.-]", "-", f"upgrade-{chart.lower()}")[:63],
        version="1.0.0",
        description=f"Upgrade a release of the chart {chart}",
        release=Release(product=chart, version=f"{number.major}.{number.minor}.{number.micro}"),
        remedies={code: text for plan in plans if plan.number <= number for code, text in plan.remedies.items()},
    )


def number_of(chart_version: object, app_version: object, plans: Sequence[ReleasePlan]) -> Version:
    """A chart's version as its plans number it. A release candidate counts as its release."""
    by_app = any(plan.release.numbered_by == "app" for plan in plans)
    number = (by_app and chart_number(str(app_version))) or chart_number(str(chart_version))
    return Version(number.base_version if number else "0")


def known_version(text: str | Version, plans: Iterable[ReleasePlan]) -> Version:
    """Parses a version that a plan leads to or from. A number that is also a chart version needs its `v`."""
    plans, number = list(plans), str(text).removeprefix("v")
    if not plans[-1].operator and (any_version := chart_number(number)):  # such plans are only for some releases
        return any_version
    known = sorted({Version(name) for plan in plans for name in (plan.release.previous, plan.release.version)})
    version, chart = next((one for one in known if str(one) == number), None), in_chart(number, plans)
    if chart and chart.number != version and (version is None or text == number):
        product = chart.release.product
        holds = f"the chart {number}, which installs {product} v{chart.number}"
        if version is None:
            raise BadInput(f"{text} is the version of {holds}.", f"Give {product}'s version: v{chart.number}")
        raise BadInput(
            f"{number} can mean {product} v{number}, or {holds}.",
            f"Give {product}'s version with its v: v{chart.number} for that chart, or v{number}.",
        )
    if version is None:
        raise BadInput(
            f"There is no plan for the version {str(text)!r}.",
            f"Known versions: {', '.join(f'v{one}' for one in known)}. A newer one needs a newer llmaz-migrate.",
        )
    return version


def ends_of(start: str | Version | None, end: str | Version, plans: list[ReleasePlan]) -> tuple[Version, Version]:
    """Both versions, parsed. No `start` means the oldest release."""
    last = known_version(end, plans)
    chart = in_chart(str(start), plans)
    if chart and chart.number > last:  # as a chart version it would be a downgrade, so it means the product's
        start = f"v{start}"
    first = known_version(start or Version(plans[0].release.previous), plans)
    if last < first:
        raise downgrade(first, last)
    return first, last


def downgrade(installed: object, wanted: object) -> BadInput:
    return BadInput(
        f"v{wanted} is older than v{installed}, and a downgrade is not supported.",
        "To undo an upgrade that llmaz-migrate made: llmaz-migrate rollback --release NAME",
    )


def path_between(start: str | Version | None, end: str | Version, plans: list[ReleasePlan]) -> list[ReleasePlan]:
    """The plans after `start` (None: the oldest release), up to and including `end`."""
    first, last = ends_of(start, end, plans)
    return [plan for plan in plans if first < plan.number <= last]
