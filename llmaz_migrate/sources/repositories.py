"""Helm repositories: those that the user has added, and reading one."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import ChartFiles, archives_in
from llmaz_migrate.helm.flags import Flag
from llmaz_migrate.helm.program import Helm, HelmFailed
from llmaz_migrate.model.objects import dig
from llmaz_migrate.sources.client import Client, failed_update
from llmaz_migrate.sources.index import Entry, Index
from llmaz_migrate.sources.source import ChartVersion, NotThere, Repository, Unavailable, matching

_CHARTS_A_PULL = 10  # starting Helm costs more than a small download, and one Helm downloads one chart at a time
_UNNAMED = "source"
# Helm's flags, and the same settings in repositories.yaml.
_SETTINGS = {
    "--username": "username",
    "--password": "password",
    "--ca-file": "caFile",
    "--cert-file": "certFile",
    "--key-file": "keyFile",
}
_SWITCHES = {"--insecure-skip-tls-verify": "insecure_skip_tls_verify", "--pass-credentials": "pass_credentials_all"}


@dataclass(frozen=True)
class Configuration:
    """The user's repositories.yaml and repository cache. Neither is ever written."""

    file: Path
    cache: Path

    @staticmethod
    def of_user(given: Sequence[Flag]) -> "Configuration":
        try:
            variables = dict(re.findall(r'^(\w+)="(.*)"$', Helm(None, None).ask("env"), re.MULTILINE))
        except HelmFailed as failure:
            raise BadInput(f"`helm env` failed: {failure}", "Check your Helm.") from None
        file = flags.value_of(given, "--repository-config") or variables["HELM_REPOSITORY_CONFIG"]
        cache = flags.value_of(given, "--repository-cache") or variables["HELM_REPOSITORY_CACHE"]
        return Configuration(Path(file), Path(cache))

    @cached_property
    def repositories(self) -> list[Repository]:
        try:
            listed = dig(yaml.load(self.file.read_bytes(), yaml.CBaseLoader), "repositories", default=[])
            return [Repository(each["url"], each["name"]) for each in listed if listed != "null"]
        except FileNotFoundError:
            return []
        except (OSError, yaml.YAMLError, KeyError, TypeError):  # a parser's message may quote a password
            raise BadInput(f"{self.file} cannot be read.", "See why: helm repo list") from None

    def at(self, url: str) -> Repository:
        """The user's entry for that URL, which has the credentials, or else the plain URL."""
        return next((each for each in self.repositories if each.url.rstrip("/") == url.rstrip("/")), Repository(url))

    def may_have(self, repository: Repository, chart: str) -> bool:
        """By the list of charts in Helm's cache. True if there is none."""
        with suppress(OSError):
            return chart in (self.cache / f"{repository.name}-charts.txt").read_text(errors="replace").split()
        return True

    def cached_index(self, repository: Repository) -> Index | None:
        return _index_in(self.cache, repository.name) if repository.name else None


class RepositoryReader:
    """`wanted` are the charts, by name and version, that `files` will be asked for."""

    def __init__(
        self,
        client: Client,
        repository: Repository,
        given: Sequence[Flag],
        configuration: Configuration,
        wanted: Sequence[tuple[str, str]],
    ) -> None:
        self._client, self._wanted, self._url = client, wanted, repository.url
        self._name = repository.name or _UNNAMED
        self._cache, file = client.folder(), configuration.file
        if not repository.name:
            entry: dict[str, object] = {"name": _UNNAMED, "url": repository.url}
            entry |= {_SETTINGS[flag[0]]: flag[1] for flag in given if flag[0] in _SETTINGS}
            entry |= {setting: flags.is_on(given, name) for name, setting in _SWITCHES.items()}
            (file := self._cache / "repositories.yaml").write_text(json.dumps({"repositories": [entry]}))
        self._configured = f"--repository-config={file}"
        self._flags = [*flags.for_command(given, "fetch"), self._configured]
        self._index = client.started((self, "index"), self._downloaded)

    def versions(self, chart: str) -> list[Entry]:
        return self._client.started((self, chart), lambda: self._index().entries(chart))()

    def resolved(self, chart: str, version: str) -> ChartVersion:
        """`version` is exact, or a range."""
        if exact := matching(self.versions(chart), version):
            return exact
        return self._client.show(self._url, f"{self._name}/{chart}", version, *self._flags, cache=self._cache)

    def files(self, chart: str, version: str) -> ChartFiles:
        if not isinstance(entry := matching(self.versions(chart), version), Entry):
            raise NotThere(f"it lacks the version {version}")
        first = self._wanted.index((chart, version)) // _CHARTS_A_PULL * _CHARTS_A_PULL
        with suppress(Unavailable, NotThere):  # it may be another chart of the batch that failed
            batch = self._client.started((self, first), partial(self._pull, self._wanted[first:][:_CHARTS_A_PULL]))()
            if found := batch.get((chart, entry.version)):
                return found
        return next(iter(self._pull([(chart, version)]).values()))

    def _downloaded(self) -> Index:
        output = self._client.helm(self._url, "repo", "update", self._configured, "--", self._name, cache=self._cache)
        if not (index := _index_in(self._cache, self._name)):  # Helm 3 exits 0 all the same
            raise Unavailable(failed_update(output))
        return index

    def _pull(self, charts: Sequence[tuple[str, str]]) -> dict[tuple[str, str], ChartFiles]:
        """Helm parses the index for each chart, so it gets one that has only these. It still adds the credentials."""
        entries = ((chart, matching(self.versions(chart), version)) for chart, version in charts)
        listed = {
            f"chart{at}": [{"name": chart, "version": entry.version, "urls": entry.urls}]
            for at, (chart, entry) in enumerate(entries)
            if isinstance(entry, Entry)
        }
        cache, into = self._client.folder(), self._client.folder()
        (cache / f"{self._name}-index.yaml").write_text(json.dumps({"apiVersion": "v1", "entries": listed}))
        references = (f"{self._name}/{key}" for key in listed)
        words = ["pull", "--devel", f"--destination={into}", *self._flags, "--", *references]
        self._client.helm(self._url, *words, cache=cache)
        return {(str(each.chart.metadata.get("name")), each.version): each.chart for each in archives_in(into)}


def _index_in(cache: Path, name: str) -> Index | None:
    with suppress(OSError):
        return Index((cache / f"{name}-index.yaml").read_text("utf-8-sig", errors="replace"))
    return None
