"""The first block of a page: it writes the functions that the other blocks call."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from llmaz_migrate.kinds.move.user_edits import BOOKKEEPING_KEYS, CONTROLLER_MANAGERS
from llmaz_migrate.model import marks
from llmaz_migrate.model.leases import FENCE_HOLDER, FENCE_SECONDS
from llmaz_migrate.runbook.shell_words import NEWLINE_DEFINITION, word

TOOLS = Path(__file__).parent / "tools"
_JQ_CONSTANTS = {
    "run_mark": marks.CREATED_BY_RUN,
    "former_holder_mark": marks.FORMER_HOLDER,
    "keep_mark": next(iter(marks.KEEP)),
    "controller_managers": CONTROLLER_MANAGERS,
    "bookkeeping_keys": BOOKKEEPING_KEYS,
    "fence_holder": FENCE_HOLDER,
    "fence_seconds": FENCE_SECONDS,
}
FIRST = "tools"


def installing(folder: str, settings: Mapping[str, object], used_by: str) -> str:
    """Only the functions that `used_by` reaches, so that a small plan has a small page."""
    variables = [NEWLINE_DEFINITION, *(f"{name}={word(str(value))}" for name, value in settings.items())]
    start = "\n".join(["set -eu", "umask 077", f'work="$HOME/{folder}"', *variables, f"manager={marks.FIELD_MANAGER}"])
    texts = (text for path in sorted(TOOLS.glob("*.sh")) for text in path.read_text().strip().split("\n\n"))
    functions = _reached({re.findall(r"(?m)^(\w+)\(\)", text)[0]: text for text in texts}, used_by)
    constants = [f"def {name}: {json.dumps(value)};" for name, value in _JQ_CONSTANTS.items()]
    definitions = [*constants, *re.split(r"\n(?=def )", (TOOLS / "tools.jq").read_text().strip())]
    filters = _reached({re.findall(r"def (\w+)", text)[0]: text for text in definitions}, "".join(functions) + used_by)
    return "\n".join(
        [
            "set -eu",
            "umask 077",
            "for tool in kubectl helm openssl jq gzip base64; do",
            '  command -v "$tool" > /dev/null || { echo "FAILED: $tool is not installed." >&2; exit 1; }',
            "done",
            f'mkdir -p "$HOME/{folder}"',
            f'cd "$HOME/{folder}"',
            "cat > tools.sh << 'SHELL'",
            "\n\n".join([start, *functions]),
            "SHELL",
            "cat > tools.jq << 'JQ'",
            *filters,
            "JQ",
            f"[ -e last ] || echo {FIRST} > last",
            f'echo "{FIRST}: done"',
        ]
    )


def _reached(definitions: Mapping[str, str], text: str) -> list[str]:
    names: set[str] = set()
    while new := definitions.keys() & set(re.findall(r"\w+", re.sub(r"(?m)^ *#.*", "", text))) - names:
        names |= new
        text = "\n".join(definitions[name] for name in new)
    return [definition for name, definition in definitions.items() if name in names]
