"""What the conditions of an upgrade's plans are evaluated on."""

import re
from collections.abc import Iterator
from typing import Any

from packaging.version import Version

from llmaz_migrate.helm import flags
from llmaz_migrate.kinds.upgrade.actions.verbs import Situation
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.text import paths

_TYPED = {"true": True, "false": False, "null": None}


def of(desired: Desired, installed: Version, target: Version) -> Situation:
    release, values = desired.installed, with_flags(desired.values.combined, desired.values.chart().flags)
    own = dig(values, *desired.rules.under, default={})
    return Situation(release.live, release.name, release.namespace, installed, target, own)


def with_flags(values: Obj, given: tuple[flags.Flag, ...]) -> Obj:
    """The values with those of --set. A list that only indexes in --set create is a mapping here."""
    for path, value in (pair for flag in flags.setting(given) for pair in _set_by(flag)):
        if path and paths.has_room(values, path):
            values = paths.with_value(values, path, value)
    return values


def _set_by(flag: flags.Flag) -> Iterator[tuple[paths.Path, Any]]:
    name, text = flag
    if name in ("--set-json", "--set-literal"):
        yield from ((paths.split(key), value) for key, value in flags.values_set([flag]))
        return
    for path, pair in zip(flags.paths_set([flag]), re.findall(flags.PAIR, text), strict=True):
        value = pair.partition("=")[2].replace("\\,", ",")
        if value.startswith("{") and value.endswith("}"):
            yield path, value[1:-1].split(",")
        else:
            yield path, _typed(value) if name == "--set" else value


def _typed(text: str) -> Any:
    return int(text) if re.fullmatch(r"-?(0|[1-9]\d*)", text) else _TYPED.get(text.lower(), text)
