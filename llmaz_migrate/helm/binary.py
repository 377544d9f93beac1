"""Finding and starting the real Helm, when a `helm` on the PATH may be a link, copy or wrapper of `llmaz-helm`.

Every verb that `llmaz-helm` passes through imports this module, so it imports almost nothing.
"""

import os
import signal
import sys

TYPE_CHECKING = False  # importing `typing` takes a quarter of Python's own start-up
if TYPE_CHECKING:
    from typing import NoReturn

VARIABLE = "LLMAZ_HELM_BINARY"
_CALLER = "LLMAZ_HELM_CALLER"
_STARTED = "LLMAZ_HELM_STARTED"  # the programs that outer calls of `llmaz-helm` took for Helm
_IS_OURS = 86  # the exit code with which `llmaz-helm` answers a probe
FROM_ENGINE = {_CALLER: "engine"}


def name() -> str:
    """Helm's name on the PATH, or its path."""
    return os.environ.get(VARIABLE) or "helm"


def is_called_as_helm() -> bool:
    """Whether the engine or a probe meant to start Helm, and started this process."""
    return _CALLER in os.environ


def replace_this_process(words: list[str]) -> "NoReturn":
    """Executes Helm, which then has this process's streams, signals and exit code."""
    if os.environ.get(_CALLER) == "probe":
        sys.exit(_IS_OURS)
    started = os.environ.get(_STARTED, "").split(os.pathsep)
    for program in _candidates():
        # A program that led back here is either a wrapper of ours, or Helm with a plugin that calls `helm`.
        if program in started and _is_ours(program):
            continue
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec would keep that
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execve(program, [program, *words], os.environ | {_STARTED: os.pathsep.join([*started, program])})
        except OSError as failure:
            sys.exit(f"Error: {program} cannot be run: {failure.strerror}.\nReinstall Helm, or name it in {VARIABLE}.")
    sys.exit(
        f"Error: `{name()}` was not found, or is llmaz-helm itself.\n"
        f"Install Helm 3.13 or later on the PATH, or name the real Helm in {VARIABLE}."
    )


def _candidates() -> list[str]:
    folders = [""] if os.sep in name() else os.get_exec_path()
    paths = (os.path.abspath(os.path.join(folder, name())) for folder in folders)
    programs = (path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))
    return [program for program in programs if os.path.realpath(program) != os.path.realpath(sys.argv[0])]


def _is_ours(program: str) -> bool:
    import subprocess

    environment = os.environ | {_CALLER: "probe"}
    probe = subprocess.run([program, "version"], env=environment, input=b"", capture_output=True, check=False)
    return probe.returncode == _IS_OURS
