"""Running the user's own `helm`, so that neither it nor its temporary files outlive this process."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import binary, storage
from llmaz_migrate.helm.storage import Driver
from llmaz_migrate.kube import overrides
from llmaz_migrate.model.redaction import without_credentials

_OLDEST = (3, 13)  # brought --labels and --dry-run=server
_INSTALL = "Install Helm 3.13 or later, or Helm 4, and put it first on the PATH."
# Leads Helm's process group. Its input closes when we die, even by SIGKILL.
_GUARD = 'read -r _; rm -rf "$1"; kill -KILL 0'
_SECONDS_TO_STOP = 5
_MAJORS: dict[str | None, int] = {}  # by the program's path, so that `helm version` runs once
# From 4.2.1 on, Helm tells of a pull from a registry on stdout, ahead of the YAML or JSON that was asked for.
_PULL_REPORT = re.compile(
    r"\A(?:Warning: chart media type .*\n)?Pulled: .*\nDigest: .*\n"
    r"(?:\S+ contains an underscore\.\n\n(?:.+\n)*?.*pulling from a registry\.\n)?"
)


class HelmFailed(Exception):
    """Helm exited with an error. The message is Helm's own."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output  # its stdout, which may hold secrets


@dataclass(frozen=True)
class Workdir:
    """A private folder, and a process group for the Helm that reads it."""

    folder: Path
    group: int

    def file(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


@contextmanager
def workdir() -> Iterator[Workdir]:
    folder = tempfile.mkdtemp(prefix="llmaz-migrate-")
    command = ["/bin/sh", "-c", _GUARD, "llmaz-migrate-guard", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0) as guard:
        yield Workdir(Path(folder), guard.pid)


@dataclass(frozen=True)
class Helm:
    kubeconfig: str | None
    context: str | None
    driver: Driver = "secret"

    def major(self) -> int:
        """Helm's major version. Raises BadInput if Helm is missing or too old."""
        if (program := shutil.which(binary.name())) in _MAJORS:
            return _MAJORS[program]
        try:
            said = self.ask("version", "--short")
        except HelmFailed as failure:
            raise BadInput(f"`helm version` failed: {failure}", _INSTALL) from None
        match = re.search(r"v(\d+)\.(\d+)", said)
        if not match or (int(match[1]), int(match[2])) < _OLDEST:
            raise BadInput(f"The helm on the PATH is too old, or no Helm: it says {said.strip()[:80]!r}.", _INSTALL)
        return _MAJORS.setdefault(program, int(match[1]))

    def default_namespace(self) -> str:
        """The namespace that Helm uses with no --namespace."""
        try:
            return self.ask("env", "HELM_NAMESPACE").strip()
        except HelmFailed as failure:
            raise BadInput(f"`helm env` failed: {failure}", "Give --namespace.") from None

    def require_flags(self, verb: str, flags: Sequence[str]) -> None:
        """Raises BadInput unless this Helm takes these flags. It parses them before it prints its help."""
        try:
            self.ask(verb, *flags, "--help")
        except HelmFailed as failure:
            raise BadInput(f"`helm {verb}` rejects a flag: {failure}", "Correct it, or leave it out.") from None

    def ask(self, *words: str) -> str:
        with workdir() as work:
            return self.run(work, *words)

    def run(self, work: Workdir, *words: str, pulse: Callable[[], None] = lambda: None, **variables: str) -> str:
        return _PULL_REPORT.sub("", self.outputs(work, *words, pulse=pulse, **variables)[0])

    def outputs(
        self, work: Workdir, *words: str, pulse: Callable[[], None] = lambda: None, **variables: str
    ) -> tuple[str, str]:
        """Helm's stdout and stderr."""
        if not (program := shutil.which(binary.name())):
            raise BadInput(f"There is no `{binary.name()}` on the PATH.", _INSTALL)
        cluster = {"--kubeconfig": self.kubeconfig, "--kube-context": self.context}
        # Helm's own variables would send it to another cluster than ours, or print values.
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("HELM_KUBE", "HELM_DEBUG"))}
        where = [*(f"{flag}={value}" for flag, value in cluster.items() if value), *overrides.current.flags]
        own = overrides.current.variables | binary.FROM_ENGINE | {storage.VARIABLE: self.driver}
        try:
            process = subprocess.Popen(
                [program, *where, *words],
                env=inherited | own | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                process_group=work.group,
            )
        except OSError as failure:
            raise BadInput(f"{program} cannot be run: {failure.strerror}.", _INSTALL) from None
        with process:
            output, stderr = _outputs(process, pulse)
        if process.returncode:
            raise HelmFailed(_error_in(stderr) or f"it exited with code {process.returncode}", output)
        return output, stderr


def _outputs(process: subprocess.Popen[str], pulse: Callable[[], None]) -> tuple[str, str]:
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=0.2)
            pulse()
    except BaseException:
        process.send_signal(signal.SIGTERM)  # lets an upgrade mark its revision as failed
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)
        process.kill()
        raise


def _error_in(stderr: str) -> str:
    """Helm's error message, without the patch that it quotes, which may hold a Secret."""
    error = stderr[max(stderr.rfind("Error: "), 0) :].removeprefix("Error: ")
    error = re.sub(r'(Invalid value: )"\{.*\}"', r"\1...", error)
    return " ".join(without_credentials(error).split())[:600]
