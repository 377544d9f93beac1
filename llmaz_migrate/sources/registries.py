"""A chart in an OCI registry. Helm has no command that lists its versions, but it resolves a range."""

import json
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import Request, urlopen

from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Archive, ChartFiles
from llmaz_migrate.sources.client import Client
from llmaz_migrate.sources.source import OCI, ChartVersion, NotThere, Source, matching, newest

_API_HOSTS = {"docker.io": "registry-1.docker.io"}


class RegistryReader:
    def __init__(self, client: Client, source: Source, installed: ChartVersion) -> None:
        self._client, self._source, self._installed = client, source, installed
        self._flags = flags.for_command(source.flags, "fetch")

    def newest(self, *, devel: bool) -> ChartVersion:
        if found := newest(self._tags, self._installed, devel=devel):
            return self._shown(found.version)
        candidates = []
        for versions in ("*", ">=0.0.0-0") if devel or self._installed.is_prerelease else ("*",):
            with suppress(NotThere):
                candidates.append(self._shown(versions))
        if not (found := newest(candidates, self._installed, devel=devel)):
            raise NotThere("Helm finds no version there. It ignores tags that begin with v")
        return found

    def resolved(self, version: str) -> ChartVersion:
        """`version` is exact, or a range."""
        tag = matching(self._tags, version)
        return self._shown(tag.version if tag else version)

    def before(self, target: ChartVersion) -> Iterator[ChartVersion]:
        """The newest patch of each minor version below `target`, down to the installed one."""
        with suppress(NotThere):
            while (bound := target.rank.replace(patch=0, prerelease=None, build=None)) > self._installed.rank:
                tag = newest((each for each in self._tags if each.rank < bound), target, devel=False)
                found = self._shown(tag.version if tag else f"<{bound}")
                if found.rank >= bound:  # a tag on a chart of another version
                    return
                yield (target := found)

    def files(self) -> ChartFiles:
        """The installed version."""
        into, tag = self._client.folder(), matching(self._tags, self._installed.version) or self._installed
        self._client.helm("pull", f"--version={tag.version}", f"--destination={into}", *self._flags, "--", self._chart)
        return Archive(next(path for path in into.iterdir() if path.suffix != ".prov").read_bytes()).chart

    @property
    def _chart(self) -> str:
        return self._source.chart

    def _shown(self, version: str) -> ChartVersion:
        key = self._chart, self._source.flags, version
        return self._client.started(key, lambda: self._client.show(self._chart, version, *self._flags))()

    @cached_property
    def _tags(self) -> list[ChartVersion]:
        """Helm's ranges ignore a tag with a leading v, as cert-manager's have. Empty where Helm is left to choose."""
        if self._installed.version.startswith("v"):
            with suppress(OSError, HTTPException, ValueError, KeyError):
                return [ChartVersion(tag.replace("_", "+")) for tag in self._listed() if tag.count(".") >= 2]
        return []

    def _listed(self) -> Iterator[str]:
        """By the OCI distribution API, as an anonymous user."""
        host, _, path = self._chart.removeprefix(OCI).partition("/")
        scheme = "http" if flags.is_on(self._source.flags, "--plain-http") else "https"
        url, token = f"{scheme}://{_API_HOSTS.get(host, host)}/v2/{path}/tags/list", ""
        while url:
            try:
                response = self._get(url, token)
            except HTTPError as refusal:
                challenge = dict(re.findall(r'(\w+)="([^"]*)"', refusal.headers.get("WWW-Authenticate", "")))
                if token or not (realm := challenge.pop("realm", "")).startswith((f"{scheme}://", "https://")):
                    raise
                with self._get(f"{realm}?{urlencode(challenge)}", "") as issued:
                    granted = json.load(issued)
                token = granted.get("token") or granted["access_token"]
                response = self._get(url, token)
            with response:
                yield from json.load(response)["tags"] or ()
            following = re.search(r"<([^>]+)>", response.headers.get("Link", ""))
            url = urljoin(url, following[1]) if following else ""

    def _get(self, url: str, token: str) -> HTTPResponse:
        authorities = flags.value_of(self._source.flags, "--ca-file") or None
        request = Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
        tls = ssl.create_default_context(cafile=authorities)
        response: HTTPResponse = urlopen(request, timeout=self._client.seconds_left, context=tls)
        return response
