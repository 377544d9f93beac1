"""Which program a pod runs, by its image."""

import pkgutil
from collections.abc import Callable
from functools import cache

from llmaz_migrate.model.images import Image
from llmaz_migrate.sandbox import pki
from llmaz_migrate.sandbox.node.container import Container
from llmaz_migrate.sandbox.node.https import https

Program = Callable[[Container], int]

# The end of an image's name, with or without a tag, and MODULE:FUNCTION. `Sandbox(programs=...)` adds to it.
BUILT_IN = {"lws": "llmaz_migrate.sandbox.lws.manager:run"}


def program_for(image: str, programs: dict[str, str]) -> Program:
    parsed = Image.parse(image)
    names = (parsed.repository, f"{parsed.repository}:{parsed.tag}")
    for ending, name in programs.items():
        if any(each.endswith(ending) for each in names):
            program: Program = pkgutil.resolve_name(name)
            return program
    return _idle


def _idle(container: Container) -> int:
    """Does nothing. With a readiness probe it serves a webhook port, as another operator would."""
    if "readinessProbe" in container.spec:
        container.ports[9443] = https(container.folder, unrelated_certificate, {})
    container.stopping.wait()
    return 0


@cache
def unrelated_certificate() -> pki.KeyPair:
    return pki.issue(pki.authority("stranger"), "stranger.example")
