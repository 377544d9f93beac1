"""The flags that a user may pass to Helm, and which Helm command takes each."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.words import suggest
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT, Path

Flag = tuple[str, ...]
Command = Literal["fetch", "template", "upgrade", "rollback"]

_FILES = {"--ca-file", "--cert-file", "--key-file", "--keyring", "--registry-config", "--repository-config"}
_SETTERS = {"--set", "--set-string", "--set-json", "--set-literal", "--set-file"}
_POST_RENDERER = {"--post-renderer", "--post-renderer-args"}
_LIMITS = {"--timeout", "--burst-limit", "--qps"}
_WITH_VALUE = _FILES | _SETTERS | _POST_RENDERER | _LIMITS | {"--repo", "--username", "--password"}
_TO_FETCH = _FILES | {
    "--repo",
    "--username",
    "--password",
    "--devel",
    "--insecure-skip-tls-verify",
    "--pass-credentials",
    "--plain-http",
    "--verify",
}
_TO_RENDER = _SETTERS | {"--enable-dns", "--skip-schema-validation", "--disable-openapi-validation"}
_TO_RUN = _TO_RENDER | _LIMITS | {"--wait", "--wait-for-jobs", "--no-hooks", "--force-conflicts"}
# Helm never gets these: it is always given all the values, under their new names.
FOR_PREVIOUS_VALUES = ("--reset-values", "--reuse-values", "--reset-then-reuse-values")
_ACCEPTED = _TO_FETCH | _TO_RUN | _POST_RENDERER | {*FOR_PREVIOUS_VALUES}
# Not --wait: it would hang on a StatefulSet's stuck pod, which the run replaces only after Helm.
_TO_ROLL_BACK = _LIMITS | {"--no-hooks"}
_TAKEN_BY = {"fetch": _TO_FETCH, "template": _TO_RENDER, "upgrade": _TO_RUN, "rollback": _TO_ROLL_BACK}
PAIR = r"(?:\\.|\{[^}]*\}|[^,])+"  # an escaped comma, or one inside a list, does not end a pair
_NEVER = {
    ("--atomic", "--rollback-on-failure", "--cleanup-on-fail"): "A failed upgrade is rolled back without it.",
    ("--force", "--force-replace"): "It replaces webhook configurations and Secrets, and their certificates with them.",
    ("--values", "-f", "--version", "--dry-run", "--kubeconfig"): "Give it to llmaz-migrate, before the `--`.",
    ("--take-ownership",): "It takes other releases' objects too. --adopt takes those that nobody owns.",
    ("--kube-context",): "Give --context to llmaz-migrate, before the `--`.",
    ("--namespace", "-n"): "The release is found in the cluster. Choose among several with --release.",
}


def validated(words: Sequence[str]) -> tuple[Flag, ...]:
    """The validated flags, with absolute paths, so that a run can be resumed from another folder."""
    return tuple(_flags(iter(words)))


def for_command(flags: Iterable[Flag], command: Command) -> list[str]:
    return ["=".join(flag) for flag in flags if flag[0] in _TAKEN_BY[command]]


def setting(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    return tuple(flag for flag in flags if flag[0] in _SETTERS)


def without_render_flags(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    """The flags that do not change what the chart renders."""
    return tuple(flag for flag in flags if flag[0] not in _SETTERS | _POST_RENDERER)


def post_renderer(flags: Sequence[Flag]) -> list[str]:
    """The post-renderer's name and arguments. Empty if there is none."""
    names = [flag[1] for flag in flags if flag[0] == "--post-renderer" and flag[1]]
    return [names[-1], *(flag[1] for flag in flags if flag[0] == "--post-renderer-args")] if names else []


def is_on(flags: Iterable[Flag], name: str) -> bool:
    given = [flag[1:] for flag in flags if flag[0] == name]
    return bool(given) and "".join(given[-1]).lower() not in ("false", "f", "0")


def resets(flags: Iterable[Flag]) -> bool:
    """Whether --reset-values is given. As in Helm, it overrides the flags that reuse values."""
    return is_on(flags, "--reset-values")


def decides_previous_values(flags: Sequence[Flag]) -> bool:
    return any(is_on(flags, name) for name in FOR_PREVIOUS_VALUES)


def schema_hint(message: str, flags: Iterable[Flag]) -> str:
    if "specifications of the schema" not in message or resets(flags):
        return ""
    return " To drop one of the release's previous values, give the others with -f, and add --reset-values."


def paths_set(flags: Iterable[Flag]) -> Iterator[Path]:
    """The path of each key that a --set flag sets, with list indexes. The flag replaces all below that path."""
    for name, text in setting(flags):
        if name == "--set-json" and (pairs := _json_pairs(text)):
            yield from (path for above, value in pairs for path in ([above] if above else paths.leaves(value)))
            continue
        for pair in re.findall(PAIR, text)[: 1 if name in ("--set-literal", "--set-json") else None]:
            steps = re.findall(r"\[(\d+)\]|((?:\\.|[^.\[])+)", re.split(r"(?<!\\)=", pair)[0])
            yield tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in steps)


def files_set(flags: Iterable[Flag]) -> list[str]:
    return [pair.partition("=")[2] for flag in flags if flag[0] == "--set-file" for pair in flag[1].split(",")]


def values_set(flags: Iterable[Flag]) -> Iterator[tuple[str, Any]]:
    """Each dotted key, with its value as it was typed."""
    for name, text in setting(flags):
        if name == "--set-json":
            for above, value in _json_pairs(text):
                tree = paths.with_value({}, above, value) if above else value
                yield from ((paths.joined(path), paths.at(tree, path)) for path in paths.leaves(tree))
        else:
            end = ".*" if name == "--set-literal" else r"(?:\\.|[^,])*"
            yield from re.findall(f"({_keys_in(name)})=({end})", text)


def with_keys_renamed(flags: Iterable[Flag], renames: Mapping[str, str]) -> tuple[Flag, ...]:
    def renamed(name: str, text: str) -> list[str]:
        if name == "--set-json":
            return _json_renamed(text, renames)
        return [re.sub(_keys_in(name), lambda key: renames.get(key[0], key[0]), text)]

    each = ([(flag[0], text) for text in renamed(*flag)] if flag[0] in _SETTERS else [flag] for flag in flags)
    return tuple(flag for group in each for flag in group)


def _keys_in(setter: str) -> str:
    """In a literal, a comma does not end the value."""
    return ("^" if setter == "--set-literal" else r"(?:^|(?<=[^\\],))") + r"[\w.-]+(?==)"


def _json_pairs(text: str) -> list[tuple[Path, Any]]:
    """The pairs in `a=1,b={...}`, or in one JSON object. Empty for any other text, which is left to Helm."""
    pairs = []
    with suppress(ValueError):
        if text.lstrip().startswith("{"):
            return [((), json.loads(text))]
        while key := re.match(r",?([\w.-]+)=\s*", text):
            value, end = json.JSONDecoder().raw_decode(text, key.end())
            pairs.append((paths.split(key[1]), value))
            text = text[end:].lstrip()
    return [] if text else pairs


def _json_renamed(text: str, renames: Mapping[str, str]) -> list[str]:
    pairs, moved = [], False
    for above, value in _json_pairs(text):
        taken_out = []
        for old, new in ((paths.split(old), paths.split(new)) for old, new in renames.items()):
            if old == above:
                above, moved = new, True
            elif old[: len(above)] == above and (found := paths.at(value, old[len(above) :])) is not ABSENT:
                value, moved = paths.without(value, old[len(above) :]), True
                taken_out.append((new, found))
        pairs += [(above, value), *taken_out]
    return [(f"{paths.joined(at)}=" if at else "") + json.dumps(each) for at, each in pairs] if moved else [text]


def _flags(words: Iterator[str]) -> Iterator[Flag]:
    for word in words:
        name, equals, value = word.partition("=")
        if not name.startswith("-"):  # not quoted: it may be half of a password
            raise BadInput("A word after CHART is not a flag.", "Give one chart, and Helm's flags after `--`.")
        if name not in _ACCEPTED:
            usual = f"Leave it out.{suggest(name, _ACCEPTED)} docs/upgrading.md lists the flags that are passed on."
            reason = next((f"Leave it out. {why}" for names, why in _NEVER.items() if name in names), usual)
            raise BadInput(f"{name} cannot be passed to Helm.", reason)
        if name in _WITH_VALUE and not equals and not (value := next(words, "")):
            raise BadInput(f"Helm's flag {name} needs a value.", f"Write {name}=VALUE.")
        if name in _FILES or (name == "--post-renderer" and os.sep in value):
            value = os.path.abspath(value)
        elif name == "--set-file":
            pairs = (pair.partition("=") for pair in value.split(","))
            value = ",".join(f"{key}={os.path.abspath(path)}" for key, _, path in pairs)
        yield (name, value) if equals or value else (name,)


def accepted() -> dict[str, bool]:
    """Each flag that is passed on, and whether it takes a value."""
    return {name: name in _WITH_VALUE for name in _ACCEPTED}


def refused() -> dict[str, str]:
    """Each flag that is never passed on, and why."""
    return {name: why for names, why in _NEVER.items() for name in names}
