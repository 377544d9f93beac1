"""Warnings about values that Helm would silently treat in a way that the user may not expect."""

from collections.abc import Iterator, Sequence
from itertools import islice

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import counted, some, suggest
from llmaz_migrate.text import paths
from llmaz_migrate.text.nodes import Builder, Node, compose, is_merge_key
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.values.plans import ValuesPlan

_BUILDER = Builder()
_MOST = 50  # warnings of one kind


def about_values(values: Obj, plans: Sequence[ValuesPlan], under: Path) -> Iterator[str]:
    """`values` have their new names already."""
    if not plans:
        return
    target = plans[-1]
    for plan in plans:
        for gone in (under + paths.split(key) for key in plan.values.dropped):
            if paths.at(values, gone) is not ABSENT:
                yield f"From v{plan.number} on, the chart no longer reads {paths.joined(gone)}."
    name = f"{target.release.product} v{target.number}"
    known = [under + paths.split(key) for key in target.values.known]
    own = paths.at(values, under)
    if known and isinstance(own, dict):
        condition = [(*under, "enabled")] if under else []  # how a wrapper chart turns a subchart on
        ignored = list(_ignored(own, under, known + condition))
        for path in ignored[:_MOST]:
            beside = {key[len(path) - 1] for key in known if _shares_parent(key, path)}
            yield f"{name} ignores {paths.joined(path)}.{suggest(str(path[-1]), sorted(beside))}"
        if ignored[_MOST:]:
            yield f"{name} ignores {counted(len(ignored) - _MOST, 'more key')}."
    for section in sorted({path[:length] for path in known for length in range(len(under) or 1, len(path))}):
        if (found := paths.at(values, section)) is not ABSENT and not isinstance(found, dict | None):
            yield (
                f"{paths.joined(section)} holds one value, where {name} expects keys. "
                "Check that an ordinary space follows each colon below it."
            )
    previous = {f"v{plan.release.previous}" for plan in plans}
    for path in paths.leaves(own, under):
        if path[-2:] == ("image", "tag") and str(paths.at(values, path)) in previous:
            yield f"{paths.joined(path)} names a previous version. Remove it, or the chart of {name} runs that image."
    switches = {chart.switch for plan in plans for chart in plan.values.subcharts} | target.switches
    switches |= {rename.new for plan in plans for rename in plan.values.renames}
    for switch in sorted(under + paths.split(switch) for switch in switches):
        if paths.at(values, switch) in ("false", "False"):
            yield f"{paths.joined(switch)} is in quotes, so Helm does not take it as false. Remove the quotes."


def about_new_subcharts(values: Obj, plans: Sequence[ValuesPlan], under: Path) -> Iterator[str]:
    for plan in plans:
        for chart in plan.values.subcharts:
            if paths.at(values, switch := under + paths.split(chart.switch)) in (ABSENT, None):
                since = f"From v{plan.number} on, the chart installs {chart.name} too."
                yield f"{since} To go without it, set {paths.joined(switch)} to false."


def about_hidden_keys(text: str) -> Iterator[str]:
    """Of duplicate keys, Helm 3 and 4 take the last one whole. They do not merge them."""
    if root := compose(text):
        yield from islice(_hidden(root, ()), _MOST)


def _shares_parent(known: Path, path: Path) -> bool:
    return len(known) >= len(path) and known[: len(path) - 1] == path[:-1]


def _ignored(values: Obj, above: Path, known: list[Path]) -> Iterator[Path]:
    read = {one[: len(above) + 1] for one in known}
    for key, value in values.items():
        path = (*above, key)
        if path not in read:
            yield path
        elif path not in known and isinstance(value, dict):
            yield from _ignored(value, path, known)


def _hidden(node: Node, above: Path) -> Iterator[str]:
    if not node.is_mapping:
        return
    entries = _BUILDER.entries(node)
    for key, value in node.pairs:
        if is_merge_key(key):
            continue
        path = (*above, _BUILDER.key(key))
        winner, final = entries[path[-1]]
        if winner is key:
            yield from _hidden(value, path)
            continue
        first, last = {path[-1]: _BUILDER.value(value)}, {path[-1]: _BUILDER.value(final)}
        lost = [leaf for leaf in paths.leaves(first) if paths.at(first, leaf) != paths.at(last, leaf)]
        yield (
            f"{paths.joined(path)} is on line {key.line} and on line {winner.line}, and Helm reads only "
            f"line {winner.line}'s."
            + (f" It drops {some(paths.joined((*above, *leaf)) for leaf in lost)}. Merge the two." if lost else "")
        )
