"""Finds the source of each release's chart, and the versions that it has."""

import re
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Literal

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import ChartFiles
from llmaz_migrate.helm.flags import Flag
from llmaz_migrate.helm.program import workdir
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.sources.client import Client
from llmaz_migrate.sources.comparison import difference
from llmaz_migrate.sources.registries import RegistryReader
from llmaz_migrate.sources.repositories import Configuration, RepositoryReader
from llmaz_migrate.sources.source import (
    OCI,
    ChartVersion,
    NotThere,
    Origin,
    Repository,
    Source,
    Unavailable,
    matching,
    newest,
)

CREDENTIALS = ("--username", "--password", "--cert-file", "--key-file", "--pass-credentials")
_NOT_PASSED_ON = ("--repo", "--repository-cache", "--content-cache")


@dataclass(frozen=True)
class Place:
    """A chart as `helm upgrade` names it: a reference, and flags such as --repo."""

    reference: str = field(repr=False)
    flags: tuple[Flag, ...] = field(repr=False)
    origin: Origin
    is_guess: bool = True


@dataclass(frozen=True, eq=False)
class Query:
    chart: str
    installed: ChartVersion
    recorded: Obj = field(repr=False)
    """The release record. Empty if there is none."""
    places: Sequence[Place]
    has_stops: Callable[[ChartVersion], bool]
    """Whether the route to that version needs the versions in between, each of which costs a pull from a registry."""
    version: str = ""
    """The version or range asked for. Default: the newest."""


@dataclass(frozen=True)
class Answer:
    state: Literal["found", "unknown", "unreachable", "offline"]
    source: Source | None = None
    detail: str = ""
    target: ChartVersion | None = None
    """The version asked for. None if the source lacks it."""
    versions: Sequence[ChartVersion] = ()


def search(queries: Sequence[Query], given: Sequence[Flag], seconds: float, *, offline: bool = False) -> list[Answer]:
    """An answer for each query, within `seconds`. `given` are the user's Helm flags."""
    if not queries:
        return []
    try:
        configuration = Configuration.of_user(given)
        candidates = {query: _candidates(query, configuration, given) for query in queries}
    except BadInput as failure:
        return [Answer("unreachable", detail=f"{failure.cause} {failure.remedy}")] * len(queries)
    if offline:
        return _from_cache(candidates, configuration)
    with workdir() as work:
        return _Search(Client(work, seconds), configuration, candidates).answers()


def _candidates(query: Query, configuration: Configuration, given: Sequence[Flag]) -> list[Source]:
    """The one source that is certain, or else the guesses, best first."""
    named = list(filter(None, (_source_at(place, configuration, given) for place in query.places)))
    if certain := next((each for each in named if not each.is_guess), None):
        return [certain]
    # The cache may be older than the chart, so if no repository is known to have it, all are asked.
    every = configuration.repositories
    likely = [each for each in every if configuration.may_have(each, query.chart)] or every
    added = [Source(query.chart, each, "repository", flags=_for_guess(given)) for each in likely]
    # A repository that the user has added may be a mirror, so it takes precedence over the plans' public address.
    guesses: dict[tuple[str, Repository | None], Source] = {}
    for each in sorted((*named, *added), key=lambda each: ("journal", "repository", "plan").index(each.origin)):
        guesses.setdefault((each.chart, each.repository), each)
    return list(guesses.values())


def _source_at(place: Place, configuration: Configuration, given: Sequence[Flag]) -> Source | None:
    """None for a place that has no other versions, such as a file."""
    url = flags.value_of(place.flags, "--repo")
    own = (*_for_connection(place.flags), *(_for_guess(given) if place.is_guess else _for_connection(given)))
    source = partial(Source, origin=place.origin, is_guess=place.is_guess, flags=tuple(dict.fromkeys(own)))
    if url:
        return source(place.reference, configuration.at(url))
    if place.reference.startswith(OCI):
        return source(re.sub(r"(:[^/:@]+)?(@[^/]+)?$", "", place.reference), None)
    name, _, chart = place.reference.partition("/")
    return next((source(chart, each) for each in configuration.repositories if each.name == name), None)


def _for_connection(given: Iterable[Flag]) -> tuple[Flag, ...]:
    return tuple(flag for flag in given if flags.for_command([flag], "fetch") and flag[0] not in _NOT_PASSED_ON)


def _for_guess(given: Iterable[Flag]) -> tuple[Flag, ...]:
    """Credentials on the command line are never sent to a guess."""
    return tuple(flag for flag in _for_connection(given) if flag[0] not in CREDENTIALS)


def _from_cache(candidates: dict[Query, list[Source]], configuration: Configuration) -> list[Answer]:
    """From the indexes of the last `helm repo update`. A guess counts if it lists the installed version."""
    repositories = {each.repository for sources in candidates.values() for each in sources if each.repository}
    indexes = {each: index for each in repositories if (index := configuration.cached_index(each))}

    def answers(query: Query) -> Iterator[Answer]:
        for source in candidates[query]:
            try:
                versions = indexes[source.repository].entries(source.chart) if source.repository in indexes else []
            except Unavailable:
                continue
            same = matching(versions, query.installed.version)
            if not source.is_guess or (same and same.app_version == query.installed.app_version):
                yield Answer("offline", source, "", newest(versions, query.installed, devel=False), versions)
        yield Answer("offline")

    return [next(answers(query)) for query in candidates]


class _Search:
    def __init__(self, client: Client, configuration: Configuration, candidates: dict[Query, list[Source]]) -> None:
        self._client, self._configuration, self._candidates = client, configuration, candidates
        to_compare: dict[tuple[Repository, tuple[Flag, ...]], set[tuple[str, str]]] = {}
        for query, sources in candidates.items():
            for source in sources:
                if source.repository:
                    charts = to_compare.setdefault((source.repository, source.flags), set())
                    charts.update([(source.chart, query.installed.version)] if source.is_guess else [])
        self._readers = {
            key: RepositoryReader(client, *key, configuration, sorted(charts)) for key, charts in to_compare.items()
        }

    def answers(self) -> list[Answer]:
        for query, sources in self._candidates.items():
            for source in sources:
                self._started(query, source)
        return list(map(self._best, self._candidates))

    def _started(self, query: Query, source: Source) -> Callable[[], Answer]:
        ask = self._ask_repository if source.repository else self._ask_registry
        return self._client.started((query, source), partial(ask, query, source))

    def _best(self, query: Query) -> Answer:
        """Waits for a worse guess only if no better one is confirmed."""
        failed: list[Answer] = []
        for _, sources in groupby(self._candidates[query], lambda each: each.origin):
            answers = [self._answer(query, source) for source in sources]
            if found := [each for each in answers if each.state == "found"]:
                best = max(found, key=lambda each: (each.target or query.installed).rank)  # a mirror may lag
                is_newer = best.target and best.target.rank > query.installed.rank
                # Only the source of the last run can say that there is nothing newer.
                of_run = (each for each in failed if each.source and each.source.origin == "journal")
                return best if is_newer or query.version else next(of_run, best)
            failed += answers
        detail = " ".join(each.detail for each in failed if each.detail)
        worst = next((each for each in failed if each.state == "unreachable"), Answer("unknown"))
        return replace(worst, detail=detail or f"No GitOps owner, run, plan or Helm repository has {query.chart}.")

    def _answer(self, query: Query, source: Source) -> Answer:
        try:
            return self._started(query, source)()
        except NotThere as lack:
            return Answer("unknown", detail=f"{source}: {lack}." if str(lack) else "")
        except Unavailable as failure:
            detail = f"{source.repository or source} is unreachable: {failure}."
        except (tarfile.TarError, EOFError, yaml.YAMLError):
            detail = f"{source} is not a valid chart."
        added = source.repository if source.origin == "repository" else None
        if added and not self._configuration.may_have(added, source.chart):
            return Answer("unknown", detail=detail)
        return Answer("unreachable", source, detail)

    def _ask_repository(self, query: Query, source: Source) -> Answer:
        assert source.repository
        reader = self._readers[source.repository, source.flags]
        if not (versions := reader.versions(source.chart)):
            raise NotThere("" if source.origin == "repository" else "the repository has no such chart")
        _confirm(query, source, partial(reader.files, source.chart, query.installed.version))
        if query.version:
            return _resolved(source, partial(reader.resolved, source.chart, query.version), lambda _: versions)
        if not (target := newest(versions, query.installed, devel=flags.is_on(source.flags, "--devel"))):
            raise NotThere("it has only pre-releases")
        return Answer("found", source, "", target, versions)

    def _ask_registry(self, query: Query, source: Source) -> Answer:
        reader = RegistryReader(self._client, source, query.installed)
        _confirm(query, source, reader.files)

        def up_to(target: ChartVersion) -> list[ChartVersion]:
            return [target, *(reader.before(target) if query.has_stops(target) else ())]

        if query.version:
            return _resolved(source, partial(reader.resolved, query.version), up_to)
        target = reader.newest(devel=flags.is_on(source.flags, "--devel"))
        return Answer("found", source, "", target, up_to(target))


def _confirm(query: Query, source: Source, published: Callable[[], ChartFiles]) -> None:
    if source.is_guess and (part := difference(published(), query.recorded)):
        raise NotThere(f"its {query.installed.version} is not the installed chart, since {part} differs")


def _resolved(
    source: Source, resolve: Callable[[], ChartVersion], up_to: Callable[[ChartVersion], Sequence[ChartVersion]]
) -> Answer:
    try:
        target = resolve()
    except NotThere:
        return Answer("found", source)
    return Answer("found", source, "", target, up_to(target))
