"""A rewrite of a file or of a release's values, ready to be shown or saved."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import records, storage
from llmaz_migrate.kinds.bundle import product
from llmaz_migrate.kinds.upgrade import health
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, ends_of, number_of, path_between, products, release_plans
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.words import some, suggest
from llmaz_migrate.text.plain import dump
from llmaz_migrate.text.reader import TextFile, read_file
from llmaz_migrate.text.writer import write_atomically
from llmaz_migrate.values.diff import diff
from llmaz_migrate.values.files import FileRewriter

_NAME_A_FILE = "Name the values file instead: llmaz-migrate values FILE --to VERSION"


@dataclass(frozen=True, slots=True)
class Draft:
    file: Path
    release: str | None  # whose values they are; `file` is then a new one
    start: Version | None
    target: Version
    diff: tuple[str, ...]
    warnings: tuple[str, ...]
    content: bytes = field(repr=False)
    written: bool = False

    def saved(self) -> "Draft":
        if not (self.diff or self.release):
            return self
        if self.release and self.file.is_file() and self.file.read_bytes() != self.content:
            raise BadInput(f"{self.file} exists already, with other content.", "Move it away, and run this again.")
        write_atomically(self.file, self.content, private=bool(self.release))
        return replace(self, written=True)


def of_file(file: Path, start: str | None, end: str, release: str | None, under: str | None, chart: str) -> Draft:
    """`under` is the subchart's key in a parent chart's values. `release` chooses among Flux's or Argo CD's objects."""
    plans = _plans_of(chart)
    first, last = ends_of(start, end, plans)
    # A file may be older than the release that it is given to.
    path, passed = path_between(first, last, plans), path_between(None, first, plans)
    rewriter = FileRewriter(str(file), path, passed, plans, _place(under), release)
    return _draft(read_file(file), rewriter, None, first if start else None, last)


def of_release(live: Live, start: str | None, end: str, release: str | None, under: str | None, chart: str) -> Draft:
    plans = _plans_of(chart)
    path_between(start, end, plans)  # a mistyped version is reported without a cluster
    name, namespace = _chosen(live, plans[-1], release)
    if not (record := records.deployed_record(live, name, namespace)):
        cause = f"Helm has no deployed revision of {name} in {namespace}. {storage.unreadable()}"
        raise Refused(cause.strip(), _NAME_A_FILE)
    about = record.chart_metadata
    by_chart = number_of(about.get("version"), about.get("appVersion"), plans)
    if not (version := start or (product.installed_version(live, plans, name) if plans[-1].operator else by_chart)):
        raise Refused(f"The image of the release {name} does not show its version.", "State it: --from VERSION")
    text = dump(record.release.get("config") or {})
    first, last = ends_of(version, end, plans)
    # A release's own values are those that took effect, so names that it ignores stay ignored.
    rewriter = FileRewriter(f"{name}-values.yaml", path_between(first, last, plans), [], plans, _place(under))
    return _draft(TextFile(text, "utf-8", False), rewriter, name, first, last)


def _plans_of(chart: str) -> list[ReleasePlan]:
    if not (plans := release_plans(chart)):
        remedy = f"Plans exist for: {some(sorted(products()), 20)}. Load your own with --plans DIR."
        raise BadInput(f"No plan is for the chart {chart!r}.{suggest(chart, products())}", remedy)
    return plans


def _place(under: str | None) -> tuple[str, ...] | None:
    return None if under is None else tuple(filter(None, under.split(".")))


def _chosen(live: Live, plan: ReleasePlan, release: str | None) -> tuple[str, str]:
    owners = product.releases_of(live, plan) if plan.operator else health.releases_of(live, plan.release.product)
    if not owners:
        raise Refused(f"This cluster has no Helm release of {plan.release.product}.", _NAME_A_FILE)
    if len(chosen := [owner for owner in owners if release in (None, owner[0])]) != 1:
        found = some(f"{name} in {namespace}" for name, namespace in owners)
        raise Refused(f"The releases of {plan.release.product} here are: {found}.", "Choose one: --release NAME")
    return chosen[0]


def _draft(
    source: TextFile, rewriter: FileRewriter, release: str | None, start: Version | None, target: Version
) -> Draft:
    text, file = rewriter.rewritten(source.text), Path(rewriter.source)
    warnings = tuple(dict.fromkeys(rewriter.warnings))
    if source.encoding != "utf-8":
        warnings += (f"{file} is {source.encoding.upper()} text, which Helm 4 may not read. Save it as UTF-8.",)
    lines = tuple(diff(source.text, text, rewriter.harmless))
    return Draft(file, release, start, target, lines, warnings, source.encoded(text))
