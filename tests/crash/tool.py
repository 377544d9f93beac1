"""The real command, which a test may watch, signal and kill while it runs."""

import tempfile
from pathlib import Path

from tests.support.forked import Forked


class Tool(Forked):
    """Starts at once, with an empty home folder."""

    def __init__(self, cluster, *arguments, kubeconfig=None, **env):
        environment = cluster.environment(KUBECONFIG=str(kubeconfig or cluster.kubeconfig), **env)
        self._log = Path(tempfile.mkdtemp(dir=Path(environment["HOME"]).parent), "output")
        self._log.touch()
        super().__init__(arguments, environment, self._log, self._log)

    @property
    def output(self):
        """Both streams, so far."""
        return self._log.read_text()

    def wait(self, expect=0, seconds=300):
        """`expect` is the exit code, or None for any."""
        code = self.exit_code(within=seconds)
        self.kill()
        assert code is not None, f"still running after {seconds} s:\n{self.output}"
        assert expect in (None, code), f"exited {code}:\n{self.output}"
        assert "Traceback" not in self.output, self.output
        return code


def run(cluster, *arguments, expect=0, **options):
    """The output."""
    with Tool(cluster, *arguments, **options) as tool:
        tool.wait(expect)
        return tool.output
