"""The real command in a process of its own, forked from a server that has done the imports.

As with any use of multiprocessing, a script that starts one needs `if __name__ == "__main__"`.
"""

import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from llmaz_migrate import cli
from llmaz_migrate.cli import dropin

_COMMANDS = {"llmaz-migrate": cli.main, "llmaz-helm": dropin.main}
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "pytest", "tests.support.preload"])
# An exit code is read from a pipe, and of two threads that poll at once, one gets 255. `start` polls every child.
_POLLING = threading.Lock()


class Forked:
    """Starts at once. It has no input, and appends its output to two files, which may be the same."""

    def __init__(self, arguments, environment, stdout, stderr, command="llmaz-migrate"):
        words = [command, *map(str, arguments)]
        self._process = _FORKS.Process(target=_main, args=(words, environment, stdout, stderr))
        with _POLLING:
            self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._process.pid

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        """With its children, as when the machine dies."""
        if self._poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.kill()

    def exit_code(self, within):
        """None if it still runs after `within` seconds."""
        multiprocessing.connection.wait([self._process.sentinel], within)
        return self._poll()

    def _poll(self):
        with _POLLING:
            return self._process.exitcode


def completed(arguments, environment, timeout=300, command="llmaz-migrate"):
    """Like `subprocess.run` with both streams captured as text."""
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as err:
        streams = Path(out.name), Path(err.name)
        with Forked(arguments, environment, *streams, command) as process:
            code = process.exit_code(within=timeout)
        stdout, stderr = (stream.read_text() for stream in streams)
    assert code is not None, f"{arguments} still runs after {timeout} s\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)


def _main(words, environment, stdout, stderr):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, (path, mode) in enumerate([(os.devnull, "r"), (stdout, "a"), (stderr, "a")]):
        with open(path, mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv = words
    _COMMANDS[words[0]]()
