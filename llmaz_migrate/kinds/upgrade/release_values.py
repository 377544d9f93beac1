"""The values that an upgrade gives Helm: the release's own, those that keep things as they run, and the user's."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.records import Record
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

    def chart(self, settings: Mapping[Path, Any]) -> Chart:
        """With all that the user has given."""
        values = (*self._layers(settings), *(each.text for each in self._rewrites[1:]))
        return self.request.chart.model_copy(update={"values": values, "flags": self._flags})

    def unasked(self, settings: Mapping[Path, Any]) -> Chart:
        """As if the user had given nothing."""
        given = flags.not_editing(self.request.chart.flags)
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
        return {path: value for path, value in (kept | self._wrappers).items() if path not in self._decided}

    @property
    def warnings(self) -> Iterator[str]:
        given = _tree(self._decided, True)
        yield from cautions.about_values(_tree(self._by_flag, None), self._reached, self.request.under)
        # Each file is judged alone, and another may have settled what it leaves open.
        notices = (set(cautions.about_new_subcharts(each, self.path, self.request.under)) for each in ({}, given))
        settled = set.difference(*notices)
        yield from (said for rewrite in self._rewrites for said in rewrite.warnings if said not in settled)
        for path, was in self._flipped:
            if path not in self.pinned and path not in self._decided:
                key, old, new = paths.joined(path), str(was).lower(), str(not was).lower()
                yield f"The default of {key} changes from {old} to {new}. To keep what you have, set it to {old}."

    @cached_property
    def defaults_before(self) -> Obj:
        """The installed chart's, under their new names."""
        return self._carried(dig(self.record.release, "chart", "values", default={})).values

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
        renames = {paths.joined(each.old): paths.joined(each.new) for each in self._renamings}
        return flags.with_keys_renamed(self.request.chart.flags, renames)

    @cached_property
    def _flipped(self) -> list[tuple[Path, bool]]:
        """Each default that turns from true to false or back, as it was."""
        before, after = self.defaults_before, self.request.archive.chart.defaults
        pairs = ((path, paths.at(before, path), paths.at(after, path)) for path in paths.leaves(before))
        return [(path, was) for path, was, now in pairs if isinstance(was, bool) and now is (not was)]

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


def _tree(keys: Iterable[Path], value: Any) -> Obj:
    tree: Obj = {}
    for path in keys:
        tree = paths.with_value(tree, path, value) if paths.has_room(tree, path) else tree
    return tree
