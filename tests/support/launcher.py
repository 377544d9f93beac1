"""`llmaz-helm` as a program, from the entry point that pyproject.toml declares, with no need to install it."""

import sys
import tomllib

from tests.support.cluster import ROOT

# It imports `re`, as the script that pip writes does.
_SCRIPT = """#!{python}
import re
import sys
sys.path.insert(0, {root!r})
from {module} import {function}
sys.exit({function}())
"""


def launcher(folder, name="llmaz-helm"):
    entry_point = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["llmaz-helm"]
    module, function = entry_point.split(":")
    return program(
        folder / name, _SCRIPT.format(python=sys.executable, root=str(ROOT), module=module, function=function)
    )


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path
