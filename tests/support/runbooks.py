"""Following a printed runbook as a person would: python -m tests.support.runbooks PAGE forward|back"""

import re
import subprocess
import sys
from pathlib import Path


def blocks(page):
    """The `sh` blocks by heading, in order: the forward ones, and those of the rollback."""
    forward, back = page.split("\n## Rollback\n")
    return [dict(re.findall(r"(?ms)^### (\S+)\n.*?^```sh\n(.*?)^```$", part)) for part in (forward, back)]


if __name__ == "__main__":
    for block in blocks(Path(sys.argv[1]).read_text())[sys.argv[2] == "back"].values():
        subprocess.run(["sh"], input=block, text=True, check=True)
