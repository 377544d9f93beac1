"""What an upgrade from one chart to another requires, judged with no cluster."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from llmaz_migrate.crds.schemas import bare, schema_of, stricter_parts
from llmaz_migrate.crds.versions import Versions, has_webhook
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.chart import Archive, Chart, fetched
from llmaz_migrate.helm.hooks import is_deleted_on_success
from llmaz_migrate.helm.keep import is_kept
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.releases import is_downgrade
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Obj, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.words import some
from llmaz_migrate.release import offline
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import Manifest, Offline
from llmaz_migrate.release.new_notes import NewNotes
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.text.plain import dump_inline
from llmaz_migrate.values.plans import ValuesPlan
from llmaz_migrate.values.release_values import flipped, gone_keys

_DECLARES_A_CRD = re.compile(rb"^kind: CustomResourceDefinition", re.MULTILINE)
_NAMESPACE = "default"
Due = Literal["before", "if it applies", "afterwards"]
_CONTROLLERS = ("controller", "controllerManager", "manager", "operator")  # keys that charts often nest values under


@dataclass(frozen=True, slots=True)
class RequiredAction:
    """One action that users of plain Helm must take."""

    text: str
    command: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    due: Due = "before"


@dataclass(frozen=True)
class RenderedChart:
    """A chart, rendered with no cluster."""

    archive: Archive
    rendering: Rendering
    notes: str
    has_placeholders: bool  # for values that the chart requires, and that were not given

    @staticmethod
    def of(chart: Chart) -> "RenderedChart":
        helm = Helm(None, None)
        helm.major()
        archive = fetched(helm, chart)
        name = re.sub("[^a-z0-9-]", "-", str(archive.chart.metadata.get("name")).lower())[:40]
        placed = chart.model_copy(update={"release": name, "namespace": _NAMESPACE})
        return RenderedChart(archive, *offline.render(helm, archive, placed))

    def crds_folder(self, crd: str) -> str:
        """Where the unpacked chart has that CRD. A subchart's folder has its name, and not its alias."""
        chart, folder = self.archive.chart, str(self.about.get("name"))
        for key in self.rendering.subcharts[crd].split("/charts/")[1:]:
            chart = chart.subcharts[key]
            folder += f"/charts/{chart.metadata.get('name')}"
        return f"{folder}/crds/"

    @property
    def has_crds_turned_off(self) -> bool:
        templates = (text for path, text in self.archive.chart.files.items() if path.startswith("templates/"))
        return not self.crds and any(_DECLARES_A_CRD.search(text) for text in templates)

    @property
    def about(self) -> Obj:
        return self.archive.chart.metadata

    @cached_property
    def crds(self) -> dict[str, Document]:
        every = (*self.rendering.documents, *self.rendering.crds)
        return {name_of(each.obj): each for each in every if each.obj["kind"] == kinds.CRD.name}


@dataclass(frozen=True)
class ChartChanges:
    old: RenderedChart
    new: RenderedChart

    def __post_init__(self) -> None:
        for field in ("version", "appVersion"):
            before, after = (str(side.about.get(field)).removeprefix("v") for side in (self.old, self.new))
            if is_downgrade(before, after):
                raise BadInput(f"--to-chart has the {field} {after}, which is before {before}.", "Swap the two charts.")
            if before != after:
                break

    @property
    def product(self) -> str:
        return str(self.new.about.get("name"))

    @cached_property
    def diff(self) -> ReleaseDiff:
        """The diff against a cluster that has only what the old chart installs."""
        old, new = self.old.rendering, self.new.rendering
        hooks = (each.obj for each in old.hooks if not is_deleted_on_success(each.obj))
        cluster = Offline((*hooks, *(each.obj for each in (*old.crds, *old.documents))), _NAMESPACE)
        before, after = (Manifest(cluster, each.documents, _NAMESPACE) for each in (old, new))
        return ReleaseDiff(self.product, before, after)

    @cached_property
    def new_notes(self) -> NewNotes:
        return NewNotes.between(self.old.notes, self.new.notes)

    def required_actions(self, plans: Sequence[ValuesPlan]) -> Iterator[RequiredAction]:
        """In the order in which to take them: the API server rejects a CRD that drops a stored version."""
        yield from self._removed_objects()
        shared = (name for name in self.new.crds if name in self.old.crds)
        yield from _merged(each for name in shared for each in self._crd(name, self.old.crds[name], self.new.crds[name]))
        yield from self._crds_folder()
        yield from self._conflicts()
        yield from self._values(plans)

    @cached_property
    def renamed(self) -> dict[paths.Path, paths.Path]:
        """Guessed renames: a removed key, and the only new key that resembles it."""
        old, new = self._defaults
        added: dict[object, list[paths.Path]] = {}
        for leaf in (leaf for leaf in paths.leaves(new) if paths.at(old, leaf) is ABSENT):
            added.setdefault(leaf[-1], []).append(leaf)

        def like(leaf: paths.Path) -> list[paths.Path]:
            named, default = added.get(leaf[-1], []), paths.at(old, leaf)
            if nested := [each for each in named if each[-len(leaf) :] == leaf]:
                return [each for each in nested if len(each) == len(leaf) + 1 and each[0] in _CONTROLLERS] or nested
            is_distinctive = default and not isinstance(default, bool)
            return [each for each in named if is_distinctive and paths.at(new, each) == default]

        guesses = {leaf: like(leaf) for leaf in self._removed}
        counts = Counter(each[0] for each in guesses.values() if each)
        return {leaf: each[0] for leaf, each in guesses.items() if len(each) == 1 and counts[each[0]] == 1}

    @property
    def dropped(self) -> list[paths.Path]:
        return [leaf for leaf in self._removed if leaf not in self.renamed]

    @cached_property
    def _removed(self) -> list[paths.Path]:
        old, new = self._defaults
        return [leaf for key in gone_keys(old, new) for leaf in paths.leaves(paths.at(old, key), key)]

    @cached_property
    def flipped(self) -> dict[paths.Path, bool]:
        return dict(flipped(*self._defaults))

    @property
    def _defaults(self) -> tuple[Obj, Obj]:
        return self.old.archive.chart.defaults, self.new.archive.chart.defaults

    def _removed_objects(self) -> Iterator[RequiredAction]:
        names = defaultdict(list)
        for plan in (each for each in self.diff.objects if each.recorded and not each.in_place):
            if plan.ref.kind.name in kinds.HOLD_DATA and not is_kept(plan.recorded):
                names["crd" if plan.ref.kind == kinds.CRD else plan.ref.kind.name.lower()].append(plan.ref.name)
        for kind, its in names.items():
            where = ["--namespace=YOUR-NAMESPACE"] * (kind == "persistentvolumeclaim")
            yield RequiredAction(
                "These objects leave the chart's templates, so `helm upgrade` deletes them with all their contents. "
                "To keep them, annotate them first:",
                ("kubectl", "annotate", "--overwrite", kind, *its, *where, *map("=".join, marks.KEEP.items())),
            )

    def _crds_folder(self) -> Iterator[RequiredAction]:
        old, new = self.old.crds, {name_of(each.obj): each for each in self.new.rendering.crds}
        if names := [name for name in new if name not in old or _spec(old[name]) != _spec(new[name])]:
            folders = (f"--filename={each}" for each in dict.fromkeys(map(self.new.crds_folder, names)))
            yield RequiredAction(
                "Apply these new or changed CRDs first, since Helm does not upgrade those in a crds/ folder. "
                "Unpack the new chart with `helm pull --untar`, and run the command.",
                ("kubectl", "apply", "--server-side", "--force-conflicts", "--recursive", *folders),
                tuple(names),
            )

    def _crd(self, name: str, old: Document, new: Document) -> Iterator[RequiredAction]:
        if old.text == new.text:
            return
        was, now = old.whole(), new.whole()
        before, after = Versions.of(was), Versions.of(now)
        if not {*before.names} & {*after.names}:
            yield RequiredAction(
                "These CRDs have no version in common with the previous ones, so the API server rejects them. "
                f"Their objects must be migrated from {before.storage} to {after.storage}.",
                details=(name,),
            )
        elif gone := before.dropped_by(after):
            yield RequiredAction(
                f"These CRDs lose {some(gone)}. First migrate their objects to {before.holder(after)}, "
                "and trim their storedVersions. Change your manifests to match.",
                details=(name,),
            )
        elif unserved := [each for each in before.served if each not in after.served]:
            text = f"These CRDs no longer serve {some(unserved)}. Change your manifests to {after.storage}."
            yield RequiredAction(text, details=(name,))
        if before.storage != after.storage and before.storage in after.names:
            text = f"Each of these CRDs now stores {after.storage}. Migrate its objects, and trim its storedVersions."
            yield RequiredAction(text, details=(name,), due="afterwards")
        versions = defaultdict(list)
        for version in after.served:
            is_comparable = version in before.names or not has_webhook(now) or version == before.holder(after)
            previous = is_comparable and schema_of(was, version if version in before.names else before.storage)
            if previous and (changes := tuple(stricter_parts(previous, schema_of(now, version) or {}))):
                versions[changes].append(version)
        for changes, its in versions.items():
            lines = tuple(f"{name} ({', '.join(its)}): {each}" for each in changes)
            yield RequiredAction("These schemas are stricter. Check your objects:", details=lines, due="if it applies")

    def _conflicts(self) -> Iterator[RequiredAction]:
        if adopted := [f"{ref.kind.name} {ref.name}" for ref in self.diff.added if self.diff.old.cluster.get(ref)]:
            yield RequiredAction(
                "These objects become part of the release, and Helm refuses them as they are. First give each the "
                "label `app.kubernetes.io/managed-by=Helm`, and the annotations `meta.helm.sh/release-name` and "
                "`meta.helm.sh/release-namespace`.",
                details=tuple(adopted),
            )
        if lines := [f"{each.ref.kind.name} {each.ref.name}: {some(each.fields)}" for each in self.diff.recreated()]:
            yield RequiredAction("Delete these objects first, since an immutable field changes:", details=tuple(lines))

    def _values(self, plans: Sequence[ValuesPlan]) -> Iterator[RequiredAction]:
        known = [paths.split(each.old) for plan in plans for each in plan.values.renames]
        known += [paths.split(each) for plan in plans for each in plan.values.dropped]
        guessed = ((old, new) for old, new in self.renamed.items() if not paths.is_under(old, known))
        lines = [f"{paths.joined(old)} seems to be {paths.joined(new)} now" for old, new in guessed]
        lines += [f"{paths.joined(old)} is removed" for old in self.dropped if not paths.is_under(old, known)]
        lines += [f"{each.old} is {each.new} now" for plan in plans for each in plan.values.renames]
        lines += [f"{each} is removed" for plan in plans for each in plan.values.dropped]
        if lines:
            yield RequiredAction(
                "If your values set one of these, change them:", details=tuple(lines), due="if it applies"
            )
        flips = {paths.joined(path): was for path, was in self.flipped.items()}
        flips |= {each.key: each.was for plan in plans for each in plan.values.flipped}
        if flips:
            lines = [f"{key}: {dump_inline(was)}" for key, was in flips.items()]
            yield RequiredAction(
                "These defaults change. To keep what you have, set:", details=tuple(lines), due="if it applies"
            )


def _merged(actions: Iterable[RequiredAction]) -> Iterable[RequiredAction]:
    """One action for each text, with the details of all that have it."""
    by_text: dict[str, RequiredAction] = {}
    for each in actions:
        earlier = by_text[each.text].details if each.text in by_text else ()
        by_text[each.text] = replace(each, details=(*earlier, *each.details))
    return by_text.values()


def _spec(crd: Document) -> Obj:
    spec = crd.whole()["spec"]
    versions = [each | {"schema": bare(dig(each, "schema", "openAPIV3Schema"))} for each in spec["versions"]]
    return dict(merged(spec | {"versions": versions}, {"conversion": {"webhook": {"clientConfig": None}}}))
