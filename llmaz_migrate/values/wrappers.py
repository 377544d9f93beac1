"""Where the product's values lie in those of a chart that may have it as a subchart."""

from collections.abc import Iterator, Sequence
from typing import Any

from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.values.plans import ValuesPlan
from llmaz_migrate.values.rewrite import read_by_chart, renamings


def places(values: Any, plans: Sequence[ValuesPlan], *, by_alias: bool = True) -> list[Path]:
    """Empty if nothing points to a subchart. It is known by its name or, with `by_alias`, by its keys."""
    product, own = plans[-1].release.product, read_by_chart(plans)
    distinctive = {key for plan in plans for key in plan.values.distinctive}
    is_plain = isinstance(values, dict) and bool(values.keys() & distinctive)
    found = []
    for path, inner in _mappings(values, (), own):
        named, telling = path[-1] == product, bool(inner.keys() & distinctive)
        if (named and telling) or (not is_plain and (inner.keys() & own if named else by_alias and telling)):
            found.append(path)
    return found


def has_telling_keys(values: Any, plans: Sequence[ValuesPlan]) -> bool:
    return bool(places({"": values}, plans))


def passed_over(values: Any, taken: Sequence[Path], plans: Sequence[ValuesPlan]) -> Iterator[str]:
    """Old names that stay, since they seem to be another chart's."""
    olds, product = [renaming.old for renaming in renamings(plans)], plans[-1].release.product
    for path, inner in (((), values), *_mappings(values, (), read_by_chart(plans))):
        if path not in taken and (old := next((old for old in olds if paths.at(inner, old) is not ABSENT), None)):
            flag = f"--under {paths.joined(path) or '.'}"
            yield f"{paths.joined(path + old)} is left as another chart's. If it is {product}'s, add {flag}"


def _mappings(values: Any, above: Path, own: set[str]) -> Iterator[tuple[Path, dict[Any, Any]]]:
    """Those that could be a subchart's. Keys that start with x- or a dot only hold anchors."""
    for key, inner in values.items() if isinstance(values, dict) else ():
        if isinstance(inner, dict) and key not in own and not str(key).startswith(("x-", ".")):
            yield (*above, key), inner
            yield from _mappings(inner, (*above, key), own)
