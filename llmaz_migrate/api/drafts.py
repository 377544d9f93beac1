"""A rewrite of a file or of a release's values, ready to be shown or saved."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from llmaz_migrate.catalog.release import ReleasePlan, known_version, path_between, release_plans
from llmaz_migrate.discovery import installed
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import records, storage
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.words import some
from llmaz_migrate.text.plain import dump
from llmaz_migrate.text.reading import TextFile, read_file
from llmaz_migrate.text.writing import write_atomically
from llmaz_migrate.values.diffing import diff
from llmaz_migrate.values.rewriting import renamings, rewritten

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
            raise BadInput(f"{self.file} exists already, and says something else.", "Move it away, and run this again.")
        write_atomically(self.file, self.content, private=bool(self.release))
        return replace(self, written=True)


def of_file(file: Path, start: str | None, end: str) -> Draft:
    return _draft(read_file(file), file, None, start, end, release_plans())


def of_release(live: Live, start: str | None, end: str, release: str | None) -> Draft:
    plans = release_plans()
    path_between(start, end, plans)  # a mistyped version needs no cluster to be told
    name, namespace = _chosen(live, plans[-1], release)
    if not (record := records.deployed_record(live, name, namespace)):
        raise Refused(
            f"Helm has no deployed revision of {name} in {namespace}. {storage.unreadable()}".strip(), _NAME_A_FILE
        )
    if not (version := start or installed.installed_version(live, plans, name)):
        raise Refused(f"The image of the release {name} does not tell its version.", "State it: --from VERSION")
    text = dump(record.release.get("config") or {})
    return _draft(TextFile(text, "utf-8", False), Path(f"{name}-values.yaml"), name, str(version), end, plans)


def _chosen(live: Live, plan: ReleasePlan, release: str | None) -> tuple[str, str]:
    owners = sorted({owner for found in installed.deployments(live, plan)[0] if (owner := records.owner_of(found))})
    if not owners:
        raise Refused(f"This cluster has no Helm release of {plan.release.product}.", _NAME_A_FILE)
    if len(chosen := [owner for owner in owners if release in (None, owner[0])]) != 1:
        found = some(f"{name} in {namespace}" for name, namespace in owners)
        raise Refused(f"The releases of {plan.release.product} here are: {found}.", "Choose one: --release NAME")
    return chosen[0]


def _draft(
    source: TextFile, file: Path, release: str | None, start: str | None, end: str, plans: list[ReleasePlan]
) -> Draft:
    way = path_between(start, end, plans)
    # A file may be older than the release that it is given to. A release's own values are those that took effect.
    earlier = path_between(None, start, plans) if start and not release else []
    rewrite = rewritten(source.text, way, str(file), earlier=earlier)
    renamed = {path for renaming in renamings([*earlier, *way]) for path in (renaming.old, renaming.new)}
    warnings = rewrite.warnings
    if source.encoding != "utf-8":
        warnings += (f"{file} is {source.encoding.upper()} text, which Helm 4 may not read. Save it as UTF-8.",)
    return Draft(
        file=file,
        release=release,
        start=known_version(start, plans) if start else None,
        target=known_version(end, plans),
        diff=tuple(diff(source.text, rewrite.text, renamed)),
        warnings=warnings,
        content=source.encoded(rewrite.text),
    )
