"""Helm as the client of repositories and registries: in parallel, with one deadline, and with a private cache."""

import re
import tempfile
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from llmaz_migrate.helm.program import Helm, HelmFailed, Workdir
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.sources.source import ChartVersion, NotThere, Unavailable
from llmaz_migrate.text.plain import load_values

T = TypeVar("T")
_AT_ONCE = 12  # for each server, so that one that hangs delays no other
_NOT_THERE = re.compile(
    r"(?<!credential )(?<!credentials )(?<!file )not found|name unknown|"
    r"locate (a version|any tags)|no chart version found",
    re.IGNORECASE,
)


class Client:
    def __init__(self, work: Workdir, seconds: float) -> None:
        self._work = work
        self._late = f"no response within {round(seconds, 1):g} s"
        self._deadline = time.monotonic() + seconds
        self._slots: dict[str, threading.Semaphore] = {}
        self._results: dict[Hashable, Future[Any]] = {}

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def folder(self) -> Path:
        """A new folder, which is deleted when this process ends."""
        return Path(tempfile.mkdtemp(dir=self._work.folder))

    def started(self, key: Hashable, work: Callable[[], T]) -> Callable[[], T]:
        """Starts `work`, once for each key. Returns a function that waits for its result until the deadline."""
        ours: Future[T] = Future()
        result: Future[T] = self._results.setdefault(key, ours)

        def run() -> None:
            try:
                ours.set_result(work())
            except Exception as failure:
                ours.set_exception(failure)

        def wait() -> T:
            try:
                return result.result(self.seconds_left)
            except TimeoutError:
                raise Unavailable(self._late) from None

        if result is ours:  # a daemon thread, so that a source that hangs does not delay the exit
            threading.Thread(target=run, daemon=True).start()
        return wait

    def helm(self, server: str, *words: str, cache: Path | None = None) -> str:
        """Helm's output. `cache` takes the place of the user's repository cache."""
        folder = str(cache or self.folder())
        try:
            with self._slots.setdefault(server, threading.Semaphore(_AT_ONCE)):
                return Helm(None, None).run(self._work, *words, HELM_REPOSITORY_CACHE=folder, HELM_CONTENT_CACHE=folder)
        except HelmFailed as failure:
            reason = failed_update(failure.output) or _shown(str(failure))
            raise (NotThere if _NOT_THERE.search(str(failure)) else Unavailable)(reason) from None

    def show(self, server: str, reference: str, version: str, *flags: str, cache: Path | None = None) -> ChartVersion:
        """The version that Helm chooses for `version`, which may be a range."""
        words = ["show", "chart", f"--version={version}", *flags, "--", reference]
        about: Obj = load_values(self.helm(server, *words, cache=cache))
        return ChartVersion(str(about["version"]), str(about.get("appVersion") or ""))


def failed_update(output: str) -> str:
    """The reason in the output of a `helm repo update` that failed, or empty."""
    found = re.search(r"Unable to get an update .*:\n\t(.*)", output)
    return _shown(found[1]) if found else ""


def _shown(message: str) -> str:
    """Without the paths of URLs, where some hosts put an access token."""
    return re.sub(r"(https?://[^/\s\"]+)/[^\s\"]*", r"\1", without_credentials(message))[:300].rstrip(".")
