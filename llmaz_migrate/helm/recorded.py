"""A revision as a chart whose templates are its manifest. A record has no subcharts, so it cannot be rendered again."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.records import Record, Revision
from llmaz_migrate.model.actions import Change, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.text.plain import dump_json, load_plain

_TEMPLATE = re.compile(r"[^/]+/((?:charts/[\w.-]+/)*)(templates/.+)")
_NO_SOURCE = "templates/manifest.yaml"  # a post-renderer may have dropped the comments


def as_chart(record: Record, operation: Literal["install", "rollback"]) -> dict[str, bytes]:
    """The chart's files. The record's hooks for `operation` run when Helm installs that chart, or upgrades to it."""
    templates, app_versions = defaultdict[str, str](str), dict[str, str]()
    for document in manifest.parse(record.manifest):
        found = _TEMPLATE.fullmatch(document.source)
        # Helm adds the comment and a line feed again.
        text = re.sub(r"\A---.*\n(# Source: .*\n)?|\n{1,2}\Z", "", document.text)
        templates[found[1] + found[2] if found else _NO_SOURCE] += f"---\n{text}\n"
        if found and found[1]:
            app_versions[found[1]] = app_versions.get(found[1]) or _app_version(document.obj)
    templates["templates/recorded-hooks.yaml"] += "".join(_hooks(record, operation))
    files = {path: text.replace("{{", '{{"{{"}}').encode() for path, text in templates.items()}
    chart = record.release.get("chart") or {}
    crds = (each for each in chart.get("files") or () if each["name"].startswith("crds/"))
    files |= {each["name"]: base64.b64decode(each["data"] or "") for each in crds}
    own = {"values.yaml": chart.get("values") or {}, **_chart_files(record.chart_metadata, app_versions)}
    return files | {path: dump_json(content).encode() for path, content in own.items()}


def restore(live: Live, revision: Revision, source: Ref) -> Iterator[Change]:
    """Gives a revision that Helm wrote from `as_chart` the chart, values, hooks and notes of its source."""
    (holder, record), original = records.read(live, revision), records.record_in(live.get(source), source).release
    wanted = merged(record.release, {"info": {"notes": dig(original, "info", "notes")}})
    wanted |= {key: original.get(key) for key in ("chart", "config", "hooks")}
    if wanted != record.release:
        yield from amend(holder, {"data": {"release": Record(wanted)}}, "the chart that its manifest came from")


def _app_version(obj: Obj) -> str:
    return str(labels_of(obj).get("app.kubernetes.io/version", "")) if obj else ""


def _hooks(record: Record, operation: str) -> Iterator[str]:
    for hook in record.release.get("hooks") or ():
        times = [when for when in ("pre", "post") if f"{when}-{operation}" in (hook.get("events") or ())]
        events = [f"{when}-{command}" for when in times for command in ("install", "upgrade")]
        # Helm runs these if it uninstalls a release whose install has failed.
        events += (each for each in hook.get("events") or () if each.endswith("-delete"))
        if events:
            obj = merged(
                load_plain(hook["manifest"]), {"metadata": {"annotations": {"helm.sh/hook": ",".join(events)}}}
            )
            yield f"---\n{dump_json(obj)}\n"


def _chart_files(metadata: Obj, app_versions: dict[str, str]) -> dict[str, Obj]:
    """A Chart.yaml for the chart, and for each subchart that is listed or has a document."""
    listed = {each.get("alias") or each["name"]: _version(each) for each in metadata.get("dependencies") or ()}
    folders = {f"charts/{name}/" for name in listed}
    folders |= {folder[: part.end()] for folder in app_versions for part in re.finditer("charts/[^/]+/", folder)}
    dependencies = [{"name": name, "version": version} for name, version in listed.items()]
    files = {"Chart.yaml": metadata | {"apiVersion": "v2", "dependencies": dependencies}}
    for folder in folders:
        name = folder.split("/")[-2]
        about = {"name": name, "version": listed.get(name, "0.0.0"), "appVersion": app_versions.get(folder, "")}
        files[f"{folder}Chart.yaml"] = {"apiVersion": "v2", **about}
    return files


def _version(dependency: Obj) -> str:
    """A dependency may name a range."""
    found = re.search(r"\d+\.\d+\.\d+", str(dependency.get("version")))
    return found[0] if found else "0.0.0"
