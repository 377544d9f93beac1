"""Every built-in plan, and its state in a cluster."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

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
from llmaz_migrate.helm import releases
from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.kinds import bundling
from llmaz_migrate.kinds.procedure import PlanStatus, RunOptions, Settled, procedure_for
from llmaz_migrate.kube.errors import Forbidden, OutOfTime
from llmaz_migrate.model.subject import Selection

_FIRST_ANSWER_SECONDS = 3


@dataclass(frozen=True, slots=True)
class ReleaseLine:
    release: ReleaseSummary
    next_action: str
    """A command, or empty where no plan knows a later version."""


@dataclass(frozen=True, slots=True)
class Overview:
    statuses: tuple[PlanStatus, ...]
    versions: dict[str, Version]
    """By product, as far as live objects tell."""
    unknown_because: str = ""
    cluster: ClusterIdentity | None = None
    releases: tuple[ReleaseLine, ...] = ()


def overview(migrator: Migrator, release: str | None = None) -> Overview:
    """Succeeds even if no cluster can be reached."""
    from llmaz_migrate.kinds import charts

    plans = sorted(loader.known_plans(), key=lambda plan: plan.rank)
    try:
        live = migrator.reading()
        cluster = _first_answer(live)
        require_release(migrator, Selection(release))
        versions = charts.versions(live, release)
        runs = _runs(migrator)
        statuses = tuple(_status(live, plan, versions, runs, release) for plan in plans)
        return Overview(statuses, versions, "", cluster, tuple(_lines(live, release, statuses, runs)))
    except NoSuchRelease:
        raise
    except MigrateError as failure:
        return Overview(tuple(PlanStatus(plan, "unknown") for plan in plans), {}, failure.cause)


def _lines(
    live: Reading, name: str | None, statuses: Sequence[PlanStatus], runs: Sequence[RunSummary]
) -> Iterator[ReleaseLine]:
    with suppress(Forbidden):  # the records hold values, so few may read them
        found = releases.every(live, name)
        for each in found:
            advised = (one for one in statuses if not one.advised_against)
            due = [one.command for one in advised if (each.name, each.namespace) in one.releases]
            choice = f" {shlex.join(['--release', each.name, '-n', each.namespace])}"
            command = due[-1] + choice * any(one.chart == each.chart and one != each for one in found) if due else ""
            stuck = shlex.join(["helm", "history", each.name, "-n", each.namespace])
            states = (run.state for run in runs if (run.release, run.namespace) == (each.name, each.namespace))
            if {"applying", "rolling back"} & {*states}:
                yield ReleaseLine(each, f"llmaz-migrate status{choice}")
            else:
                yield ReleaseLine(each, command if each.status == "deployed" else stuck)


def _first_answer(live: Reading) -> ClusterIdentity:
    deadline = live.clusters.home.deadline
    live.clusters.limit(deadline or time.monotonic() + _FIRST_ANSWER_SECONDS)
    try:
        return live.clusters.identity()
    except OutOfTime as failure:
        raise MigrateError(f"{live.clusters.home.endpoint.server} did not answer in time.") from failure
    finally:
        live.clusters.limit(deadline)


def _runs(migrator: Migrator) -> tuple[RunSummary, ...]:
    with suppress(Forbidden):  # the journal holds keys, so few may read it
        return migrator.runs()
    return ()


def _status(
    live: Reading, plan: Plan, versions: dict[str, Version], runs: tuple[RunSummary, ...], release: str | None
) -> PlanStatus:
    own = [run for run in runs if run.plan == plan.name and run.state != "rolled back"]
    if own and own[-1].state != "applied":
        detail = f"Run {own[-1].id} {'is' if own[-1].lock_holder else 'stopped while'} {own[-1].state}."
        return PlanStatus(plan, "unfinished", detail, "llmaz-migrate status")
    done = own and PlanStatus(plan, "done", f"Run {own[-1].id}: {own[-1].title}.")
    run_options = RunOptions("", {}, release=release)
    try:
        if known := procedure_for(plan, run_options).status(live, versions):
            return known
    except Forbidden as refusal:
        return PlanStatus(plan, "unknown", refusal.cause)
    for product, wanted in plan.applies_to.items():
        if product in versions and not SpecifierSet(wanted).contains(versions[product], prereleases=True):
            return PlanStatus(plan, "done" if own else "does not apply", f"It is for {product} {wanted}.")
    try:
        procedure = prepared(plan, {}, run_options)
        found = procedure.discover(live)
    except BadInput as lacking:
        return done or PlanStatus(plan, "on request", lacking.remedy)
    except Forbidden as refusal:
        return PlanStatus(plan, "unknown", refusal.cause)
    except Refused as refusal:
        return PlanStatus(plan, "does not apply", refusal.cause)
    if isinstance(found, Settled):
        return PlanStatus(plan, "done", found.text)
    if done and procedure.once_is_enough:
        return done
    if plan.name == loader.DEFAULT_PLAN and not bundling.is_bundled(live, plan, Selection(release)):
        return PlanStatus(plan, "on request", f"{loader.DEFAULT_PRODUCT} did not install it, so no upgrade needs this.")
    title = procedure.outline(found, "forward").title
    return PlanStatus(plan, "to do", f"{title}.", f"llmaz-migrate apply {plan.name}")
