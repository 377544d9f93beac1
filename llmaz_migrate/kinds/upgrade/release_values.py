"""The values that an upgrade gives Helm: the release's own, those that keep things as they run, and the user's."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.releases import chart_number
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.values import cautions, rewrite
from llmaz_migrate.kinds.upgrade.values.renames import Renaming
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.text.plain import dump, load_plain

Settings = dict[Path, Any]
_SWITCHES = ("enabled", "enable")


@dataclass(frozen=True)
class ReleaseValues:
    request: Request
    record: Record
    path: list[ReleasePlan]
    was_under: Path
    """Where the product's values lie in the installed chart. Empty unless that is a wrapper."""

    owners_flags: tuple[flags.Flag, ...] = ()

    @property
    def renames(self) -> dict[str, str]:
        return {paths.joined(each.old): paths.joined(each.new) for each in self._renamings}

    def chart(self, settings: Mapping[Path, Any]) -> Chart:
        """With all that the user has given."""
        values = (*self._layers(settings), *(each.text for each in self._rewrites[1:]))
        return self.request.chart.model_copy(update={"values": values, "flags": self._flags})

    def unasked(self, settings: Mapping[Path, Any]) -> Chart:
        """As if the user had given nothing."""
        given = (
            *flags.with_keys_renamed(self.owners_flags, self.renames),
            *flags.not_editing(self.request.chart.flags),
        )
        return self.request.chart.model_copy(update={"values": self._layers(settings), "flags": given})

    def is_set(self, path: Path) -> bool:
        """By the release's own values."""
        return paths.at(self._rewrites[0].values, path) not in (ABSENT, None)

    def combined(self, settings: Mapping[Path, Any]) -> Obj:
        """Without those of --set, which only Helm can read."""
        return dict(reduce(merged, (load_plain(text) or {} for text in self.chart(settings).values), {}))

    @cached_property
    def pinned(self) -> Settings:
        """Defaults that must not change by themselves: a wrapper's under old names, and a switch that goes off."""
        renamed = {each.new for each in self._renamings}
        kept = {path: was for path, was in self._flipped if path in renamed or (was and path[-1] in _SWITCHES)}
        flips = (each for plan in reversed(self.path) for each in plan.values.flipped)
        told = {self.request.under + paths.split(each.key): each.was for each in flips}
        return {path: value for path, value in (kept | told | self._wrappers).items() if not self._is_decided(path)}

    @property
    def warnings(self) -> Iterator[str]:
        given = _tree(self._decided, True)
        yield from cautions.about_values(_tree(self._by_flag, None), self._reached, self.request.under)
        # Each file is judged alone, and another may have settled what it leaves open.
        notices = (set(cautions.about_new_subcharts(each, self.path, self.request.under)) for each in ({}, given))
        settled = set.difference(*notices)
        yield from (said for rewrite in self._rewrites for said in rewrite.warnings if said not in settled)
        yield from self._outdated() if not self.request.plan.operator else ()
        for path, was in self._flipped:
            if path not in self.pinned and path not in self._decided:
                key, old, new = paths.joined(path), str(was).lower(), str(not was).lower()
                yield f"The default of {key} changes from {old} to {new}. To keep what you have, set it to {old}."

    @cached_property
    def defaults_before(self) -> Obj:
        """The installed chart's, under their new names."""
        return self._carried(dig(self.record.release, "chart", "values", default={})).values

    def _outdated(self) -> Iterator[str]:
        """What the two charts alone tell of the release's values."""
        values, old, new = self.combined({}), self.record.chart_metadata, self.request.archive.chart
        told = [paths.split(key) for plan in self._reached for key in plan.values.dropped]
        for path in gone_keys(self.defaults_before, new.defaults):
            if paths.at(values, path) not in (ABSENT, None) and not paths.is_under(path, told):
                yield f"{paths.joined(path)} is set, and the new chart's values.yaml no longer has it."
        was, now = (chart_number(str(dig(each, "appVersion"))) for each in (old, new.metadata))
        for path in paths.leaves(values):
            pins = path[-1] == "tag" and was and was != now and chart_number(str(paths.at(values, path))) == was
            if pins and path not in self._by_flag:
                yield f"{paths.joined(path)} names the installed version. Set it to null, or that image stays."

    def _is_decided(self, path: Path) -> bool:
        return any(key[: len(path)] == path for key in self._decided)

    def _layers(self, settings: Mapping[Path, Any]) -> tuple[str, str]:
        ours: Obj = {}
        for path, value in settings.items():
            ours = paths.with_value(ours, path, value)
        return self._rewrites[0].text, dump(ours)

    @cached_property
    def _decided(self) -> set[Path]:
        """The keys that the release's values or the user set."""
        return {*self._by_flag, *(path for each in self._rewrites for path in paths.leaves(each.values))}

    @property
    def _by_flag(self) -> list[Path]:
        return [paths.split(key) for key, _ in flags.values_set(self._flags)]

    @cached_property
    def _flags(self) -> tuple[flags.Flag, ...]:
        return flags.with_keys_renamed((*self.owners_flags, *self.request.chart.flags), self.renames)

    @cached_property
    def _flipped(self) -> list[tuple[Path, bool]]:
        return flipped(self.defaults_before, self.request.archive.chart.defaults)

    @cached_property
    def _wrappers(self) -> Settings:
        """What a wrapper's own values say under names that its subchart no longer reads."""
        own = self.request.archive.chart.values if self.request.under else {}
        renamed = rewrite.carried(own, [], under=self.request.under, earlier=self._reached).values
        return {path: paths.at(renamed, path) for path in paths.leaves(renamed) if paths.at(own, path) is ABSENT}

    @cached_property
    def _rewrites(self) -> list[rewrite.Rewrite]:
        """The release's own values, then each of the user's files."""
        under, texts = self.request.under, self.request.chart.values
        files = (rewrite.rewritten(text, self.path, under=under, earlier=self._passed) for text in texts)
        return [self._carried(self.record.release.get("config") or {}), *files]

    def _carried(self, values: Obj) -> rewrite.Rewrite:
        old, new = self.was_under, self.request.under
        if old != new and isinstance(own := paths.at(values, old), dict):
            shared = paths.without(values, old) if old else {key: own[key] for key in own.keys() & {"global"}}
            values = paths.with_value(shared, new, own) if new else merged(shared, own)
        return rewrite.carried(values, self.path, under=new)

    @property
    def _renamings(self) -> list[Renaming]:
        return rewrite.renamings(self._reached, self.request.under)

    @property
    def _reached(self) -> list[ReleasePlan]:
        return [plan for plan in self.request.plans if plan.number <= self.request.plan.number]

    @property
    def _passed(self) -> list[ReleasePlan]:
        return [plan for plan in self._reached if plan not in self.path]


def flipped(old: Obj, new: Obj) -> list[tuple[Path, bool]]:
    """Each default that turns from true to false or back, as it was."""
    pairs = ((path, paths.at(old, path), paths.at(new, path)) for path in paths.leaves(old))
    return [(path, was) for path, was, now in pairs if isinstance(was, bool) and now is (not was)]


def gone_keys(old: Obj, new: Obj, above: Path = ()) -> Iterator[Path]:
    """Of two charts' defaults. An empty mapping takes any key."""
    for key, value in old.items() if new else ():
        if key not in new:
            yield (*above, key)
        elif isinstance(value, dict) and isinstance(new[key], dict):
            yield from gone_keys(value, new[key], (*above, key))


def _tree(keys: Iterable[Path], value: Any) -> Obj:
    tree: Obj = {}
    for path in keys:
        tree = paths.with_value(tree, path, value) if paths.has_room(tree, path) else tree
    return tree
