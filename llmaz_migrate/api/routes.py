"""Each release's newest version, and the route there."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from llmaz_migrate.api.history import reopened
from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.errors import BadInput, MigrateError, Refused
from llmaz_migrate.gitops import published
from llmaz_migrate.gitops.published import Published
from llmaz_migrate.helm import flags, records, releases, revisions
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.kinds.charts import Hop, Router
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.findings import with_skipped
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import ReleaseName, Selection
from llmaz_migrate.model.words import some, suggest
from llmaz_migrate.sources.search import CREDENTIALS, Answer, Place, Query, search
from llmaz_migrate.sources.source import ChartVersion, Source, matching

SECONDS_FOR_SOURCES = 30.0


@dataclass(frozen=True)
class Found:
    """A release, with what the cluster says of its chart's source."""

    router: Router = field(repr=False)
    query: Query
    has_record: bool
    unfinished: tuple[Run, Chart] | None = field(repr=False)

    @property
    def release(self) -> ReleaseSummary:
        return self.router.release

    def hops(self, answer: Answer) -> tuple[Hop, ...]:
        """The upgrades that are left, the unfinished one first. Empty if the release is not behind."""
        router, versions = self.router, answer.versions
        # An Application's status has no appVersion.
        start = router.installed if self.has_record else matching(versions, self.release.chart_version)
        start, hops = start or router.installed, list[Hop]()
        if self.unfinished:
            run, chart = self.unfinished
            start = ChartVersion(chart.version, dig(run.plan, "release", "version", default=""))
            hops.append(Hop(chart.version, why=f"run {run.id} is unfinished"))
        if answer.target and answer.target.rank > start.rank:
            target = answer.target if self.query.version else router.advised(answer.target, versions)
            hops += router.hops(start, target, versions)
        return tuple(hops)


@dataclass(frozen=True)
class Route:
    release: ReleaseSummary
    source: Source
    hops: tuple[Hop, ...]


def find_releases(migrator: Migrator, live: Live, selection: Selection) -> list[Found]:
    """The Helm releases, and the charts that Argo CD renders. Raises Forbidden if the records may not be listed."""
    recorded = releases.every(live, selection.release, selection.namespace)
    owners, runs = published.by_release(live), _latest_runs(migrator)
    keys = {(each.name, each.namespace) for each in recorded}
    rendered = {key: each for key, each in owners.items() if each.synced_version and selection.has(key)}
    summaries = [*recorded, *(_rendered(key, each, runs.get(key)) for key, each in rendered.items() if key not in keys)]
    live.read_ahead(partial(records.find_history, name=name, namespace=namespace) for name, namespace in keys)
    found = []
    for release in sorted(summaries):
        key = release.name, release.namespace
        record = _record_of(live, release) if key in keys else {}
        about = dig(record, "chart", "metadata", default={"name": release.chart})
        router = Router(live, release, about, record.get("config") or {})
        latest = runs.get(key)
        places = tuple(_places(router, record, owners.get(key), latest))
        query = Query(release.chart, router.installed, record, places, router.has_stops)
        found.append(Found(router, query, key in keys, latest if latest and not latest[0].finished else None))
    return found


def route_for(
    migrator: Migrator, selection: Selection, version: str | None, helm_flags: Sequence[str], seconds: float
) -> Route:
    """The route of the selected release to `version`, by default the newest. It has at least one hop."""
    given, found = flags.validated(helm_flags), _chosen(migrator, selection)
    found = replace(found, query=replace(found.query, version=version or ""))
    release, (answer,) = found.release, search([found.query], given, seconds)
    with_chart = (
        f"Name its chart: {shlex.join(['llmaz-migrate', 'upgrade', release.name, 'CHART', '-n', release.namespace])}"
    )
    if found.unfinished and not (answer.source and answer.source.origin == "journal"):
        run, chart = found.unfinished
        raise Refused(
            f"Run {run.id} ({run.title}) is unfinished, and its chart {chart.shown} is in no known repository.",
            f"Finish it first: llmaz-migrate apply {run.id}",
        )
    if answer.state == "unreachable":
        raise MigrateError(f"The source of {release} cannot be read. {answer.detail}", f"Try again later. {with_chart}")
    if not (source := answer.source):
        cause = f"The source of the chart of {release} is unknown. {answer.detail}"
        raise BadInput(cause, f"{with_chart}\nOr add its repository with `helm repo add`.")
    if source.is_guess and (secret := [flag[0] for flag in given if flag[0] in CREDENTIALS]):
        raise BadInput(f"{some(secret)} would be sent to {source}, which you have not named.", with_chart)
    if not (target := answer.target):
        raise BadInput(
            f"{source} has no version {version}.", f"See the newest: llmaz-migrate list --release {release.name}"
        )
    if version and found.unfinished and target.rank < ChartVersion(found.unfinished[1].version).rank:
        return Route(release, source, (Hop(target.version),))  # which the unfinished run blocks
    # With no newer version, a run still applies new values, or refuses a downgrade.
    same = target if version else matching(answer.versions, release.chart_version) or found.router.installed
    hops = found.hops(answer) or (Hop(same.version),)
    skipped = migrator._run_options.skipped_checks
    return Route(release, source, tuple(replace(hop, findings=with_skipped(hop.findings, skipped)) for hop in hops))


def _chosen(migrator: Migrator, selection: Selection) -> Found:
    live = migrator.reading()
    found = find_releases(migrator, live, selection)
    if len(found) > 1:
        listed = some((each.release for each in found), 20)
        raise Refused(f"Several releases are named {selection.release}: {listed}.", "Choose one with -n NAMESPACE.")
    if found:
        return found[0]
    others: list[ReleaseSummary] = []
    with suppress(Forbidden):
        others = releases.every(live)
    where = f" in {selection.namespace}" if selection.namespace else ""
    raise BadInput(
        f"{selection.release} is neither a chart nor a Helm release{where}."
        f"{suggest(selection.release or '', {each.name for each in others} - {selection.release})} "
        f"Found: {some(others, 20) or 'none'}.",
        "Check the context and -n, or the chart's path.",
    )


def _latest_runs(migrator: Migrator) -> dict[ReleaseName, tuple[Run, Chart]]:
    """Each release's latest upgrade that was not rolled back, or else its latest."""
    found = {}
    with suppress(Forbidden):  # the journal holds keys, so few may read it
        for run in sorted(migrator._proposer().history.runs, key=lambda run: run.state != "rolled back"):
            with suppress(MigrateError):
                if run.plan["kind"] == "release" and isinstance(
                    chart := getattr(reopened(run)[1], "chart", None), Chart
                ):
                    found[chart.release, chart.namespace] = run, chart
    return found


def _rendered(key: ReleaseName, owner: Published, latest: tuple[Run, Chart] | None) -> ReleaseSummary:
    """A paused Application still names the version that it synced before our run."""
    is_ours = latest and latest[0].state == "applied" and latest[0].started_at > owner.synced_at
    return ReleaseSummary(
        *key, "deployed", owner.chart, latest[1].version if latest and is_ours else owner.synced_version
    )


def _record_of(live: Live, release: ReleaseSummary) -> Obj:
    """Empty if it is damaged."""
    with suppress(MigrateError):
        if revision := records.current_revision(records.find_history(live, release.name, release.namespace)):
            return records.read(live, revision)[1].release
    return {}


def _places(router: Router, record: Obj, owner: Published | None, latest: tuple[Run, Chart] | None) -> Iterator[Place]:
    of_run = None
    if latest:
        run, chart = latest
        # Somebody may have installed a fork since, even of the same version. A repository's name is local to a machine.
        is_current = run.state == "applied" and revisions.signature(run.id) in records.Record(record).description
        is_address = "://" in chart.reference or flags.value_of(chart.flags, "--repo")
        dropped = ("--devel", *(() if is_address else CREDENTIALS))
        kept = tuple(flag for flag in chart.flags if flag[0] not in dropped)
        of_run = Place(chart.reference, kept, "journal", run.finished and not (is_current and is_address))
        if not run.finished:  # it continues with the chart that it began with
            yield of_run
    if owner:
        yield Place(owner.reference, owner.flags, "owner", is_guess=False)
    if of_run:
        yield of_run
    for reference, url in router.known.places:
        yield Place(reference, (("--repo", url),) if url else (), "plan")
