"""The Helm releases of a cluster, each with its chart."""

import re
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter, methodcaller

import semver
from packaging.version import InvalidVersion, Version

from llmaz_migrate.errors import MigrateError, Refused
from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.records import Revision
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.words import some, suggest


@dataclass(frozen=True, slots=True, order=True)
class ReleaseSummary:
    name: str
    namespace: str
    status: str  # of its latest revision
    chart: str = ""
    chart_version: str = ""
    app_version: str = ""

    def __str__(self) -> str:
        return f"{self.name} in {self.namespace}"


_CHARTS: dict[tuple[Ref, str], Obj] = {}  # a record can be megabytes, and its chart never changes


def every(live: Live, name: str | None = None, namespace: str | None = None) -> list[ReleaseSummary]:
    histories: dict[tuple[str, str], list[Revision]] = {}
    for stub in storage.stubs(live, name or "", namespace or ""):
        if name in (None, labels_of(stub).get("name")) and (revision := records.revision_of(stub)):
            histories.setdefault((labels_of(stub)["name"], revision.ref.namespace), []).append(revision)
    ordered = {key: sorted(each, key=attrgetter("number")) for key, each in histories.items()}
    installed = {key: each for key, each in ordered.items() if each[-1].status != "uninstalled"}
    current = {key: records.current_revision(each) or each[-1] for key, each in installed.items()}
    live.read_ahead(methodcaller("get", revision.ref) for revision in current.values())
    found = {}
    for key, revision in sorted(current.items(), key=lambda pair: pair[1].number):
        about = _chart_of(live, revision)
        home = str(about.get("namespace") or key[1])  # Flux may keep the record elsewhere
        chart = (str(about.get(field) or "") for field in ("name", "version", "appVersion"))
        found[key[0], home] = ReleaseSummary(key[0], home, ordered[key][-1].status, *chart)
    return sorted(found.values())


def chosen(live: Live, chart: str, name: str | None, namespace: str | None) -> ReleaseSummary:
    """The release of that name, or else the one of that chart."""
    found = [each for each in every(live, name, namespace) if name or each.chart == chart]
    if len(found) > 1:
        which = f"are named {name}" if name else f"have the chart {chart}"
        raise Refused(
            f"Several releases {which}: {some(found, 20)}.", "Choose one with --release NAME and -n NAMESPACE."
        )
    if found:
        return found[0]
    others: list[ReleaseSummary] = []
    with suppress(Forbidden):
        others = every(live)
    wanted = (f"named {name}" if name else f"of the chart {chart}") + (f" in {namespace}" if namespace else "")
    listed = some((f"{each} (the chart {each.chart})" for each in others), 20) or "none"
    raise Refused(
        f"There is no Helm release {wanted}.{suggest(name or '', (each.name for each in others))} Found: {listed}. "
        f"{storage.unreadable()}".strip(),
        "Check the context, --release and -n. To install a chart, add --install. If Argo CD or kubectl applies its "
        "objects, add --apply-objects.",
    )


def chart_number(text: str) -> Version | None:
    """A chart's version or appVersion, to compare with a plan's. A suffix that only SemVer allows is dropped."""
    for spelling in (text.partition("+")[0], re.split("[-+_]", text)[0]):
        with suppress(InvalidVersion):
            if not (number := Version(spelling)).is_postrelease:  # SemVer's 1.2.0-1 comes before 1.2.0
                return number
    return None


def semantic(text: str) -> semver.Version | None:
    """As Helm does, it takes a leading v, leading zeros and missing parts."""
    try:
        return semver.Version.parse(re.sub(r"\b0+(?=\d)", "", text.removeprefix("v")), optional_minor_and_patch=True)
    except ValueError:  # an appVersion or an image's tag may be any text
        return None


def is_downgrade(before: str, after: str) -> bool:
    """By SemVer's order."""
    old, new = semantic(before), semantic(after)
    return bool(old and new and new < old)


def _chart_of(live: Live, revision: Revision) -> Obj:
    """The metadata of the revision's chart, with the release's namespace."""
    key = revision.ref, dig(live.get(revision.ref), "metadata", "uid", default="")
    if key not in _CHARTS:
        with suppress(MigrateError):  # a damaged record is no reason not to upgrade another release
            record = records.read(live, revision)[1]
            _CHARTS[key] = record.chart_metadata | {"namespace": record.release.get("namespace")}
    return _CHARTS.get(key, {})
