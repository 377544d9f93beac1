"""Whether a published chart is the one in a release record. Its name and version do not tell: forks keep both."""

import base64
import codecs
from collections.abc import Iterator

from llmaz_migrate.helm.chart import ChartFiles
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.text import paths


def difference(published: ChartFiles, release: Obj) -> str:
    """The first part that differs, or empty. `release` is the release record, whose chart has no subcharts."""
    recorded = release.get("chart") or {}
    for key in ("name", "home", "sources", "appVersion"):
        if str(published.metadata.get(key) or "") != str(dig(recorded, "metadata", key) or ""):
            return f"{key} in Chart.yaml"
    files = (*(recorded.get("templates") or ()), *(recorded.get("files") or ()))
    ours = {each["name"]: base64.b64decode(each.get("data") or "") for each in files}
    theirs = published.files
    for name in sorted(each for each in theirs.keys() | ours.keys() if each.startswith(("templates/", "crds/"))):
        if name not in theirs or name not in ours or _text(theirs[name]) != _text(ours[name]):
            return name
    path = next(_other_defaults(published.values, release), None)
    return f"{paths.joined(path)} in values.yaml" if path else ""


def _other_defaults(published: Obj, release: Obj) -> Iterator[paths.Path]:
    """Helm merges the subcharts' values into the record's defaults, and drops nulls.

    After --reuse-values, the record's defaults are those of the previous revision, with the user's values over them.
    """
    is_upgraded = release.get("version", 1) > 1
    for path in paths.leaves(published):
        value, recorded = paths.at(published, path), paths.at(release, ("chart", "values", *path))
        may_be_reused = is_upgraded and recorded in (paths.ABSENT, paths.at(release, ("config", *path)))
        if value not in (None, {}, recorded) and not may_be_reused:
            yield path


def _text(content: bytes) -> bytes:
    """Helm drops a byte order mark, and Git on Windows changes line ends."""
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
