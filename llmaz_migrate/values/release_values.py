"""The values that an upgrade gives Helm: the release's own, then the tool's overrides, then the user's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

from llmaz_migrate.errors import Refused
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart, ChartFiles
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.releases import chart_number
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.words import some
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.text.plain import dump, load_values
from llmaz_migrate.text.splice import same
from llmaz_migrate.values import cautions, rewrite
from llmaz_migrate.values.plans import ValuesPlan
from llmaz_migrate.values.renames import Renaming

Overrides = dict[Path, Any]
_SWITCHES = ("enabled", "enable")


@dataclass(frozen=True)
class ValueRules:
    """What the plans do to a release's values."""

    reached: Sequence[ValuesPlan] = ()  # all up to the new version, oldest first
    path: Sequence[ValuesPlan] = ()  # the plans after the installed version
    under: Path = ()  # where the product's values are, if the new chart has it as a subchart
    was_under: Path = ()  # the same for the installed chart
    avoiding: Overrides = field(default_factory=dict)  # prevent a restart, unless the release sets them
    as_running: Overrides = field(default_factory=dict)  # keep the live state, whatever the release sets
    by_option: Overrides = field(default_factory=dict)  # follow from an option of `upgrade`
    is_reviewed: bool = False  # as part of a saved plan
    is_exhaustive: bool = False  # every version of the chart has a plan, so nothing is inferred from the charts


@dataclass(frozen=True)
class ReleaseValues:
    requested: Chart  # with the user's files and flags
    files: ChartFiles
    rules: ValueRules
    record: Record
    owners_flags: tuple[flags.Flag, ...] | None = None  # None: no GitOps owner declares the values

    @property
    def renames(self) -> dict[str, str]:
        return {paths.joined(each.old): paths.joined(each.new) for each in self._renamings}

    @cached_property
    def overrides(self) -> Overrides:
        """The values that the tool itself sets."""
        return self._implicit_overrides | self.rules.by_option

    def chart(self) -> Chart:
        """The chart with all values and flags, including the user's."""
        self._require_unambiguous()
        return self._chart(self.overrides)

    def carried_over(self) -> Chart:
        """The chart as if the user had given no values, no flags that set them and no post-renderer."""
        of_owner = flags.with_keys_renamed(self._owners_flags, self.renames)
        given = (*of_owner, *flags.without_render_flags(self.requested.flags))
        overrides = self.overrides if self.rules.path else self._implicit_overrides
        return self.requested.model_copy(update={"values": self._layers(overrides), "flags": given})

    @cached_property
    def combined(self) -> Obj:
        """All values merged, except those of --set, which only Helm can parse."""
        return self._combined(self.overrides)

    def dropped(self) -> list[Path]:
        """The release's values that have an effect, and that nothing given to this upgrade sets."""
        by_flag, defaults = [*flags.paths_set(self._flags)], self.files.defaults
        given = {*self.overrides, *by_flag, *(path for each in self._rewrites[1:] for path in _set_in(each.values))}
        previous, above = self._previous.values, {path[:length] for path in given for length in range(len(path))}

        def left_out(path: Path) -> Iterator[Path]:
            value, default = paths.at(previous, path), paths.at(defaults, path)
            if path in given:
                return
            if isinstance(value, dict) or (isinstance(value, list) and path in above):
                for key in value if isinstance(value, dict) else range(len(value)):
                    yield from left_out((*path, key))
            elif path not in above and not same(value, None if default is ABSENT else default):
                yield path

        return list(left_out(()))

    def _require_unambiguous(self) -> None:
        """Given a file, Helm drops the previous values, and we keep them. With an owner, a file only adds to Git's."""
        chart, is_settled = self.requested, self.rules.is_reviewed or self.owners_flags is not None
        if not chart.values or flags.decides_previous_values(chart.flags) or is_settled:
            return
        if keys := [paths.joined(path) for path in self.dropped() if not self._is_set_by_plan(path)]:
            raise Refused(
                f"The release has values that your files leave out: {some(keys, 50)}.",
                "To drop them, as Helm would, add --reset-values. To keep them, add --reuse-values.",
            )

    def _is_set_by_plan(self, path: Path) -> bool:
        """A value that a previous run has set is in no file of the user's."""
        key, value = paths.joined(path[len(self.rules.under) :]), paths.at(self._previous.values, path)
        return any(plan.sets(key, value) for plan in self.rules.reached)

    def _chart(self, overrides: Overrides) -> Chart:
        values = (*self._layers(overrides), *(each.text for each in self._rewrites[1:]))
        return self.requested.model_copy(update={"values": values, "flags": self._flags})

    def _combined(self, overrides: Overrides) -> Obj:
        return reduce(merged, (load_values(text) or {} for text in self._chart(overrides).values), Obj())

    @cached_property
    def _implicit_overrides(self) -> Overrides:
        own = self._rewrites[0].values
        avoiding = {path: text for path, text in self.rules.avoiding.items() if paths.at(own, path) in (ABSENT, None)}
        return self._pinned | avoiding | self.rules.as_running

    @cached_property
    def _pinned(self) -> Overrides:
        """Defaults that must not change by themselves: a parent chart's under old names, and those a plan keeps."""
        renamed = {each.new for each in self._renamings}
        kept = {path: was for path, was in self._flipped if path in renamed}
        flips = (each for plan in reversed(self.rules.path) for each in plan.values.flipped)
        declared = {self.rules.under + paths.split(each.key): each.was for each in flips}
        if self.rules.is_exhaustive:  # its plans reach back to charts from before the key
            declared = {path: was for path, was in declared.items() if (path, was) in self._flipped}
        pinned = kept | declared | self._parent_defaults
        return {path: value for path, value in pinned.items() if not self._is_decided(path)}

    @property
    def warnings(self) -> Iterator[str]:
        given = tree_of((path, True) for path in self._decided)
        by_flag = tree_of((path, None) for path in self._by_flag)
        yield from cautions.about_values(by_flag, self.rules.reached, self.rules.under)
        # Each file is judged alone, and another may have settled what it leaves open.
        notices = (set(cautions.about_new_subcharts(each, self.rules.path, self.rules.under)) for each in ({}, given))
        settled = set.difference(*notices)
        yield from (warning for rewrite in self._rewrites for warning in rewrite.warnings if warning not in settled)
        yield from self._outdated() if not self.rules.is_exhaustive else ()
        for path, was in self._flipped:
            if not (path in self._pinned or path in self._decided or self._is_in_part_that_is_off(path)):
                key, old, new = paths.joined(path), str(was).lower(), str(not was).lower()
                yield f"The default of {key} changes from {old} to {new}. To keep what you have, set it to {old}."

    @cached_property
    def defaults_before(self) -> Obj:
        """The installed chart's defaults, under their new names."""
        return self._carried(dig(self.record.release, "chart", "values", default={})).values

    def _outdated(self) -> Iterator[str]:
        """Warnings about the release's values that follow from the two charts alone."""
        values, old, new = self._combined({}), self.record.chart_metadata, self.files
        declared = [paths.split(key) for plan in self.rules.reached for key in plan.values.dropped]
        for path in gone_keys(self.defaults_before, new.defaults):
            if paths.at(values, path) not in (ABSENT, None) and not paths.is_under(path, declared):
                yield f"{paths.joined(path)} is set, and the new chart's values.yaml no longer has it."
        was, now = (chart_number(str(dig(each, "appVersion"))) for each in (old, new.metadata))
        for path in paths.leaves(values):
            pins = path[-1] == "tag" and was and was != now and chart_number(str(paths.at(values, path))) == was
            if pins and path not in self._by_flag:
                yield f"{paths.joined(path)} names the installed version. Set it to null, or that image stays."

    def _is_in_part_that_is_off(self, path: Path) -> bool:
        """Whether its part of the chart is disabled before or after the upgrade. Then only that switch matters."""
        switches = [(*path[:length], name) for length in range(1, len(path)) for name in _SWITCHES]
        others = [each for each in switches if each != path and each not in self._by_flag]
        return any(paths.at(values, each) is False for values in self._over_both_defaults for each in others)

    @cached_property
    def _over_both_defaults(self) -> list[Obj]:
        return [merged(each, self._combined({})) for each in (self.defaults_before, self.files.defaults)]

    def _is_decided(self, path: Path) -> bool:
        return any(key[: len(path)] == path for key in self._decided)

    def _layers(self, overrides: Overrides) -> tuple[str, str]:
        return self._rewrites[0].text, dump(tree_of(overrides.items()))

    @cached_property
    def _decided(self) -> set[Path]:
        """The keys that the release's values or the user set."""
        return {*self._by_flag, *(path for each in self._rewrites for path in paths.leaves(each.values))}

    @property
    def _by_flag(self) -> list[Path]:
        return [paths.split(key) for key, _ in flags.values_set(self._flags)]

    @property
    def _owners_flags(self) -> tuple[flags.Flag, ...]:
        return () if flags.resets(self.requested.flags) else self.owners_flags or ()

    @cached_property
    def _flags(self) -> tuple[flags.Flag, ...]:
        return flags.with_keys_renamed((*self._owners_flags, *self.requested.flags), self.renames)

    @cached_property
    def _flipped(self) -> list[tuple[Path, bool]]:
        return flipped(self.defaults_before, self.files.defaults)

    @cached_property
    def _parent_defaults(self) -> Overrides:
        """A parent chart's defaults under names that its subchart no longer reads, with their new names."""
        own = self.files.values if self.rules.under else {}
        renamed = rewrite.carried(own, [], under=self.rules.under, passed=self.rules.reached).values
        return {path: paths.at(renamed, path) for path in paths.leaves(renamed) if paths.at(own, path) is ABSENT}

    @cached_property
    def _rewrites(self) -> list[rewrite.Rewrite]:
        """The release's own values, then each of the user's files."""
        rules, passed = self.rules, [plan for plan in self.rules.reached if plan not in self.rules.path]
        texts = self.requested.values
        files = (rewrite.rewritten(text, rules.path, under=rules.under, passed=passed) for text in texts)
        return [self._carried({}) if flags.resets(self.requested.flags) else self._previous, *files]

    @cached_property
    def _previous(self) -> rewrite.Rewrite:
        return self._carried(self.record.release.get("config") or {})

    def _carried(self, values: Obj) -> rewrite.Rewrite:
        old, new = self.rules.was_under, self.rules.under
        if old != new and isinstance(own := paths.at(values, old), dict):
            shared = paths.without(values, old) if old else {key: own[key] for key in own.keys() & {"global"}}
            values = paths.with_value(shared, new, own) if new else merged(shared, own)
        return rewrite.carried(values, self.rules.path, under=new)

    @property
    def _renamings(self) -> list[Renaming]:
        return rewrite.renamings(self.rules.reached, self.rules.under)


def flipped(old: Obj, new: Obj) -> list[tuple[Path, bool]]:
    """Each boolean default that flips, with its old value."""
    pairs = ((path, paths.at(old, path), paths.at(new, path)) for path in paths.leaves(old))
    return [(path, was) for path, was, now in pairs if isinstance(was, bool) and now is (not was)]


def gone_keys(old: Obj, new: Obj, above: Path = ()) -> Iterator[Path]:
    """The keys that the new defaults lack. An empty mapping accepts any key."""
    for key, value in old.items() if new else ():
        if key not in new:
            yield (*above, key)
        elif isinstance(value, dict) and isinstance(new[key], dict):
            yield from gone_keys(value, new[key], (*above, key))


def _set_in(values: Obj) -> Iterator[Path]:
    """An empty mapping replaces nothing."""
    return (path for path in paths.leaves(values) if paths.at(values, path) != {})


def tree_of(leaves: Iterable[tuple[Path, Any]]) -> Obj:
    """Nested values. A path below an earlier one's scalar is left out."""
    tree: Obj = {}
    for path, value in leaves:
        tree = paths.with_value(tree, path, value) if paths.has_room(tree, path) else tree
    return tree
