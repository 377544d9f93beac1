"""A chart: how it is named and rendered, and its files, fetched once so that Helm installs what was checked."""

import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import plain, recorded, records
from llmaz_migrate.helm.flags import for_command, is_on
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.helm.pins import Pin
from llmaz_migrate.helm.program import Helm, HelmFailed, Workdir, workdir
from llmaz_migrate.helm.pull import pull
from llmaz_migrate.kube.client import connect
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.text.plain import dump_json, load_values

_ONLY_TO_PULL = ("--repo", "--devel", "--pass-credentials", "--verify")


class Chart(Frozen):
    """All that Helm needs to render the release again. Its flags and values may hold secrets."""

    reference: str
    version: str
    release: str = ""
    namespace: str = ""
    flags: tuple[tuple[str, ...], ...] = ()
    """The user's Helm flags: each a name with its value, if it takes one."""
    values: tuple[str, ...] = ()
    """YAML texts. A later one overrides an earlier one."""
    directory: str = ""
    """Where the user's post-renderer runs."""
    overlay: Overlay | None = None
    """The edits of the GitOps tool that owns the release."""
    pins: tuple[Pin, ...] = ()
    """Generated passwords, with their live values."""
    as_helm: bool = False
    """Whether the command line follows Helm's own rules, as that of llmaz-helm does."""
    content: str = ""
    """A digest of the chart's files and of those that --set-file reads."""
    recorded: Ref | None = None
    """For `rollback RELEASE REVISION`: the release record that takes the place of a chart."""
    rollback_flags: tuple[tuple[str, ...], ...] | None = None
    """The flags of a `rollback RELEASE` that undoes the run."""

    @property
    def shown(self) -> str:
        return without_credentials(self.reference)


@dataclass(frozen=True)
class ChartFiles:
    """A chart or a subchart, by the paths of its files."""

    files: dict[str, bytes] = field(repr=False)

    @cached_property
    def metadata(self) -> Obj:
        return self._yaml("Chart.yaml")

    @cached_property
    def values(self) -> Obj:
        return self._yaml("values.yaml")

    @cached_property
    def subcharts(self) -> dict[str, "ChartFiles"]:
        """The subcharts by the key of their values: the alias, or else the name."""
        listed = self.metadata.get("dependencies") or []
        found: dict[str, ChartFiles] = {}
        for subchart in self._vendored():
            name = subchart.metadata.get("name")
            keys = [each.get("alias") or name for each in listed if each.get("name") == name]
            found |= dict.fromkeys(keys or [name], subchart)
        return found

    @cached_property
    def defaults(self) -> Obj:
        """The chart's values merged over its subcharts' values. A key whose default is null is kept."""
        return _merged_values({key: subchart.defaults for key, subchart in self.subcharts.items()}, self.values)

    def find(self, name: str) -> tuple[tuple[str, ...], "ChartFiles"] | None:
        """The innermost chart of that name, and the path of its values. A wrapper may bear the same name."""
        for key, subchart in self.subcharts.items():
            if found := subchart.find(name):
                return (key, *found[0]), found[1]
        return ((), self) if self.metadata.get("name") == name else None

    def _vendored(self) -> Iterator["ChartFiles"]:
        for path, content in self.files.items():
            match path.split("/"):
                case ["charts", name] if name.endswith(".tgz") and name[0] not in "._":
                    yield _unpacked(content)
                case ["charts", name, "Chart.yaml"] if name[0] not in "._":
                    folder = f"charts/{name}/"
                    yield ChartFiles({k.removeprefix(folder): v for k, v in self.files.items() if k.startswith(folder)})

    def _yaml(self, path: str) -> Obj:
        return dict(load_values(self.files.get(path, b"").decode(errors="replace")) or {})


@dataclass(frozen=True)
class Archive:
    content: bytes = field(repr=False)

    @staticmethod
    def of(files: dict[str, bytes]) -> "Archive":
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as packed:
            for path, content in files.items():
                entry = tarfile.TarInfo(f"chart/{path}")
                entry.size = len(content)
                packed.addfile(entry, io.BytesIO(content))
        return Archive(buffer.getvalue())

    @cached_property
    def chart(self) -> ChartFiles:
        return _unpacked(self.content)

    @property
    def version(self) -> str:
        return str(self.chart.metadata.get("version"))

    def with_version(self, version: str) -> "Archive":
        metadata = self.chart.metadata | {"version": version}
        return Archive.of(self.chart.files | {"Chart.yaml": dump_json(metadata).encode()})

    @cached_property
    def objects(self) -> list[Obj]:
        """The objects, if the archive holds plain manifests. Empty for a chart."""
        return list(json.loads(self.chart.files.get(plain.FILE, b"[]")))

    @property
    def digest(self) -> str:
        """A hash of the files, since packing them twice gives different bytes."""
        whole = hashlib.sha256()
        for path, content in sorted(self.chart.files.items()):
            whole.update(f"{path}\0{len(content)}\0".encode() + content)
        return whole.hexdigest()


def archives_in(folder: Path) -> Iterator[Archive]:
    """What `helm pull` or `helm package` has written there, without the provenance files."""
    return (Archive(path.read_bytes()) for path in folder.iterdir() if path.suffix != ".prov")


def fetched(helm: Helm, chart: Chart) -> Archive:
    if ref := chart.recorded:
        record = records.record_in(connect(helm.kubeconfig, helm.context).get(ref), ref)
        return Archive.of(recorded.as_chart(record, "rollback"))
    if plain.is_plain(chart.reference):
        return Archive.of(plain.as_chart(chart.reference))
    flags = for_command(chart.flags, "fetch")
    try:
        with workdir() as work:
            if os.path.isfile(chart.reference):
                helm.run(work, "show", "chart", *flags, "--", chart.reference)  # validates it, and its signature
                return Archive(Path(chart.reference).read_bytes())
            if os.path.isdir(chart.reference):
                helm.run(work, "show", "chart", *flags, "--", chart.reference)
                _package(helm, work, chart)
            else:
                pull(helm, work, chart.reference, chart.version, flags)
            return next(archives_in(work.folder))
    except (HelmFailed, tarfile.TarError) as failure:
        raise BadInput(
            f"Helm cannot read the chart {chart.shown}: {failure}",
            "Check its path, or its name and --version. For a repository, run `helm repo update` first.",
        ) from None


def _package(helm: Helm, work: Workdir, chart: Chart) -> None:
    """As in `helm upgrade`, --dependency-update acts only if a dependency is missing."""
    words = [f"--destination={work.folder}", "--", chart.reference]
    try:
        helm.run(work, "package", *words)
    except HelmFailed as failure:
        if not (is_on(chart.flags, "--dependency-update") and "missing in charts/" in str(failure)):
            raise
        given = (each for each in for_command(chart.flags, "fetch") if each.partition("=")[0] not in _ONLY_TO_PULL)
        helm.run(work, "package", "--dependency-update", *given, *words)


def fetched_again(helm: Helm, chart: Chart) -> Archive:
    """Fetches the chart for a run that has begun, and checks its version: Helm ignores --version for a local chart."""
    if (archive := fetched(helm, chart)).version != chart.version:
        raise BadInput(
            f"{chart.shown} is now the chart {archive.version}, and this run is for {chart.version}.",
            "Restore that version, or run `llmaz-migrate upgrade` with its new location.",
        )
    return archive


def manifest_digest(helm: Helm, chart: Chart) -> str:
    """The digest of a chart in an OCI registry. Empty if Helm cannot pull it."""
    words = [f"--version={chart.version}", *for_command(chart.flags, "fetch"), "--", chart.reference]
    try:
        with workdir() as work:
            # Helm's versions differ in the stream on which they report it.
            said = "\n".join(helm.outputs(work, "pull", f"--destination={work.folder}", *words))
    except HelmFailed:
        return ""
    found = re.search(r"^Digest: (\S+)", said, re.MULTILINE)
    return found[1] if found else ""


def _merged_values(below: Obj, above: Obj) -> Obj:
    both = (key for key in above if isinstance(above[key], dict | None) and isinstance(below.get(key), dict))
    return below | above | {key: _merged_values(below[key], above[key] or {}) for key in both}


def _unpacked(content: bytes) -> ChartFiles:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        members = ((each.name, archive.extractfile(each)) for each in archive if each.isfile())
        return ChartFiles({name.partition("/")[2]: file.read() for name, file in members if file})
