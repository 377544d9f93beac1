"""An OCI repository's tags, by the distribution API and as an anonymous user. Helm has no command for that."""

import json
import re
import ssl
from collections.abc import Iterator, Sequence
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import Request, urlopen

from llmaz_migrate.helm import flags
from llmaz_migrate.helm.flags import Flag

_API_HOSTS = {"docker.io": "registry-1.docker.io"}
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?")


def tags_of(host: str, path: str, given: Sequence[Flag], seconds: float) -> list[str]:
    """Empty if they cannot be listed."""
    schemes = ["http"] if flags.is_on(given, "--plain-http") else ["https"]
    if _LOOPBACK.fullmatch(host):  # Helm 3 reaches a local registry without TLS, even with no flag
        schemes.append("http")
    for scheme in dict.fromkeys(schemes):
        try:
            tls = ssl.create_default_context(cafile=flags.value_of(given, "--ca-file") or None)
            return list(_pages(f"{scheme}://{_API_HOSTS.get(host, host)}/v2/{path}/tags/list", tls, seconds))
        except (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError):
            continue
    return []


def _pages(url: str, tls: ssl.SSLContext, seconds: float) -> Iterator[str]:
    def get(address: str, token: str = "") -> HTTPResponse:
        request = Request(address, headers={"Authorization": f"Bearer {token}"} if token else {})
        response: HTTPResponse = urlopen(request, timeout=seconds, context=tls)
        return response

    token = ""
    while url:
        try:
            response = get(url, token)
        except HTTPError as refusal:  # public registries want a token too, and give it to anybody
            challenge = dict(re.findall(r'(\w+)="([^"]*)"', refusal.headers.get("WWW-Authenticate", "")))
            if token or not (realm := challenge.pop("realm", "")).startswith(("http://", "https://")):
                raise
            with get(f"{realm}?{urlencode(challenge)}") as issued:
                granted = json.load(issued)
            response = get(url, token := granted.get("token") or granted["access_token"])
        with response:
            yield from json.load(response)["tags"] or ()
        following = re.search(r"<([^>]+)>", response.headers.get("Link", ""))
        url = urljoin(url, following[1]) if following else ""
