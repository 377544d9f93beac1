"""Every built-in plan, and how it stands on a cluster."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.proposer import prepared
from llmaz_migrate.api.releases import NoSuchRelease, require_release
from llmaz_migrate.api.results import RunSummary
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.errors import BadInput, MigrateError, Refused
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.procedure import Setting, Settled
from llmaz_migrate.kinds.upgrade import installed
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan
from llmaz_migrate.kube.errors import Forbidden, OutOfTime
from llmaz_migrate.operators.product import image_version

State = Literal["to do", "unfinished", "done", "on request", "does not apply", "unknown"]
_FIRST_ANSWER_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Standing:
    plan: Plan
    state: State
    detail: str = ""
    command: str = ""


@dataclass(frozen=True, slots=True)
class Overview:
    standings: tuple[Standing, ...]
    versions: dict[str, Version]
    """By product, as far as live objects tell."""
    unknown_because: str = ""
    cluster: ClusterIdentity | None = None


def overview(migrator: Migrator, release: str | None = None) -> Overview:
    """Never fails for want of a cluster."""
    plans = loader.built_in_plans()
    releases = sorted((plan for plan in plans if isinstance(plan, ReleasePlan)), key=lambda plan: plan.number)
    plans = [*releases, *(plan for plan in plans if not isinstance(plan, ReleasePlan))]
    try:
        live = migrator.reading()
        cluster = _first_answer(live)
        if release:
            require_release(live, release)
        versions, runs = _versions(live, releases, release), _runs(migrator)
        return Overview(
            tuple(_standing(live, plan, versions, runs, release) for plan in plans), versions, cluster=cluster
        )
    except NoSuchRelease:
        raise
    except MigrateError as failure:
        return Overview(tuple(Standing(plan, "unknown") for plan in plans), {}, failure.cause)


def _first_answer(live: Reading) -> ClusterIdentity:
    deadline = live.clusters.home.deadline
    live.clusters.limit(deadline or time.monotonic() + _FIRST_ANSWER_SECONDS)
    try:
        return live.clusters.identity()
    except OutOfTime as failure:
        raise MigrateError(f"{live.clusters.home.endpoint.server} did not answer in time.") from failure
    finally:
        live.clusters.limit(deadline)


def _versions(live: Reading, releases: list[ReleasePlan], release: str | None) -> dict[str, Version]:
    latest = releases[-1]
    found = {latest.release.product: installed.installed_version(live, releases, release)}
    operator = installed.move_plan_of(latest).operator
    for deployment in installed.deployments(live, latest)[1][:1]:
        found[operator.name or latest.operator.plan] = image_version(deployment, operator.container)
    return {product: version for product, version in found.items() if version}


def _runs(migrator: Migrator) -> tuple[RunSummary, ...]:
    with suppress(Forbidden):  # the journal holds keys, so few may read it
        return migrator.runs()
    return ()


def _standing(
    live: Reading, plan: Plan, versions: dict[str, Version], runs: tuple[RunSummary, ...], release: str | None
) -> Standing:
    own = [run for run in runs if run.plan == plan.name and run.state != "rolled back"]
    if own and own[-1].state != "applied":
        return Standing(plan, "unfinished", f"Run {own[-1].id} stopped while {own[-1].state}.", "llmaz-migrate status")
    if isinstance(plan, ReleasePlan):
        return _of_release(live, plan, versions.get(plan.release.product))
    for product, wanted in plan.applies_to.items():
        if product in versions and not SpecifierSet(wanted).contains(versions[product], prereleases=True):
            return Standing(plan, "done" if own else "does not apply", f"It is for {product} {wanted}.")
    command = f"llmaz-migrate apply {plan.name}"
    try:
        procedure = prepared(plan, {}, Setting("", {}, release=release))
        found = procedure.discover(live)
    except BadInput as lacking:
        if own:
            return Standing(plan, "done", f"Run {own[-1].id}: {own[-1].title}.")
        return Standing(plan, "on request", lacking.remedy)
    except Forbidden as refusal:
        return Standing(plan, "unknown", refusal.cause)
    except Refused as refusal:
        return Standing(plan, "does not apply", refusal.cause)
    if isinstance(found, Settled):
        return Standing(plan, "done", found.text)
    if own and isinstance(plan, MovePlan):  # to another namespace than its default
        return Standing(plan, "done", f"Run {own[-1].id}: {own[-1].title}.")
    return Standing(plan, "to do", f"{procedure.outline(found, 'forward').title}.", command)


def _of_release(live: Reading, plan: ReleasePlan, version: Version | None) -> Standing:
    release = plan.release
    if not installed.deployments(live, plan)[0]:
        return Standing(plan, "does not apply", f"{release.product} is not installed.")
    if version is None:
        return Standing(plan, "unknown", f"No Deployment here tells a version of {release.product}.")
    if version >= plan.number:
        return Standing(plan, "done")
    if plan.by_hand:
        return Standing(plan, "to do", plan.by_hand.text)
    return Standing(plan, "to do", command=f"llmaz-migrate upgrade {release.chart} --version {release.chart_version}")
