"""Whether a published chart is the one in a release record. Its name and version do not tell: forks keep both."""

import base64
import codecs

from llmaz_migrate.helm.chart import ChartFiles
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.text import paths


def difference(published: ChartFiles, recorded: Obj) -> str:
    """The first part that differs, or empty. `recorded` is the record's `chart`, which has no subcharts."""
    for key in ("name", "home", "sources"):
        if (published.metadata.get(key) or None) != (dig(recorded, "metadata", key) or None):
            return f"{key} in Chart.yaml"
    theirs = {name: content for name, content in published.files.items() if name.startswith("templates/")}
    ours = {each["name"]: base64.b64decode(each.get("data") or "") for each in recorded.get("templates") or []}
    for name in sorted(theirs.keys() | ours.keys()):
        if name not in theirs or _text(theirs[name]) != _text(ours.get(name, b"\0")):
            return name
    # Helm merges the subcharts' values into the record's, and drops nulls.
    for path in paths.leaves(published.values):
        value = paths.at(published.values, path)
        if value not in (None, {}) and value != paths.at(recorded.get("values"), path):
            return f"{paths.joined(path)} in values.yaml"
    return ""


def _text(content: bytes) -> bytes:
    """Helm drops a byte order mark, and Git on Windows changes line ends."""
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
