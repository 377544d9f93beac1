"""Every release with its newest version, and every plan with its state, in one cluster or in many."""

import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from llmaz_migrate.api.fleet import in_parallel
from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.proposer import prepared
from llmaz_migrate.api.releases import NoSuchRelease, require_release
from llmaz_migrate.api.results import RunSummary
from llmaz_migrate.api.routes import SECONDS_FOR_SOURCES, Found, find_releases
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.errors import BadInput, MigrateError, Refused
from llmaz_migrate.helm.flags import Flag
from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.kinds import bundling, charts
from llmaz_migrate.kinds.charts import Hop
from llmaz_migrate.kinds.procedure import PlanStatus, RunOptions, Settled, procedure_for
from llmaz_migrate.kube.errors import Forbidden, OutOfTime
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.sources.search import Answer, Query, search
from llmaz_migrate.sources.source import Source

_FIRST_ANSWER_SECONDS = 3
_SECONDS_A_CLUSTER = 30


@dataclass(frozen=True, slots=True)
class ReleaseLine:
    release: ReleaseSummary
    state: Literal["up to date", "behind", "unknown", "unreachable", "offline"]
    """The last three are about the chart's source."""
    is_behind: bool
    """Also if only a plan, or Helm's cache, knows a newer version."""
    source: Source | None
    newest: str
    route: tuple[Hop, ...]
    detail: str
    next_action: str
    """A command, or empty."""


@dataclass(frozen=True, slots=True)
class Overview:
    statuses: tuple[PlanStatus, ...]
    versions: dict[str, Version]
    """By product, as far as live objects tell."""
    unknown_because: str = ""
    cluster: ClusterIdentity | None = None
    releases: tuple[ReleaseLine, ...] = ()
    releases_unknown_because: str = ""

    @property
    def is_complete(self) -> bool:
        """Whether the cluster, its releases and their known sources could all be read."""
        unreachable = any(line.state == "unreachable" for line in self.releases)
        return not (self.unknown_because or self.releases_unknown_because or unreachable)


@dataclass(frozen=True)
class Listing:
    """The options of `list`."""

    release: str | None = None
    offline: bool = False
    helm_flags: tuple[Flag, ...] = ()
    timeout: float | None = None
    began: float = field(default_factory=time.monotonic)

    def answers(self, found: Sequence[Found]) -> dict[Query, Answer]:
        # The rest of the time is for the plans' conditions, which read the cluster again.
        seconds = 0.8 * (self.began + self.timeout - time.monotonic()) if self.timeout else SECONDS_FOR_SOURCES
        queries = [each.query for each in found]
        return dict(zip(queries, search(queries, self.helm_flags, max(0, seconds), offline=self.offline), strict=True))


@dataclass(frozen=True)
class _Cluster:
    """What is known before any source is asked."""

    of_plans: Callable[[], Overview]  # waits for the plans' states, which are read while the sources are asked
    found: Sequence[Found] = ()
    runs: Sequence[RunSummary] = ()
    unreadable_because: str = ""

    def with_answers(self, answers: Mapping[Query, Answer], context: str = "") -> Overview:
        lines = (self._line(each, answers[each.query], context) for each in self.found)
        return replace(self.of_plans(), releases=tuple(lines), releases_unknown_because=self.unreadable_because)

    def _line(self, found: Found, answer: Answer, context: str) -> ReleaseLine:
        release, route = found.release, found.hops(answer)
        advised = (one for one in self.of_plans().statuses if not one.advised_against)
        by_plans = [one.command for one in advised if (release.name, release.namespace) in one.releases]
        is_behind = bool(route or (answer.state != "found" and (by_plans or found.router.has_later_plan)))
        command = self._command(found, route, by_plans if answer.state != "found" else [])
        if command and context:
            command += f" {'--kube-context' if command.startswith('helm') else '--context'} {shlex.quote(context)}"
        state = answer.state if answer.state != "found" else "behind" if route else "up to date"
        newest = answer.target.version if answer.target else ""
        return ReleaseLine(release, state, is_behind, answer.source, newest, route, answer.detail, command)

    def _command(self, found: Found, route: Sequence[Hop], by_plans: Sequence[str]) -> str:
        release, others = found.release, [each.release for each in self.found if each is not found]
        where = ["-n", release.namespace]
        choice = f" {shlex.join(['--release', release.name, *where])}"
        states = {run.state for run in self.runs if (run.release, run.namespace) == (release.name, release.namespace)}
        if states & {"applying", "rolling back"}:
            return f"llmaz-migrate status{choice}"
        if release.status != "deployed":
            return shlex.join(["helm", "history", release.name, *where])
        if route:
            applying = [] if found.has_record else ["--apply-objects"]
            return shlex.join(["llmaz-migrate", "upgrade", release.name, *where, *applying])
        return by_plans[-1] + choice * any(each.chart == release.chart for each in others) if by_plans else ""


def overview(migrator: Migrator, listing: Listing) -> Overview:
    """Succeeds even if no cluster can be reached."""
    try:
        live = migrator.reading()
        _first_answer(live)
        cluster = _read(migrator, live, listing.release)
        if not cluster.found:
            require_release(migrator, Selection(listing.release))
        return cluster.with_answers(listing.answers(cluster.found))
    except NoSuchRelease:
        raise
    except MigrateError as failure:
        return _unknown(failure)


def of_fleet(contexts: Sequence[str], migrator_for: Callable[[str], Migrator], listing: Listing) -> dict[str, Overview]:
    """By context. Each source is read once for all of them."""

    def read(context: str) -> _Cluster:
        migrator = migrator_for(context)
        return _read(migrator, migrator.reading(), listing.release)

    def finish(context: str) -> Overview:
        if isinstance(cluster := clusters[context], MigrateError):
            raise cluster
        return cluster.with_answers(answers, context)

    seconds = listing.timeout / 2 if listing.timeout else _SECONDS_A_CLUSTER
    clusters = in_parallel(contexts, read, seconds)
    answers = listing.answers([one for each in clusters.values() if isinstance(each, _Cluster) for one in each.found])
    results = in_parallel(contexts, finish, seconds)
    return {context: _unknown(each) if isinstance(each, MigrateError) else each for context, each in results.items()}


def _plans() -> list[Plan]:
    return sorted(loader.known_plans(), key=lambda plan: plan.rank)


def _unknown(failure: MigrateError) -> Overview:
    return Overview(tuple(PlanStatus(plan, "unknown") for plan in _plans()), {}, failure.cause)


def _read(migrator: Migrator, live: Reading, release: str | None) -> _Cluster:
    identity, runs = live.clusters.identity(), _runs(migrator)

    def of_plans() -> Overview:
        versions = charts.versions(live, release)
        return Overview(
            tuple(_status(live, plan, versions, runs, release) for plan in _plans()), versions, "", identity
        )

    try:
        found = find_releases(migrator, live, Selection(release))
    except Forbidden as refusal:  # the records hold values, so few may read them
        return _Cluster(of_plans, unreadable_because=refusal.message)
    return _Cluster(live.started(of_plans), found, runs)


def _first_answer(live: Reading) -> None:
    deadline = live.clusters.home.deadline
    live.clusters.limit(deadline or time.monotonic() + _FIRST_ANSWER_SECONDS)
    try:
        live.clusters.identity()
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
