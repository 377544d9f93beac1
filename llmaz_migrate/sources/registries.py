"""A chart in an OCI registry. Helm cannot list its versions, but it resolves a range."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar

from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import ChartFiles, archives_in
from llmaz_migrate.sources.client import Client
from llmaz_migrate.sources.source import OCI, ChartVersion, NotThere, Source, Unavailable, matching, newest
from llmaz_migrate.sources.tags import tags_of

T = TypeVar("T")


class RegistryReader:
    def __init__(self, client: Client, source: Source, installed: ChartVersion) -> None:
        self._client, self._source, self._installed = client, source, installed
        self._host, _, self._path = source.chart.removeprefix(OCI).partition("/")
        self._flags = flags.for_command(source.flags, "fetch")
        self._has_v = installed.version.startswith("v")

    def newest(self, *, devel: bool) -> ChartVersion:
        if found := newest(self._tags, self._installed, devel=devel):
            return self._shown(found.version)
        candidates = []
        for versions in ("*", ">=0.0.0-0") if devel or self._installed.is_prerelease else ("*",):
            with suppress(NotThere):
                candidates.append(self._shown(versions))
        found = newest(candidates, self._installed, devel=devel)
        if self._has_v and not (found and found.rank >= self._installed.rank):
            raise Unavailable("its tags cannot be listed anonymously, and Helm ignores those that begin with v")
        if not found:
            raise NotThere("Helm finds no version there")
        return found

    def resolved(self, version: str) -> ChartVersion:
        """`version` is exact, or a range."""
        tag = matching(self._tags, version)
        return self._shown(tag.version if tag else version)

    def before(self, target: ChartVersion) -> Iterator[ChartVersion]:
        """The newest patch of each minor version below `target`, down to the installed one."""
        with suppress(NotThere):
            while (bound := target.rank.replace(patch=0, prerelease=None, build=None)) > self._installed.rank:
                tag = newest([each for each in self._tags if each.rank < bound], target, devel=False)
                found = self._shown(tag.version if tag else f"<{bound}")
                if found.rank >= bound:  # a tag on a chart of another version
                    return
                yield (target := found)

    def files(self) -> ChartFiles:
        """The installed version."""
        version = (matching(self._tags, self._installed.version) or self._installed).version
        return self._once(f"pull {version}", partial(self._pulled, version))

    def _pulled(self, version: str) -> ChartFiles:
        into = self._client.folder()
        words = ["pull", f"--version={version}", f"--destination={into}", *self._flags, "--", self._source.chart]
        self._client.helm(self._host, *words)
        return next(archives_in(into)).chart

    def _shown(self, version: str) -> ChartVersion:
        show = partial(self._client.show, self._host, self._source.chart, version, *self._flags)
        return self._once(f"show {version}", show)

    @cached_property
    def _tags(self) -> list[ChartVersion]:
        """Helm's ranges ignore a tag with a leading v, as cert-manager's have. Empty where Helm is left to choose."""
        listing = partial(tags_of, self._host, self._path, self._source.flags, self._client.seconds_left)
        tags = self._once("tags", listing) if self._has_v else []
        return [ChartVersion(tag.replace("_", "+")) for tag in tags if tag.count(".") >= 2]

    def _once(self, request: str, work: Callable[[], T]) -> T:
        """Releases of one chart share each request."""
        return self._client.started((self._source.chart, self._source.flags, request), work)()
